"""How time and memory grow with trees and rows."""

import contextlib

import numpy as np

from bagwood.engine.driver import Driver
from bagwood.engine.reduce import reduce_votes
from bagwood.store.stored import open_run
from bagwood_cluster.dask.runner import DaskRunner
from bagwood_cluster.threads import ThreadRunner
from tests.benchmarks.measure import apart, median_seconds, peak_mb, reset_peak, seconds
from tests.benchmarks.on_dask import usps_or_digits
from tests.benchmarks.workloads import tall
from tests.faults.processes import Stage
from tests.support import dataset_of, train


def _many_trees(trees, folder):
    """With the scheduler in a process of its own."""
    from distributed import Client

    (folder := folder / f"trees-{trees}").mkdir()
    with contextlib.closing(Stage(folder)) as stage:
        scheduler, address = stage.scheduler()
        stage.worker(address), stage.worker(address)
        with Client(address) as client:
            client.wait_for_workers(2)
            data, driver = usps_or_digits(), Driver(DaskRunner(client), 2)
            train(data, 50, folder / "warm", driver)
            taken = seconds(lambda: train(data, trees, stage.out, driver))
            return {"s": taken, "driver MB": peak_mb(), "scheduler MB": peak_mb(scheduler.pid)}


def _many_rows(table):
    data = dataset_of(*np.load(table).values())
    train(dataset_of(data.train.X[:500], data.train.y[:500]), 2, oob=False)
    before = reset_peak()
    train(data, 20, oob=False)
    memory = peak_mb() - before
    return {"s": median_seconds(lambda: train(data, 20, oob=False)), "fit MB": memory}


def _reducer(out, trees):
    reduce_votes(open_run(out), trees, ThreadRunner(1))
    process = peak_mb()
    tally = reduce_votes(open_run(out), trees, ThreadRunner(1))["test"].tally
    assert (tally.totals.sum(axis=1) == trees).all()
    return {"reducer MB": process}


def _compare(what, small, large):
    for name in small:
        growth = large[name] / small[name]
        yield {
            "from, to": what,
            "of": name,
            "small": small[name],
            "large": large[name],
            "ratio": growth,
        }


def run(scale, folder, only):
    trees = max(10, int(1000 * scale))
    runs = [apart(_many_trees, n, folder) for n in (trees, 10 * trees)]
    yield from _compare(f"{trees:,} to {10 * trees:,} trees", *runs)

    X, y, *_ = tall(scale)
    runs = []
    for n_rows in (len(y) // 10, len(y)):
        np.savez(folder / "rows.npz", X[:n_rows], y[:n_rows])
        runs.append(apart(_many_rows, folder / "rows.npz"))
    if scale < 1:  # A small fit may need no new memory at all.
        runs = [{"s": measured["s"]} for measured in runs]
    yield from _compare(f"{len(y) // 10:,} to {len(y):,} rows", *runs)

    voters = slice(len(y) // 5)
    data = dataset_of(X[-1000:], y[-1000:], (X[voters], y[voters]))
    train(data, 400, folder / "votes")
    runs = [apart(_reducer, folder / "votes", n) for n in (20, 400)]
    yield from _compare(f"20 to 400 trees on {voters.stop:,} rows", *runs)
