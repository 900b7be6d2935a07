"""The estimators with several targets: as scikit-learn's, and with one answer wherever they run."""

import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse
from sklearn import ensemble
from sklearn.datasets import make_multilabel_classification, make_regression
from sklearn.exceptions import DataConversionWarning
from sklearn.metrics import accuracy_score, mean_absolute_error, r2_score

import bagwood
from bagwood import RandomForestClassifier, RandomForestRegressor, load
from bagwood.errors import BagwoodError
from bagwood_cluster.connect import connect
from tests.support import contents

pytestmark = pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
slow = pytest.mark.slow  # Several targets compile builders of their own.

X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4)), columns=[*"abcd"])
CLASSES = pd.DataFrame(
    {"size": np.digitize(X.a + X.d / 3, [-0.5, 0.5]) * 10, "side": np.where(X.b > 0, "up", "down")}
)
QUANTITIES = pd.DataFrame({"sum": X.a + X.b, "product": X.a * X.b, "same": X.c})
KINDS = {
    "soft": (RandomForestClassifier, CLASSES, {"min_samples_leaf": 4}),
    "majority": (RandomForestClassifier, CLASSES, {"voting": "majority"}),
    "regression": (RandomForestRegressor, QUANTITIES, {}),
}


def forest(kind, n_trees=20, **more):
    estimator, _, settings = KINDS[kind]
    return estimator(
        n_trees, **{"oob_score": True, "random_state": 0, "n_jobs": 1} | settings | more
    )


def answers(model):
    if hasattr(model, "classes_"):
        return [model.predict(X), *model.predict_proba(X), model.oob_decision_function_]
    return [model.predict(X), model.predict_spread(X), model.oob_prediction_]


def assert_same(model, other):
    for ours, theirs in zip(answers(model), answers(other), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    np.testing.assert_array_equal(model.oob_curve_, other.oob_curve_)


@slow
@pytest.mark.parametrize("name", ["RandomForestRegressor", "ExtraTreesRegressor"])
def test_regression_is_as_accurate_as_scikit_learns(name):
    X, y = make_regression(900, 8, n_informative=5, n_targets=4, noise=20, random_state=0)
    settings = {"max_features": 0.5, "bootstrap": True, "oob_score": True, "random_state": 0}
    ours, theirs = (
        getattr(library, name)(40, **settings).fit(X[:500], y[:500])
        for library in (bagwood, ensemble)
    )
    assert ours.score(X[500:], y[500:]) == pytest.approx(theirs.score(X[500:], y[500:]), abs=0.03)
    assert ours.oob_score_ == pytest.approx(theirs.oob_score_, abs=0.03)
    assert ours.oob_score_ == pytest.approx(r2_score(y[:500], ours.oob_prediction_))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.04)
    assert ours.n_outputs_ == 4 and ours.apply(X).shape == theirs.apply(X).shape


@slow
def test_multilabel_has_scikit_learns_shapes_and_accuracy():
    X, y = make_multilabel_classification(1200, n_classes=4, random_state=0)
    ours, theirs = (
        library.RandomForestClassifier(60, oob_score=True, random_state=0).fit(X[:600], y[:600])
        for library in (bagwood, ensemble)
    )
    assert ours.score(X[600:], y[600:]) == accuracy_score(y[600:], ours.predict(X[600:]))
    assert ours.score(X[600:], y[600:]) == pytest.approx(theirs.score(X[600:], y[600:]), abs=0.04)
    assert np.abs(np.subtract(ours.predict_proba(X), theirs.predict_proba(X))).mean() < 0.06
    assert ours.oob_decision_function_.shape == theirs.oob_decision_function_.shape
    winners = ours.oob_decision_function_.argmax(axis=1)
    assert ours.oob_score_ == pytest.approx(accuracy_score(y[:600], winners))
    assert ours.n_classes_ == theirs.n_classes_ and ours.predict(X).dtype == y.dtype


@slow
def test_each_target_keeps_its_own_labels():
    model = forest("soft", permutation_importance=True).fit(X, CLASSES)
    assert [labels.tolist() for labels in model.classes_] == [[0, 10, 20], ["down", "up"]]
    predicted, shares = model.predict(X), model.predict_proba(X)
    for target, (labels, own) in enumerate(zip(model.classes_, shares, strict=True)):
        assert predicted[:, target].tolist() == labels[own.argmax(axis=1)].tolist()
        np.testing.assert_allclose(np.exp(model.predict_log_proba(X)[target]), own)
        np.testing.assert_array_equal(model.model_.of_target(target).tally(X.values).shares, own)
    right = (predicted == CLASSES).all(axis=1).mean()
    assert model.score(X, CLASSES) == model.score(X, CLASSES[["side", "size"]]) == right > 0.85
    assert not model.oob_decision_function_[:, 2, 1].any()
    assert set(model.permutation_importances_.argsort()[-2:]) == {0, 1}


