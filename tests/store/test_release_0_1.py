"""Estimators that release 0.1 pickled or saved open, and answer as they did.

`release-0.1.zip` holds them, their made-up table, and their answers then. Never write it again.
"""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from bagwood import BagwoodError, load
from tests.support import files_of

NAMES = ["forest", "weighted", "regression", "array", "cart", "obstree", "image", "loaded"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    shutil.unpack_archive(Path(__file__).with_name("release-0.1.zip"), folder)
    return folder


@pytest.fixture
def table(folder):
    return pd.read_csv(folder / "table.csv")


def unpickled(folder, name):
    return load(folder / f"{name}.pkl")


def assert_as_it_was(model, folder, name):
    then = json.loads((folder / "answers.json").read_text())[name]
    X = pd.read_csv(folder / "table.csv").iloc[:, :4]
    X = X[["age", "spend"]].to_numpy() if name in ("array", "image") else X
    assert getattr(model, "predict_proba", model.predict)(X).tolist() == then["answers"]
    assert model.feature_importances_.tolist() == then["importances"]
    if "oob" in then:
        rows = model.oob_prediction_ if name == "regression" else model.oob_decision_function_
        np.testing.assert_array_equal(rows, then["oob"])
        assert model.oob_curve_.tolist() == then["curve"]


@pytest.mark.parametrize("name", NAMES)
def test_a_pickle_opens_and_can_be_pickled_and_saved_again(name, folder, tmp_path):
    model = unpickled(folder, name)
    model.save(tmp_path / "again")
    for copy in (model, pickle.loads(pickle.dumps(model)), load(tmp_path / "again")):
        assert_as_it_was(copy, folder, name)


@pytest.mark.parametrize(("name", "voting"), [("forest", "majority"), ("weighted", "soft")])
def test_a_saved_model_keeps_its_voting(name, voting, folder):
    model = load(folder / f"{name}.zarr")
    assert model.voting == voting
    assert_as_it_was(model, folder, name)


def test_trees_that_still_grow_alike_are_extended_to_the_forest_of_one_fit(folder, table):
    X, y, model = table[["age", "spend"]].to_numpy(), table.churn, unpickled(folder, "image")
    fresh = clone(model).set_params(n_estimators=9).fit(X, y)
    model.set_params(warm_start=True, n_estimators=9).fit(X, y)
    np.testing.assert_array_equal(model.predict_proba(X), fresh.predict_proba(X))


@pytest.mark.parametrize("name", ["forest", "weighted"])
def test_trees_are_not_mixed_with_those_of_a_later_algorithm(name, folder, table):
    model, before = unpickled(folder, name), files_of(folder)
    stored = clone(model).set_params(store=folder / f"{name}.zarr")
    for more in (stored, model.set_params(warm_start=True)):
        with pytest.raises(BagwoodError, match=r"version 1 of the growing algorithm.*afresh"):
            more.set_params(n_estimators=9).fit(table.iloc[:, :4], table.churn)
    assert files_of(folder) == before
