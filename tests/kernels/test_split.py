"""Every node of small random trees, against a search of all splits."""

import itertools

import numpy as np
import pytest

from bagwood.learners.nodes import to_nodes
from tests.kernels.growing import Case, leaves, random_case

TASKS = [("gini", 2), ("gini", 5), ("entropy", 2), ("entropy", 5), ("squared_error", 0)]


def impurity(case, rows, criterion):
    """Times the rows' weight."""
    y, mass = case.y[rows], case.mass[rows]
    if criterion == "squared_error":
        return mass @ (y - np.average(y, weights=mass)) ** 2
    shares = np.bincount(y, mass) / mass.sum()
    shares = shares[shares > 0]
    return mass.sum() * (1 - shares @ shares if criterion == "gini" else -shares @ np.log2(shares))


def gain(case, rows, left, criterion):
    parts = impurity(case, rows[left], criterion) + impurity(case, rows[~left], criterion)
    return impurity(case, rows, criterion) - parts


def all_splits(case, rows):
    for column, n_levels in zip(case.X[rows].T, case.n_levels, strict=True):
        if n_levels:
            column = np.nan_to_num(column, nan=-1)
            present = np.unique(column)
            for size in range(1, len(present) // 2 + 1):
                yield from (np.isin(column, s) for s in itertools.combinations(present, size))
        else:
            for value in np.unique(column[~np.isnan(column)]):
                yield column <= value
                if np.isnan(column).any():
                    yield ~(column > value)


def goes_left(node, column):
    if node.levels is not None:
        return np.isin(column, list(node.levels)) != node.missing_left
    return np.where(np.isnan(column), node.missing_left, column <= node.threshold)


def root_gain(case, criterion):
    root = to_nodes(case.grow(criterion=criterion, max_depth=1), case.n_classes)
    rows = np.flatnonzero(case.counts)
    return gain(case, rows, goes_left(root, case.X[rows, 0]), criterion)


def check_tree(case, criterion, min_leaf=1):
    tree = case.grow(criterion=criterion, min_samples_leaf=min_leaf)
    reached = leaves(tree, case.X)
    gains = np.zeros(case.X.shape[1])
    pending = [(to_nodes(tree, case.n_classes), np.flatnonzero(case.counts))]
    while pending:
        node, rows = pending.pop()
        valid = [s for s in all_splits(case, rows) if min(s.sum(), (~s).sum()) >= min_leaf]
        assert node.weight == pytest.approx(case.mass[rows].sum(), rel=1e-5)
        if node.is_leaf:
            assert not valid or len(set(case.y[rows])) == 1
            assert (reached[rows] == node.leaf).all()
            check_leaf(case, rows, node, tree["leaf_value"][node.leaf])
            continue
        column = case.X[rows, node.feature]
        left = goes_left(node, column)
        assert len(set(case.y[rows])) > 1
        assert min(left.sum(), (~left).sum()) >= min_leaf
        found = gain(case, rows, left, criterion)
        best = max(gain(case, rows, split, criterion) for split in valid)
        assert found == pytest.approx(best, abs=2e-5 * impurity(case, rows, criterion))
        if not np.isnan(column).any():
            lead = case.mass[rows] @ np.where(left == node.missing_left, 1, -1)
            assert lead > -1e-6 * node.weight
        gains[node.feature] += found
        pending += [(node.left, rows[left]), (node.right, rows[~left])]
    np.testing.assert_allclose(tree["used_gain"], gains[tree["used_feature"]], 1e-4, 1e-4)


def check_leaf(case, rows, node, value):
    if case.n_classes:
        by_class = np.bincount(case.y[rows], case.mass[rows], case.n_classes)
        np.testing.assert_allclose(node.class_weights, by_class, rtol=1e-5)
        assert value == by_class.argmax()
    else:
        assert value == pytest.approx(np.average(case.y[rows], weights=case.mass[rows]))


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_ordered_splits_are_the_best(criterion, n_classes, missing, weighted):
    for seed, (n_rows, min_leaf) in enumerate([(2, 1), (11, 1), (23, 2), (70, 1), (110, 7)]):
        case = random_case(seed, n_rows, n_classes, missing=missing, weighted=weighted)
        check_tree(case, criterion, min_leaf)


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
@pytest.mark.parametrize("share", [0.05, 0.5, 0.9])
def test_few_or_many_gaps_leave_the_best_split_that_a_smallest_leaf_allows(
    criterion, n_classes, share
):
    for seed, (n_rows, min_leaf) in enumerate([(12, 2), (40, 3), (120, 5), (200, 21)]):
        case = random_case(seed, n_rows, n_classes, weighted=seed == 1)
        case.X[np.random.default_rng(seed).random(case.X.shape) < share] = np.nan
        check_tree(case, criterion, min_leaf)


@pytest.mark.parametrize("n_far", [1, 4, 5, 300])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("with_gaps", [False, True])
def test_beside_many_gaps_a_cut_comes_as_near_an_end_as_it_may(n_far, sign, with_gaps):
    """The rows at one end differ from the rest, and the missing ones are like one or the other."""
    x = np.append(np.random.default_rng(0).permutation(3000), [np.nan] * 50)
    y = 1.0 * np.where(np.isnan(x), with_gaps, x < n_far)
    tree = Case(sign * x[:, None], y).grow(min_samples_leaf=5, max_depth=1)
    n_rows = n_far + 50 if with_gaps else max(n_far, 5)
    assert sorted(tree["leaf_weight"]) == [n_rows, len(x) - n_rows]


@pytest.mark.parametrize(("criterion", "n_classes"), [t for t in TASKS if t[1] <= 2])
@pytest.mark.parametrize("missing", [False, True])
def test_level_sets_are_the_best(criterion, n_classes, missing):
    for seed in range(2):
        case = random_case(seed, 60, n_classes, levels=3, missing=missing, weighted=seed == 1)
        check_tree(case, criterion)
        # Alone, a category of many levels has no rival against which to be handicapped.
        case = random_case(seed, 60, n_classes, levels=7, missing=missing, weighted=seed == 1)
        check_tree(Case(case.X[:, 3:], case.y, np.array([7]), case.counts, case.weights), criterion)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_level_sets_for_many_classes_are_nearly_the_best(criterion):
    ratios = []
    for seed in range(8):
        full = random_case(seed, 200, 5, levels=8)
        case, rows = Case(full.X[:, 3:], full.y, np.array([8])), np.arange(200)
        best = max(gain(case, rows, split, criterion) for split in all_splits(case, rows))
        ratios.append(root_gain(case, criterion) / best)
    assert np.mean(ratios) > 0.93


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
@pytest.mark.parametrize(("n_rows", "n_levels"), [(20, 500), (300, 40), (900, 200), (900, 3000)])
def test_levels_that_decide_the_target_are_parted_exactly(criterion, n_classes, n_rows, n_levels):
    rng = np.random.default_rng(n_rows)
    x = rng.integers(0, n_levels, n_rows)
    side = (rng.random(n_levels) < 0.4)[x]
    y = side.astype(np.int32) * (n_classes - 1) if n_classes else 3.0 * side
    case = Case(np.where(x == x[0], np.nan, x)[:, None], y, np.array([n_levels]))
    whole = impurity(case, np.arange(n_rows), criterion)
    assert root_gain(case, criterion) == pytest.approx(whole)


@pytest.mark.parametrize(("n_rows", "n_levels"), [(30, 100), (600, 60), (600, 250), (2000, 900)])
@pytest.mark.parametrize("n_classes", [0, 2, 6])
def test_many_levels_gain_about_as_much_as_when_sorted_exactly(n_rows, n_levels, n_classes):
    """The oracle sorts the levels along their first principal axis, and tries every cut."""
    ratios, criterion = [], "gini" if n_classes else "squared_error"
    for seed in range(4):
        rng, rows = np.random.default_rng(seed), np.arange(n_rows)
        x = rng.integers(0, n_levels, n_rows)
        shape = (n_levels, max(n_classes, 1))
        signal = rng.normal(size=shape)[x] + rng.normal(size=(n_rows, shape[1]))
        y = signal.argmax(axis=1).astype(np.int32) if n_classes else signal[:, 0]
        case = Case(x[:, None].astype(float), y, np.array([n_levels]))
        targets = np.eye(n_classes)[y] if n_classes else y[:, None]
        means = (x[:, None] == x) @ (targets - targets.mean(axis=0)) / np.bincount(x)[x, None]
        scores = means @ np.linalg.svd(means, full_matrices=False)[2][0]
        best = max(gain(case, rows, scores <= cut, criterion) for cut in np.unique(scores)[:-1])
        ratios.append(root_gain(case, criterion) / best)
    assert np.mean(ratios) > (0.85 if n_classes > 2 else 0.995)


@pytest.mark.parametrize(("n_rows", "n_levels"), [(90, 40), (2000, 200), (2000, 3000)])
@pytest.mark.parametrize("far", [300, 1e5])
def test_a_far_level_that_is_too_small_for_a_leaf_does_not_hide_the_rest(n_rows, n_levels, far):
    rng = np.random.default_rng(0)
    x = rng.choice(rng.integers(1, n_levels, n_rows // 10 + 30), n_rows)
    y = rng.random(n_levels)[x]
    x[0], y[0] = 0, far
    case = Case(x[:, None].astype(float), y, np.array([n_levels]))
    tree = case.grow(min_samples_leaf=5)
    assert np.median(abs(tree["leaf_value"][leaves(tree, case.X)] - y)) < 0.05


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize("n_levels", [2, 6, 50])
def test_levels_with_equal_targets_are_still_parted(n_classes, n_levels):
    """In an exclusive or, no first split gains anything."""
    X = np.array(list(itertools.product(range(n_levels), repeat=2)) * 3, float)
    y = (X.sum(axis=1) % 2).astype(np.int32 if n_classes else float)
    tree = Case(X, y, np.array([n_levels] * 2)).grow()
    np.testing.assert_array_equal(tree["leaf_value"][leaves(tree, X)], y)


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
@pytest.mark.parametrize("missing", [False, True])
def test_a_column_of_mostly_zeros_gets_its_best_cut(criterion, n_classes, missing):
    for seed in range(3):
        full = random_case(seed, 1500, n_classes, missing=missing, weighted=seed == 1)
        x = np.maximum(full.X[:, 2:3], 12)
        case = Case(x, full.y, None, full.counts, full.weights)
        rows = np.flatnonzero(case.counts)
        splits = [split for split in all_splits(case, rows) if not split.all()]
        best = max(gain(case, rows, split, criterion) for split in splits)
        assert root_gain(case, criterion) == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
@pytest.mark.parametrize("missing", [False, True])
def test_a_step_among_more_values_than_buckets_is_found_exactly(criterion, n_classes, missing):
    rng = np.random.default_rng(0)
    x = rng.normal(size=30_000)
    x[: 3000 * missing] = np.nan
    for edge in (-1.1, 0.123, 2.5):
        y = (x > edge).astype(np.int32) * (n_classes - 1) if n_classes else 3.0 * (x > edge)
        tree = Case(x[:, None], y).grow(criterion=criterion)
        assert len(tree["threshold"]) == 1
        assert x[x <= edge].max() < tree["threshold"][0] < x[x > edge].min()


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
def test_large_trees_keep_their_rules(criterion, n_classes):
    for weighted in (False, True):
        case = random_case(
            1, 6000, n_classes, levels=900, missing=True, weighted=weighted, n_values=5000
        )
        tree = case.grow(criterion=criterion, min_samples_leaf=3, max_features=2)
        reached = leaves(tree, case.X)
        assert np.bincount(reached[case.counts > 0]).min() == 3
        np.testing.assert_allclose(np.bincount(reached, case.mass), tree["leaf_weight"], rtol=1e-6)