@slow
def test_a_scoring_function_gets_every_target_of_the_rows_that_have_weight():
    weights = np.arange(200) % 3
    model = forest("regression", 40, oob_score=mean_absolute_error).fit(X, QUANTITIES, weights)
    kept = weights > 0
    expected = mean_absolute_error(QUANTITIES[kept], model.oob_prediction_[kept])
    assert model.oob_score_ == pytest.approx(expected)


@slow
def test_a_heavy_class_of_one_target_is_predicted_more(tmp_path):
    weights = [{0: 1.0, 10: 1.0, 20: 1.0}, {"down": 1.0, "up": 30.0}]
    plain, heavy = (forest("soft", class_weight=w).fit(X, CLASSES) for w in (None, weights))
    assert heavy.predict_proba(X)[1][:, 1].mean() > plain.predict_proba(X)[1][:, 1].mean() + 0.1
    heavy.save(tmp_path)
    assert load(tmp_path).class_weight == weights


@pytest.fixture(scope="module")
def client():
    with connect("local", workers=2, threads=1, dashboard_port=0) as connection:
        yield connection.client


@slow
@pytest.mark.parametrize("kind", KINDS)
def test_threads_a_cluster_resuming_saving_and_pickling_agree(kind, client, tmp_path):
    y = KINDS[kind][1]
    expected = forest(kind, 60).fit(X, y)
    forest(kind, 13, store=tmp_path / "run").fit(X, y)
    lazy = dd.from_pandas(X, 3), dd.from_pandas(y, 2)
    resumed = forest(kind, 60, store=tmp_path / "run", client=client).fit(*lazy)
    warm = forest(kind, 7, warm_start=True, n_jobs=2).fit(X, y).set_params(n_estimators=60)
    assert contents(resumed.model_.run) == contents(expected.model_.run)
    for other in resumed, warm.fit(X, y), pickle.loads(pickle.dumps(expected)):
        assert_same(other, expected)
    expected.save(tmp_path / "saved")
    for place in "run", "saved":
        opened = load(tmp_path / place)
        np.testing.assert_array_equal(opened.predict(X), expected.predict(X))
        np.testing.assert_array_equal(answers(opened)[-1], answers(expected)[-1])
        assert opened.oob_score_ == expected.oob_score_
    oob = xr.open_zarr(tmp_path / "run", group="oob", consolidated=False)
    assert oob.votes.dims == ("tree", "sample", "target")
    assert oob.target.values.tolist() == list(y.columns)


@slow
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_dask_input_gets_lazy_answers_for_each_target():
    model = forest("soft").fit(X, CLASSES)
    with dask.config.set(scheduler="sync"):
        for lazy in da.from_array(X.values, chunks=70), dd.from_pandas(X, 3):
            predicted, shares = dask.compute(model.predict(lazy), model.predict_proba(lazy))
            np.testing.assert_array_equal(predicted, model.predict(X))
            for own, expected in zip(shares, model.predict_proba(X), strict=True):
                np.testing.assert_array_equal(own, expected)
    assert predicted.columns.tolist() == ["size", "side"] and predicted["size"].dtype == np.int64
    assert shares[1].columns.tolist() == ["down", "up"]


def test_a_table_of_one_column_is_one_target():
    for y in CLASSES[["side"]], CLASSES[["side"]].values.tolist():
        with pytest.warns(DataConversionWarning):
            model = RandomForestClassifier(2).fit(X, y)
        assert model.predict(X).shape == (200,) and model.n_classes_ == 2


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (bagwood.CartClassifier(), CLASSES, "CART takes one target.*2: 'size', 'side'"),
        (bagwood.OBSTreeClassifier(), CLASSES, "OBSTree takes one target"),
        (forest("soft", sampling="stratified"), CLASSES, "Stratified sampling takes one target"),
        (forest("soft", class_weight={0: 2}), CLASSES, "a list of one dict for each"),
        (forest("soft", class_weight=[{0: 2}]), CLASSES, "a list of one dict for each"),
        (forest("soft"), QUANTITIES, "looks continuous"),
        (forest("soft"), sparse.csr_array(np.ones((200, 2))), "sparse multilabel-indicator"),
        (forest("regression"), CLASSES, "real numbers.*target 'side'"),
        (forest("regression"), QUANTITIES.assign(same=np.nan), "NaN.*target 'same'"),
        (forest("regression"), QUANTITIES[1:], r"shape \(199, 3\)"),
        (forest("regression"), QUANTITIES.to_xarray(), "a cube takes one target"),
        (forest("regression"), [[1, 2]] * 199 + [[1]], "differ in length"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(model, y, message):
    with pytest.raises(BagwoodError, match=message):
        model.fit(X, y)
