import pickle
import re

import numpy as np
import pytest

from bagwood.engine.fingerprints import fingerprint
from bagwood.engine.planning.memory import check_memory, worker_bytes
from bagwood.engine.planning.plan import missing_trees, plan_layout
from bagwood.engine.prepare import prepare
from bagwood.ensemble.methods import settings_for
from bagwood.errors import BagwoodError
from bagwood.predict.model import Model
from bagwood.store.manifest import Layout
from bagwood_cluster.tasks import Capacity
from bagwood_cluster.threads import ThreadRunner
from tests.support import dataset_of, task_of, toy, train


@pytest.mark.parametrize("seed", range(20))
def test_steps_cover_exactly_the_missing_trees(seed):
    random = np.random.default_rng(seed)
    size, wanted = random.integers(1, 9), random.integers(1, 60)
    sound = {block: random.integers(size + 1) for block in random.choice(20, 8)}
    have = {block * size + i for block, count in sound.items() for i in range(count)}
    steps = missing_trees(Layout(size, 1, 1, {}), wanted, sound)
    assert [i for step in steps for i in step.trees] == sorted(set(range(wanted)) - have)


def test_slow_trees_get_small_blocks():
    def block(n_rows):
        return plan_layout(
            settings_for("bagging", "classification", 9), task_of(2), n_rows, 200, 0
        ).block_trees

    assert block(1000) == 50 and block(10**7) == 1


def test_a_run_that_cannot_fit_names_settings_that_do():
    def need(rows, threads):
        return 1000 * rows * threads

    with pytest.raises(BagwoodError, match="cannot fit") as refusal:
        check_memory(Capacity(4, 2, 10**9), need, 10**6, True)
    rows = int(re.search(r"--max-samples (\d+)", str(refusal.value))[1])
    memory = float(re.search(r"each worker ([\d.]+) GB", str(refusal.value))[1])
    check_memory(Capacity(4, 2, 10**9), need, rows, True)
    check_memory(Capacity(4, 2, int(memory * 1e9)), need, 10**6, True)


def test_a_fingerprint_sees_values_and_their_places_but_not_their_type():
    X = np.round(toy().train.X * 10)
    same = [X.astype(np.int8), np.asfortranarray(X, np.float32)]
    assert {fingerprint(table, threads=3) for table in same} == {fingerprint(X)}
    nudged = X.copy()
    nudged[5, 2] = np.nextafter(X[5, 2], 100)
    others = [X, nudged, X[::-1], X[:, ::-1], X.reshape(-1, 3), X[:-1]]
    assert len({fingerprint(table) for table in others}) == len(others)


def test_votes_that_cannot_be_added_up_are_refused_before_any_tree(monkeypatch, tmp_path):
    monkeypatch.setattr("bagwood.engine.planning.memory.memory_limit", lambda: 2**30)
    data = dataset_of(np.arange(20_000.0)[:, None], np.arange(20_000) // 2)
    with pytest.raises(BagwoodError, match=r"10,000 classes takes 2.4 GB.*--no-oob"):
        train(data, 2, tmp_path / "run")
    assert not (tmp_path / "run").exists()
    run = train(data, 2, oob=False, voting="soft", max_samples=2000).run
    assert Model(run).tally(data.train.X[:5]).shares.sum(axis=1) == pytest.approx(1)


def test_the_estimate_of_a_continuous_table_counts_its_codebook_once():
    X = np.random.default_rng(0).normal(size=(3000, 300))
    settings, runner = settings_for("forest", "classification", 9, oob=False), ThreadRunner(1)
    prepared = prepare(dataset_of(X, np.arange(3000) % 2), settings, runner, 1)
    estimate = worker_bytes(prepared.job, prepared.manifest, 3000, 1, stored=False)
    assert 1 < estimate / len(pickle.dumps(prepared.job)) < 1.25
