"""A runner's work is demand, to which an adaptive cluster answers."""

from distributed import Client

from bagwood_cluster.dask.runner import DaskRunner
from tests.cluster import jobs
from tests.cluster.shared import users_cluster
from tests.faults.processes import wait_for


def test_it_grows_from_nothing_for_many_short_tasks_and_shrinks_after_them():
    with (
        users_cluster(n_workers=0, processes=False, protocol="tcp") as cluster,
        Client(cluster) as client,
    ):
        cluster.adapt(minimum=0, maximum=2, interval="100ms")
        runner = DaskRunner(client, stall_timeout=30)
        assert runner.capacity().threads == 1
        # A few batches are a fraction of a second, which is no reason for a second worker.
        with runner.share({"offset": 1}) as shared:
            for _ in runner.run(shared, jobs.squares(300, 2, 0.05)):
                if len(cluster.scheduler.workers) == 2:
                    break
            else:
                raise AssertionError("the cluster never grew")
        wait_for(lambda: not cluster.scheduler.workers, 60)
