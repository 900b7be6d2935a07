import re

import numpy as np
import pytest

from cluster.tasks import Capacity
from tests.support import toy
from trainer.engine.fingerprints import fingerprint
from trainer.engine.plan import check_memory, missing_steps, plan_layout
from trainer.ensemble.methods import settings_for
from trainer.ensemble.votes import Voting
from trainer.errors import BagwoodError
from trainer.store.manifest import Layout


@pytest.mark.parametrize("seed", range(20))
def test_steps_cover_exactly_the_missing_trees(seed):
    random = np.random.default_rng(seed)
    size, wanted = random.integers(1, 9), random.integers(1, 60)
    sound = {block: random.integers(size + 1) for block in random.choice(20, 8)}
    have = {block * size + i for block, count in sound.items() for i in range(count)}
    steps = missing_steps(Layout(size, 1, 1, {}), wanted, sound)
    assert [i for step in steps for i in step.trees] == sorted(set(range(wanted)) - have)


def test_slow_trees_get_small_blocks():
    def block(n_rows):
        return plan_layout(settings_for("bagging", 2, 9), Voting(2), n_rows, 200, 0).block_trees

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
