"""An ensemble's trees, paths and samples, as scikit-learn's users reach them."""

import copy
import pickle
import warnings

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier, export_graphviz, export_text

from bagwood import (
    BaggedTreesClassifier,
    BagwoodError,
    CartClassifier,
    OBSTreeClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
    load,
)
from bagwood.estimators.fitted import Fitted
from tests.estimators.tables import arrays, customers, trees_of

pytestmark = pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")


def forest(trees=4, kind=RandomForestClassifier, **parameters):
    return kind(trees, **{"random_state": 0, "n_jobs": 1, **parameters})


def walked(tree, row):
    path = [0]
    while tree.children_left[node := path[-1]] != -1:
        value = row[tree.feature[node]]
        left = tree.missing_go_to_left[node] if np.isnan(value) else value <= tree.threshold[node]
        path.append((tree.children_left if left else tree.children_right)[node])
    return path


@pytest.mark.parametrize(
    ("kind", "n_classes", "least"),
    [
        (RandomForestClassifier, 3, 3),
        (RandomForestRegressor, 0, 1),
        (RandomForestRegressor, 0, 150),
    ],
)
def test_paths_are_those_of_a_walk_down_the_nodes(kind, n_classes, least):
    X, y = arrays(n_classes)
    X[::7, 0] = np.nan
    fitted, X = forest(53, kind, min_samples_leaf=least).fit(X, y), X[:8]  # Two blocks.
    (indicator, firsts), leaves = fitted.decision_path(X), fitted.apply(X)
    assert np.diff(firsts).tolist() == [tree.tree_.node_count for tree in fitted]
    for number in (0, 1, 52):
        tree, own = fitted[number], indicator[:, firsts[number] : firsts[number + 1]]
        paths = [walked(tree.tree_, row) for row in X]
        assert [row.indices.tolist() for row in own] == paths
        assert (tree.decision_path(X) != own).nnz == 0
        assert tree.apply(X).tolist() == leaves[:, number].tolist() == [p[-1] for p in paths]
        answers = getattr(tree, "predict_proba", tree.predict)(X)
        assert np.array_equal(tree.tree_.value[tree.apply(X), 0].squeeze(), answers)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_the_nodes_are_those_of_scikit_learns_tree(criterion):
    X, y = arrays()
    given = {"max_depth": 2, "max_features": None, "criterion": criterion, "min_samples_leaf": 9}
    ours = forest(1, bootstrap=False, **given).fit(X, y)[0]
    theirs = DecisionTreeClassifier(random_state=0, **given).fit(X, y)
    names = "node_count n_leaves max_depth n_classes children_left children_right feature threshold"
    for name in f"{names} value impurity n_node_samples weighted_n_node_samples".split():
        np.testing.assert_allclose(
            getattr(ours.tree_, name), getattr(theirs.tree_, name), atol=1e-6
        )
    gains = [each.tree_.compute_feature_importances(normalize=False) for each in (ours, theirs)]
    np.testing.assert_allclose(*gains, atol=1e-6)
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())
    assert export_text(ours) == export_text(theirs)
    drawn = [export_graphviz(each, filled=True, proportion=True) for each in (ours, theirs)]
    assert drawn[0] == drawn[1]


@pytest.mark.slow
@pytest.mark.parametrize(("split", "impurity"), [("gini", 0.5), ("information", 1.0)])
def test_a_bagged_cart_tree_has_its_own_impurity(split, impurity):
    X, y = np.arange(40.0)[:, None], np.arange(40) // 20
    bag = forest(1, BaggedTreesClassifier, estimator=CartClassifier(split=split), bootstrap=False)
    assert bag.fit(X, y)[0].tree_.impurity.tolist() == pytest.approx([impurity, 0, 0])


def test_the_impurity_is_that_of_the_fit_and_not_of_a_later_parameter():
    fitted = forest(1).fit(*arrays())
    impurity = fitted[0].tree_.impurity
    assert np.array_equal(fitted.set_params(criterion="entropy")[0].tree_.impurity, impurity)


@pytest.mark.slow
def test_the_nodes_of_several_targets():
    X, y = arrays()
    Y, given = np.column_stack([y, X[:, 1] > 0]), {"max_depth": 2, "max_features": None}
    ours = forest(1, bootstrap=False, **given).fit(X, Y)[0]
    theirs = DecisionTreeClassifier(random_state=0, **given).fit(X, Y)
    for name in ("value", "impurity", "n_classes"):
        np.testing.assert_allclose(
            getattr(ours.tree_, name), getattr(theirs.tree_, name), atol=1e-6
        )
    assert (ours.decision_path(X) != theirs.decision_path(X)).nnz == 0


def test_what_has_no_thresholds_or_no_nodes_says_so():
    X, y = customers()
    fitted = forest().fit(X, y)
    assert fitted.decision_path(X)[0].shape[0] == len(X)
    with pytest.raises(BagwoodError, match="category"):
        export_text(fitted[0])
    rules = BaggedTreesClassifier(1, estimator=OBSTreeClassifier()).fit(X[:30], y[:30])
    assert not hasattr(rules[0], "tree_") and rules.apply(X).max() < rules[0].get_n_leaves()
    with pytest.raises(BagwoodError, match="OBSTree"):
        rules.decision_path(X)


