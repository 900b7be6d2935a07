"""What Dask and the store add to a fit, and how busy they keep 128 threads (a simulation)."""

import itertools
import time
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from unittest import mock

import numpy as np
import psutil
from distributed import Client

from bagwood import RandomForestClassifier
from bagwood.data.load import load_dataset
from bagwood.engine.driver import Driver
from bagwood.engine.job import TreeJob
from bagwood.engine.prepare import prepare
from bagwood.store.run import VotedBlock
from bagwood.tasks import task_for
from bagwood_cluster.connect import connect
from bagwood_cluster.dask.runner import DaskRunner
from tests.benchmarks.measure import seconds
from tests.benchmarks.on_dask import usps_or_digits
from tests.cluster.shared import users_cluster
from tests.support import train

TREE_SECONDS = 0.03


def run(scale, folder, only):
    places = (folder / f"{i}.zarr" for i in itertools.count())
    yield from beside_threads(scale, places)
    yield from stand_ins(scale, places)


def cpu_seconds():
    """Of this process, which is the driver and the scheduler, and of the workers."""
    workers = psutil.Process().children(recursive=True)
    return time.process_time(), sum(sum(worker.cpu_times()[:2]) for worker in workers)


@contextmanager
def our_workers():
    with connect("local", workers=2, threads=1, dashboard_port=0) as connection:
        yield connection.client


@contextmanager
def users_workers():
    """With Dask's own settings, whose profiler and monitors take some of the processor."""
    with users_cluster(n_workers=2) as cluster, Client(cluster) as client:
        yield client


def beside_threads(scale, places):
    data, trees = usps_or_digits(), max(50, int(2000 * scale))

    def fit(n_trees, **options):
        forest = RandomForestClassifier(n_trees, oob_score=True, random_state=0, n_jobs=2)
        return seconds(lambda: forest.set_params(**options).fit(data.train.X, data.train.y))

    for kind, two_workers in {"client='local'": our_workers, "LocalCluster": users_workers}.items():
        with two_workers() as client:
            for leaf in (1, 5):

                def both(n_trees, leaf=leaf, client=client):
                    there = {"client": client, "store": next(places)}
                    return [fit(n_trees, min_samples_leaf=leaf, **where) for where in ({}, there)]

                both(min(trees, 200))
                pairs = np.array([both(trees) for _ in range(max(1, int(9 * scale)))])
                threads, cluster = np.median(pairs, axis=0)
                yield {
                    "data": data.name,
                    "trees": trees,
                    "min_samples_leaf": leaf,
                    "cluster": kind,
                    "two threads, s": threads,
                    "two workers and a store, s": cluster,
                    "more time, %": 100 * (np.median(pairs[:, 1] / pairs[:, 0]) - 1),
                }


@dataclass
class SleepingJob(TreeJob):
    """Sleeps in place of growing, and answers with a real tree and its votes."""

    grown: list = field(default_factory=list)

    def grow(self, indices):
        for _ in indices:
            time.sleep(TREE_SECONDS)
        return VotedBlock.joined([self.grown[index % len(self.grown)] for index in indices])


def prepare_to_sleep(*arguments):
    real = prepare(*arguments)
    parts = {name: value for name, value in vars(real.job).items() if name != "_table"}
    job = SleepingJob(**parts, grown=[real.job.grow(range(i, i + 1)) for i in range(50)])
    return replace(real, job=job, tree_seconds=TREE_SECONDS)


def load_kernels():
    """A worker that has only slept would otherwise load Numba when it first counts votes."""
    votes = {"votes": np.zeros((1, 1), np.int8)}
    task_for("classification", 10).tally(1).add(votes, np.zeros(1, np.int32))


def stand_ins(scale, places):
    """The time is that of the whole run, from preparing the store to the counted votes."""
    data, workers = load_dataset("digits"), max(1, int(8 * scale))
    with (
        connect("local", workers=workers, threads=16, dashboard_port=0) as connection,
        mock.patch("bagwood.engine.driver.prepare", prepare_to_sleep),
    ):
        connection.client.run(load_kernels)
        threads = 16 * workers
        for packed, trees in [(None, 40_000)] * max(1, int(5 * scale)) + [(1, 5000)]:
            trees = max(50, int(trees * scale))
            driver = Driver(DaskRunner(connection.client), 2, packed)
            train(data, min(trees, 10 * threads), next(places), driver)
            before, started = cpu_seconds(), time.perf_counter()
            train(data, trees, next(places), driver)
            taken = time.perf_counter() - started
            spent = [1000 * (b - a) / trees for a, b in zip(before, cpu_seconds(), strict=True)]
            yield {
                "threads": threads,
                "sleeping trees": trees,
                "trees per task": packed or "chosen",
                "s": taken,
                "busy, %": 100 * trees * TREE_SECONDS / (threads * taken),
                "scheduler and driver ms/tree": spent[0],
                "workers ms/tree": spent[1],
            }
