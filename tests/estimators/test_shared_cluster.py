"""Fits on data that a cluster holds, from inside its tasks, and beside other people's work."""

import os
import signal
import time
from contextlib import ExitStack
from types import SimpleNamespace

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pytest
from distributed import Client, wait
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from bagwood import BagwoodError, RandomForestClassifier
from bagwood_cluster.tls import ROLES, certificates, load_security
from tests.cluster.shared import (
    HANG_SECONDS,
    TaskLog,
    extensions_of,
    in_time,
    started,
    users_cluster,
)
from tests.estimators.tables import arrays, customers, scene, trees_of
from tests.faults.processes import wait_for


@pytest.fixture(scope="module")
def cluster():
    """With one thread in all, any task that waits for another waits for ever."""
    with users_cluster(n_workers=1, memory_limit="4GB") as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    """Not the default client, so that nothing finds it by luck."""
    client = Client(cluster, set_as_default=False)
    yield client
    client.close()


def forest(client=None, trees=4, **options):
    """With a task for each tree, so that the tests can count them and interrupt them."""
    options |= {"client": client, "trees_per_task": 1}
    return RandomForestClassifier(trees, random_state=0, oob_score=True, **options)


def held_array(client):
    X, y = arrays()
    weights = 1.0 + y
    lazy = [da.from_array(X, (70, 4)), da.from_array(y, 50), da.from_array(weights, 90)]
    return client.persist(lazy), (X, y, weights)


def held_frame(client):
    X, y = customers()
    frame = client.persist(dd.from_pandas(X.assign(churn=y), npartitions=3))
    return (frame.drop(columns="churn"), frame.churn), (X, y)


def filtered_frame(client):
    (frame, labels), (X, y) = held_frame(client)
    return (frame[frame.age > 30], labels[frame.age > 30]), (X[X.age > 30], y[X.age > 30])


def array_that_needs_all_its_chunks(client):
    (held, labels, _), (X, y, _) = held_array(client)
    keep = X[:, 0] > -1
    lazy = (held - held.max(axis=0))[held[:, 0] > -1]
    return (lazy, labels[keep]), ((X - X.max(axis=0))[keep], y[keep])


def array_of_futures(client):
    X, y = arrays()
    futures = [client.submit(np.copy, part) for part in np.split(X, 2)]
    blocks = [da.from_delayed(future, (100, 6), X.dtype) for future in futures]
    return (da.concatenate(blocks), y), (X, y)


def held_cube(client):
    cube = scene()
    cover = cube.argmax("band").where(cube.x > 10)
    return client.persist([cube.chunk(y=2, band=2), cover.chunk(x=3)]), (cube, cover)


HELD = [held_array, held_frame, filtered_frame, array_that_needs_all_its_chunks, held_cube]


@pytest.mark.parametrize("data", [*HELD, array_of_futures])
def test_data_on_the_cluster_is_used_where_it_lies(cluster, client, data):
    (lazy, plain), task_log = data(client), TaskLog(cluster.scheduler)
    before, expected = extensions_of(cluster.scheduler), forest().fit(*plain)
    fitted = in_time(forest(client).fit, *lazy)
    assert trees_of(fitted) == trees_of(expected)
    assert task_log.count("encode-chunk") == task_log.count("survey-chunk") > 0
    assert extensions_of(cluster.scheduler) == before

    answers = client.compute(fitted.predict_proba(lazy[0])).result(HANG_SECONDS)
    np.testing.assert_array_equal(answers, expected.predict_proba(plain[0]))
    assert in_time(fitted.score, *lazy) == pytest.approx(expected.score(*plain))
    ours = {"shared-data", "encode-chunk", "bagwood-model"}
    tasks = cluster.scheduler.tasks
    wait_for(lambda: not ours & {task.prefix.name for task in list(tasks.values())}, 30)


def test_a_persisted_frame_under_the_default_client_holds_nobody_up(cluster):
    with Client(cluster) as client:
        lazy, plain = held_frame(client)
        assert trees_of(in_time(forest(client).fit, *lazy)) == trees_of(forest().fit(*plain))
        assert client.submit(abs, -1).result(HANG_SECONDS) == 1


@pytest.mark.parametrize("where", ["threads", "address", "another cluster"])
def test_data_on_a_cluster_trains_elsewhere_too(cluster, client, where):
    (lazy, plain), task_log = held_frame(client), TaskLog(cluster.scheduler)
    with ExitStack() as stack:
        place = cluster.scheduler_address if where == "address" else None
        if where == "another cluster":
            other = users_cluster(n_workers=1, processes=False, protocol="tcp")
            place = stack.enter_context(other).scheduler_address
        assert trees_of(in_time(forest(place).fit, *lazy)) == trees_of(forest().fit(*plain))
    assert task_log.count("encode-chunk") == (3 if where == "address" else 0)


def test_a_frame_that_the_workers_shuffle(cluster):
    X, y = customers()
    with Client(cluster) as client, dask.config.set({"dataframe.shuffle.method": "p2p"}):
        frame = dd.from_pandas(X.assign(order=X.index[::-1]), npartitions=3).set_index("order")
        fitted = in_time(forest(client).fit, frame, y[::-1])
    assert trees_of(fitted) == trees_of(forest().fit(X[::-1], y[::-1]))


def test_a_chunk_that_fails_gives_its_own_error(client):
    (held, y, _), _ = held_array(client)
    broken = held.map_blocks(lambda block: 1 / 0, meta=held._meta)
    with pytest.raises(ZeroDivisionError):
        in_time(forest(client).fit, broken, y)
    short = held.map_blocks(lambda block: block[1:], meta=held._meta)
    with pytest.raises(BagwoodError, match="changes each time"):
        in_time(forest(client).fit, short, y)


