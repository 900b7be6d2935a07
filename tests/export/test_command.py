"""`bagwood export`, and the model alone."""

import errno
from pathlib import Path

import numpy as np
import onnx
import pytest

from bagwood import load
from bagwood.cli import main
from bagwood.store.stored import StoredRun
from tests.estimators.tables import trees_of
from tests.export.test_onnx import metadata, served
from tests.support import files_of, toy, train

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")


@pytest.fixture
def bagwood(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train(toy(), 6, "run.zarr")

    def run(line, code=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        printed = "".join(capsys.readouterr())
        assert (stop.value.code or 0) == code, printed
        return printed

    return run


def test_onnx_of_the_first_trees(bagwood):
    assert "4 trees" in bagwood("export run.zarr --out new/model.onnx --trees 4")
    X = toy().test.X
    shares = served(onnx.load("new/model.onnx"), X)[-1]
    assert np.array_equal(shares, load("run.zarr", 4).predict_proba(X))


def test_named_marks_are_gaps_in_onnx_too(bagwood):
    rows = [f"{size},{'low' if 0 <= size < 30 else 'high'}" for size in [*range(60), *[-99] * 9]]
    Path("table.csv").write_text("\n".join(["size,kind", *rows]))
    options = "--trees 5 --missing -99 --cluster threads --no-report --out marks.zarr"
    bagwood(f"train table.csv --target kind {options}")
    bagwood("export marks.zarr --out model.onnx")
    assert metadata(model := onnx.load("model.onnx"))["missing"] == ["-99"]
    assert served(model, np.c_[[np.nan, -99, -98]])[0].tolist() == ["high", "high", "low"]


def test_the_model_alone_holds_nothing_for_each_row(bagwood, tmp_path):
    bagwood("export run.zarr --out model.zarr")
    files = {Path(name) for name in files_of(tmp_path / "model.zarr")}
    assert {str(f.parent) for f in files if f.parts[0] != "model"} <= {".", "oob", "lease"}
    run, alone, X = load("run.zarr"), load("model.zarr"), toy().test.X
    assert np.array_equal(alone.predict_proba(X), run.predict_proba(X))
    assert np.array_equal(alone.feature_importances_, run.feature_importances_)
    assert not hasattr(alone, "oob_decision_function_")
    assert "every checksum holds" in bagwood("status model.zarr")
    bagwood("export model.zarr --out again.zarr")
    assert alone.to_onnx() == run.to_onnx() == load("again.zarr").to_onnx()


@pytest.mark.slow
def test_the_model_alone_explains_and_gives_intervals(bagwood):
    train(toy(0), 20, "values.zarr")
    bagwood("export values.zarr --out model.zarr --trees 15")
    run, alone, X = load("values.zarr", 15), load("model.zarr"), toy(0).test.X[:5]
    assert np.array_equal(alone.predict_interval(X), run.predict_interval(X))
    assert np.array_equal(alone.explain(X).values, run.explain(X).values)


def test_the_model_alone_can_be_extended(bagwood):
    bagwood("export run.zarr --out model.zarr")
    for name in ("run.zarr", "model.zarr"):
        train(toy(), 9, name)
    assert trees_of(load("model.zarr")) == trees_of(load("run.zarr"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run.zarr --out run.zarr", "already exists"),
        ("run.zarr --out other.zarr/", "already exists"),
        ("run.zarr --out run.zarr/model.zarr", "would change the input"),
        ("run.zarr --out run.zarr/model.onnx", "would change the input"),
        ("run.zarr --out model.pkl", ".onnx or .zarr"),
        ("run.zarr --out model.onnx --trees 7", "has 6 trees"),
        ("absent.zarr --out model.onnx", "no Bagwood run"),
    ],
)
def test_a_refusal_changes_nothing(arguments, cause, bagwood, tmp_path):
    train(toy(), 2, "other.zarr")
    before = files_of(tmp_path)
    assert cause in bagwood(f"export {arguments}", 1)
    assert files_of(tmp_path) == before


@pytest.mark.parametrize("out", ["model.onnx", "model.zarr"])
def test_a_failure_leaves_no_half_of_a_model(out, bagwood, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.EIO, "Input/output error")

    Path("model.onnx").write_text("The earlier model")
    before = files_of(tmp_path)
    monkeypatch.setattr(StoredRun, "read_trees", fail)
    assert "could not be written" in bagwood(f"export run.zarr --out {out}", 1)
    assert files_of(tmp_path) == before
