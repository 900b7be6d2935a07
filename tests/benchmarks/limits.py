"""Tables and forests that are larger than a worker's memory."""

import os

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bagwood.data.load import load_dataset
from bagwood.engine.driver import Driver
from bagwood.predict.model import Model
from bagwood.store.stored import open_run
from bagwood_cluster.connect import connect
from bagwood_cluster.dask.runner import DaskRunner
from tests.benchmarks.measure import apart, peak_mb, seconds
from tests.support import contents, dataset_of, train

LIMIT_MB = 600
COLUMNS = 100
BIG = {"max_samples": 20_000}


def _on_small_workers(work):
    with connect(
        "local", workers=2, threads=1, memory_limit=f"{LIMIT_MB}MB", dashboard_port=0
    ) as c:
        pids = set(c.client.run(os.getpid).values())
        taken = seconds(lambda: work(c.client))
        assert pids == set(c.client.run(os.getpid).values()), "a worker was restarted"
        workers = max(map(peak_mb, pids))
    return {"s": taken, "limit MB": LIMIT_MB, "worker MB": workers, "driver MB": peak_mb()}


def _write_table(path, n_rows):
    """Sorted by class, which shifts the first five columns."""
    random, names = np.random.default_rng(0), [*(f"x{j}" for j in range(COLUMNS)), "y"]
    schema = pa.schema([(name, pa.int64() if name == "y" else pa.float64()) for name in names])
    with pq.ParquetWriter(path, schema, compression="none", use_dictionary=False) as writer:
        for first in range(0, n_rows, 20_000):
            y = 3 * np.arange(first, min(n_rows, first + 20_000)) // n_rows
            X = random.normal(size=(COLUMNS, len(y)))
            X[:5] += y
            writer.write_table(pa.table([*X.round(3), y], schema=schema))


def _streamed(table, out):
    data = load_dataset(str(table), target="y")
    return _on_small_workers(lambda client: train(data, 20, out, Driver(DaskRunner(client)), **BIG))


def _in_memory(table):
    frame = pq.read_table(table).to_pandas()
    y = frame.pop("y").to_numpy()
    training = train(dataset_of(frame.to_numpy(), y), 20, **BIG)
    return contents(training.run), training.scores["oob"].score


def _large_forest(trees, out):
    """Trees that memorise noise are large."""
    import dask.array

    from bagwood import load

    random = np.random.default_rng(0)
    X = random.integers(0, 250, (200_000, 3), np.uint8)
    data = dataset_of(X, random.normal(size=len(X)))

    def work(client):
        train(data, trees, out, Driver(DaskRunner(client)), oob=False)
        with dask.config.set(scheduler=client):
            answers = load(out).predict(dask.array.from_array(X[:2000], (1000, 3))).compute()
        assert np.corrcoef(answers, data.train.y[:2000])[0, 1] > 0.8

    return _on_small_workers(work)


def run(scale, folder, only):
    table, n_rows = folder / "table.parquet", max(50_000, int(scale * 4e6 * LIMIT_MB / 8 / COLUMNS))
    _write_table(table, n_rows)
    measured = apart(_streamed, table, folder / "streamed")
    expected, score = apart(_in_memory, table)
    assert contents(folder / "streamed") == expected, "the forest differs from the one in memory"
    case = f"{n_rows:,} sorted rows: the same forest as in memory, out-of-bag {score:.3f}"
    yield {"case": case, "size MB": 8e-6 * n_rows * COLUMNS, **measured}
    table.unlink()

    for trees in (max(4, int(scale * 100)), max(8, int(scale * 500))):
        measured = apart(_large_forest, trees, folder / f"forest-{trees}")
        size = sum(block.nbytes for block in Model(open_run(folder / f"forest-{trees}")).blocks())
        yield {"case": f"{trees} large trees, then prediction", "size MB": size / 1e6, **measured}
