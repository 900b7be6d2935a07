"""A search encodes and sends each fold once, and leaves nothing on the cluster."""

import pickle

import dask.array as da
import numpy as np
import psutil
import pytest
from distributed import Client
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold, validation_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bagwood import RandomForestClassifier
from bagwood.engine import prepare
from bagwood_cluster.machine import memory_limit
from tests.cluster.shared import TaskLog, extensions_of, in_time, users_cluster
from tests.faults.processes import wait_for

X = np.random.default_rng(0).integers(0, 100, (300, 2000)).astype(float)
y = X[:, :1000].sum(axis=1) > 49_500
FOLD_BYTES = 200 * 2000
"""At least. Nothing else that a fit sends is as large."""
DEPTHS = [1, 2, 3]


@pytest.fixture(scope="module")
def cluster():
    with users_cluster(n_workers=1, processes=False, protocol="tcp", memory_limit=0) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        yield client


@pytest.fixture(autouse=True)
def long_wait(monkeypatch):
    """So that a busy machine's gap between fits does not end a search."""
    monkeypatch.setattr("bagwood.estimators.searches.IDLE_OF_A_SEARCH", 30.0)


@pytest.fixture
def encoded(monkeypatch):
    """The number of rows of each table that the driver encodes."""
    sizes, encode = [], prepare.encode_table

    def counted(table, *arguments):
        sizes.extend([len(table)] * (table.shape[1] > 1))
        return encode(table, *arguments)

    monkeypatch.setattr(prepare, "encode_table", counted)
    return sizes


def forest(client):
    return RandomForestClassifier(2, random_state=0, client=client)


def search(client, table=X, piped=False, **options):
    estimator, name = forest(client), "max_depth"
    if piped:
        estimator = make_pipeline(StandardScaler(), estimator)
        name = f"randomforestclassifier__{name}"
    search = GridSearchCV(estimator, {name: DEPTHS}, cv=KFold(3), scoring="neg_brier_score")
    return in_time(search.set_params(**options).fit, table, y)


def scores(search):
    return search.cv_results_["mean_test_score"].tolist()


@pytest.mark.parametrize("how", ["client", "address", "pipeline"])
def test_each_fold_is_encoded_and_sent_once(cluster, client, encoded, how):
    task_log = TaskLog(cluster.scheduler)
    before, clients = extensions_of(cluster.scheduler), set(cluster.scheduler.clients)
    found = search(cluster.scheduler_address if how == "address" else client, X, how == "pipeline")
    assert encoded == [200, 200, 200, 300]
    assert task_log.count("shared-data", FOLD_BYTES) == 4
    # Sooner than a search with no more fits is given up.
    wait_for(lambda: not cluster.scheduler.tasks and set(cluster.scheduler.clients) == clients, 20)
    wait_for(lambda: extensions_of(cluster.scheduler) == before, 5)
    assert scores(found) == scores(search(None, X, how == "pipeline"))
    assert b"searches" not in pickle.dumps(found.best_estimator_)


@pytest.mark.parametrize("persisted", [False, True])
def test_each_fold_of_a_dask_array_is_read_once(cluster, client, persisted):
    table, task_log = da.from_array(X[:, :20], (100, 20)), TaskLog(cluster.scheduler)
    found = search(client, table.persist() if persisted else table)
    assert task_log.count("survey-chunk") == 3 * 2 + 3
    assert task_log.count("encode-chunk") == 9 * persisted
    assert scores(found) == scores(search(None, X[:, :20]))


def test_folds_beyond_the_bound_are_sent_each_time(client, encoded, monkeypatch):
    one = prepare.encode_table(X[:200], np.zeros(2000, np.int64), 1).nbytes
    monkeypatch.setattr(
        "bagwood_cluster.dask.cache.MEMORY_SHARE", int(memory_limit() / (2.5 * one))
    )
    encoded.clear()
    search(client, refit=False)
    assert len(encoded) == 2 + len(DEPTHS)


def test_a_loop_of_fits_keeps_its_folds_for_a_moment(cluster, client, encoded, monkeypatch):
    monkeypatch.setattr("bagwood.estimators.searches.IDLE_OF_A_LOOP", 4.0)
    forest(None).fit(X[:20], y[:20]).predict(X)  # Compiling would make a long gap between fits.
    encoded.clear()
    validation_curve(forest(client), X, y, param_name="max_depth", param_range=DEPTHS, cv=KFold(2))
    assert encoded == [150, 150]
    wait_for(lambda: not cluster.scheduler.tasks, 60)


def test_a_clone_of_a_searchs_best_model_starts_no_search(cluster, client):
    before, found = extensions_of(cluster.scheduler), search(client, X[:, :20])
    clone(found.best_estimator_).fit(X[:, :20], y)
    wait_for(lambda: extensions_of(cluster.scheduler) == before, 5)


def test_a_failed_search_ends_soon_though_its_traceback_is_kept(cluster, client, monkeypatch):
    forest(client).fit(X[:, :20], y)  # Compiling would make the first fit, and so the wait, long.
    monkeypatch.setattr("bagwood.estimators.searches.IDLE_OF_A_SEARCH", 0.5)
    before = extensions_of(cluster.scheduler)
    with pytest.raises(ValueError, match="max_depth") as kept:
        search(client, X[:, :20], param_grid={"max_depth": [1, -3]}, error_score="raise")
    wait_for(lambda: extensions_of(cluster.scheduler) == before and not cluster.scheduler.tasks, 20)
    assert kept.traceback


@pytest.mark.slow
def test_a_search_starts_one_local_cluster_and_stops_it(monkeypatch):
    from bagwood_cluster.kinds import local

    starts, start = [], local.start
    monkeypatch.setattr(local, "start", lambda *args: starts.append(args) or start(*args))
    before = set(psutil.Process().children())
    assert scores(search("local", X[:, :20])) == scores(search(None, X[:, :20]))
    assert len(starts) == 1
    # One child stays: the resource tracker of multiprocessing.
    wait_for(lambda: len(set(psutil.Process().children()) - before) <= 1, 20)
