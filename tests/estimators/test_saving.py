import pickle
import shutil

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from bagwood import (
    BaggedTreesClassifier,
    BaggedTreesRegressor,
    BagwoodError,
    CartClassifier,
    OBSTreeClassifier,
    RandomForestClassifier,
    load,
)
from bagwood.estimators import fitted
from tests.estimators.tables import arrays, customers, trees_of
from tests.support import files_of


@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(3, max_features=None, class_weight={0: 2}, sampling="stratified"),
        RandomForestClassifier(3, image_shape=(2, 3), image_copies=0, voting="soft"),
        BaggedTreesRegressor(3, max_samples=0.5, permutation_importance=True),
        BaggedTreesClassifier(1, estimator=CartClassifier(cp=0.02)),
        CartClassifier(minbucket=3, pruning="1se"),
        OBSTreeClassifier(threshold=0, starts=2),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_loaded_model_has_the_parameters_that_grow_it_again(estimator, tmp_path):
    X, y = arrays(n_rows=80)
    estimator.fit(X, y).save(tmp_path / "run.zarr")
    loaded = load(tmp_path / "run.zarr")
    assert type(loaded) is type(estimator)
    assert np.array_equal(loaded.predict(X), estimator.predict(X))
    assert clone(loaded).fit(X, y).model_.manifest.identity == estimator.model_.manifest.identity


def test_a_small_model_outlives_its_folder(tmp_path):
    X, y = customers()
    path = tmp_path / "run.zarr"
    forest = RandomForestClassifier(8, oob_score=True, store=path).fit(X, y)
    shares, pickled = forest.predict_proba(X), pickle.dumps(forest)
    loaded, first = load(path), load(path, n_estimators=3)
    shutil.rmtree(path)
    for copy in (loaded, pickle.loads(pickled)):
        assert np.array_equal(copy.predict_proba(X), shares)
        assert copy.classes_.tolist() == ["leaves", "stays"]
        assert copy.feature_names_in_.tolist() == list(X)
        assert np.array_equal(copy.oob_curve_, forest.oob_curve_)
    assert (first.n_estimators, first.oob_score_) == (3, forest.oob_curve_[2])


def test_a_huge_model_stays_in_its_store(tmp_path, monkeypatch):
    X, y = arrays()
    forest = RandomForestClassifier(8, oob_score=True).fit(X, y)
    forest.save(tmp_path / "run.zarr")
    monkeypatch.setattr(fitted, "_MOST_WHOLE_BYTES", 5000)
    loaded = load(tmp_path / "run.zarr")
    assert not loaded.model_.run.in_memory
    assert np.array_equal(loaded.predict_proba(X), forest.predict_proba(X))
    assert loaded.oob_score_ == forest.oob_score_


def test_a_store_resumes_with_no_seed_given(tmp_path, capsys):
    X, y = arrays()
    first = RandomForestClassifier(3).fit(X, y)
    first.save(tmp_path / "run.zarr")
    more = RandomForestClassifier(5, store=tmp_path / "run.zarr", verbose=1).fit(X, y)
    assert trees_of(more)[:3] == trees_of(first)
    assert capsys.readouterr().err.startswith("[bagwood] 3/5 trees")
    assert trees_of(more.set_params(n_estimators=3).fit(X, y)) == trees_of(first)


def test_other_data_never_resumes_or_replaces_a_run(tmp_path):
    X, y = arrays()
    forest = RandomForestClassifier(2, store=tmp_path / "run.zarr").fit(X, y)
    before = files_of(tmp_path)
    with pytest.raises(BagwoodError, match="other training rows"):
        forest.fit(X + 1, y)
    with pytest.raises(BagwoodError, match="different run"):
        RandomForestClassifier(2).fit(X + 1, y).save(tmp_path / "run.zarr")
    assert files_of(tmp_path) == before


def test_each_fold_can_have_its_own_store(tmp_path):
    cross_val_score(RandomForestClassifier(2, store=tmp_path / "{id}.zarr"), *arrays(), cv=2)
    assert [load(path).n_estimators for path in tmp_path.iterdir()] == [2, 2]
