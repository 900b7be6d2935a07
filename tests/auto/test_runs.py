"""The automatic forest is a run like any other: stored, resumable and the same everywhere."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from distributed import Client, get_task_stream

from bagwood.engine.driver import Driver
from bagwood.ensemble.methods import settings_for
from bagwood.errors import BagwoodError
from bagwood.predict.model import Model
from bagwood.report.status import status_facts
from bagwood.store.location import RunLocation
from bagwood.store.stored import open_run
from bagwood_cluster.dask.runner import DaskRunner
from bagwood_cluster.threads import ThreadRunner
from tests.estimators.tables import customers
from tests.support import bagwood_json, toy


def train(dataset, out=None, runner=None, trees_per_task=10, watcher=None):
    driver = Driver(runner or ThreadRunner(1), 1, trees_per_task, watcher)
    return driver.train(dataset, settings_for("auto", dataset.schema.family, None), None, out)


def outcome(training):
    blocks = Model(training.run).blocks()
    trees = [{name: array.tobytes() for name, array in b.arrays.items()} for b in blocks]
    scores = {side: each.tally.totals.tobytes() for side, each in training.scores.items()}
    return trees, scores, training.run.choices


@pytest.fixture(scope="module", params=[0, 3])
def case(request):
    return (dataset := toy(request.param)), train(dataset)


def test_threads_and_the_size_of_tasks_change_nothing(case):
    dataset, whole = case
    assert outcome(train(dataset, None, ThreadRunner(3), trees_per_task=3)) == outcome(whole)


def test_the_test_rows_are_scored_by_the_model(case):
    dataset, whole = case
    tally, scores = Model(whole.run).tally(dataset.test.X), whole.scores["test"]
    assert np.array_equal(tally.totals, scores.tally.totals)
    errors = tally.prediction - dataset.test.y
    r2 = 1 - np.mean(errors**2) / dataset.test.y.var()
    assert scores.score == pytest.approx(np.mean(errors == 0) if dataset.schema.n_classes else r2)


def test_a_broken_run_keeps_its_rounds_and_ends_as_an_unbroken_one(case, tmp_path):
    (dataset, whole), out = case, tmp_path / "run.zarr"

    def interrupt(progress):
        if progress.done >= 150:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(dataset, out, watcher=interrupt)
    facts = status_facts(open_run(out))
    assert (facts["trees_done"], facts["finished"]) == (150, False)
    with pytest.raises(BagwoodError, match="unfinished"):
        Model(open_run(out))
    next((out / "rounds/model/threshold/c/1").iterdir()).write_bytes(b"damaged")
    resumed = train(dataset, out)
    assert resumed.trees_grown == whole.trees_grown - 100
    assert outcome(resumed) == outcome(whole) and not (out / "rounds").exists()
    again = train(dataset, out)
    assert again.trees_grown == 0 and outcome(again) == outcome(whole)
    assert xr.open_zarr(out, consolidated=False).prediction.shape == dataset.test.y.shape


@pytest.mark.slow
def test_a_damaged_model_is_grown_again(tmp_path):
    dataset, out = toy(2, 60), tmp_path / "run.zarr"
    expected = outcome(train(dataset, out))
    for folder in "model/leaf_value/c/0", "oob/scores/c/0":
        next((out / folder).iterdir()).write_bytes(b"damaged")
    assert status_facts(open_run(out))["damage"]
    assert outcome(train(dataset, out)) == expected
    assert not status_facts(open_run(out))["damage"]


@pytest.mark.slow
def test_a_run_that_lost_its_root_is_grown_again(tmp_path):
    dataset, out = toy(2, 60), tmp_path / "run.zarr"
    expected = outcome(train(dataset, out))
    (out / "zarr.json").unlink()
    assert outcome(train(dataset, out)) == expected


@pytest.mark.slow
@pytest.mark.parametrize("path", ["oob/scores", "oob/losses"])
def test_a_run_that_is_broken_off_while_it_is_mended_is_mended_later(path, tmp_path, monkeypatch):
    dataset, out = toy(2, 60), tmp_path / "run.zarr"
    expected, write_whole = outcome(train(dataset, out)), RunLocation.write_whole
    next((out / "model/leaf_value/c/0").iterdir()).write_bytes(b"damaged")

    def interrupt(location, written, *rest):
        if written == path:
            raise KeyboardInterrupt
        write_whole(location, written, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RunLocation, "write_whole", interrupt)
        train(dataset, out)
    resumed = train(dataset, out)
    assert resumed.trees_grown == 0 and outcome(resumed) == expected


@pytest.mark.slow
def test_another_processor_gives_the_same_model(tmp_path):
    script = (
        "from tests.auto.test_runs import *; import pickle; "
        f"open({str(tmp_path / 'found')!r}, 'wb').write(pickle.dumps(outcome(train(toy(3)))))"
    )
    found = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    generic = {"NUMBA_CPU_NAME": "generic", "NPY_DISABLE_CPU_FEATURES": " ".join(found)}
    subprocess.run([sys.executable, "-c", script], env=os.environ | generic, check=True)
    assert pickle.loads((tmp_path / "found").read_bytes()) == outcome(train(toy(3)))


@pytest.mark.slow
def test_a_cluster_runs_one_task_for_each_tree_and_gives_the_same_model(tmp_path):
    dataset, options = toy(3), {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=2, threads_per_worker=1, **options) as client, get_task_stream() as tasks:
        training = train(dataset, tmp_path / "run.zarr", DaskRunner(client), trees_per_task=1)
    names = [str(task["key"]) for task in tasks.data]
    assert sum("grow-tree" in name for name in names) == training.trees_grown
    assert outcome(training) == outcome(train(dataset))


@pytest.mark.slow
def test_the_command_trains_and_its_report_says_what_was_chosen(tmp_path):
    X, y = customers()
    X.assign(churn=y).to_csv(table := tmp_path / "table.csv", index=False)
    run, common = tmp_path / "run.zarr", ["--method", "auto", "--cluster", "threads"]
    facts = bagwood_json("train", table, "--target", "churn", *common, "--out", run)
    assert facts["oob_accuracy"] > 0.9 and facts["oob_loss"] < facts["base_loss"] / 2
    page = (run / "report/index.html").read_text()
    assert "What it chose" in page and "Shapley value:" in page and "Single trees" not in page


@pytest.mark.parametrize("given", [{"max_depth": 3}, {"oob": False}, {"voting": "soft"}])
def test_a_setting_of_plain_forests_is_refused(given):
    with pytest.raises(BagwoodError, match="chooses its own settings"):
        settings_for("auto", "classification", None, **given)
