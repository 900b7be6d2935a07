"""The automatic forest as a Python user meets it."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.utils.estimator_checks import check_estimator

import bagwood
from bagwood import AutoForestClassifier, AutoForestRegressor, BagwoodError
from bagwood.report import plot_error_curve, tree_text
from tests.estimators.tables import customers
from tests.estimators.test_conventions import AS_SCIKIT_LEARNS_FORESTS


def loss_of(model, X, y):
    if hasattr(model, "classes_"):
        return log_loss(y, model.predict_proba(X), labels=model.classes_)
    return root_mean_squared_error(y, model.predict(X))


def answers(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)


@pytest.fixture(scope="module", params=["two classes", "three classes", "quantity"])
def fitted(request):
    X, y = customers(200)
    if request.param == "quantity":
        y = 1e6 + X.age * (X.plan == "gold") + np.random.default_rng(0).normal(size=len(X))
        return AutoForestRegressor(random_state=0).fit(X, y), X, y
    y = y.where((X.age > 30) | (request.param == "two classes"), "young")
    return AutoForestClassifier(random_state=0).fit(X, y), X, y


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_it_beats_default_boosting_and_knows_its_own_loss(n_classes):
    ours, theirs = AutoForestRegressor, HistGradientBoostingRegressor
    X, y = make_friedman1(6000, noise=1, random_state=0)
    if n_classes:
        ours, theirs = AutoForestClassifier, HistGradientBoostingClassifier
        X, y = make_classification(6000, 10, n_informative=5, n_classes=n_classes, random_state=0)
    models = [kind(random_state=0).fit(X[:1000], y[:1000]) for kind in (ours, theirs)]
    loss, boosted = (loss_of(model, X[1000:], y[1000:]) for model in models)
    assert loss < 0.95 * boosted
    assert models[0].oob_loss_ == pytest.approx(loss, rel=0.15)


def test_its_reported_loss_is_that_of_its_out_of_bag_answers(fitted):
    model, _, y = fitted
    if hasattr(model, "classes_"):
        shares = model.oob_decision_function_
        assert model.oob_loss_ == pytest.approx(log_loss(y, shares))
        assert model.oob_score_ == np.mean(model.classes_[shares.argmax(axis=1)] == y)
    else:
        assert model.oob_loss_ == pytest.approx(root_mean_squared_error(y, model.oob_prediction_))


@pytest.mark.parametrize("kind", [AutoForestClassifier, AutoForestRegressor])
def test_on_noise_it_claims_no_skill(kind):
    ratios = []
    for seed in range(8):
        random = np.random.default_rng(seed)
        X, y = random.normal(size=(300, 10)), random.integers(0, 3, 300)
        choices = kind(random_state=seed).fit(X, y).choices_
        ratios.append(choices["oob_loss"] / choices["base_loss"])
    assert min(ratios) > 0.99 and 0.999 < np.mean(ratios) < 1.01


def test_near_copies_do_not_flatter_it_if_they_are_grouped():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(80), 5)
    X = random.normal(size=(80, 4))[groups] + random.normal(size=(400, 4)) / 100
    y = random.normal(size=80)[groups]
    assert AutoForestRegressor(random_state=0).fit(X, y).oob_score_ > 0.7
    assert AutoForestRegressor(random_state=0).fit(X, y, groups=groups).oob_score_ < 0.05


@pytest.mark.parametrize("kind", [AutoForestClassifier, AutoForestRegressor])
def test_it_claims_no_skill_on_a_few_groups_that_the_columns_only_tell_apart(kind):
    groups, ratios = np.arange(100) % 5, []
    for random in map(np.random.default_rng, range(4)):
        X = random.normal(size=(5, 60))[groups] + random.normal(size=(100, 60)) / 10
        y = groups % 2 if kind is AutoForestClassifier else random.normal(size=5)[groups]
        choices = kind(random_state=0).fit(X, y, groups=groups).choices_
        ratios.append(choices["oob_loss"] / choices["base_loss"])
    assert np.mean(ratios) > 0.85


@pytest.mark.slow
def test_a_large_table_in_which_few_rows_have_weight_is_scored_on_those():
    random = np.random.default_rng(0)
    X, noise = random.normal(size=(110_000, 1)), random.normal(size=110_000) / 10
    weights = np.arange(len(X)) >= len(X) - 300
    model = AutoForestRegressor(random_state=0).fit(X, X[:, 0] + noise, weights)
    assert model.oob_score_ > 0.95 and np.ptp(model.predict_interval([[0.0]])) < 1


def test_weights_count_as_rows_do_and_a_row_of_no_weight_counts_for_nothing():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(600, 2)), np.arange(600) % 2
    model = AutoForestClassifier(random_state=0)
    assert model.fit(X, y, 1 + 3 * y).predict_proba(X)[:, 1].mean() == pytest.approx(0.8, abs=0.02)
    model.set_params(class_weight={0: 4, 1: 1})
    assert model.fit(X, y).predict_proba(X)[:, 1].mean() == pytest.approx(0.2, abs=0.02)
    first, second = (
        AutoForestRegressor(random_state=0).fit(X, np.where(y, X[:, 0], ignored), y).predict(X)
        for ignored in (0, 1e9)
    )
    assert np.array_equal(first, second) and np.corrcoef(first, X[:, 0])[0, 1] > 0.99


@pytest.mark.parametrize("n_rows", [2, 3, 7])
def test_a_tiny_table_is_learned_or_at_least_answered(n_rows):
    X, y = np.arange(n_rows)[:, None], np.arange(n_rows) >= n_rows // 2
    model = AutoForestClassifier(random_state=0).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert n_rows < 7 or model.score(X, y) == 1
    bounds = AutoForestRegressor(random_state=0).fit(X, X[:, 0] / 2).predict_interval(X)
    assert np.isfinite(bounds).all() and (bounds[:, 0] <= bounds[:, 1]).all()


@pytest.mark.parametrize("y", [np.full(30, 2.5), np.arange(30) * 1e-200, np.arange(30) * 1e100])
def test_a_target_of_any_size_is_learned(y):
    X = np.arange(30)[:, None]
    found = AutoForestRegressor(random_state=0).fit(X, y).predict(X)
    np.testing.assert_allclose(found, y, atol=0.05 * np.ptp(y))


def test_twenty_rows_that_happen_to_separate_do_not_make_it_certain():
    X = np.linspace(-1, 1, 20)[:, None]
    model = AutoForestClassifier(random_state=0).fit(X + np.sign(X), X[:, 0] > 0)
    assert 0.8 < model.predict_proba([[2.0]])[0, 1] < 0.995


def test_one_group_cannot_be_left_out():
    with pytest.raises(BagwoodError, match="1 group"):
        AutoForestRegressor().fit(np.eye(4), np.arange(4.0), groups=np.zeros(4))


def test_a_class_of_two_rows_is_learned_among_a_hundred():
    random = np.random.default_rng(0)
    y = np.append(np.repeat(np.arange(99), 4), [99, 99])
    X = random.normal(size=(100, 8))[y] + random.normal(size=(len(y), 8)) / 10
    model = AutoForestClassifier(random_state=0).fit(X, y)
    assert model.oob_score_ > 0.9 and (model.predict(X[-2:]) == 99).all()


def test_a_class_of_one_group_is_learned_and_left_out_of_the_score():
    random, groups = np.random.default_rng(0), np.repeat(np.arange(11), 10)
    y = np.where(groups == 10, 2, groups % 2)
    X = y[:, None] + random.normal(size=(110, 2)) / 10
    model = AutoForestClassifier(random_state=0).fit(X, y, groups=groups)
    assert model.score(X, y) == model.oob_score_ == 1
    assert np.array_equal(np.isnan(model.oob_decision_function_[:, 0]), y == 2)


def test_intervals_cover_their_share_and_follow_the_row():
    random = np.random.default_rng(0)
    X = random.random((6000, 3))
    y = random.normal(5 * X[:, 0], 0.1 + X[:, 1])
    model = AutoForestRegressor(random_state=0).fit(X[:2000], y[:2000])
    low, high = model.predict_interval(X[2000:], 0.9).T
    assert np.mean((low <= y[2000:]) & (y[2000:] <= high)) == pytest.approx(0.9, abs=0.025)
    assert np.corrcoef(high - low, X[2000:, 1])[0, 1] > 0.85


def test_shapley_values_add_up_and_find_the_columns_that_matter(fitted):
    model, X, _ = fitted
    why = model.explain(X)
    totals = why.values.sum(axis=1) + why.base_values
    np.testing.assert_allclose(totals, answers(model, X), 1e-12, 1e-9)
    sizes = np.abs(why.values).reshape(*X.shape, -1).mean(axis=(0, 2))
    for each in sizes, model.feature_importances_:
        assert set(X.columns[each.argsort()[-2:]]) == {"age", "plan"}


def test_partial_dependence_is_the_mean_answer(fitted):
    model, X, _ = fitted
    found = model.partial_dependence(X, "age", grid=[20, 70]).average
    expected = [answers(model, X.assign(age=age)).mean(axis=0) for age in (20, 70)]
    np.testing.assert_allclose(found, expected, 1e-9)


def test_onnx_gives_the_same_answers(fitted):
    from onnxruntime import InferenceSession

    from bagwood.data.memory import matrix_for

    model, X, _ = fitted
    X = X.assign(plan=X.plan.mask(X.index % 7 == 0, "unseen"), age=X.age.mask(X.index % 5 == 0))
    session = InferenceSession(model.to_onnx().SerializeToString())
    rows = np.asarray(matrix_for(model.model_.manifest.schema, X, whole=True), float)
    np.testing.assert_allclose(session.run(None, {"X": rows})[-1], answers(model, X), 1e-9, 1e-7)


def test_a_pickle_and_a_saved_model_answer_the_same(fitted, tmp_path):
    model, X, _ = fitted
    model.save(tmp_path / "model.zarr")
    for copy in pickle.loads(pickle.dumps(model)), bagwood.load(tmp_path / "model.zarr"):
        assert type(copy) is type(model) and copy.get_params() == model.get_params()
        assert np.array_equal(answers(copy, X), answers(model, X))
        assert (copy.choices_, copy.oob_score_) == (model.choices_, model.oob_score_)
        if not hasattr(model, "classes_"):
            assert np.array_equal(copy.predict_interval(X), model.predict_interval(X))


def test_no_part_of_the_forest_is_offered_as_a_model(fitted, tmp_path):
    model = fitted[0]
    model.save(tmp_path / "model.zarr")
    with pytest.raises(BagwoodError, match="answer only together"):
        bagwood.load(tmp_path / "model.zarr", n_estimators=5)
    with pytest.raises(BagwoodError, match="small correction"):
        tree_text(model)
    assert len(plot_error_curve(model).axes[0].lines) == 3


def test_several_targets_are_refused_by_name():
    with pytest.raises(BagwoodError, match="automatic forest takes one target"):
        AutoForestRegressor().fit(np.eye(9), pd.DataFrame({"a": np.arange(9.0), "b": np.ones(9)}))


@pytest.mark.slow
def test_a_large_sparse_table_is_learned_as_it_is():
    X = scipy.sparse.random_array((3000, 30_000), density=0.001, rng=0, format="lil")
    X[:, 7] = (y := np.arange(3000) % 2)[:, None]
    assert AutoForestClassifier(random_state=0).fit(X.tocsr(), y).score(X.tocsr(), y) > 0.99


@pytest.mark.slow
def test_a_large_table_has_two_bags_and_trees_of_sampled_rows():
    X, y = make_friedman1(90_000, 5, noise=1, random_state=0)
    model = AutoForestRegressor(random_state=0).fit(X[:70_000], y[:70_000])
    assert np.isfinite(model.oob_prediction_).mean() == pytest.approx(0.4)
    assert model.oob_loss_ == pytest.approx(loss_of(model, X[70_000:], y[70_000:]), rel=0.03)
    assert model.oob_loss_ < 1.05


@pytest.mark.slow
@pytest.mark.parametrize("kind", [AutoForestClassifier, AutoForestRegressor])
def test_scikit_learns_estimator_checks_pass(kind):
    check_estimator(kind(n_jobs=1), expected_failed_checks=AS_SCIKIT_LEARNS_FORESTS)
