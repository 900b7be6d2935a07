"""The runner that works on a Dask cluster.

`runner` is the way in. It packs values (`packed`, `shared`), turns batches into Dask graphs
(`graphs`), keeps a few of them submitted (`in_flight`) and watches the cluster meanwhile (`monitor`
on the driver, `plugin` in the scheduler). `worker_failures` says what happens when a worker dies.
"""
