"""The estimators on a real cluster."""

import gc
import os
import pickle
import shutil

import cloudpickle
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster, SchedulerPlugin
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from bagwood import (
    BagwoodError,
    RandomForestClassifier,
    RandomForestRegressor,
    importance_p_values,
    load,
)
from bagwood.cli import main
from bagwood.predict.lazy import in_graph
from tests.estimators.tables import arrays, customers, pixels, scene, trees_of

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, memory_limit="2GB", **LOOPBACK) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        yield client


def tasks_run(client, prefix):
    """Since the first call."""

    class TaskLog(SchedulerPlugin):
        name, idempotent = "task_log", True

        def __init__(self):
            self.ended = []

        def transition(self, key, start, finish, *_, **__):
            if (start, finish) == ("processing", "memory"):
                self.ended.append(str(key))

    client.register_plugin(TaskLog())
    ended = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.plugins["task_log"].ended)
    return sum(prefix in key for key in ended)


def large_forest(trees):
    """0.37 MB a tree."""
    X = np.random.default_rng(0).random((20_000, 2))
    return RandomForestRegressor(trees, random_state=0).fit(X, X[::-1, 0]), X


def test_a_cluster_grows_the_forest_of_threads(client):
    X, y = customers()
    forest = RandomForestClassifier(6, random_state=0, oob_score=True, client=client)
    expected = clone(forest).set_params(client=None).fit(X, y)
    assert clone(forest).client is client
    before = tasks_run(client, "grow-tree")
    assert trees_of(forest.set_params(trees_per_task=1).fit(X, y)) == trees_of(expected)
    assert tasks_run(client, "grow-tree") == before + 6
    frame = dd.from_pandas(X, npartitions=3)
    assert trees_of(forest.set_params(trees_per_task=4).fit(frame, y)) == trees_of(expected)
    assert forest.predict(frame).compute().tolist() == expected.predict(X).tolist()
    assert pickle.loads(pickle.dumps(forest)).client is None


@pytest.mark.parametrize("n_jobs", [None, pytest.param(2, marks=pytest.mark.slow)])
def test_a_search_grows_every_tree_on_the_cluster(client, n_jobs):
    before = tasks_run(client, "grow-tree")
    forest = RandomForestClassifier(3, client=client, trees_per_task=1)
    GridSearchCV(forest, {"max_depth": [1, 4]}, cv=2, n_jobs=n_jobs).fit(*arrays())
    assert tasks_run(client, "grow-tree") == before + 5 * 3


@pytest.mark.slow
def test_the_model_reaches_each_worker_once(client):
    forest, X = large_forest(60)
    assert sum(trees.nbytes for trees in forest.model_.blocks()) > 20e6
    before = tasks_run(client, "bagwood-model")
    client.amm.stop()  # On a slow machine it would drop a copy between the two predictions.
    lazy = forest.predict(da.from_array(X[:5000], (10, 2)))
    assert lazy.npartitions == 500
    assert len(cloudpickle.dumps(dict(lazy.__dask_graph__()))) < 1e6
    assert np.array_equal(lazy.compute(), forest.predict(X[:5000]))
    forest.predict_spread(da.from_array(X[:100], (10, 2))).compute()

    model_key = in_graph(forest.model_).key

    def arrivals(dask_worker):
        return sum(model_key in move["keys"] for move in dask_worker.transfer_incoming_log)

    assert tasks_run(client, "bagwood-model") == before + 1
    assert sum(client.run(arrivals).values()) == 1  # The other worker had it from the scheduler.


def test_a_map_needs_neither_the_store_nor_the_estimator(client, tmp_path):
    forest = RandomForestClassifier(3, store=tmp_path / "run.zarr").fit(*pixels())
    with client.as_current():
        lazy = forest.predict(scene().chunk(y=2))
    expected = load(tmp_path / "run.zarr").predict(scene()).compute()
    shutil.rmtree(tmp_path / "run.zarr")
    del forest
    gc.collect()
    assert lazy.compute().identical(expected)


@pytest.mark.slow
def test_a_forest_larger_than_a_worker_streams_from_its_store(tmp_path):
    limit, X = 600e6, np.random.default_rng(0).random((100_000, 2))
    forest = RandomForestRegressor(340, store=tmp_path / "run.zarr").fit(X, X[::-1, 0])
    assert sum(trees.nbytes for trees in forest.model_.blocks()) > limit
    with LocalCluster(n_workers=1, memory_limit=limit, **LOOPBACK) as cluster, Client(cluster) as c:
        processes = c.run(os.getpid)
        lazy = forest.predict(da.from_array(X[:200], (100, 2)))
        assert np.array_equal(lazy.compute(), forest.predict(X[:200]))
        assert c.run(os.getpid) == processes

        unseen = in_graph(load(tmp_path / "run.zarr").model_).compute()
    shutil.rmtree(tmp_path / "run.zarr")
    with pytest.raises(BagwoodError, match="cannot see"):
        unseen.model.tally(X)


@pytest.mark.slow
def test_a_cluster_explains_as_threads_do(client, tmp_path):
    X, y = customers()
    forest, frame = RandomForestClassifier(9).fit(X, y), dd.from_pandas(X, npartitions=3)
    tasks_run(client, "")
    assert np.array_equal(forest.explain(frame).values.compute(), forest.explain(X).values)
    assert tasks_run(client, "explain-rows") == 3
    there, here = (forest.partial_dependence(rows, [0, 1]).average for rows in (frame, X))
    assert np.array_equal(there.compute(), here)

    forest.save(run := tmp_path / "run.zarr")
    X.to_csv(data := tmp_path / "new.csv", index=False)
    for out, where in (("here.csv", "threads"), ("there.csv", client.scheduler.address)):
        with pytest.raises(SystemExit) as stop:
            main(["explain", str(run), str(data), "--out", str(tmp_path / out), "--cluster", where])
        assert not stop.value.code
    assert (tmp_path / "there.csv").read_bytes() == (tmp_path / "here.csv").read_bytes()


@pytest.mark.slow
def test_a_cluster_gives_the_intervals_of_threads(client):
    X, _ = customers()
    y, frame = np.random.default_rng(0).random(len(X)), dd.from_pandas(X, npartitions=3)
    forest = RandomForestRegressor(9, oob_score=True, random_state=0)
    expected = forest.fit(X, y).predict_interval(X)
    forest.set_params(client=client).fit(frame, y)
    assert np.array_equal(forest.predict_interval(frame).compute(), expected)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["janitza", "altmann"])
def test_a_cluster_gives_the_p_values_of_threads(client, method):
    X = np.random.default_rng(0).random((90, 100))
    y, forest = X[:, 0] > 0.5, RandomForestClassifier(random_state=0)
    options = {"method": method, "n_permutations": 5, "n_estimators": 60}
    options |= {"groups": np.sqrt(9 * np.arange(90)).astype(int), "sample_weight": 1 + X[:, 1]}
    expected, before = importance_p_values(forest, X, y, **options), tasks_run(client, "shadowed")
    forest.set_params(client=client)
    for rows in (X, da.from_array(X, (25, 100)).persist()):
        assert importance_p_values(forest, rows, y, **options).equals(expected)
    assert tasks_run(client, "shadowed") > before
