"""Faults that users report against other forests, and hard tables."""

import itertools

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.datasets import load_digits, load_iris

from bagwood import (
    BaggedTreesClassifier,
    BaggedTreesRegressor,
    BagwoodError,
    CartClassifier,
    OBSTreeClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from tests.estimators.tables import arrays, customers, trees_of
from tests.support import contents, dataset_of, train


def forest(trees=20, kind=RandomForestClassifier, **parameters):
    return kind(trees, **{"random_state": 0, "oob_score": True, **parameters})


@pytest.mark.parametrize(
    ("estimator", "method", "n_classes"),
    [
        (forest(4), "forest", 3),
        (forest(4, RandomForestRegressor), "forest", 0),
        (forest(4, BaggedTreesClassifier), "bagging", 3),
        (forest(4, BaggedTreesRegressor), "bagging", 0),
        (forest(4, BaggedTreesClassifier, estimator=CartClassifier()), "cart", 3),
        (forest(4, BaggedTreesClassifier, estimator=OBSTreeClassifier()), "obstree", 3),
        (CartClassifier(random_state=0), "cart", 3),
        (OBSTreeClassifier(random_state=0), "obstree", 3),
    ],
)
def test_the_default_trees_are_the_command_lines(estimator, method, n_classes):
    X, y = arrays(n_classes, n_rows=80)
    trees = getattr(estimator, "n_estimators", 1)
    soft = {"voting": "soft"} if n_classes else {}
    expected = contents(train(dataset_of(X, y), trees, method=method, **soft).run)
    assert trees_of(estimator.fit(X, y)) == expected


def test_sorted_data_in_chunks_gives_the_same_forest():
    X, y = load_iris(return_X_y=True)
    frame = dd.from_pandas(pd.DataFrame(X, columns=list("abcd")), npartitions=3)
    forms = [
        (da.from_array(X, (50, 2)), da.from_array(y, 50)),
        (frame, y),
        (xr.DataArray(X.T, dims=("feature", "sample")).chunk(sample=50), y),
        (X.tolist(), y.tolist()),
    ]
    expected = trees_of(forest().fit(X, y))
    assert all(trees_of(forest(n_jobs=1).fit(*form)) == expected for form in forms)


def test_rows_never_out_of_bag_are_not_scored():
    x = np.arange(100.0)
    fitted = forest(3, RandomForestRegressor).fit(x[:, None], 1000 + x)
    never = np.isnan(fitted.oob_prediction_)
    assert 10 < never.sum() < 45
    assert np.abs(fitted.oob_prediction_ - 1000 - x)[~never].max() < 10
    assert fitted.oob_score_ == fitted.oob_curve_[-1] > 0.99
    first = forest(2, RandomForestRegressor).fit(x[:, None], 1000 + x)
    assert fitted.oob_curve_[1] == first.oob_score_


def test_groups_keep_repeated_measurements_out_of_bag_together():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(100), 10)
    X = random.normal(size=(100, 5))[groups] + random.normal(size=(1000, 5)) / 1000
    y = random.integers(2, size=100)[groups]
    assert forest().fit(X, y).oob_score_ > 0.95
    assert forest().fit(X, y, groups=[f"site {g}" for g in groups]).oob_score_ < 0.7


def test_a_tie_goes_to_the_first_class_in_every_order_of_votes():
    X, y, orders = np.zeros((2, 1)), np.array(["b", "a"]), set()
    for seed in range(60):
        fitted = forest(4, random_state=seed, max_samples=1, oob_score=False, n_jobs=1).fit(X, y)
        votes = tuple(tree.predict(X)[0] for tree in fitted.estimators_)
        if votes.count("a") == 2:
            orders.add(votes)
            assert fitted.predict_proba(X)[0].tolist() == [0.5, 0.5]
            assert (fitted.predict(X)[0], fitted.predict_margin(X)[0]) == ("a", 0)
    assert orders == set(itertools.permutations("aabb"))


