"""OBSTree's bitsets and exhaustive steps, against plain loops over rows."""

import itertools

import numba
import numpy as np
import pytest

from bagwood.kernels.cart.impurity import whole_entropies
from bagwood.kernels.obstree.refine import best_pattern, trim
from bagwood.kernels.obstree.score import goal_for
from bagwood.kernels.simd.bitset import lay_out, rows_matching


@numba.njit
def refine(view, completeness, rule):
    goal = goal_for(view, np.int64(1), 1.0, completeness)
    return best_pattern(view, goal, rule), trim(view, goal, rule)


@pytest.mark.parametrize("completeness", [0.0, 0.6])
@pytest.mark.parametrize("seed", range(8))
def test_patterns_and_trimming_are_exhaustive(seed, completeness):
    random = np.random.default_rng(seed)
    present = random.random((700, 128)) < 0.6
    features = random.choice(128, 6, replace=False)
    y = np.int32(np.where(present[:, features[:3]].all(axis=1), 1, random.choice([0, 2], 700)))
    y[random.random(700) < 0.03] = 0
    weights = np.sort(random.integers(1, 4, 700)).astype(np.float32)
    packed, rows = np.packbits(present, axis=1, bitorder="little").view("<u8"), np.arange(700)

    def rank(rule):
        met = np.all([present[:, term >> 1] == term & 1 for term in rule], axis=0)
        np.testing.assert_array_equal(rows_matching(packed, rows, np.array(rule)), met)
        own, total = float(weights[met & (y == 1)].sum()), float(weights[met].sum())
        if not own:
            return np.inf, 0
        entropy = -sum(share * np.log(share) for share in (own / total, 1 - own / total) if share)
        entropy = entropy if 2 * own >= total else 2 * np.log(2) - entropy
        return entropy + completeness * (1 - own / float(weights[y == 1].sum())), -own

    rule = 2 * features + [1, 1, 1, 0, 1, 0]
    flipped, trimmed = refine(lay_out(packed, rows, y, weights, 3), completeness, rule)
    patterns = (2 * features + values for values in itertools.product([0, 1], repeat=6))
    parts = (part for size in range(1, 7) for part in itertools.combinations(rule, size))
    assert rank(flipped) == min(map(rank, patterns))
    assert (rank(trimmed), len(trimmed)) == min((rank(part), len(part)) for part in parts)


def test_our_logarithm_has_double_precision():
    weights = np.arange(1, 100_000)
    np.testing.assert_allclose(whole_entropies(100_000)[1:], weights * np.log(weights), rtol=5e-16)
