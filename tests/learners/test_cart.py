import itertools
import json
import math
from dataclasses import asdict

import numpy as np
import pytest

from bagwood.errors import BagwoodError
from bagwood.learners.cart.learner import Cart
from bagwood.learners.cart.nodes import best_row, cart_nodes, cp_table, prune
from tests.learners.growing import assert_same_tree, grow, predict

STUMP = Cart(minsplit=2, cp=0, maxdepth=1, xval=0)


def noisy_table(seed, n_rows=300):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 4))
    return X, (X[:, 0] + random.normal(size=n_rows) > 0).astype(int) + (X[:, 1] > 1)


def without_table(tree):
    return {name: array for name, array in tree.items() if not name.startswith("cp_")}


def gini(y):
    return len(y) - (np.bincount(y) ** 2).sum() / len(y) if len(y) else 0


def test_a_value_equal_to_the_midpoint_goes_above():
    tree = grow(STUMP, np.array([[1.0], [3.0]]), [0, 1])
    assert predict(STUMP, tree, np.array([[math.nextafter(2, 0)], [2.0]])).tolist() == [0, 1]


def test_ties_go_to_the_first_column_and_the_lowest_cut():
    tree = grow(STUMP, np.tile(np.arange(3.0), (2, 1)).T, [0, 1, 2])
    assert (tree["feature"][0], tree["threshold"][0]) == (0, pytest.approx(0.5))


@pytest.mark.parametrize("seed", range(12))
def test_splits_with_gaps_and_levels_agree_with_brute_force(seed):
    random = np.random.default_rng(seed)
    x = random.choice([0, 1, 2, 3, 4, np.nan], 90)
    y = random.integers(2 + seed % 2, size=90)
    y[np.isin(x, [3, 4][: 1 + seed % 3])] = 1
    y[(x == 0) | (np.isnan(x) & (seed < 6))] = 0
    groups = [x == value for value in range(5)]
    cuts = [sum(groups[:size], np.zeros(90)) > 0 for size in range(6)]
    subsets = [np.isin(x, np.flatnonzero(on)) for on in itertools.product([0, 1], repeat=5)]
    for n_levels, known in ((0, cuts), (5, subsets)):
        sides = known + [left | np.isnan(x) for left in known]
        best = max(gini(y) - gini(y[left]) - gini(y[~left]) for left in sides)
        assert grow(STUMP, x[:, None], y, [n_levels])["split_gain"] == pytest.approx([best])


def test_thousands_of_levels_and_several_classes():
    x = np.repeat(np.arange(2000), 2)
    y, cart = x * 7919 % 2003 % 3, Cart(xval=0)
    tree = grow(cart, x[:, None], y, [2000])
    assert len(tree["leaf_value"]) == 3
    np.testing.assert_array_equal(predict(cart, tree, x[:, None]), y)


def test_a_missing_value_that_training_never_saw_follows_most_rows():
    for sizes in ([3, 5], [5, 3]):
        tree = grow(STUMP, np.repeat([[0.0], [1.0]], sizes, axis=0), np.repeat([0, 1], sizes))
        assert predict(STUMP, tree, np.array([[np.nan]])).tolist() == [np.argmax(sizes)]


def test_counts_act_as_copies():
    (X, y), counts = noisy_table(0), np.random.default_rng(1).integers(1, 4, 300)
    copied = grow(Cart(xval=0), X.repeat(counts, axis=0), y.repeat(counts))
    assert_same_tree(grow(Cart(xval=0), X, y, counts=counts), copied)


def test_copies_of_a_row_stay_in_one_fold():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200, 3)), random.integers(2, size=200)
    last = cp_table(grow(Cart(minsplit=2, cp=0), X, y, counts=[5] * 200))[-1]
    assert last.rel_error == 0
    assert last.xerror > 0.8


def test_the_seed_changes_only_the_cross_validation():
    first, second = (grow(Cart(), *noisy_table(0), seed=seed) for seed in (0, 1))
    assert_same_tree(without_table(first), without_table(second))
    assert first["cp_xerror"].tolist() != second["cp_xerror"].tolist()


@pytest.mark.parametrize("seed", range(3))
def test_pruning_gives_each_row_of_the_table(seed):
    X, y = noisy_table(seed)
    cart = Cart(minsplit=5, cp=0, xval=0)
    tree = grow(cart, X, y)
    assert len(cp_table(tree)) > 4
    for row in cp_table(tree):
        pruned = prune(tree, row.cp)
        errors = (predict(cart, pruned, X) != y).sum()
        assert len(pruned["threshold"]) == row.splits
        assert errors / (300 - np.bincount(y).max()) == pytest.approx(row.rel_error)
    assert_same_tree(prune(tree, 0), tree)
    with pytest.raises(BagwoodError, match="cp"):
        prune(tree, math.nan)


def test_pruning_settles_a_tie_on_the_first_class():
    tree = grow(
        Cart(minsplit=2, xval=0), np.repeat([[0.0], [1]], 7, axis=0), [1] * 6 + [0] * 7 + [1]
    )
    assert prune(tree, 1)["leaf_value"].tolist() == [0]
    assert cart_nodes(prune(tree, 1), 2).class_weights.tolist() == [7, 7]


def test_pruning_by_cross_validation():
    X, y = noisy_table(0)
    full, best, small = (grow(Cart(5, cp=0, prune=rule), X, y) for rule in (None, "best", "1se"))
    least = full["cp_xerror"].argmin()
    near = full["cp_xerror"] <= full["cp_xerror"][least] + full["cp_xstd"][least]
    assert len(best["threshold"]) == full["cp_splits"][least] < len(full["threshold"])
    assert len(small["threshold"]) == full["cp_splits"][near][0]
    assert_same_tree(best, prune(full, best_row(cp_table(full)).cp))


def test_more_folds_than_rows_leave_one_out():
    tree = grow(Cart(minsplit=2, xval=50), np.array([[0.0], [1], [5], [6]]), [0, 0, 1, 1])
    assert [row.xerror for row in cp_table(tree)] == [2, 0]


def test_sizes_default_from_each_other():
    assert Cart().least_rows == (20, 7)
    assert Cart(minsplit=10).least_rows == (10, 3)
    assert Cart(minbucket=4).least_rows == (12, 4)
    assert Cart(minsplit=1).least_rows == (1, 1)


def test_bagging_cross_validates_only_to_prune():
    assert Cart.for_bagging(cp=0.1) == Cart(cp=0.1, xval=0)
    assert Cart.for_bagging(prune="best") == Cart(prune="best")


def test_numpy_settings_become_json():
    assert json.loads(json.dumps(asdict(Cart(np.int64(5), cp=np.float32(0.5)))))["cp"] == 0.5


@pytest.mark.parametrize(
    "settings",
    [
        {"minsplit": 0},
        {"minbucket": 2.5},
        {"cp": -0.1},
        {"maxdepth": 31},
        {"split": "entropy"},
        {"xval": 1},
        {"xval": True},
        {"prune": "best", "xval": 0},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(BagwoodError, match=next(iter(settings))):
        Cart(**settings)
