"""Stored runs open whole, and predict the same, in every release.

Each archive holds runs of one format, their made-up tables, and each run's answers when it was
written. Never write one again: a new format or algorithm gets an archive of its own.
"""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray

from bagwood import BagwoodError, load
from bagwood.data.load import load_dataset
from bagwood.ensemble.images import ImageTransform
from bagwood.store.audit import audit
from bagwood.store.stored import open_run
from tests.support import contents, dataset_of, files_of, train

TABLE = {"file": "table.csv", "target": "kind"}
PICTURES = {"file": "pictures.csv", "target": "kind"}
# The data, the number of trees, the settings, and the version of the algorithm that grew them.
RUNS = {
    "format1/forest": (TABLE, 60, {"permutation_importance": True}, 1),
    "format1/regression": (TABLE | {"target": "size"}, 5, {"method": "bagging"}, 1),
    "format1/cart": (TABLE, 1, {"method": "cart", "minsplit": 5}, 1),
    "format1/obstree": (TABLE, 3, {"method": "obstree", "voting": "soft"}, 1),
    "format1/image": (
        PICTURES,
        3,
        {"image": ImageTransform(4, 4, copies=2)},
        1,
    ),
    "format2/forest": (TABLE, 4, {}, 1),
    "format2/permuted": (TABLE, 4, {"permutation_importance": True, "max_depth": 3}, 2),
    "format2/balanced": (TABLE, 4, {"class_weight": "balanced"}, 2),
    "format2/subsample": (TABLE, 4, {"class_weight": "balanced_subsample"}, 2),
    "format2/weighted": (TABLE | {"target": "size", "weight": "weight"}, 4, {}, 2),
    "format2/quantised": (None, 2, {"max_depth": 4, "oob": False}, 2),
    "format3/soft": (TABLE, 4, {"min_samples_leaf": 4}, 1),
    "format3/extra": (TABLE | {"target": "size"}, 4, {"method": "extra", "bootstrap": True}, 1),
}
AUTOMATIC = {"format3/auto": TABLE, "format3/auto-regression": TABLE | {"target": "size"}}
# Runs whose trees a later algorithm grows otherwise, and its own run with the same settings.
SUPERSEDED = {
    "format1/forest": None,
    "format1/regression": "algorithm3/regression",
    **{
        f"format2/{name}": f"algorithm3/{name}"
        for name in ("forest", "permuted", "balanced", "subsample", "weighted")
    },
    "format3/soft": "algorithm3/soft",
}
RUNS |= {later: (*RUNS[name][:3], 3) for name, later in SUPERSEDED.items() if later}
SUPERSEDED["algorithm3/soft"] = "algorithm4/soft"
RUNS["algorithm4/soft"] = (*RUNS["format3/soft"][:3], 4)


def dataset(folder, name):
    if RUNS[name][0] is None:
        x = (np.arange(70_000) * 2654435761 % 2**32).astype(float)
        return dataset_of(np.column_stack([x * x, 1 / (1 + x)]), (x % 1e9 < 4e8).astype(int))
    reading = dict(RUNS[name][0])
    table = str((folder / name).with_name(reading.pop("file")))
    return load_dataset(table, test=table, **reading)


def answers(folder, name):
    model, reading = load(folder / name), RUNS[name][0]
    if reading is None:
        rows = pd.DataFrame(dataset(folder, name).train.X[:200], columns=["x0", "x1"])
    else:
        rows = pd.read_csv((folder / name).with_name(reading["file"]))
    return getattr(model, "predict_proba", model.predict)(rows).tolist()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for archive in ("format1", "format2", "format3", "algorithm3", "algorithm4"):
        shutil.unpack_archive(Path(__file__).with_name(f"{archive}.zip"), folder / archive)
    return folder


def answers_then(folder, name):
    return json.loads((folder / name).with_name("answers.json").read_text())[Path(name).name]


@pytest.mark.parametrize("name", RUNS)
def test_it_opens_whole_and_predicts_the_same(name, folder):
    reading, trees, _, algorithm = RUNS[name]
    run = open_run(folder / name)
    assert not audit(run).damage and run.manifest.algorithm == algorithm
    assert answers(folder, name) == answers_then(folder, name)
    votes = xarray.open_zarr(folder / name, consolidated=False).votes.values
    assert len(votes) == trees and np.all(votes >= 0) and bool(votes.size) == bool(reading)


def test_a_saved_model_opens_with_its_out_of_bag_results(folder):
    model, then = load(folder / "format2/saved"), answers_then(folder, "format2/saved")
    assert not audit(open_run(folder / "format2/saved")).damage
    assert (
        model.predict_proba(pd.read_csv(folder / "format2/table.csv")).tolist() == then["answers"]
    )
    assert model.oob_curve_.tolist() == then["curve"]
    np.testing.assert_array_equal(model.oob_decision_function_, then["oob"])


@pytest.mark.parametrize("name", RUNS)
def test_it_is_mended_with_the_very_same_trees_or_not_at_all(name, folder, tmp_path):
    """If this fails, the algorithm has changed: give it a new version in `ensemble/versions.py`."""
    copy, (_, trees, options, _) = shutil.copytree(folder / name, tmp_path / "run"), RUNS[name]
    shutil.rmtree(copy / "model/leaf_weight/c")
    before = files_of(copy)
    if name in SUPERSEDED:
        with pytest.raises(BagwoodError, match="growing algorithm"):
            train(dataset(folder, name), trees, copy, **options)
        assert files_of(copy) == before
    else:
        assert train(dataset(folder, name), trees, copy, **options).trees_grown == trees
        assert contents(copy) == contents(folder / name)


def test_a_run_of_the_first_format_is_extended_to_the_forest_of_one_fit(folder, tmp_path):
    data, options = dataset(folder, "format1/image"), RUNS["format1/image"][2]
    copy = shutil.copytree(folder / "format1/image", tmp_path / "run")
    extended, fresh = train(data, 7, copy, **options), train(data, 7, **options)
    assert extended.trees_grown == 4
    np.testing.assert_array_equal(*(run.scores["oob"].tally.totals for run in (extended, fresh)))


@pytest.mark.parametrize("name", [*AUTOMATIC, "format3/alone", "format3/several"])
def test_the_other_kinds_of_run_open_whole_and_answer_the_same(name, folder):
    assert not audit(open_run(folder / name)).damage
    rows, models = pd.read_csv(folder / "format3/table.csv"), [load(folder / name)]
    if name in AUTOMATIC:
        models.append(pickle.loads((folder / f"{name}.pkl").read_bytes()))
    then = answers_then(folder, name)
    for model in models:
        assert getattr(model, "predict_proba", model.predict)(rows).tolist() == then["answers"]
        if "intervals" in then:
            np.testing.assert_allclose(model.predict_interval(rows), then["intervals"], 1e-6)


@pytest.mark.parametrize("name", AUTOMATIC)
def test_an_automatic_forest_is_grown_again_as_it_was(name, folder, tmp_path):
    """If this fails, the method has changed: give it a new version in `ensemble/versions.py`."""
    table = folder / "algorithm3/table.csv"
    data = load_dataset(str(table), target=AUTOMATIC[name]["target"])
    train(data, None, tmp_path / "run", method="auto")
    model, then = load(tmp_path / "run"), answers_then(folder, f"algorithm3/{Path(name).name}")
    assert open_run(tmp_path / "run").manifest.algorithm == 3
    found = getattr(model, "predict_proba", model.predict)(pd.read_csv(table))
    np.testing.assert_allclose(found, then, 1e-6)
