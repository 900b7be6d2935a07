"""Runs the examples of the guides as they are printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bagwood
from tests.estimators.tables import customers, scene
from tests.support import contents

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def examples(page, language):
    blocks = re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.S | re.M)
    assert blocks
    return "\n".join(blocks)


def run_python(page):
    names = {"__name__": "example"}
    exec(compile(examples(page, "python"), page, "exec"), names)
    return names


def run_shell(page):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        ["sh", "-ec", examples(page, "sh")], env={**os.environ, "PATH": path}, check=True
    )


@pytest.fixture
def new_answers():
    X, y = customers(400)
    table = X.assign(churn=y).set_axis(pd.Index([f"C{n:04}" for n in X.index], name="customer"))
    table = table.sample(frac=1, random_state=0)
    table[:300].to_csv("customers.csv")
    table[300:].drop(columns="churn").to_csv("new.csv")
    return table.churn[300:]


@pytest.fixture
def true_cover():
    cube = scene(height=20, width=20).assign_coords(band=lambda c: c.band.astype(object))
    truth = cube.argmax("band") + 1
    cube[:, 0, 0] = np.nan
    survey = xr.Dataset({"reflectance": cube, "cover": truth.where(truth.x >= 50)})
    survey.chunk(y=10).to_zarr("scene.zarr", consolidated=False)
    return truth


def check_map(cover, truth):
    assert np.argwhere(cover.isnull().values).tolist() == [[0, 0]]
    assert (cover == truth).where(truth.x < 50).mean() > 0.8
    assert cover.crs == "EPSG:32633"


def test_tables_in_python(new_answers):
    assert (run_python("tables.md")["new"].churn == new_answers.to_numpy()).mean() > 0.85


@pytest.mark.slow
def test_tables_on_the_command_line(new_answers):
    run_shell("tables.md")
    answers = pd.read_csv("answers.csv", index_col="customer")
    assert (answers.prediction == new_answers).mean() > 0.85
    run_python("tables.md")
    assert contents("forest.zarr") == contents("churn.zarr")


def test_rasters_in_python(true_cover):
    run_python("rasters.md")
    check_map(xr.open_zarr("cover.zarr", consolidated=False).prediction, true_cover)


@pytest.mark.slow
def test_rasters_on_the_command_line(true_cover):
    run_shell("rasters.md")
    check_map(xr.load_dataset("map.nc").prediction, true_cover)


@pytest.mark.parametrize("page", ["cart.md", "obstree.md"])
def test_one_tree_in_python(page, capsys):
    names = run_python(page)
    assert names["tree"].score(names["X"], names["y"]) > 0.9
    assert "flavanoids" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize(("page", "words"), [("cart.md", "INSYS < 18.85"), ("obstree.md", "1) if")])
def test_one_tree_on_the_command_line(page, words, data_folder, capfd):
    run_shell(page)
    assert words in capfd.readouterr().out


def test_the_reference():
    assert run_python("python.md")["search"].best_score_ > 0.9


@pytest.mark.slow
def test_the_reference_as_a_script():
    Path("script.py").write_text(examples("python.md", "python"))
    subprocess.run([sys.executable, "script.py"], check=True)
    assert bagwood.load("wine.zarr").oob_score_ > 0.9


def test_the_reference_names_every_parameter():
    named = set(re.findall(r"`(\w+)", (DOCS / "python.md").read_text()))
    for name in bagwood.__all__:
        public = getattr(bagwood, name)
        assert {name, *(public().get_params() if hasattr(public, "fit") else ())} <= named
