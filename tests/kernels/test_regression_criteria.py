"""Poisson deviance and absolute error, against a search of all splits and scikit-learn."""

import numpy as np
import pytest
from scipy.special import xlogy
from sklearn.tree import DecisionTreeRegressor

from bagwood.learners.nodes import to_nodes
from tests.kernels.growing import Case, predict, random_case
from tests.kernels.test_split import all_splits, goes_left

pytestmark = pytest.mark.slow
CRITERIA = ["poisson", "absolute_error"]


def loss(case, rows, criterion):
    y, mass = case.y[rows], case.mass[rows]
    if criterion == "absolute_error":
        return min(mass @ abs(y - centre) for centre in y)
    return mass @ xlogy(y, y / np.average(y, weights=mass)) if y.any() else np.inf


def counts_case(seed, n_rows, **options):
    case = random_case(seed, n_rows, 0, **options)
    case.y = np.random.default_rng(seed).poisson(np.exp(case.y / 2 - 0.5)).astype(float)
    case.y[0] += 1
    return case


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("weighted", [False, True])
def test_every_split_is_the_best_and_every_leaf_has_the_least_loss(criterion, weighted):
    for seed, (n_rows, min_leaf) in enumerate([(2, 1), (11, 1), (23, 2), (70, 1), (110, 7)]):
        case = counts_case(seed, n_rows, missing=seed > 1, weighted=weighted)
        tree, gains = case.grow(criterion=criterion, min_samples_leaf=min_leaf), np.zeros(4)
        pending = [(to_nodes(tree, 0), np.flatnonzero(case.counts))]
        while pending:
            node, rows = pending.pop()
            y, mass, before = case.y[rows], case.mass[rows], loss(case, rows, criterion)
            after = [
                loss(case, rows[left], criterion) + loss(case, rows[~left], criterion)
                for left in all_splits(case, rows)
                if min(left.sum(), (~left).sum()) >= min_leaf
            ]
            if node.is_leaf:
                assert min(after, default=np.inf) == np.inf or len(set(y)) == 1
                own = abs(y - node.mean) if criterion != "poisson" else xlogy(y, y / node.mean)
                assert mass @ own == pytest.approx(before, abs=1e-9)
                continue
            left = goes_left(node, case.X[rows, node.feature])
            found = loss(case, rows[left], criterion) + loss(case, rows[~left], criterion)
            assert found == pytest.approx(min(after), abs=2e-5 * before)
            gains[node.feature] += before - found
            pending += [(node.left, rows[left]), (node.right, rows[~left])]
        np.testing.assert_allclose(tree["used_gain"], gains[tree["used_feature"]], 1e-4, 1e-4)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_scikit_learn_grows_the_same_tree(criterion):
    case = random_case(3, 700, 0, weighted=True)
    case.y = np.exp(case.y / 2)
    tree, drawn = case.grow(criterion=criterion, max_depth=3), case.counts > 0
    oracle = DecisionTreeRegressor(criterion=criterion, max_depth=3)
    oracle.fit(case.X[drawn], case.y[drawn], case.mass[drawn])
    np.testing.assert_allclose(predict(tree, case.X[drawn]), oracle.predict(case.X[drawn]))


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(("offset", "unit"), [(0, 1e-30), (1e9, 1), (1e90, 1e80)])
def test_a_step_and_a_set_of_levels_are_found_at_any_scale(criterion, offset, unit):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.random(3000), rng.integers(0, 12, 3000)])
    y = offset + unit * (1 + 8 * (X[:, 0] > 0.3141) + (X[:, 1] % 3 == 0))
    tree = Case(X, y, np.array([0, 12])).grow(criterion=criterion)
    assert len(tree["leaf_value"]) == 4
    np.testing.assert_array_equal(predict(tree, X), y)


def test_a_median_between_two_equal_weights_is_midway():
    for weights, median in [([1, 1, 1, 1], 3), ([0.1, 0.2, 0.2, 0.1], 3), ([1, 1, 1, 9], 100)]:
        case = Case(np.zeros((4, 1)), [1.0, 2, 4, 100], weights=np.array(weights))
        assert case.grow(criterion="absolute_error")["leaf_value"].tolist() == [median]


def test_a_tree_stays_shallow_where_no_cut_moves_a_median():
    rng = np.random.default_rng(0)
    case = Case(rng.random((4000, 2)), 1.0 * (rng.random(4000) < 0.05))
    level, depth = [to_nodes(case.grow(criterion="absolute_error"), 0)], 0
    while level := [child for node in level for child in node.children]:
        depth += 1
    assert depth < 60
