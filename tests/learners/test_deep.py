import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from bagwood.errors import BagwoodError
from bagwood.kernels.encode.encoded import Encoded
from bagwood.kernels.encode.gather import copy_bytes
from bagwood.learners.contract import Sample, TrainingSet
from bagwood.learners.deep import grower as deep
from bagwood.learners.deep.learner import DeepTree
from bagwood.learners.nodes import to_nodes
from tests.kernels.growing import Case, assert_same_tree, leaves, predict, random_case
from tests.support import task_of


@pytest.mark.parametrize("criterion", ["gini", "entropy", "log_loss", "squared_error"])
@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 3},
        {"min_samples_split": 90},
        {"min_samples_split": 0.2, "min_samples_leaf": 0.05},
        {"min_samples_leaf": 25},
    ],
)
def test_scikit_learn_grows_the_same_tree(criterion, limits):
    regresses = criterion == "squared_error"
    case = random_case(3, 700, 0 if regresses else 3, weighted=True)
    tree = case.grow(criterion=criterion, **limits)
    oracle = (DecisionTreeRegressor if regresses else DecisionTreeClassifier)(
        criterion=criterion, **limits
    ).fit(case.X, case.y, case.mass)
    np.testing.assert_array_equal(tree["feature"], np.maximum(oracle.tree_.feature, -1))
    splits = oracle.tree_.feature >= 0
    np.testing.assert_allclose(tree["threshold"], oracle.tree_.threshold[splits], atol=1e-6)
    X = case.X[case.counts > 0]
    np.testing.assert_allclose(predict(tree, X), oracle.predict(X))
    importance = tree["used_gain"] / tree["used_gain"].sum()
    np.testing.assert_allclose(importance, oracle.feature_importances_[tree["used_feature"]], 1e-3)


def test_trees_on_digits_are_as_good_and_as_small_as_scikit_learns():
    X, y = load_digits(return_X_y=True)
    case, ours, theirs = Case(X[::2], y[::2]), [], []
    for seed in range(40):
        tree = case.grow(seed, max_features="sqrt")
        ours.append(((predict(tree, X[1::2]) == y[1::2]).mean(), len(tree["feature"])))
        oracle = DecisionTreeClassifier(max_features="sqrt", random_state=seed).fit(case.X, case.y)
        theirs.append((oracle.score(X[1::2], y[1::2]), oracle.tree_.node_count))
    np.testing.assert_allclose(np.mean(ours, axis=0), np.mean(theirs, axis=0), rtol=0.025)


