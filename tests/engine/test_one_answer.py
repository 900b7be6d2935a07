"""The same data, settings and seed give the same trees and votes, however the work is shared."""

import os
from dataclasses import replace

import numpy as np
import pytest

from bagwood import RandomForestClassifier
from bagwood.engine.driver import Driver
from bagwood.errors import BagwoodError
from bagwood.learners.registry import LEARNERS
from bagwood.predict.model import Model
from bagwood.store.stored import open_run
from bagwood_cluster.connect import connect
from bagwood_cluster.dask.runner import DaskRunner
from bagwood_cluster.threads import ThreadRunner
from tests.support import chunked, contents, dataset_of, on_threads, toy, train

KINDS = {
    "majority": (3, {}),
    "soft": (3, {"voting": "soft", "min_samples_leaf": 5}),
    "regression": (0, {"permutation_importance": True}),
    "subsample": (3, {"max_samples": 40}),
    **{name: (3, {"method": name}) for name in LEARNERS if name not in ("deep", "auto")},
}


@pytest.fixture(scope="module")
def client():
    with connect("local", workers=2, threads=1, dashboard_port=0) as connection:
        yield connection.client


@pytest.mark.parametrize("kind", KINDS)
def test_threads_cluster_packing_chunks_and_resuming_agree(kind, client, tmp_path):
    n_classes, options = KINDS[kind]
    data, on_cluster = toy(n_classes), Driver(DaskRunner(client))
    expected = train(data, 60, driver=on_threads(1), **options)
    in_chunks = replace(
        data, train=replace(data.train, X=chunked(data.train.X, [0, 7, 7, 90, 200]))
    )
    train(data, 13, tmp_path / "resumed", **options)
    others = [
        train(data, 60, driver=Driver(ThreadRunner(3), 3, trees_per_task=7), **options),
        train(data, 60, driver=on_cluster, **options),
        train(data, 60, tmp_path / "packed", Driver(DaskRunner(client), 1, None), **options),
        train(in_chunks, 60, tmp_path / "resumed", on_cluster, **options),
    ]
    assert others[-1].trees_grown == 47
    for other in others:
        assert contents(other.run) == contents(expected.run)
        for side, scores in expected.scores.items():
            np.testing.assert_array_equal(other.scores[side].tally.totals, scores.tally.totals)
            np.testing.assert_array_equal(other.scores[side].curve, scores.curve)
    predicted = Model(open_run(tmp_path / "resumed"), kept_bytes=1).tally(data.test.X, threads=2)
    np.testing.assert_array_equal(predicted.totals, expected.scores["test"].tally.totals)


def test_the_scheduler_sees_one_task_per_tree_and_workers_do_the_storing(client, tmp_path):
    def finished(dask_scheduler):
        return {n: p.state_counts["memory"] for n, p in dask_scheduler.task_prefixes.items()}

    before = client.run_on_scheduler(finished)
    train(toy(), 120, tmp_path / "run", Driver(DaskRunner(client)))
    seen = {n: count - before.get(n, 0) for n, count in client.run_on_scheduler(finished).items()}
    assert (seen["grow-tree"], seen["commit-block"], seen["count-votes"]) == (120, 3, 2)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_blocks_that_share_a_task_give_the_same_forest(n_classes, client, tmp_path):
    def finished(dask_scheduler):
        return {n: p.state_counts["memory"] for n, p in dask_scheduler.task_prefixes.items()}

    data, before = toy(n_classes), client.run_on_scheduler(finished)
    train(data, 70, tmp_path / "run")
    found = train(data, 700, tmp_path / "run", Driver(DaskRunner(client), 1, None))
    seen = {n: count - before.get(n, 0) for n, count in client.run_on_scheduler(finished).items()}
    assert seen["grow-block"] < 12
    for side, scores in train(data, 700).scores.items():
        np.testing.assert_array_equal(found.scores[side].tally.totals, scores.tally.totals)
        np.testing.assert_array_equal(found.scores[side].curve, scores.curve)


def test_a_forest_that_stops_by_itself_is_the_same_on_a_cluster(client, tmp_path, monkeypatch):
    monkeypatch.setattr("bagwood.engine.planning.plan._MOST_BLOCK_TREES", 37)
    found = train(toy(), None, tmp_path / "run", Driver(DaskRunner(client), 1, None))
    expected = train(toy(), None)
    assert found.stopping == expected.stopping and contents(found.run) == contents(expected.run)


def test_an_estimator_packs_its_trees_unless_it_is_told_a_number(client):
    def finished(dask_scheduler):
        prefixes = dask_scheduler.task_prefixes
        return sum(p.state_counts["memory"] for n, p in prefixes.items() if n.startswith("grow"))

    def tasks(**options):
        before, rows = client.run_on_scheduler(finished), toy().train
        RandomForestClassifier(100, client=client, **options).fit(rows.X, rows.y)
        return client.run_on_scheduler(finished) - before

    assert (tasks(), tasks(trees_per_task=10)) == (2, 10)


def test_another_seed_grows_other_trees():
    assert not set(contents(train(toy(), 20).run)) & set(contents(train(toy(), 20, seed=1).run))


def test_out_of_bag_votes_are_the_trees_answers_on_rows_they_did_not_draw(tmp_path):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(80, 3)), random.normal(size=80)
    run = train(dataset_of(X, y, (X, y)), 10, tmp_path, method="bagging", min_samples_split=2).run
    everywhere, out_of_bag = (run.read_votes(side, 0, 10)["votes"] for side in ("test", "oob"))
    # A full-depth tree repeats exactly the targets that it has seen.
    drawn = np.isclose(everywhere, y, rtol=0, atol=1e-9)
    np.testing.assert_array_equal(out_of_bag, np.where(drawn, np.inf, everywhere))


def test_small_samples_of_a_long_table_vote_on_a_bounded_part_of_it():
    X = np.arange(150_000.0)[:, None]
    data = dataset_of(X, (X[:, 0] >= 75_000).astype(int))
    in_chunks = replace(data, train=replace(data.train, X=chunked(X, [0, 50_001, 150_000])))
    whole, streamed = train(data, 3, max_samples=500), train(in_chunks, 3, max_samples=500)
    assert contents(whole.run) == contents(streamed.run)
    scores = whole.scores["oob"]
    assert len(scores.rows) == 100_000 and scores.score > 0.99
    assert scores.truth.mean() == pytest.approx(0.5, abs=0.01)


def test_a_table_that_changes_after_its_survey_is_refused():
    data = toy()
    readings = iter([data.train.X, data.train.X + 1])
    matrix = replace(chunked(data.train.X, [0, 200]), loaders=[lambda: next(readings)])
    with pytest.raises(BagwoodError, match="changed during the run"):
        train(replace(data, train=replace(data.train, X=matrix)), 1)


def test_the_driver_reads_a_table_that_the_workers_cannot(client):
    data, driver_process = toy(), os.getpid()

    def load():
        if os.getpid() != driver_process:
            raise BagwoodError("The table is not on this machine.")
        return data.train.X

    matrix = replace(chunked(data.train.X, [0, 200]), loaders=[load])
    remote = train(
        replace(data, train=replace(data.train, X=matrix)), 5, None, Driver(DaskRunner(client))
    )
    assert contents(remote.run) == contents(train(data, 5).run)
