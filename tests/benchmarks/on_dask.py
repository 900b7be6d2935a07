"""A stored, reduced run on a warm cluster of two one-thread workers, and what a task costs."""

import itertools
import time

import joblib
import psutil

from bagwood.data.load import load_dataset
from bagwood.data.named import DatasetUnavailable
from bagwood.engine.driver import Driver
from bagwood_cluster.connect import connect
from bagwood_cluster.dask.runner import DaskRunner
from tests.benchmarks.measure import folder_mb, median_seconds
from tests.support import train


def usps_or_digits():
    try:
        return load_dataset("usps")
    except DatasetUnavailable:
        return load_dataset("digits")


def run(scale, folder, only):
    from sklearn.ensemble import RandomForestClassifier

    data, trees = usps_or_digits(), max(10, int(1000 * scale))
    places = (folder / f"dask-{i}.zarr" for i in itertools.count())
    with connect("local", workers=2, threads=1, dashboard_port=0) as connection:
        client = connection.client
        workers = psutil.Process().children(recursive=True)

        def cpu():
            """The driver and the scheduler share this process."""
            return time.process_time(), sum(sum(worker.cpu_times()[:2]) for worker in workers)

        def theirs(n=trees):
            with client.as_current(), joblib.parallel_config(backend="dask", client=client):
                forest = RandomForestClassifier(n, n_jobs=-1, random_state=0)
                forest.fit(data.train.X, data.train.y)

        theirs(10)
        peer = median_seconds(theirs, 40 * scale, 3)
        yield {"data": data.name, "trees": trees, "run": "scikit-learn on joblib", "s": peer}
        for packed in (1, 10):
            driver = Driver(DaskRunner(client), 2, packed)
            train(data, 100, next(places), driver)
            before, calls = cpu(), []

            def ours(driver=driver, calls=calls):
                calls.append(train(data, trees, next(places), driver).run.name)

            taken = median_seconds(ours, 20 * scale)
            spent = [
                1000 * (b - a) / (trees * len(calls)) for a, b in zip(before, cpu(), strict=True)
            ]
            out = calls[-1]
            yield {
                "data": data.name,
                "trees": trees,
                "run": f"Bagwood, {packed} per task",
                "s": taken,
                "ratio": peer / taken,
                "scheduler and driver ms/tree": spent[0],
                "workers ms/tree": spent[1],
                "run MB": folder_mb(out),
            }
        yield from _sending(DaskRunner(client), scale)


def _sending(runner, scale):
    import numpy as np

    from bagwood_cluster.tasks import Batch, TaskCall

    table = np.random.default_rng(0).integers(0, 255, int(2e8 * scale), np.uint8)

    def send():
        with runner.share(table) as shared:
            list(runner.run(shared, [Batch(TaskCall("measure", i, len)) for i in range(20)]))

    yield {
        "run": "sending a table to the workers",
        "MB/s": table.nbytes / 1e6 / median_seconds(send, 3),
    }
