"""Shapley values are exact, on every kind of tree, and the same however they are worked out."""

import os
import subprocess
import sys
from fractions import Fraction
from math import comb

import numpy as np
import pytest

from bagwood import (
    BagwoodError,
    CartClassifier,
    ExtraTreesRegressor,
    OBSTreeClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from bagwood.data.memory import matrix_for
from bagwood.explain import shapley
from bagwood.explain.blocks import summed_shapley_values
from bagwood.explain.shapley import shapley_values
from bagwood.kernels.explain.quadrature import gauss_legendre
from bagwood.learners.binary import BinaryRouter
from bagwood.trees import TreeBlock
from tests.explain.oracles import (
    chain,
    classes_of,
    explained,
    mixed_table,
    shapley_by_definition,
)

X, Y = mixed_table()
SMALL = {"n_estimators": 3, "random_state": 0, "n_jobs": 1}


@pytest.mark.parametrize("n", [1, 2, 7, 32, 200])
def test_a_rule_integrates_every_degree_that_it_should(n):
    points, weights = gauss_legendre(n)
    degrees = np.arange(2 * n)
    np.testing.assert_allclose(points ** degrees[:, None] @ weights, 1 / (degrees + 1), rtol=1e-12)


@pytest.mark.parametrize(
    ("estimator", "n_classes"),
    [
        (RandomForestRegressor(**SMALL), 0),
        (RandomForestClassifier(**SMALL), 2),
        (RandomForestClassifier(**SMALL, min_samples_leaf=5, voting="soft"), 3),
        (RandomForestClassifier(**SMALL, min_samples_leaf=5, voting="majority"), 3),
        (RandomForestClassifier(**SMALL, min_samples_leaf=2, class_weight="balanced"), 40),
        pytest.param(ExtraTreesRegressor(**SMALL), 0, marks=pytest.mark.slow),
        (CartClassifier(cp=0.001, random_state=0), 3),
    ],
)
def test_values_are_those_of_the_definition(estimator, n_classes):
    weights = np.linspace(0.5, 2, len(Y))
    model = estimator.fit(X, classes_of(Y, n_classes) if n_classes else Y, weights).model_
    rows = matrix_for(model.manifest.schema, X[:30])
    rows[0], rows[1, 0] = np.nan, np.inf
    values, base = shapley_values(model, rows)
    tolerance = 1e-7 if n_classes else 1e-13  # A leaf's shares are float32.
    for row in (0, 1, 2, 29):
        expected, expected_base = shapley_by_definition(model, rows[row])
        np.testing.assert_allclose(values[row], expected, atol=tolerance, rtol=0)
        np.testing.assert_allclose(base, expected_base, atol=tolerance, rtol=0)
    tally = model.tally(rows)
    answers = tally.shares if n_classes else tally.prediction
    np.testing.assert_allclose(base + values.sum(axis=1), answers, atol=1e-13, rtol=0)


def test_a_grown_tree_with_hundreds_of_columns_on_a_path_adds_up():
    rows, y = np.eye(300), np.random.default_rng(0).normal(size=300)
    forest = RandomForestRegressor(**SMALL, max_features=None).fit(rows, y)
    assert min(len(tree.model_.tree(0)["used_feature"]) for tree in forest.estimators_) > 150
    values, base = shapley_values(forest.model_, rows[:40])
    np.testing.assert_allclose(base + values.sum(axis=1), forest.predict(rows[:40]), atol=1e-13)


def test_a_tree_with_no_split_explains_nothing():
    model = RandomForestRegressor(**SMALL).fit(X, np.full(len(X), 7.0)).model_
    values, base = shapley_values(model, matrix_for(model.manifest.schema, X[:2]))
    assert base == 7 and not values.any()


@pytest.mark.parametrize(("depth", "n_columns"), [(300, 5), (140, 140), (1500, 700)])
def test_very_deep_trees_add_up(depth, n_columns):
    random = np.random.default_rng(0)
    weights, answers = 10 ** random.uniform(-3, 3, depth + 1), random.normal(size=depth + 1)
    trees = TreeBlock.of([chain(np.arange(depth) % n_columns, weights, answers)])
    rows = 1.0 - (random.random((8, n_columns)) < np.linspace(0, 0.1, 8)[:, None])
    values, base = summed_shapley_values([explained(trees, answers)], rows, 1)
    expected = answers[BinaryRouter(trees).leaves(rows)[0]]
    np.testing.assert_allclose(base + values[..., 0].sum(axis=1), expected, atol=1e-12, rtol=0)


@pytest.mark.parametrize("n", [3, 16, 17, 64, 65, 130])
def test_a_path_of_many_columns_has_enough_points(n):
    """Only the last leaf answers. Each split halves the weight, and the row fails the first."""
    weights, answers = 2.0 ** np.append(np.arange(n)[::-1], 0) / 2**64, np.eye(n + 1)[-1]
    trees, row = TreeBlock.of([chain(np.arange(n), weights, answers)]), 1 - np.eye(1, n)
    values, _ = summed_shapley_values([explained(trees, answers)], row, 1)
    first = -sum(Fraction(1, 2 ** (n - size) * n) for size in range(n))
    other = sum(
        Fraction(comb(n - 2, size), 2 ** (n - size) * n * comb(n - 1, size))
        for size in range(n - 1)
    )
    np.testing.assert_allclose(values[0, :, 0], [float(first)] + [float(other)] * (n - 1), 1e-11)


def test_no_bit_depends_on_threads_or_on_the_other_rows(monkeypatch):
    model = RandomForestClassifier(**SMALL).fit(X, classes_of(Y, 3)).model_
    rows = matrix_for(model.manifest.schema, X)
    whole, _ = shapley_values(model, rows)
    assert np.array_equal(shapley_values(model, rows[::-1], threads=3)[0], whole[::-1])
    assert np.array_equal(shapley_values(model, rows[77:78])[0], whole[77:78])
    monkeypatch.setattr(shapley, "_SLAB_CELLS", 200)
    assert np.array_equal(shapley_values(model, rows)[0], whole)
    assert shapley_values(model, rows[:0])[0].shape == (0, 4, 3)


def test_no_bit_depends_on_the_blocks():
    model = RandomForestRegressor(**SMALL).fit(X, Y).model_
    rows, trees = matrix_for(model.manifest.schema, X), [model.tree(i) for i in range(3)]

    def result(*groups):
        blocks = (explained(each, each.arrays["leaf_value"]) for each in map(TreeBlock.of, groups))
        return [part.tobytes() for part in summed_shapley_values(blocks, rows, 1)]

    assert result(trees) == result(trees[:1], trees[1:])


_DIGEST = """
import hashlib, numpy as np
from bagwood.explain.blocks import summed_shapley_values
from bagwood.trees import TreeBlock
from tests.explain.oracles import chain, explained
random = np.random.default_rng(0)
answers = random.random((201, 3))
trees = TreeBlock.of([chain(random.integers(90, size=200), random.random(201), answers[:, 0])])
found = summed_shapley_values([explained(trees, answers)], random.random((20, 90)) - 0.02, 3)
print(hashlib.sha256(b"".join(part.tobytes() for part in found)).hexdigest())
"""


@pytest.mark.slow
def test_a_processor_without_vectors_gives_the_same_bits(capsys):
    from numpy._core._multiarray_umath import __cpu_dispatch__

    plain = {"NUMBA_CPU_NAME": "generic", "NPY_DISABLE_CPU_FEATURES": " ".join(__cpu_dispatch__)}
    command, checked = [sys.executable, "-c", _DIGEST], {"NUMBA_BOUNDSCHECK": "1"}
    there = subprocess.check_output(command, env=os.environ | plain | checked, text=True)
    exec(_DIGEST, {})
    assert capsys.readouterr().out == there


def test_obstrees_are_refused_by_name():
    model = OBSTreeClassifier(random_state=0).fit(X[["age"]], classes_of(Y, 2)).model_
    with pytest.raises(BagwoodError, match="OBSTrees have no Shapley values"):
        shapley_values(model, np.zeros((1, 1)))