@pytest.mark.parametrize(
    ("is_plain", "pin"), [(True, "bd20d0d6b770fbf5"), (False, "4fe1fe7d53226efc")]
)
def test_trees_are_pinned(is_plain, pin):
    """A change here changes users' forests, and so which stored runs can be resumed."""
    digest = hashlib.sha256()
    # Whole-number arithmetic only, so that the table is the same everywhere.
    noise = (np.arange(3000 * 7, dtype=np.uint64) ** 3 * np.uint64(2654435761) >> 9).reshape(-1, 7)
    X = (noise[:, :5] % np.array([3, 200, 2999, 701, 60], np.uint64)).astype(float)
    signal = X[:, 0] * 90 + X[:, 1] + X[:, 2] / 16 + X[:, 4] % 7 * 30 + noise[:, 5] % 101
    X[noise[:, 6] % 9 == 0, 2:] = 0 if is_plain else np.nan
    for criterion in ("gini", "entropy", "squared_error"):
        y = signal if criterion == "squared_error" else (signal // 120).astype(np.int32)
        for weights in (None, 1 / (1 + noise[:, 6] % 13)):
            case = Case(X, y, np.array([0, 0, 0, 0, 60]) * (not is_plain), noise[:, 5] % 3, weights)
            for array in case.grow(7, criterion=criterion, max_features=2).values():
                digest.update(array.tobytes())
    assert digest.hexdigest()[:16] == pin


@pytest.mark.parametrize(
    ("n_levels", "leaves_of", "pin"),
    [
        ([0, 0, 0, 0], (5, 20, 90), "80fc065a78ba701e"),
        ([0, 0, 5, 23], (1, 5, 20, 90), "a9d6f4487218ed0d"),
    ],
)
def test_trees_with_large_leaves_and_few_levels_are_pinned(n_levels, leaves_of, pin):
    digest = hashlib.sha256()
    noise = (np.arange(4000 * 6, dtype=np.uint64) ** 3 * np.uint64(2654435761) >> 9).reshape(-1, 6)
    X = (noise[:, :4] % np.array([2999, 40, 5, 23], np.uint64)).astype(float)
    signal = X[:, 0] / 16 + X[:, 1] * 3 + X[:, 2] * 40 + X[:, 3] % 7 * 30 + noise[:, 4] % 201
    X[noise[:, 5] % 9 == 0, 1::2] = np.nan
    for y in (signal, (signal > 400).astype(np.int32), (signal // 120).astype(np.int32)):
        for least in leaves_of:
            case = Case(X, y, np.array(n_levels))
            for array in case.grow(7, max_features=2, min_samples_leaf=least).values():
                digest.update(array.tobytes())
    assert digest.hexdigest()[:16] == pin


@pytest.mark.parametrize("least", [2, 5, 9, 40])
@pytest.mark.parametrize("step", [1, 8])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_cut_goes_as_near_an_outlier_as_the_smallest_leaf_allows(least, step, sign):
    """With a step of 8, all the extreme values fall in one lane."""
    x = np.empty(200)
    x[np.argsort(np.arange(200) % step, kind="stable")] = np.arange(200)
    tree = Case(sign * x[:, None], 1.0 * (x == 0)).grow(min_samples_leaf=least)
    assert tree["threshold"].tolist() == [sign * (least - 0.5)]


@pytest.mark.parametrize("n_classes", [0, 4])
def test_samples_of_other_sizes_and_targets_leave_nothing_behind(n_classes):
    case = random_case(0, 900, n_classes, levels=9, missing=True)
    learner = DeepTree("gini" if n_classes else "squared_error", 2)
    grower = learner.grower(TrainingSet(case.table(), case.y, task_of(n_classes)))
    rng, cases = np.random.default_rng(0), []
    for turn, n_rows in enumerate((300, 320, 1, 40, 900, 850)):
        counts = case.counts * (np.arange(900) < n_rows)
        weights = rng.lognormal(size=900) if turn % 3 == 1 else None
        cases.append(replace(case, y=rng.permutation(case.y), counts=counts, weights=weights))
    trees = [grower.with_targets(each.y).grow(each.sample(), np.uint64(3)) for each in cases]
    for each, tree in zip(cases, trees, strict=True):
        assert_same_tree(tree, each.grow(3, max_features=2))


@pytest.mark.parametrize("n_classes", [0, 3])
def test_a_tree_depends_on_its_sample_and_not_on_the_table(n_classes):
    case = random_case(0, 40_000, n_classes, levels=300, missing=True, n_values=3000)
    case = Case(np.tile(case.X, 20), case.y, np.tile(case.n_levels, 20), case.counts // 3)
    table, sample = case.table(), case.sample()
    part = Encoded.from_packed(table.codebook, table.packed()[sample.rows])
    assert copy_bytes(table.n_rows, table.codebook.row_bytes)
    assert not copy_bytes(part.n_rows, table.codebook.row_bytes)
    learner = DeepTree("gini" if n_classes else "squared_error", "sqrt", min_samples_split=0.0002)
    whole = learner.grower(TrainingSet(table, case.y, task_of(n_classes)))
    alone = learner.grower(TrainingSet(part, case.y[sample.rows], task_of(n_classes)))
    renumbered = replace(sample, rows=np.arange(part.n_rows, dtype=np.uint32))
    assert_same_tree(whole.grow(sample, np.uint64(1)), alone.grow(renumbered, np.uint64(1)))


def test_threads_and_earlier_trees_change_nothing():
    case = random_case(0, 3000, 4, levels=50, missing=True)
    grower = DeepTree(max_features=2).grower(TrainingSet(case.table(), case.y, task_of(4)))
    with ThreadPoolExecutor(4) as pool:
        trees = list(pool.map(lambda i: grower.grow(case.sample(), np.uint64(i % 2)), range(16)))
    for i, tree in enumerate(trees):
        assert_same_tree(tree, case.grow(i % 2, max_features=2))
    assert not np.array_equal(trees[0]["feature"], trees[1]["feature"])


@pytest.mark.parametrize("n_classes", [0, 3])
def test_whole_weights_are_counts(n_classes):
    case = random_case(0, 500, n_classes)
    assert_same_tree(replace(case, weights=np.ones(500)).grow(), case.grow())
    weighted = replace(case, counts=np.sign(case.counts), weights=case.counts * 1.0)
    assert_same_tree(weighted.grow(), case.grow())


@pytest.mark.parametrize("n_classes", [0, 3])
def test_rows_of_any_weight_are_fitted(n_classes):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, 400).astype(np.int32 if n_classes else float)
    case = Case(rng.normal(size=(400, 3)), y, weights=10.0 ** rng.integers(-30, 30, 400))
    np.testing.assert_array_equal(predict(case.grow(), case.X), y)
    heavy = Case(case.X, y, counts=np.full(400, 2**31, np.uint32))
    np.testing.assert_array_equal(predict(heavy.grow(), case.X), y)


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 2.0**-200), (0, 2.0**200)])
def test_the_origin_and_unit_of_a_target_do_not_matter(offset, scale):
    case = random_case(0, 2000, 0)
    plain = case.grow(min_samples_leaf=30)
    moved = replace(case, y=case.y * scale + offset).grow(min_samples_leaf=30)
    np.testing.assert_array_equal(moved["threshold"], plain["threshold"])
    np.testing.assert_allclose((moved["leaf_value"] - offset) / scale, plain["leaf_value"], 0, 1e-6)