def search(estimator, X, y, backend=None, client=None):
    search = GridSearchCV(estimator, {"max_depth": [1, 4]}, cv=2, error_score="raise")
    with joblib.parallel_config(backend, client=client) if backend else ExitStack():
        return search.fit(X, y).cv_results_["mean_test_score"].tolist()


def test_a_search_whose_fits_are_tasks_of_the_same_cluster():
    """With fewer than two threads, joblib would run the fits itself."""
    with users_cluster(n_workers=1, threads_per_worker=2) as cluster, Client(cluster) as client:
        (held, _, _), (X, y, _) = held_array(client)
        task_log, expected = TaskLog(cluster.scheduler), search(forest(), X, y)
        for table in (X, held):
            assert in_time(search, forest(client), table, y, "dask", client) == expected
    assert task_log.count("grow-tree") == 2 * 5 * 4
    assert any("fit_and_score" in name for name, _ in task_log.ended)


@pytest.mark.parametrize("trees_on", ["the cluster", "threads"])
def test_a_fit_that_is_a_task_of_the_only_thread(cluster, trees_on):
    def fit(estimator, inputs):
        return estimator.fit(*inputs.values)

    with Client(cluster) as client:
        lazy, plain = held_frame(client)
        estimator = forest(client if trees_on == "the cluster" else None)
        # In a namespace, so that Dask hands over the collections as they are.
        fitted = client.submit(fit, estimator, SimpleNamespace(values=lazy)).result(HANG_SECONDS)
    assert trees_of(fitted) == trees_of(forest().fit(*plain))


@pytest.mark.slow
def test_a_fit_in_a_task_needs_no_certificate_but_its_workers():
    X, y = arrays()
    with certificates(None) as folder:
        everyone, worker = load_security(folder, *ROLES), load_security(folder, "worker")
        with users_cluster(n_workers=0, security=everyone) as cluster:
            cluster.new_spec["options"]["security"] = worker
            cluster.scale(1)
            # By another name than the workers use.
            address = cluster.scheduler_address.replace("127.0.0.1", "localhost")
            with Client(address, security=everyone) as client:
                task_log = TaskLog(cluster.scheduler)
                fitted = client.submit(forest(client).fit, X, y).result(HANG_SECONDS)
                assert set(client.run(lambda dask_worker: dask_worker._client).values()) == {None}
    assert task_log.count("grow-tree") == 4
    assert trees_of(fitted) == trees_of(forest().fit(X, y))


def kill_a_worker(cluster, task_log, after):
    """The one that holds the most, once `after` trees have grown."""
    wait_for(lambda: task_log.count("grow-tree") >= after, HANG_SECONDS)
    victim = max(list(cluster.scheduler.workers.values()), key=lambda worker: worker.nbytes)
    os.kill(victim.pid, signal.SIGKILL)
    return victim.address


@pytest.mark.slow
def test_a_held_table_too_large_for_a_worker_streams_to_each_and_outlives_one(monkeypatch):
    monkeypatch.setattr("bagwood.engine.chunked.JOINED_SHARE", 10**9)
    X, y = arrays(n_rows=4000)
    sampled = forest(trees=600, max_samples=500)
    with users_cluster(n_workers=2) as cluster, Client(cluster) as client:
        held, task_log = da.from_array(X, (500, 6)).persist(), TaskLog(cluster.scheduler)
        wait(held)
        fit = started(clone(sampled).set_params(client=client).fit, held, y)
        kill_a_worker(cluster, task_log, 5)
        assert trees_of(fit.result(HANG_SECONDS)) == trees_of(sampled.fit(X, y))
        assert task_log.count("encode-chunk") > 8 and task_log.count("find-chunk") >= 8
        wait_for(lambda: len(cluster.scheduler.tasks) == 8, 30)


@pytest.mark.slow
def test_two_fits_and_a_strangers_job_on_an_adaptive_cluster_that_loses_a_worker():
    (X, y), (table, labels) = arrays(n_rows=2000), customers(2000)
    with ExitStack() as stack:
        cluster = stack.enter_context(users_cluster(n_workers=0))
        cluster.adapt(minimum=0, maximum=2, interval="200ms")
        first, second, stranger = (Client(cluster, set_as_default=False) for _ in range(3))
        for client in (first, second, stranger):
            stack.callback(client.close)
        task_log = TaskLog(cluster.scheduler)
        before = extensions_of(cluster.scheduler)

        fits = [started(forest(first, 600).fit, X, y)]
        wait_for(lambda: cluster.scheduler.workers, HANG_SECONDS)  # For this fit alone.
        frame = second.persist(dd.from_pandas(table.assign(churn=labels), npartitions=4))
        fits.append(started(forest(second, 600).fit, frame.drop(columns="churn"), frame.churn))
        wait_for(lambda: task_log.count("encode-chunk") >= 4, HANG_SECONDS)
        steps = stranger.map(lambda number: time.sleep(0.05) or number, range(100))
        total = stranger.submit(sum, steps)
        victim = kill_a_worker(cluster, task_log, task_log.count("grow-tree") + 1)
        assert not fits[1].done() and not total.done()

        assert total.result(HANG_SECONDS) == 4950
        forests = [trees_of(fit.result(HANG_SECONDS)) for fit in fits]
        assert victim not in cluster.scheduler.workers
        assert extensions_of(cluster.scheduler) == before
        second.cancel(frame)
        stranger.cancel([total, *steps])
        wait_for(lambda: not cluster.scheduler.workers, HANG_SECONDS)
    assert forests == [trees_of(forest(None, 600).fit(*data)) for data in [(X, y), (table, labels)]]
