import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from bagwood import BaggedTreesClassifier, BagwoodError, CartClassifier, OBSTreeClassifier, load
from tests.estimators.tables import arrays, customers


def test_a_trees_probabilities_are_its_leaves():
    X, y = arrays()
    tree = CartClassifier().fit(X, y)
    leaves, shares = tree.apply(X), tree.predict_proba(X)
    assert len(set(leaves)) == tree.n_leaves_ > 2
    for leaf in set(leaves):
        here = leaves == leaf
        assert np.allclose(shares[here], np.bincount(y[here], minlength=3) / here.sum())


def test_pruning_gives_the_subtrees_of_the_cp_table():
    X, y = arrays()
    tree = CartClassifier(minsplit=4, cp=0, random_state=0).fit(X, y)
    table, root_error = tree.cp_table_, 1 - np.bincount(y).max() / len(y)
    for row in table:
        pruned = tree.prune(row.cp)
        assert pruned.n_leaves_ == row.splits + 1
        assert 1 - pruned.score(X, y) == pytest.approx(row.rel_error * root_error)
    assert tree.prune("1se").n_leaves_ <= tree.prune().n_leaves_ < tree.n_leaves_
    at_once = CartClassifier(minsplit=4, cp=0, random_state=0, pruning="best").fit(X, y)
    assert at_once.to_text() == tree.prune().to_text()
    with pytest.raises(BagwoodError, match="xval"):
        CartClassifier(xval=0).fit(X, y).prune()


def test_a_pruned_tree_is_saved_as_another_run(tmp_path):
    X, y = arrays()
    tree = CartClassifier(store=tmp_path / "whole.zarr").fit(X, y)
    tree.prune(0.2).save(tmp_path / "pruned.zarr")
    assert load(tmp_path / "pruned.zarr").n_leaves_ == tree.prune(0.2).n_leaves_ < tree.n_leaves_
    with pytest.raises(BagwoodError, match="other pruning"):
        tree.prune(0.2).save(tmp_path / "whole.zarr")


def test_text_names_columns_levels_dates_and_labels():
    X, y = customers()
    text = CartClassifier().fit(X, y).to_text()
    assert all(word in text for word in ("age", "plan", "gold", "stays"))
    assert "2020-03-" in CartClassifier().fit(X, X.joined > "2020-03-15").to_text()


def test_a_planted_rule_is_found():
    X = np.random.default_rng(0).integers(2, size=(200, 6))
    tree = OBSTreeClassifier(random_state=0).fit(X, (X[:, 1] == 1) & (X[:, 4] == 0))
    terms = {f.column for rule in tree.rules_ for f in rule.present + rule.absent}
    assert terms == {1, 4}
    assert "V2" in tree.to_text()


def test_bagging_takes_the_estimators_parameters():
    X, y = arrays()
    bagged = BaggedTreesClassifier(3, estimator=CartClassifier(maxdepth=1, xval=3)).fit(X, y)
    assert set(bagged.apply(X).flat) == {1, 2}
    assert bagged.model_.manifest.settings.learner.xval == 3
    with pytest.raises(BagwoodError, match="max_depth is for deep trees"):
        bagged.set_params(max_depth=2).fit(X, y)
    with pytest.raises(BagwoodError, match="not DecisionTreeClassifier"):
        BaggedTreesClassifier(estimator=DecisionTreeClassifier()).fit(X, y)


def test_pruning_needs_a_number():
    with pytest.raises(BagwoodError, match="cp must be a number"):
        CartClassifier().fit(*arrays()).prune(None)
