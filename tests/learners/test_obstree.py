import itertools

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine

from bagwood.errors import BagwoodError, DamagedRunError
from bagwood.learners.obstree.chain import SEARCH_ROWS
from bagwood.learners.obstree.features import binarise
from bagwood.learners.obstree.learner import ObsTree
from bagwood.learners.obstree.rules import Feature, Rule, matches, rules
from bagwood.trees import TreeBlock
from tests.learners.growing import every_row, grow, predict, read_usps, training_set

# Class 0 is X1 and X2, class 1 is X3 and X4, and class 2 has no structure.
TOY = {
    0: ["11000", "11101", "11010", "11001", "11100", "11011"],
    1: ["00110", "10111", "01110", "00111"],
    2: ["10100", "01011", "00001", "10010", "01101", "00100"],
}


def features_of(X, n_levels=None, threshold=None, seed=None):
    table = training_set(X, [0] * len(X), n_levels).table
    return binarise(table, every_row(len(X)), threshold, seed)


def shape(rule):
    return [f.column for f in rule.present], [f.column for f in rule.absent], rule.label, rule.rows


@pytest.mark.parametrize("completeness", [0, 0.75])
@pytest.mark.parametrize("seed", range(5))
def test_both_planted_rules_are_found(completeness, seed):
    X = np.array([[int(bit) for bit in row] for rows in TOY.values() for row in rows])
    tree = grow(ObsTree(completeness=completeness), X, np.repeat([0, 1, 2], [6, 4, 6]), seed=seed)
    *branches, rest = map(shape, rules(tree, 3))
    assert sorted(branches) == [([0, 1], [], 0, 6), ([2, 3], [], 1, 4)]
    assert rest == ([], [], 2, 6)


@pytest.mark.parametrize("seed", range(6))
def test_the_first_plain_leaf_is_the_pure_one_with_most_of_its_class(seed):
    random = np.random.default_rng(seed)
    X = random.integers(2, size=(60, 6))
    y = (
        np.unique(X @ random.normal(size=(6, 6)) @ random.normal(size=6), return_inverse=True)[1]
        % 3
    )
    wanted = np.array(list(itertools.product([0, 1, np.nan], repeat=6)))[:, None]
    leaves = [y[met] for met in ((wanted == X) | np.isnan(wanted)).all(axis=2)]
    best = max(len(leaf) / (y == leaf[0]).sum() for leaf in leaves if len(set(leaf)) == 1)
    first = rules(grow(ObsTree(completeness=0, xval=0), X, y), 3)[0]
    assert first.class_weights[first.label] == first.rows
    assert first.rows / (y == first.label).sum() == best


def test_the_penalty_trades_purity_for_completeness():
    X = np.repeat([[1, 0], [1, 1], [1, 1], [0, 0], [0, 0], [0, 1]], [50, 49, 1, 60, 60, 9], axis=0)
    y = np.repeat([0, 0, 1, 1, 2, 2], [50, 49, 1, 60, 60, 9])
    plain, penalised = (grow(ObsTree(completeness=c, xval=0), X, y) for c in (0, 0.75))
    assert shape(rules(plain, 3)[0]) == ([0], [1], 0, 50)
    assert shape(rules(penalised, 3)[0]) == ([0], [], 0, 100)


def test_a_rare_class_gets_its_rule():
    X = np.random.default_rng(0).integers(2, size=(1000, 8))
    y = X[:, :5].all(axis=1)
    first = rules(grow(ObsTree(), X, y), 2)[0]
    assert shape(first) == ([0, 1, 2, 3, 4], [], 1, y.sum())


def test_depth_selection_drops_the_branches_that_fit_noise():
    random = np.random.default_rng(0)
    X = random.integers(2, size=(600, 20))
    y = (X[:, 0] & X[:, 1]) ^ (random.random(600) < 0.05)
    assert len(grow(ObsTree(xval=0), X, y)["leaf_value"]) > 8
    tree = grow(ObsTree(), X, y)
    assert len(tree["leaf_value"]) <= 3
    np.testing.assert_array_equal(predict(ObsTree(), tree, X), X[:, 0] & X[:, 1])


