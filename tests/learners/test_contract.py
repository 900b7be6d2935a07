"""What the engine and the store rely on, for every learner whose trees are independent."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import FrozenInstanceError, fields

import numpy as np
import pytest

from bagwood.ensemble.methods import settings_for
from bagwood.ensemble.settings import Settings
from bagwood.errors import BagwoodError
from bagwood.kernels.encode.encoded import Encoded
from bagwood.learners.contract import Sample, TrainingSet
from bagwood.learners.registry import LEARNERS, learner_class
from bagwood.parameters import declared
from bagwood.trees import TreeBlock, common_fields
from tests.learners.growing import assert_same_tree, every_row, grow, predict, training_set
from tests.support import task_of

N_LEVELS = [0, 0, 5, 0, 0, 300]
N_CLASSES = 4  # The last one has no rows.


@pytest.fixture(params=[name for name, kind in LEARNERS.items() if not kind.adds_scores])
def learner(request):
    return learner_class(request.param)()


@pytest.fixture(scope="module")
def X():
    """Many values, few values, a category, gaps, a constant and a category of many levels."""
    random = np.random.default_rng(0)
    columns = [random.normal(size=400), *(random.integers(n, size=400) for n in (4, 5, 9, 1, 300))]
    X = np.column_stack(columns)
    X[:, 2:4][random.random((400, 2)) < 0.15] = np.nan
    return X


@pytest.fixture(scope="module")
def data(X):
    y = (X[:, 0] > 0.3).astype(int) + (np.isin(X[:, 2], [1, 4]) | np.isnan(X[:, 3]))
    y[::23] = 0
    return training_set(X, y, N_LEVELS, N_CLASSES)


def bootstrap(seed):
    """Odd seeds are weighted."""
    random = np.random.default_rng(seed)
    rows, counts = np.unique(random.integers(400, size=400), return_counts=True)
    weights = random.uniform(0.2, 3, len(rows)) if seed % 2 else None
    return Sample(np.uint32(rows), np.uint32(counts), weights)


def bagged(learner, data, count):
    grower = learner.grower(data)
    return [grower.grow(bootstrap(seed), np.uint64(seed)) for seed in range(count)]


def test_fields_are_as_declared(learner, data):
    promised = learner.fields(task_of(N_CLASSES))
    assert promised.items() >= common_fields("int32").items()
    for tree in [*bagged(learner, data, 2), grow(learner, np.zeros((1, 1)), [0])]:
        assert {name: array.dtype.name for name, array in tree.items()} == promised
        assert {array.ndim for array in tree.values()} == {1}


@pytest.mark.parametrize("seed", [0, 1])
def test_leaves_describe_the_rows_that_reach_them(learner, X, data, seed):
    sample = bootstrap(seed)
    tree = learner.grower(data).grow(sample, np.uint64(seed))
    leaves = learner.router(TreeBlock.of([tree])).leaves(X[sample.rows])[0]
    by_class = np.zeros((len(tree["leaf_value"]), N_CLASSES))
    weights = sample.counts * (1 if sample.weights is None else sample.weights)
    np.add.at(by_class, (leaves, data.y[sample.rows]), weights)
    np.testing.assert_array_equal(tree["leaf_value"], by_class.argmax(axis=1))
    np.testing.assert_allclose(tree["leaf_weight"], by_class.sum(axis=1), rtol=1e-5)
    leaf, label = np.nonzero((by_class > 0) & ((by_class > 0).sum(axis=1, keepdims=True) > 1))
    np.testing.assert_array_equal([tree["mixed_leaf"], tree["mixed_class"]], [leaf, label])
    shares = by_class[leaf, label] / by_class.sum(axis=1)[leaf]
    np.testing.assert_allclose(tree["mixed_share"], shares, rtol=1e-5)


def test_gain_goes_to_the_columns_that_matter(learner, data):
    (tree,) = bagged(learner, data, 1)
    used = tree["used_feature"].tolist()
    assert used == sorted(set(used))
    assert 0 in used
    assert 4 not in used
    assert tree["used_gain"].min() >= 0 < tree["used_gain"][0]


def test_threads_grow_the_same_trees(learner, data):
    grower = learner.grower(data)
    with ThreadPoolExecutor(4) as pool:
        trees = list(pool.map(lambda seed: grower.grow(bootstrap(seed), np.uint64(seed)), range(4)))
    for tree, alone in zip(trees, bagged(learner, data, 4), strict=True):
        assert_same_tree(tree, alone)


@pytest.mark.parametrize("seed", [0, 1])
def test_gathered_rows_give_the_same_tree(learner, data, seed):
    sample, seed = bootstrap(seed), np.uint64(2**64 - 1 - seed)
    table = Encoded.from_packed(data.table.codebook, data.table.packed()[sample.rows])
    grower = learner.grower(TrainingSet(table, data.y[sample.rows], task_of(N_CLASSES)))
    gathered = grower.grow(every_row(table.n_rows, sample.weights, sample.counts), seed)
    assert_same_tree(gathered, learner.grower(data).grow(sample, seed))


def test_a_block_routes_as_its_trees_do(learner, X, data):
    trees = bagged(learner, data, 3)
    trees.insert(1, learner.grower(data).grow(every_row(1), np.uint64(0)))
    block = TreeBlock.of(trees)
    router, rows = learner.router(block), np.arange(3, 400, 2, dtype=np.uint32)
    leaves = router.leaves(X)
    assert (leaves.shape, leaves.dtype) == ((4, 400), np.uint32)
    for tree, found, first in zip(trees, leaves, block.starts["leaf_value"], strict=False):
        alone = learner.router(TreeBlock.of([tree])).leaves(X)[0]
        np.testing.assert_array_equal(found, first + alone)
    np.testing.assert_array_equal(router.training_leaves(data.table, rows), leaves[:, rows])
    assert router.leaves(X[:0]).shape == (4, 0)
    assert router.training_leaves(data.table, rows[:0]).shape == (4, 0)


def test_a_quantised_column_routes_as_its_raw_values_do(learner):
    X = np.random.default_rng(0).random((200_000, 1))
    data, rows = training_set(X, (X[:, 0] * 4).astype(int)), np.arange(len(X), dtype=np.uint32)
    assert data.table.codebook.quantised[0]
    tree = learner.grower(data).grow(every_row(300), np.uint64(0))
    router = learner.router(TreeBlock.of([tree]))
    assert len(tree["leaf_value"]) >= 4
    np.testing.assert_array_equal(router.training_leaves(data.table, rows), router.leaves(X))


def test_one_class_gives_one_leaf(learner, X):
    tree = grow(learner, X, np.full(len(X), 2), N_LEVELS)
    assert (tree["leaf_value"].tolist(), tree["leaf_weight"].tolist()) == ([2], [400])
    assert len(tree["used_feature"]) == len(tree["mixed_leaf"]) == 0


def test_one_row_gives_one_leaf(learner, X):
    tree = grow(learner, X[:1], [1], N_LEVELS, counts=[30])
    assert (predict(learner, tree, X) == 1).all()
    assert tree["leaf_weight"].tolist() == [30]


def test_constant_columns_give_the_first_of_the_heaviest_classes(learner):
    X = np.tile([7.0, np.nan, 1], (50, 1))
    tree = grow(learner, X, np.repeat([2, 1, 0], [20, 20, 10]), [0, 0, 3])
    assert tree["leaf_value"].tolist() == [1]
    np.testing.assert_allclose(tree["mixed_share"], [0.2, 0.4, 0.4])


@pytest.mark.parametrize("n_levels", [0, 2])
@pytest.mark.parametrize("classes", [(0, 1, 0), (0, 1, 1), (0, 0, 1), (0, 1, 2)])
def test_missing_values_get_the_class_that_they_had(learner, n_levels, classes):
    X, y = np.repeat([0, 1, np.nan], [40, 30, 20])[:, None], np.repeat(classes, [40, 30, 20])
    np.testing.assert_array_equal(predict(learner, grow(learner, X, y, [n_levels]), X), y)


def test_levels_have_no_order_and_an_unseen_one_gets_a_class(learner):
    X, y = np.repeat(np.arange(6), 30)[:, None], np.repeat([0, 1, 2, 1, 0, 1], 30)
    tree = grow(learner, X, y, [7])
    np.testing.assert_array_equal(predict(learner, tree, X), y)
    assert len(set(predict(learner, tree, np.array([[6], [99], [np.nan]])))) == 1


def test_weights_and_counts_outvote_rows(learner):
    X, y, heavy = np.zeros((40, 1)), np.repeat([0, 1], [30, 10]), np.repeat([1.0, 4.0], [30, 10])
    assert grow(learner, X, y, weights=heavy)["leaf_value"].tolist() == [1]
    assert grow(learner, X, y, counts=heavy)["leaf_value"].tolist() == [1]


@pytest.mark.parametrize("pair", [(1.0, np.nextafter(1, 2)), (-1.7e308, 1.7e308), (0.0, 5e-324)])
def test_any_two_values_can_be_told_apart(learner, pair):
    X, y = np.repeat(pair, 30)[:, None], np.repeat([0, 1], 30)
    np.testing.assert_array_equal(predict(learner, grow(learner, X, y), X), y)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_rows_of_any_dtype_and_layout_route_alike(learner, dtype):
    X = np.random.default_rng(0).integers(9, size=(200, 3)).astype(float)
    tree = grow(learner, X, X[:, 0] + X[:, 2] > 8)
    other = np.asfortranarray(X, dtype)
    np.testing.assert_array_equal(predict(learner, tree, other), predict(learner, tree, X))


def test_settings_are_frozen_and_survive_json_and_pickle(learner):
    stored = json.dumps(Settings("any", learner).to_json())
    assert Settings.from_json(json.loads(stored)).learner == learner
    assert pickle.loads(pickle.dumps(learner)) == learner
    with pytest.raises(FrozenInstanceError):
        setattr(learner, fields(learner)[0].name, 1)


@pytest.mark.parametrize("bad", ["nonsense", float("nan"), -float("inf"), [7]])
def test_bad_settings_are_refused_by_name(learner, bad):
    for field, declaration in declared(type(learner)).items():
        with pytest.raises(BagwoodError, match=declaration.name):
            type(learner)(**{field: bad})


def test_default_settings_refuse_regression(learner, X, data):
    if "regression" in learner.tasks:
        with pytest.raises(BagwoodError, match="regression"):
            learner.grower(TrainingSet(data.table, X[:, 0], task_of(0)))
    else:
        with pytest.raises(BagwoodError, match="needs classes"):
            settings_for(learner.name, "regression", 1)


def test_guesses_of_cost_rise_with_the_table(learner):
    assert 0 < learner.tree_seconds(1, 1) < learner.tree_seconds(10**6, 100)
    assert 0 < learner.tree_bytes(1, 1, task_of(2)) < learner.tree_bytes(10**6, 100, task_of(2))
