"""The limits by weight, gain and direction, against scikit-learn's trees."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from bagwood.learners.nodes import to_nodes
from tests.kernels.growing import Case, assert_same_tree, leaves, predict, random_case
from tests.kernels.test_split import check_leaf, gain, goes_left

slow = pytest.mark.slow


def answers(tree, X, n_classes):
    """The mean, or the last class's share."""
    nodes = [node for node in to_nodes(tree, n_classes).preorder() if node.is_leaf]
    values = [n.class_weights[-1] / n.class_weights.sum() if n_classes else n.mean for n in nodes]
    return np.array(values)[leaves(tree, X)]


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize(
    "limits",
    [
        {"min_weight_fraction_leaf": 0.04},
        {"min_weight_fraction_leaf": 0.03, "min_samples_leaf": 20},
        *(
            pytest.param(limits | {"min_samples_leaf": 10}, marks=slow)
            for limits in [
                {"max_leaf_nodes": 2},
                {"max_leaf_nodes": 17},
                {"max_leaf_nodes": 9, "max_depth": 3},
                {"min_impurity_decrease": 0.003},
                {"ccp_alpha": 0.004},
                {"ccp_alpha": 9.0},
                {"ccp_alpha": 0.004, "max_leaf_nodes": 20, "min_impurity_decrease": 0.001},
                {"monotonic_cst": [1, -1, 1, 0], "max_depth": 4},
                {"monotonic_cst": [1, -1, 1, 0], "max_leaf_nodes": 12, "ccp_alpha": 0.002},
            ]
        ),
    ],
    ids=str,
)
def test_scikit_learn_grows_the_same_tree(n_classes, limits):
    case = random_case(3, 700, n_classes, weighted=True)
    tree, drawn = case.grow(**limits), case.counts > 0
    X, oracle = case.X[drawn], (DecisionTreeClassifier if n_classes else DecisionTreeRegressor)
    oracle = oracle(random_state=0, **limits).fit(X, case.y[drawn], case.mass[drawn])
    expected = oracle.predict_proba(X)[:, -1] if n_classes else oracle.predict(X)
    np.testing.assert_allclose(answers(tree, X, n_classes), expected, atol=1e-6)
    importance = np.bincount(tree["used_feature"], tree["used_gain"] / tree["used_gain"].sum(), 4)
    np.testing.assert_allclose(importance, oracle.feature_importances_, atol=1e-4)


@pytest.mark.parametrize("splitter", ["best", pytest.param("random", marks=slow)])
@pytest.mark.parametrize("share", [0.01, 0.2, 0.4])
def test_each_leaf_holds_its_share_of_the_weight(splitter, share):
    case = random_case(0, 900, 3, levels=7, missing=True, weighted=True, n_values=9999)
    trees = [case.grow(s, splitter=splitter, min_weight_fraction_leaf=share) for s in range(5)]
    least = min(np.bincount(leaves(tree, case.X), case.mass).min() for tree in trees)
    assert share <= least / case.mass.sum() < 1.25 * share


def test_half_of_the_weight_can_be_split_off_exactly():
    case = Case(np.arange(5000.0)[:, None], np.arange(5000.0) ** 2)
    assert case.grow(min_weight_fraction_leaf=0.5)["leaf_weight"].tolist() == [2500, 2500]


@slow
@pytest.mark.parametrize(("criterion", "n_classes"), [("gini", 4), ("squared_error", 0)])
@pytest.mark.parametrize("limits", [{"max_leaf_nodes": 25}, {"ccp_alpha": 0.006}])
def test_a_pruned_tree_has_the_leaves_and_gains_of_its_rows(criterion, n_classes, limits):
    case = random_case(1, 500, n_classes, levels=9, missing=True, weighted=True)
    tree, gains = case.grow(max_features=2, **limits), np.zeros(4)
    assert len(tree["level_count"]) and len(tree["leaf_value"]) < 100
    assert len(tree["leaf_value"]) == limits.get("max_leaf_nodes", len(tree["leaf_value"]))
    pending = [(to_nodes(tree, n_classes), np.flatnonzero(case.counts))]
    while pending:
        node, rows = pending.pop()
        if node.is_leaf:
            check_leaf(case, rows, node, tree["leaf_value"][node.leaf])
        else:
            left = goes_left(node, case.X[rows, node.feature])
            gains[node.feature] += gain(case, rows, left, criterion)
            pending += [(node.left, rows[left]), (node.right, rows[~left])]
    np.testing.assert_allclose(np.bincount(tree["used_feature"], tree["used_gain"], 4), gains, 1e-4)


@slow
def test_a_limit_that_is_not_reached_changes_nothing():
    case = random_case(2, 300, 3, levels=5, missing=True)
    assert_same_tree(case.grow(max_leaf_nodes=10**12), case.grow())


@slow
@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize("limits", [{}, {"ccp_alpha": 0.001}])
def test_answers_are_in_order_everywhere_despite_gaps_and_noise(n_classes, limits):
    grid = [-np.inf, *np.linspace(-2, 19, 60), np.inf]
    for seed in range(8):
        case = random_case(seed, 300, n_classes, levels=5, missing=True, weighted=seed % 2)
        tree = case.grow(seed, monotonic_cst=[0, -1, 1, 0], max_features=2, **limits)
        for column, direction in ((1, -1), (2, 1)):
            X = case.X.repeat(len(grid), axis=0)
            X[:, column] = np.tile(grid, len(case.X))
            shares = answers(tree, X, n_classes)
            votes = tree["leaf_value"][leaves(tree, X)]
            for each in (shares, votes):
                assert (direction * np.diff(each.reshape(-1, len(grid))) >= 0).all()
        assert 2 in tree["used_feature"]


@slow
@pytest.mark.parametrize("level", [-50, 50])
def test_the_answer_for_a_gap_does_not_bound_the_others(level):
    x = np.append(np.arange(99.0), [np.nan] * 99)
    y = np.where(np.isnan(x), level, np.where(x > 97, 500, np.where(x < 1, -500, 0))) * 1.0
    tree = Case(x[:, None], y).grow(monotonic_cst=[1], min_samples_split=2)
    np.testing.assert_array_equal(answers(tree, x[:, None], 0), y)


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize(("n_rows", "n_values"), [(6, 1), (20, 5), (200, 1), (200, 5)])
def test_gaps_can_be_set_apart_in_either_direction(direction, n_rows, n_values):
    x = np.where(np.arange(n_rows) < n_rows // 2, np.nan, np.arange(n_rows) % n_values)
    case = Case(x[:, None], np.where(np.isnan(x), 0.0, 10.0))
    np.testing.assert_array_equal(predict(case.grow(monotonic_cst=(direction,)), case.X), case.y)
