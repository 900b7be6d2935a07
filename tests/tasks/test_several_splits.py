"""Trees of several targets against brute force."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

from bagwood.learners.contract import TrainingSet
from bagwood.learners.deep.learner import DeepTree
from bagwood.tasks.several import combined
from bagwood.trees import TreeBlock
from tests.kernels.growing import Case, leaves, random_case
from tests.support import task_of

pytestmark = pytest.mark.slow  # Each criterion compiles a builder of its own.

CRITERIA = ["gini", "entropy", "squared_error"]


def grow(case, Y, criterion, **settings):
    sizes = [0 if Y.dtype.kind == "f" else column.max() + 1 for column in Y.T]
    task = combined([task_of(size, soft=size > 0) for size in sizes])
    grower = DeepTree(criterion, **settings).grower(TrainingSet(case.table(), Y, task))
    return grower.grow(case.sample(), np.uint64(0)), task


def targets_for(case, criterion, seed):
    random, X = np.random.default_rng(seed), np.nan_to_num(case.X)
    signal = X @ random.normal(size=(4, 3)) / 3 + random.normal(size=(len(X), 3))
    if criterion in ("gini", "entropy"):
        return (np.floor(signal) % [2, 5, 3]).astype(np.int32)
    return signal * [1, 3, 0.5]


def weighted_impurity(Y, mass, criterion):
    """The mean over the targets, times the rows' weight."""
    if criterion == "squared_error":
        return (mass @ (Y - np.average(Y, 0, mass)) ** 2).mean()
    if criterion == "absolute_error":
        medians = np.quantile(Y, 0.5, axis=0, weights=mass, method="inverted_cdf")
        return (mass @ np.abs(Y - medians)).mean()
    shares = np.concatenate([np.bincount(column, mass) for column in Y.T]) / mass.sum()
    shares = shares[shares > 0]
    terms = shares * (1 - shares if criterion == "gini" else -np.log2(shares))
    return mass.sum() * terms.sum() / Y.shape[1]


def gain_of(left, Y, mass, criterion):
    sides = (weighted_impurity(Y[side], mass[side], criterion) for side in (left, ~left))
    return weighted_impurity(Y, mass, criterion) - sum(sides)


@pytest.mark.parametrize("criterion", [*CRITERIA, "absolute_error"])
def test_the_split_is_the_best_for_the_summed_criterion(criterion):
    for seed, n_rows in enumerate([8, 20, 40, 90, 400, 1500] * 4):
        case = random_case(seed, n_rows, 0, missing=seed % 4 == 1, weighted=seed > 11)
        Y, drawn = targets_for(case, criterion, seed), case.counts > 0
        tree, _ = grow(case, Y, criterion, max_depth=1)
        X, *node = case.X[drawn], Y[drawn], case.mass[drawn], criterion
        cuts = [
            (column <= value) | (np.isnan(column) & gaps_left)
            for column in X.T
            for value in np.unique(column)
            for gaps_left in (False, True)
        ]
        best = max(gain_of(left, *node) for left in cuts if 0 < left.sum() < len(X))
        assert gain_of(leaves(tree, X) == 0, *node) == pytest.approx(best, rel=1e-4)
        assert tree["used_gain"].sum() == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("depth", [3, None])
def test_each_leaf_holds_its_rows_means_or_shares(criterion, depth):
    case = random_case(1, 300, 0, levels=6, missing=True, weighted=True)
    Y = targets_for(case, criterion, 1)
    tree, task = grow(case, Y, criterion, max_depth=depth)
    if task.n_classes:
        Y = np.hstack([np.eye(column.max() + 1)[column] for column in Y.T])
    reached = leaves(tree, case.X)
    expected = [
        np.average(Y[reached == leaf], 0, case.mass[reached == leaf])
        for leaf in range(len(tree["leaf_weight"]))
    ]
    twice = TreeBlock.of([tree, tree])
    np.testing.assert_allclose(task.leaf_answers(twice), expected * 2, atol=1e-6)
    alone = [part.leaf_answers(twice.of_target(at)) for at, part in enumerate(task.per_target)]
    np.testing.assert_array_equal(np.hstack(alone), task.leaf_answers(twice))


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("telling", [0, 2])
def test_levels_are_grouped_for_the_target_that_they_tell_of(criterion, telling):
    random = np.random.default_rng(0)
    level, Y = random.integers(0, 12, 600), random.integers(0, 2, (600, 3))
    Y[:, telling] = np.isin(level, [1, 4, 5, 10])
    case = Case(level[:, None], Y[:, 0], np.array([12]))
    tree, _ = grow(
        case, Y.astype(np.int32 if criterion == "gini" else float), criterion, max_depth=1
    )
    np.testing.assert_array_equal(
        tree["leaf_value"].reshape(2, 3)[leaves(tree, case.X), telling], Y[:, telling]
    )


@pytest.mark.parametrize(
    "limit", [{"max_leaf_nodes": 9}, {"min_impurity_decrease": 0.03}, {"ccp_alpha": 0.03}], ids=str
)
def test_a_limit_leaves_the_tree_that_it_does_in_scikit_learn(limit):
    case = random_case(2, 300, 0)
    case = Case(case.X, case.y)
    Y = targets_for(case, "squared_error", 2)
    tree, _ = grow(case, Y, "squared_error", **limit)
    theirs = DecisionTreeRegressor(random_state=0, **limit).fit(case.X, Y)
    assert 5 < len(tree["leaf_weight"]) == theirs.get_n_leaves() < 100
    ours = tree["leaf_value"].reshape(-1, 3)[leaves(tree, case.X)]
    np.testing.assert_allclose(ours, theirs.predict(case.X))