def test_values_that_differ_at_all_can_be_split():
    tiny, huge = np.nextafter(0, 1), np.finfo(float).max
    x = [-huge, np.nextafter(-huge, 0), -tiny, 0, tiny, 2 * tiny, 1, np.nextafter(1, 2), huge]
    X, y = np.array(x)[:, None], np.arange(9, dtype=np.int32) % 2
    np.testing.assert_array_equal(predict(Case(X, y).grow(), X), y)


def test_equal_features_win_equally_often():
    x = np.random.default_rng(0).integers(0, 30, 100)
    case = Case(np.column_stack([x, x, -x, x]), (x % 7 > 2).astype(np.int32))
    roots = [case.grow(seed, max_depth=1)["feature"][0] for seed in range(200)]
    assert np.bincount(roots, minlength=4).min() > 30


def test_features_are_drawn_until_one_can_split():
    X = np.zeros((64, 300))
    X[:, 123] = np.arange(64)
    y = np.arange(64, dtype=np.int32) % 3
    np.testing.assert_array_equal(predict(Case(X, y).grow(max_features=1), X), y)


def test_a_tree_can_be_thousands_of_levels_deep():
    X, y = np.arange(3000)[:, None], np.arange(3000, dtype=np.int32) % 2
    np.testing.assert_array_equal(predict(Case(X, y).grow(), X), y)


def test_size_does_not_grow_with_the_classes():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(4000, 4)), rng.integers(0, 3000, 4000, np.int32)
    tree = Case(X, y).grow()
    np.testing.assert_array_equal(predict(tree, X), y)
    assert sum(array.nbytes for array in tree.values()) < 13 * len(tree["feature"])


