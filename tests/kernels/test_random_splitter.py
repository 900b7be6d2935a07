"""Extra trees: where their cuts fall, and that each tree keeps its rules."""

import numba
import numpy as np
import pytest
from scipy.stats import kstest
from sklearn.datasets import load_digits
from sklearn.tree import ExtraTreeClassifier

from bagwood.kernels.encode.codebook import encode_table
from bagwood.kernels.encode.ranges import codes_around, value_ranges
from bagwood.kernels.simd.span import frozen, spans
from bagwood.learners.contract import TrainingSet
from bagwood.learners.deep.learner import DeepTree
from bagwood.learners.nodes import to_nodes
from tests.kernels.growing import Case, leaves, predict, random_case
from tests.kernels.test_split import check_leaf, gain, goes_left
from tests.support import task_of

pytestmark = pytest.mark.slow


def stumps(case, count, **settings):
    learner = DeepTree(max_depth=1, splitter="random", **settings)
    grower = learner.grower(TrainingSet(case.table(), case.y, task_of(case.n_classes)))
    return [grower.grow(case.sample(), np.uint64(seed)) for seed in range(count)]


@pytest.mark.parametrize("n_rows", [2, 5, 40, 3000, 70_000])
def test_thresholds_are_uniform_in_value_and_not_in_rank(n_rows):
    x = np.random.default_rng(0).exponential(size=n_rows)
    counts = np.where(n_rows > 5, (x > 0.2) & (x < 3), 1)  # The node's range is not the column's.
    case = Case(np.column_stack([np.ones(n_rows), x]), np.arange(n_rows) % 2, counts=counts)
    found = np.concatenate([tree["threshold"] for tree in stumps(case, 300, max_features=1)])
    low, high = x[counts > 0].min(), x[counts > 0].max()
    assert len(found) == 300 and low <= found.min() and found.max() < high
    assert kstest(found, "uniform", (low, high - low)).pvalue > 0.001


def test_every_way_to_part_the_levels_is_as_likely():
    case = Case([[0], [1], [2], [np.nan]], np.arange(4), np.array([3]))
    ways = [tuple(tree["levels"]) for tree in stumps(case, 700)]
    assert len(set(ways)) == 7 and all(70 < ways.count(way) < 130 for way in set(ways))


def test_missing_values_go_to_either_side_and_are_set_apart_from_a_single_value():
    case = Case([[0], [1], [np.nan]], np.arange(3))
    assert 70 < sum(int(tree["missing_left"][0]) for tree in stumps(case, 200)) < 130
    case = Case([[7], [7], [np.nan]], [0, 0, 1])
    for tree in stumps(case, 8):
        assert predict(tree, [[-9], [7], [9], [np.nan]]).tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("width", [2, 8, 9, 30])
def test_the_best_of_the_drawn_cuts_wins(width):
    """A column of two values has only one cut."""
    rng = np.random.default_rng(width)
    case = Case(rng.integers(0, 2, (90, width)), rng.integers(0, 3, 90), weights=rng.random(90))
    best = max(gain(case, np.arange(90), column == 0, "gini") for column in case.X.T)
    for tree in stumps(case, 10):
        assert tree["used_gain"][0] == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize(
    ("criterion", "n_classes"), [("gini", 2), ("gini", 5), ("squared_error", 0)]
)
@pytest.mark.parametrize("min_leaf", [1, 6])
def test_leaves_and_gains_are_those_of_the_rows_that_arrive(criterion, n_classes, min_leaf):
    case = random_case(1, 400, n_classes, levels=9, missing=True, weighted=True, n_values=9999)
    tree = case.grow(splitter="random", max_features=2, min_samples_leaf=min_leaf)
    gains, reached = np.zeros(4), leaves(tree, case.X)
    pending = [(to_nodes(tree, n_classes), np.flatnonzero(case.counts))]
    while pending:
        node, rows = pending.pop()
        assert len(rows) >= min_leaf
        if node.is_leaf:
            assert (reached[rows] == node.leaf).all()
            check_leaf(case, rows, node, tree["leaf_value"][node.leaf])
            all_alike = len(np.unique(np.nan_to_num(case.X[rows], nan=-9), axis=0)) == 1
            assert min_leaf > 1 or all_alike or len(set(case.y[rows])) == 1
        else:
            left = goes_left(node, case.X[rows, node.feature])
            gains[node.feature] += gain(case, rows, left, criterion)
            pending += [(node.left, rows[left]), (node.right, rows[~left])]
    np.testing.assert_allclose(tree["used_gain"], gains[tree["used_feature"]], 1e-4)


@pytest.mark.parametrize("limits", [{}, {"min_samples_leaf": 8}])
def test_trees_on_digits_are_as_good_and_as_large_as_scikit_learns(limits):
    X, y = load_digits(return_X_y=True)
    case, ours, theirs = Case(X[::2], y[::2]), [], []
    for seed in range(80):
        tree = case.grow(seed, splitter="random", max_features="sqrt", **limits)
        ours.append(((predict(tree, X[1::2]) == y[1::2]).mean(), len(tree["feature"])))
        oracle = ExtraTreeClassifier(random_state=seed, **limits).fit(case.X, case.y)
        theirs.append((oracle.score(X[1::2], y[1::2]), oracle.tree_.node_count))
    np.testing.assert_allclose(np.mean(ours, axis=0), np.mean(theirs, axis=0), rtol=0.04)


@pytest.mark.parametrize("size", [1e-320, 1, 1e307])
def test_a_values_range_holds_its_code(size):
    random = np.random.default_rng(0)
    columns = [random.normal(size=500), np.exp(-40 * random.random(500)), np.zeros(500)]
    X = size * np.column_stack([*columns, random.integers(-9, 9, 500)])
    book = encode_table(X, np.zeros(4, np.int64), 1).codebook
    ranges = value_ranges(frozen(book.decoded), frozen(book.starts))
    for feature in range(4):
        values = book.values(feature)
        for value in [*values, *(values[1:] / 2 + values[:-1] / 2)]:
            least, most = _around(ranges, feature, value)
            assert least <= max(values.searchsorted(value, "right") - 1, 0) <= most


@numba.njit
def _around(ranges, feature, value):
    return codes_around(spans(ranges), feature, value)
