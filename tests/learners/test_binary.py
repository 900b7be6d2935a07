import numpy as np
import pytest

from bagwood.errors import DamagedRunError
from bagwood.kernels.encode.encoded import Encoded
from bagwood.learners.binary import BinaryRouter, binary_fields
from bagwood.learners.nodes import Node, from_nodes, to_nodes
from bagwood.trees import TreeBlock
from tests.kernels.growing import Case, assert_same_tree, leaves, random_case
from tests.learners.growing import regression_tree
from tests.support import task_of


def walk(node, row):
    while not node.is_leaf:
        value = float(row[node.feature])
        if node.levels is not None:
            left = (value in node.levels) != node.missing_left
        else:
            left = node.missing_left if np.isnan(value) else value <= node.threshold
        node = node.left if left else node.right
    return node.leaf


@pytest.fixture(scope="module")
def case():
    return random_case(0, 1500, 3, levels=40, missing=True, n_values=900)


@pytest.fixture(scope="module")
def trees(case):
    stump, lone_leaf = case.grow(max_depth=1), case.grow(min_samples_split=9999)
    return [case.grow(0, max_features=1), lone_leaf, stump, case.grow(1)]


def walked(trees, X):
    firsts = TreeBlock.of(trees).starts["leaf_value"]
    roots = [to_nodes(tree, 3) for tree in trees]
    return np.array([[walk(root, row) for row in X] for root in roots]) + firsts[:-1, None]


def test_rows_reach_the_leaves_that_the_nodes_describe(case, trees):
    X = case.X.copy()
    X[:7, 3] = [-1, 40, 0.5, 65_536, 1e300, np.inf, -np.inf]
    X[7:9, :3] = [[np.inf], [-np.inf]]
    router, expected = BinaryRouter(TreeBlock.of(trees)), walked(trees, X)
    for same in (X, np.asfortranarray(X), np.repeat(X, 2, 0)[::2], X.astype(">f8")):
        np.testing.assert_array_equal(router.leaves(same), expected)
    assert router.leaves(X[:0]).shape == (4, 0)
    np.testing.assert_array_equal(router.leaves(X[:1]), expected[:, :1])


@pytest.mark.parametrize("unit", [1e-300, 1e-44, 1, 1e300])
def test_wide_rows_are_routed_with_all_their_digits(unit):
    """They are rounded to float32 on their way, in which some of these columns are constant."""
    rng = np.random.default_rng(0)
    X = (1 + rng.integers(0, 99, (300, 130)) * 10.0 ** -rng.integers(2, 14, 130)) * unit
    X[rng.random(X.shape) < 0.1] = np.nan
    case = Case(X, rng.integers(0, 3, 300))
    trees = [case.grow(seed, max_features=2) for seed in range(10)]
    np.testing.assert_array_equal(BinaryRouter(TreeBlock.of(trees)).leaves(X), walked(trees, X))


@pytest.mark.parametrize("dtype", ["i1", "f4", "f2"])
def test_any_dtype_is_routed_as_its_float64(case, trees, dtype):
    X, router = np.nan_to_num(case.X).clip(-9, 99).astype(dtype), BinaryRouter(TreeBlock.of(trees))
    np.testing.assert_array_equal(router.leaves(X), router.leaves(X.astype(float)))


@pytest.mark.parametrize("n_rows", [0, 1, 9, 1500])
def test_encoded_rows_go_where_raw_rows_go(case, trees, n_rows):
    router, table = BinaryRouter(TreeBlock.of(trees)), case.table()
    rows = np.random.default_rng(0).permutation(1500)[:n_rows].astype(np.uint32)
    expected = router.leaves(case.X[rows])
    np.testing.assert_array_equal(router.training_leaves(table, rows), expected)
    part = Encoded.from_packed(table.codebook, table.packed()[rows])
    np.testing.assert_array_equal(router.training_leaves(part, np.arange(n_rows)), expected)


def test_quantised_rows_go_where_raw_rows_go():
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(200_000, 2))
    X[::11, 1] = np.nan
    case = Case(X, rng.normal(size=len(X)), counts=rng.poisson(0.5, len(X)))
    table, router = case.table(), BinaryRouter(TreeBlock.of([case.grow()]))
    assert table.codebook.quantised.all()
    np.testing.assert_array_equal(
        router.training_leaves(table, np.arange(len(X))), router.leaves(X)
    )


@pytest.mark.parametrize("n_classes", [0, 4])
def test_nodes_give_back_the_stored_tree(n_classes):
    case = random_case(1, 300, n_classes, levels=9, missing=True)
    tree = case.grow(min_samples_leaf=4)
    root = to_nodes(tree, n_classes)
    again = from_nodes(root) if n_classes else regression_tree(root)
    assert {name: str(array.dtype) for name, array in tree.items()} == binary_fields(
        task_of(n_classes).dtype
    )
    assert {name: str(array.dtype) for name, array in again.items()} == binary_fields(
        task_of(n_classes).dtype
    )
    np.testing.assert_allclose(again["mixed_share"], tree["mixed_share"], rtol=1e-6)
    assert_same_tree({**again, **{name: tree[name] for name in ("used_gain", "mixed_share")}}, tree)
    if n_classes:
        np.testing.assert_allclose(root.class_weights, np.bincount(case.y, case.mass), rtol=1e-6)
    else:
        assert root.mean == pytest.approx(np.average(case.y, weights=case.mass))


def test_a_chain_deeper_than_python_recurses():
    node = Node(mean=5000.0, weight=1)
    for value in reversed(range(5000)):
        node = Node(0, value + 0.5, left=Node(mean=float(value), weight=1), right=node)
    tree = regression_tree(node)
    np.testing.assert_array_equal(leaves(tree, np.arange(5001.0)[:, None]), np.arange(5001))
    assert to_nodes(tree, 0).mean == pytest.approx(2500)


@pytest.mark.parametrize(
    "name", ["feature", "threshold", "missing_left", "level_count", "levels", "leaf_value"]
)
def test_a_tree_with_a_short_field_is_refused(trees, name):
    with pytest.raises(DamagedRunError):
        BinaryRouter(TreeBlock.of([{**trees[0], name: trees[0][name][:-1]}]))


@pytest.mark.parametrize("order", [np.sort, np.zeros_like])
def test_nodes_that_form_no_tree_are_refused(trees, order):
    with pytest.raises(DamagedRunError):
        BinaryRouter(TreeBlock.of([{**trees[0], "feature": order(trees[0]["feature"])}]))


def test_rows_that_are_not_there_are_refused(case, trees):
    router = BinaryRouter(TreeBlock.of(trees))
    with pytest.raises(IndexError):
        router.leaves(case.X[:, :3])
    with pytest.raises(IndexError):
        router.training_leaves(case.table(), np.array([1500], np.uint32))