def test_missing_against_present_is_a_split():
    X = np.where(np.arange(900) % 3, np.arange(900.0), np.nan)[:, None]
    tree = Case(X, np.isnan(X[:, 0]).astype(np.int32)).grow()
    assert len(tree["threshold"]) == 1
    assert predict(tree, [[np.nan], [-1e300], [1e300]]).tolist() == [1, 0, 0]


@pytest.mark.parametrize("n_levels", [3000, 65_000])
def test_thousands_of_levels_split_as_one_set(n_levels):
    rng = np.random.default_rng(0)
    X, sides = rng.integers(1, n_levels, (100_000, 1)), rng.random(n_levels) < 0.3
    tree = Case(X, sides[X[:, 0]].astype(np.int32), np.array([n_levels])).grow()
    assert len(tree["threshold"]) == 1
    np.testing.assert_array_equal(predict(tree, X), sides[X[:, 0]])
    assert predict(tree, [[0], [np.nan]]).tolist() == [0, 0]


def test_level_lists_may_outgrow_their_first_room(monkeypatch):
    case = random_case(0, 300, 0, levels=30)
    tree = case.grow()
    monkeypatch.setattr(deep, "_LEVELS_PER_ROW", 0)
    assert len(tree["levels"])
    assert_same_tree(case.grow(), tree)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_noisy_category_does_not_crowd_out_a_real_feature(n_classes):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=2000), rng.integers(0, 1000, 2000)])
    signal = X[:, 0] + 1.5 * rng.normal(size=2000)
    y = np.digitize(signal, [0, 1.5][: n_classes - 1]).astype(np.int32) if n_classes else signal
    assert to_nodes(Case(X, y, np.array([0, 1000])).grow(), n_classes).feature == 0


def test_a_mixed_leaf_lists_its_classes_and_a_tie_goes_to_the_first():
    tree = Case(np.zeros((5, 1)), np.array([7, 2, 4, 7, 4], np.int32)).grow()
    assert leaves(tree, [[1.0]]).tolist() == [0]
    assert (tree["leaf_value"].tolist(), tree["mixed_class"].tolist()) == ([4], [2, 4, 7])
    np.testing.assert_allclose(tree["mixed_share"], [0.2, 0.4, 0.4])


@pytest.mark.parametrize(
    ("wanted", "count"),
    [(None, 70), ("sqrt", 8), ("log2", 6), (1, 1), (1.0, 70), (0.001, 1), (99, 70)],
)
def test_features_per_split(wanted, count):
    assert DeepTree(max_features=wanted).features_per_split(70) == count


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("criterion", ["mse", None]),
        ("max_features", ["auto", 0, 1.5, True, np.nan]),
        ("max_depth", [0, 0.5, "3"]),
        ("min_samples_split", [1, 0.0, 2.0, None]),
        ("min_samples_leaf", [0, 1.0, -1]),
    ],
)
def test_bad_settings_are_refused_by_name(name, values):
    for value in values:
        with pytest.raises(BagwoodError, match=name):
            DeepTree(**{name: value})


def test_settings_are_json():
    learner = DeepTree(max_features=np.float32(0.5), max_depth=np.int64(3))
    assert DeepTree(**json.loads(json.dumps(asdict(learner)))) == learner


def test_what_the_kernel_cannot_take_is_refused():
    case = random_case(0, 20, 2)
    with pytest.raises(BagwoodError, match="for classification"):
        case.grow(criterion="squared_error")
    with pytest.raises(BagwoodError, match="Targets"):
        replace(case, y=np.full(20, np.nan)).grow()
    with pytest.raises(BagwoodError, match="Weights"):
        replace(case, weights=np.zeros(20)).grow()
    with pytest.raises(ValueError, match="labels"):
        DeepTree().grower(TrainingSet(case.table(), case.y + 2, task_of(2)))
    grower = DeepTree().grower(TrainingSet(case.table(), case.y, task_of(2)))
    with pytest.raises(ValueError, match="rows of the table"):
        grower.grow(Sample(np.array([20], np.uint32), np.ones(1, np.uint32)), np.uint64(0))
