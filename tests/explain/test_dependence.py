"""Partial dependence equals predicting every row at every point, and what scikit-learn finds."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import partial_dependence

from bagwood import BagwoodError, OBSTreeClassifier, RandomForestClassifier, RandomForestRegressor
from bagwood.explain import blocks, dependence
from bagwood.explain.exact_sums import ExactSum, joined
from tests.explain.oracles import classes_of, curves_by_prediction, mixed_table

X, Y = mixed_table()


@pytest.fixture(scope="module")
def forest():
    return RandomForestRegressor(5, random_state=0, n_jobs=1).fit(X, Y)


@pytest.mark.parametrize(
    "columns", [["age"], ["town"], ["size"], ["joined"], ["town", "age"], ["joined", "size"]]
)
def test_curves_are_the_predictions(forest, columns):
    found = forest.partial_dependence(X, columns, grid_resolution=5, individual=True)
    expected = curves_by_prediction(forest.predict, X, columns, found.grid_values)
    np.testing.assert_allclose(found.individual, expected, rtol=1e-13)
    np.testing.assert_allclose(found.average, expected.mean(axis=0), rtol=1e-13)
    assert found.columns == columns and np.ptp(found.average) > 0.1


@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(4, min_samples_leaf=4, voting="soft", random_state=0),
        RandomForestClassifier(4, min_samples_leaf=4, voting="majority", random_state=0),
        pytest.param(OBSTreeClassifier(random_state=0), marks=pytest.mark.slow),
    ],
)
def test_classes_and_a_given_grid_in_any_order_with_gaps(estimator):
    estimator.fit(X, classes_of(Y, 3))
    grid = {"age": [55, np.nan, 30], "town": ["d", None, "a"]}
    found = estimator.partial_dependence(X, ("age", "town"), grid=grid, individual=True)
    expected = curves_by_prediction(estimator.predict_proba, X, [*grid], grid.values())
    assert np.array_equal(found.individual, expected)
    table = found.to_frame()
    assert table.loc[(30, "d"), "c01"] == pytest.approx(expected[:, 2, 0, 1].mean())


@pytest.mark.parametrize(("columns", "points"), [([0], 100), ([1], 100), ([0, 1], 4)])
def test_the_grid_and_the_answers_are_those_of_scikit_learn(columns, points):
    rows = np.random.default_rng(0).normal(size=(120, 3))
    rows[:, 1] = rows[:, 1] > 0
    model = RandomForestRegressor(3, random_state=0).fit(rows, rows.prod(axis=1))
    ours = model.partial_dependence(rows, columns, grid_resolution=points, individual=True)
    theirs = partial_dependence(model, rows, columns, grid_resolution=points, kind="both")
    for our_grid, their_grid in zip(ours.grid_values, theirs.grid_values, strict=True):
        np.testing.assert_allclose(our_grid, their_grid, atol=1e-14)
    np.testing.assert_allclose(ours.average, theirs.average[0], atol=1e-14)
    np.testing.assert_allclose(ours.individual, theirs.individual[0], atol=1e-14)


def test_default_grids_are_in_the_users_terms(forest):
    def grid(rows, column, **options):
        return forest.partial_dependence(rows, column, **options).grid_values[0]

    assert grid(X[:1], "size").tolist() == ["small", "medium", "large"]
    assert grid(X.assign(town=[*"ddebb"] * 30), "town", grid_resolution=2).tolist() == ["b", "d"]
    dates = pd.Series(grid(X, "joined"))
    assert (dates == dates.dt.floor("D")).all() and dates.between(
        *X.joined.agg(["min", "max"])
    ).all()
    nearly_constant = X.assign(age=[0] * 146 + [1, 2, 3, 4])
    assert grid(nearly_constant, "age", grid_resolution=3).tolist() == [0, 2, 4]
    assert grid(X, "joined", grid=["2020-03-01"]) == np.datetime64("2020-03-01")


def test_no_bit_depends_on_threads_tiles_or_the_order_of_rows(forest, monkeypatch):
    whole = forest.partial_dependence(X, "age", individual=True)
    monkeypatch.setattr(dependence, "_SLAB_CELLS", 5000)
    monkeypatch.setattr(blocks, "_CURVE_TILE_CELLS", 700)
    monkeypatch.setattr(forest, "n_jobs", 3)
    assert np.array_equal(forest.partial_dependence(X[::-1], "age").average, whole.average)
    again = forest.partial_dependence(X, "age", individual=True)
    assert np.array_equal(again.individual, whole.individual)


def test_a_sum_is_exact_over_all_magnitudes():
    random = np.random.default_rng(0)
    rows = random.normal(size=(500, 3)) * 10.0 ** random.integers(-320, 300, (500, 3))
    rows = np.concatenate([rows, -rows[abs(rows).max(axis=1) > 1e-100]])
    total = joined(map(ExactSum.of, np.array_split(rows, 7)))
    assert total.mean().tolist() == [math.fsum(column) / len(rows) for column in rows.T]


@pytest.mark.parametrize(
    ("rows", "columns", "options", "words"),
    [
        (X, "height", {}, "no column 'height'"),
        (X, 4, {}, "numbered 0 to 3"),
        (X, ["age", 0], {}, "two different ones"),
        (X, [0, 1, 2], {}, "two different ones"),
        (X, "age", {"grid_resolution": 1}, "from 2"),
        (X, "age", {"grid": 10}, "list of values"),
        (X, "age", {"grid": ["old"]}, "'old'"),
        (X, "age", {"grid": {"town": ["a"]}}, "not among the columns"),
        (X, [0, 1], {"grid": [1, 2]}, "is a dict"),
        (X, "town", {"grid": ["a", "z"]}, "saw no 'z'"),
        (X[:0], "age", {}, "has none"),
        (X.assign(age=np.nan), "age", {}, "no value in X"),
    ],
)
def test_a_bad_request_is_named(forest, rows, columns, options, words):
    with pytest.raises(BagwoodError, match=words):
        forest.partial_dependence(rows, columns, **options)
