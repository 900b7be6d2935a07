"""Runs that were stored in format 1 open whole, and predict the same, in every release.

`format1.zip` holds the runs, their made-up tables, and each run's answers when it was written.
Never write it again: a new format gets an archive of its own.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray

from tests.support import contents, train
from trainer import load
from trainer.data.load import load_dataset
from trainer.ensemble.images import ImageLayer
from trainer.store.audit import audit
from trainer.store.stored import open_run

RUNS = {
    "forest": ("table.csv", "kind", 60, {"permutation_importance": True}),
    "regression": ("table.csv", "size", 5, {"method": "bagging"}),
    "cart": ("table.csv", "kind", 1, {"method": "cart", "minsplit": 5}),
    "obstree": ("table.csv", "kind", 3, {"method": "obstree", "voting": "soft"}),
    "image": ("pictures.csv", "kind", 3, {"image": ImageLayer(4, 4, copies=2)}),
}


def dataset(folder, name):
    table, target, *_ = RUNS[name]
    return load_dataset(str(folder / table), test=str(folder / table), target=target)


def answers(folder, name):
    import pandas

    model, rows = load(folder / name), pandas.read_csv(folder / RUNS[name][0])
    return (model.predict if name == "regression" else model.predict_proba)(rows).tolist()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format1")
    shutil.unpack_archive(Path(__file__).with_name("format1.zip"), folder)
    return folder


@pytest.mark.parametrize("name", RUNS)
def test_it_opens_whole_and_predicts_the_same(name, folder):
    assert not audit(open_run(folder / name)).damage
    assert answers(folder, name) == json.loads((folder / "answers.json").read_text())[name]
    votes = xarray.open_zarr(folder / name, consolidated=False).votes.values
    assert len(votes) == RUNS[name][2] and np.all(votes >= 0)


@pytest.mark.parametrize("name", sorted(set(RUNS) - {"forest"}))
def test_it_is_mended_with_the_very_same_trees(name, folder, tmp_path):
    copy, (*_, trees, options) = shutil.copytree(folder / name, tmp_path / name), RUNS[name]
    shutil.rmtree(copy / "votes/c")
    assert train(dataset(folder, name), trees, copy, **options).trees_grown == trees
    assert contents(copy) == contents(folder / name)
