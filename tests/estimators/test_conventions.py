"""Someone who changes one import finds their script working."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse
import sklearn.ensemble
from joblib import Parallel, delayed
from sklearn import config_context
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import bagwood
from bagwood import (
    BaggedTreesClassifier,
    BaggedTreesRegressor,
    BagwoodError,
    CartClassifier,
    OBSTreeClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from bagwood.estimators.resources import thread_count
from bagwood_cluster.machine import usable_cores
from tests.estimators.tables import arrays, customers, trees_of

AS_SCIKIT_LEARNS_FORESTS = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
    "A weight is not the same as repeated rows.",
)


class OneTarget:
    """Leaves out the checks of several targets, which compile further kernels."""

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        return tags


class OneTargetClassifier(OneTarget, RandomForestClassifier):
    pass


class OneTargetRegressor(OneTarget, RandomForestRegressor):
    pass


def forest(trees=10, **parameters):
    return RandomForestClassifier(trees, **{"random_state": 0, **parameters})


@pytest.mark.parametrize(
    "estimator",
    [
        OneTargetClassifier(5),
        OneTargetRegressor(5),
        pytest.param(RandomForestClassifier(5), marks=pytest.mark.slow),
        pytest.param(RandomForestRegressor(5), marks=pytest.mark.slow),
        pytest.param(bagwood.ExtraTreesClassifier(5), marks=pytest.mark.slow),
        pytest.param(bagwood.ExtraTreesRegressor(5), marks=pytest.mark.slow),
        pytest.param(BaggedTreesClassifier(5), marks=pytest.mark.slow),
        pytest.param(BaggedTreesRegressor(5), marks=pytest.mark.slow),
        pytest.param(BaggedTreesClassifier(5, estimator=CartClassifier()), marks=pytest.mark.slow),
        pytest.param(CartClassifier(), marks=pytest.mark.slow),
        pytest.param(OBSTreeClassifier(), marks=pytest.mark.slow),
    ],
    ids=repr,
)
def test_estimator_checks(estimator):
    excused = AS_SCIKIT_LEARNS_FORESTS if getattr(estimator, "bootstrap", True) else {}
    if getattr(estimator, "estimator", None) is not None:
        reason = "It sets min_weight_fraction_leaf, which is refused, since CART has no such limit."
        excused = excused | {"check_class_weight_classifiers": reason}
    results = check_estimator(estimator, expected_failed_checks=excused, on_fail=None, on_skip=None)
    assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert len(results) > 50


def test_the_public_names_load_on_first_use():
    code = "import sys, bagwood; assert not {'sklearn', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert all(getattr(bagwood, name).__name__ == name for name in bagwood.__all__)
    assert not hasattr(bagwood, "Forest")


@pytest.mark.parametrize("name", ["RandomForestClassifier", "RandomForestRegressor"])
def test_every_parameter_of_scikit_learns_forest_is_taken(name):
    X, y = arrays()
    theirs = getattr(sklearn.ensemble, name)(30, random_state=0)
    ours = getattr(bagwood, name)(**theirs.get_params())
    scores = [e.fit(X[:150], y[:150]).score(X[150:], y[150:]) for e in (ours, theirs)]
    assert scores[0] == pytest.approx(scores[1], abs=0.1)


def test_pipelines_and_searches():
    X, y = customers()
    assert cross_val_score(forest(max_features=None), X, y, cv=3).mean() > 0.85
    pipeline = make_pipeline(SimpleImputer(), BaggedTreesClassifier(5, estimator=CartClassifier()))
    grid = {"baggedtreesclassifier__estimator__cp": np.array([1.0, 0.01])}
    assert GridSearchCV(pipeline, grid, cv=2).fit(*arrays()).best_index_ == 1


@pytest.mark.slow
def test_a_parallel_search_in_a_script_with_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "from sklearn.datasets import load_iris\n"
        "from sklearn.model_selection import GridSearchCV\n"
        "from bagwood import RandomForestClassifier\n"
        "search = GridSearchCV(RandomForestClassifier(10), {'max_depth': [1, 4]}, n_jobs=2)\n"
        "print(search.fit(*load_iris(return_X_y=True)).best_score_)\n"
    )
    assert float(subprocess.check_output([sys.executable, tmp_path / "script.py"])) > 0.9


def test_random_states():
    def grown(random_state):
        return trees_of(forest(2, random_state=random_state).fit(*arrays()))

    assert grown(1) == grown(np.int64(1)) != grown(2)
    assert grown(None) != grown(None)
    for generator in (np.random.RandomState, np.random.default_rng):
        assert grown(generator(1)) == grown(generator(1)) != grown(generator(2))


def test_threads_leave_room_for_other_jobs():
    cores = usable_cores()
    assert [thread_count(n) for n in (None, -1, -2, 3)] == [cores, cores, max(1, cores - 1), 3]
    assert Parallel(2, prefer="threads")(delayed(thread_count)(n) for n in (None, 2)) == [1, 2]


def test_warm_start_extends_the_same_forest(capsys):
    X, y = arrays()
    growing = forest(3, warm_start=True, oob_score=True, random_state=None).fit(X, y)
    seed = growing.model_.manifest.settings.seed
    growing.set_params(n_estimators=60, verbose=1).fit(X, y)
    assert capsys.readouterr().err.startswith("[bagwood] 3/60 trees")
    assert trees_of(growing) == trees_of(forest(60, oob_score=True, random_state=seed).fit(X, y))
    with pytest.raises(BagwoodError, match="other training rows"):
        growing.fit(X + 1, y)
    with pytest.raises(BagwoodError, match="cannot fall"):
        growing.set_params(n_estimators=2).fit(X, y)


def test_class_weights_by_label():
    X, y = np.zeros((100, 1)), np.repeat(["a", "b"], [80, 20])
    assert forest(class_weight={"b": 20}).fit(X, y).predict(X[:1]) == "b"
    assert forest(class_weight={"a": 1, "b": 1, "c": 9}).fit(X, y).predict(X[:1]) == "a"
    with pytest.raises(BagwoodError, match="'B'"):
        forest(class_weight={"B": 20}).fit(X, y)


def test_a_scorer_for_the_out_of_bag_rows_sees_labels():
    X, y = customers()
    fitted = forest(3, oob_score=lambda *pair: f1_score(*pair, pos_label="stays")).fit(X, y)
    voted = ~np.isnan(fitted.oob_decision_function_[:, 0])
    guesses = fitted.classes_[fitted.oob_decision_function_[voted].argmax(axis=1)]
    assert fitted.oob_score_ == f1_score(y[voted], guesses, pos_label="stays")


def test_sparse_rows_are_the_dense_ones():
    X, y = arrays()
    X = X.clip(0)
    fitted = forest().fit(scipy.sparse.csr_array(X), y)
    assert trees_of(fitted) == trees_of(forest().fit(X, y))
    assert np.array_equal(fitted.predict(scipy.sparse.csc_matrix(X)), fitted.predict(X))
    with pytest.raises(BagwoodError, match="the limit is 5,000,000"):
        forest().fit(scipy.sparse.csr_array((10**6, 10**7)), y)


def test_single_trees_and_their_leaves():
    X, y = arrays(0)
    fitted = RandomForestRegressor(60, random_state=0).fit(X, y)
    answers = np.array([tree.predict(X) for tree in fitted.estimators_])
    assert np.allclose(answers.mean(axis=0), fitted.predict(X))
    assert np.allclose(answers.std(axis=0), fitted.predict_spread(X))
    leaves = fitted.apply(X)
    assert np.array_equal(fitted[57].tree_.value[leaves[:, 57], 0, 0], answers[57])


def test_verbose_reports_progress(capsys):
    forest(verbose=1).fit(*arrays())
    assert "10/10 trees" in capsys.readouterr().err


def test_attributes_exist_only_when_they_are_true():
    X, y = customers()
    with pytest.raises(NotFittedError):
        forest().predict(X)
    fitted = forest(oob_score=True).fit(X.rename(columns={"age": " age"}), y)
    assert fitted.feature_names_in_.tolist() == [" age", "spend", "plan", "joined"]
    assert pickle.loads(pickle.dumps(fitted)).oob_score_ == fitted.oob_score_
    assert "RandomForestClassifier" in fitted._repr_html_()
    assert len(fitted.feature_importances_) == 4
    fitted.set_params(oob_score=False).fit(*arrays())
    for name in ("oob_score_", "oob_curve_", "feature_names_in_", "permutation_importances_"):
        assert not hasattr(fitted, name)
    assert len(fitted.feature_importances_) == 6


@pytest.mark.parametrize(
    "parameters",
    [
        {"n_estimators": 0},
        {"n_estimators": 2.5},
        {"n_jobs": 0},
        {"verbose": "loud"},
        {"random_state": 1.5},
        {"class_weight": {0: "heavy"}},
        {"max_samples": True},
        {"max_leaf_nodes": 1},
        {"ccp_alpha": -0.1},
        {"min_weight_fraction_leaf": 0.7},
        {"monotonic_cst": np.full(6, 2)},
        {"criterion": "squared_error"},
        {"bootstrap": "no"},
        {"class_weight": [1, 2, 3]},
        {"sampling": "even"},
        {"client": 3},
        {"store": 3},
        {"image_shape": 6},
        {"image_shape": (0, 4)},
        {"image_shape": (4, 2.5)},
        {"image_copies": 2},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(parameters):
    with pytest.raises(BagwoodError, match=next(iter(parameters))):
        RandomForestClassifier(**parameters).fit(*arrays())


def test_routed_groups_go_to_the_splitter_and_to_fit_only_on_request():
    X, y = arrays()
    groups = np.arange(len(y)) // 10

    def fingerprints(estimator):
        options = {"cv": GroupKFold(2), "params": {"groups": groups}, "return_estimator": True}
        fitted = cross_validate(estimator, X, y, **options)["estimator"][0]
        return fitted.model_.manifest.fingerprints

    with config_context(enable_metadata_routing=True):
        assert "groups" not in fingerprints(forest(2))
        assert "groups" not in fingerprints(CartClassifier(xval=0))
        assert "groups" in fingerprints(forest(2).set_fit_request(groups=True))