def test_an_ensemble_is_a_sequence_of_its_trees():
    X, y = arrays()
    fitted = forest()
    assert fitted and np.array([fitted, forest()], object).shape == (2,)
    with pytest.raises(NotFittedError):
        len(fitted)
    assert not hasattr(fitted, "estimators_") and not hasattr(fitted, "estimator_")
    assert len(fitted.fit(X, y)) == 4 and np.array(fitted.estimators_).shape == (4,)
    shares = [tree.predict_proba(X) for tree in fitted]
    assert np.allclose(np.mean(shares, axis=0), fitted.predict_proba(X))
    assert np.array_equal(fitted[-1].predict_proba(X), shares[3]) and len(fitted[1:3]) == 2
    with pytest.raises(IndexError):
        fitted[4]


def test_showing_a_forest_draws_no_samples(monkeypatch):
    fitted = forest().fit(*arrays())
    monkeypatch.setattr(Fitted, "samples", lambda _: pytest.fail("The samples were drawn."))
    assert "estimators_" in dir(fitted) and "RandomForestClassifier" in fitted._repr_html_()


def test_a_tree_can_be_pickled_cloned_and_refitted(tmp_path):
    X, y = arrays()
    fitted = forest(oob_score=True, max_samples=0.3).fit(X, y)
    tree = fitted[2]
    assert is_classifier(tree) and tree.get_depth() > 1
    (tmp_path / "tree").write_bytes(pickle.dumps(tree))
    assert b"members" not in pickle.dumps(tree)
    for other in (load(tmp_path / "tree"), copy.deepcopy(tree)):
        assert np.array_equal(other.tree_.apply(X), tree.apply(X))
    for other in (clone(tree), fitted.estimator_, tree):
        assert other.fit(X, y).tree_.n_node_samples[0] == len(X)


WAYS_TO_DRAW = {
    "plain": ({}, {}),
    "subsample": ({"bootstrap": False, "max_samples": 50}, {}),
    "balanced_subsample": ({"class_weight": "balanced_subsample"}, {}),
    "stratified": ({"sampling": "stratified"}, {}),
    "class weights": ({"class_weight": {0: 5}}, {}),
    "weights": ({}, {"sample_weight": np.arange(200) % 3}),
    "groups": ({}, {"groups": np.arange(200) // 4}),
}


@pytest.mark.parametrize("way", WAYS_TO_DRAW)
def test_the_samples_are_the_rows_that_the_trees_learned_from(way, tmp_path):
    (parameters, rows), (X, y) = WAYS_TO_DRAW[way], arrays()
    fitted = forest(**parameters).fit(X, y, **rows)
    for tree, sample in zip(fitted, samples := fitted.estimators_samples_, strict=True):
        draws = np.bincount(tree.apply(X[sample]), minlength=tree.tree_.node_count)
        is_leaf = tree.tree_.children_left == -1
        assert draws[is_leaf].all() and (tree.predict(X[sample]) == y[sample]).all()
        if way != "balanced_subsample":
            assert np.array_equal(draws[is_leaf], tree.tree_.weighted_n_node_samples[is_leaf])
    assert not hasattr(fitted[1], "estimators_samples_")
    fitted.save(tmp_path / "saved")
    for other in (pickle.loads(pickle.dumps(fitted)), load(tmp_path / "saved")):
        if way in ("plain", "subsample", "balanced_subsample"):
            np.testing.assert_equal(other.estimators_samples_, samples)
        else:
            with pytest.raises(AttributeError, match="cannot be known"):
                _ = other.estimators_samples_


@pytest.mark.parametrize("before", [False, True])
def test_a_warm_start_may_switch_the_out_of_bag_score(before):
    X, y = arrays()
    growing = forest(3, warm_start=True, oob_score=before).fit(X, y)
    growing.set_params(n_estimators=9, oob_score=not before, random_state=1).fit(X, y)
    assert trees_of(growing) == trees_of(forest(9, oob_score=not before).fit(X, y))
    assert hasattr(growing, "oob_score_") != before
    with pytest.raises(BagwoodError, match="other training rows"):
        growing.set_params(n_estimators=12, oob_score=before).fit(X + 1, y)


def test_the_warnings_point_at_the_caller():
    X, y = arrays()
    growing = forest(2, warm_start=True, oob_score=True)
    with pytest.warns(UserWarning, match="Some inputs do not have OOB scores") as unscored:
        growing.fit(X, y)
    with warnings.catch_warnings(action="error"):  # A row of no weight needs no score.
        forest(60, oob_score=True).fit(X, y, np.arange(len(y)) % 2)
        growing.set_params(n_estimators=60).fit(X, y)
    with pytest.warns(UserWarning, match="Warm-start fitting without increasing") as idle:
        growing.fit(X, y)
    assert unscored[0].filename == idle[0].filename == __file__