def test_columns_are_matched_by_name():
    X, y = customers()
    fitted = forest().fit(X, y)
    shuffled = X[X.columns[::-1]].assign(note="anything")
    assert np.array_equal(fitted.predict_proba(shuffled), fitted.predict_proba(X))
    with pytest.raises(BagwoodError, match="trained on: 'plan'"):
        fitted.predict(X.drop(columns="plan"))


def test_a_large_offset_costs_no_accuracy():
    X, y = arrays(0)
    y = np.round(y * 64) / 64  # So that adding the offset rounds nothing.
    plain, shifted = (forest(50, RandomForestRegressor).fit(X, y + offset) for offset in (0, 1e12))
    assert shifted.oob_score_ == pytest.approx(plain.oob_score_, abs=0.02)
    assert shifted.predict_spread(X).mean() == pytest.approx(plain.predict_spread(X).mean(), 0.05)


def test_hundreds_of_classes_and_thousands_of_levels():
    level = np.tile(np.arange(3000), 4)
    X = pd.DataFrame({"shop": [f"shop {n}" for n in level]})
    y = np.random.default_rng(0).integers(300, size=3000)[level]
    fitted = forest(5).fit(X, y)
    assert fitted.score(X[::-1], y[::-1]) > 0.99
    with pytest.warns(UserWarning, match="unseen"):
        unseen, missing = fitted.predict_proba(pd.DataFrame({"shop": ["new", None]}))
    assert len(unseen) == 300
    assert np.array_equal(unseen, missing)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([True, False]),
        np.array([-5, 7], np.int8),
        np.array([2**63 + 1, 2**63 + 2], np.uint64),
        np.array([0.5, 1.5], np.float32),
        np.array(["01", "1"]),
        np.array(["NA", " é"], object),
        np.array([b"a", b"b"]),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[D]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_come_back_as_they_were_given(labels):
    X = np.arange(40).reshape(-1, 1) % 2
    y = labels[X[:, 0]]
    predicted = forest(3).fit(X, y).predict(X)
    assert predicted.dtype == y.dtype
    assert np.array_equal(predicted, y)


def test_importances_find_the_columns_that_matter():
    fitted = forest(100, RandomForestRegressor, permutation_importance=True).fit(*arrays(0))
    assert fitted.feature_importances_.sum() == pytest.approx(1)
    assert fitted.feature_importances_.argmax() == 0
    ratios = fitted.permutation_importances_ / fitted.permutation_importances_se_
    assert ratios[0] > 10
    assert np.abs(ratios[3:]).max() < 4


def test_images_go_in_as_pixels():
    X, y = load_digits(return_X_y=True)
    fitted = forest(10, image_shape=(8, 8), image_copies=1).fit(X[:300], y[:300])
    assert fitted.score(X[:300], y[:300]) > fitted.oob_score_ > 0.7
    assert fitted.feature_importances_.shape == (64,)
    assert fitted.apply(X[:5]).shape == (5, 10)
    with pytest.raises(BagwoodError, match="7x8"):
        forest(image_shape=(7, 8)).fit(X, y)


@pytest.mark.parametrize("labels", [[0, 1, 2], [2, 0, 1], [450, 550, 650]], ids=str)
def test_integer_labels_are_matched_as_names(labels):
    X = pd.DataFrame(np.random.default_rng(0).random((60, 3)), columns=labels)
    fitted = forest(3).fit(X, X[labels[0]] > 0.5)
    expected = fitted.predict_proba(X.to_numpy())
    for order in map(list, itertools.permutations(labels)):
        assert np.array_equal(fitted.predict_proba(X[order]), expected)
        assert np.array_equal(fitted.predict_proba(dd.from_pandas(X[order], 1)).compute(), expected)
    assert not hasattr(fitted, "feature_names_in_")


@pytest.mark.parametrize("weight", ["spend", 0, np.nan])
def test_a_lone_weight_that_means_nothing_is_refused(weight):
    with pytest.raises(BagwoodError, match="sample_weight"):
        forest().fit(*customers(), sample_weight=weight)