def test_limits_on_terms_and_branches_hold():
    tree = grow(ObsTree.for_bagging(max_terms=3, max_branches=7), *load_digits(return_X_y=True))
    assert (len(tree["leaf_value"]), tree["term_count"].max()) == (8, 3)


def test_more_rows_than_the_search_sees_sorted_by_class():
    X = np.random.default_rng(0).integers(2, size=(3 * SEARCH_ROWS, 6))
    X = X[np.argsort(X[:, 0] & X[:, 1])]
    y, learner = X[:, 0] & X[:, 1], ObsTree.for_bagging()
    np.testing.assert_array_equal(predict(learner, grow(learner, X, y), X), y)


def test_columns_of_mixed_scales_need_no_threshold():
    X, y = load_wine(return_X_y=True)
    tree = grow(ObsTree(), X[::2], y[::2])
    assert np.mean(predict(ObsTree(), tree, X[1::2]) == y[1::2]) > 0.85


@pytest.mark.slow
def test_the_default_threshold_of_the_usps_digits_is_the_studys(data_folder):
    assert {feature.value for feature in features_of(read_usps(data_folder, "train")[0])[0]} == {0}


def test_pictures_are_cut_at_mid_grey_and_look_alikes_are_not():
    pixels, random = load_digits().data, np.random.default_rng(0)
    assert {feature.value for feature in features_of(pixels)[0]} == {8}
    assert len({feature.value for feature in features_of(pixels, seed=np.uint64(1))[0]}) > 30
    assert {f.value for f in features_of(pixels, threshold=3.0, seed=np.uint64(1))[0]} == {3}
    assert len(features_of(random.random((200, 64)))[0]) == 16 * 64
    assert {f.value for f in features_of(random.integers(3, size=(200, 64)))[0]} == {0.5, 1.5}


@pytest.mark.parametrize("threshold", [None, 1.0])
def test_training_bits_equal_raw_matching(threshold):
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=300), *random.integers([[3], [100]], size=(2, 300))])
    X[random.random(X.shape) < 0.1] = np.nan
    features, packed = features_of(X, [0, 0, 100], threshold)
    assert {feature.kind for feature in features} == {"above", "level", "missing"}
    bits = np.unpackbits(packed.view(np.uint8), axis=1, bitorder="little").T
    for feature, present in zip(features, bits, strict=False):
        np.testing.assert_array_equal(matches(Rule(present=(feature,)), X), present)


def test_present_means_above_and_a_missing_value_is_absent():
    X = np.array([[0.0], [0.1], [np.nan]])
    assert matches(Rule(present=(Feature(0, 0.0),)), X).tolist() == [False, True, False]
    assert matches(Rule(absent=(Feature(0, 0.0),)), X).tolist() == [True, False, True]
    assert matches(Rule(), X).all()


def test_a_row_reaches_the_first_rule_that_it_matches():
    X, y = load_digits(return_X_y=True)
    learner = ObsTree.for_bagging()
    tree = grow(learner, X, y)
    X = np.tile(X[:, ::-1], (20, 1))  # New rows, and enough for several batches.
    first = np.argmax([matches(rule, X) for rule in rules(tree, 10)], axis=0)
    np.testing.assert_array_equal(learner.router(TreeBlock.of([tree])).leaves(X)[0], first)


@pytest.mark.parametrize("counts", [[2, 0], [0, 1], [1], [2, -1]])
def test_damaged_rules_are_refused(counts):
    tree = grow(ObsTree(xval=0), np.array([[0], [1]]), [0, 1])
    with pytest.raises(DamagedRunError):
        ObsTree().router(TreeBlock.of([tree | {"term_count": np.int32(counts)}]))


@pytest.mark.parametrize(
    "settings", [{"completeness": -1}, {"starts": 0}, {"max_terms": 21}, {"xval": 1}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(BagwoodError, match=next(iter(settings))):
        ObsTree(**settings)
