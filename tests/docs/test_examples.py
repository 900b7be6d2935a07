"""Runs the examples of the manual and of the docstrings, as they are printed."""

import doctest
import subprocess
import sys
import textwrap
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

import bagwood
from tests.docs.pages import PAGES, blocks, run_page
from tests.support import contents

AS_A_SCRIPT = "docs/guides/dask.md"
BEGIN_IN_THE_SHELL = {"docs/tutorial.md", "docs/background/store.md"}
COMPILE_MORE = {"docs/guides/targets.md"}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def check_tables(names, shell):
    new = names["new"]
    truth = ((new.age > 65) | (new.plan == "basic")).map({True: "leaves", False: "stays"})
    assert (new.churn == truth).mean() > 0.95
    if shell:
        assert (pd.read_csv("answers.csv").prediction == new.churn).all()
        assert contents(names["forest"].model_.run) == contents("churn.zarr")


def check_files(names, shell):
    schema = bagwood.load("wells.zarr").model_.manifest.schema
    assert [column.kind for column in schema.columns] == ["category", "date", "number"]


def check_rasters(names, shell):
    stripes = names["covers"][names["stripe"]]
    assert (names["land"] == stripes).mean() > 0.95
    if shell:
        with names["rasterio"].open("map.tif") as file:
            assert (file.read(1) == 3 - names["stripe"]).mean() > 0.95
    truth = names["reflectance"].argmax("band") + 1
    maps = [xr.open_zarr("cover.zarr", consolidated=False)]
    maps += [xr.load_dataset("map.nc")] if shell else []
    for each in maps:
        assert (each.prediction == truth)[:, 20:].mean() > 0.9


def check_reports(names, shell):
    assert all(Path(name).stat().st_size for name in ("wine.html", "confusion.pdf", "surface.png"))


def check_saving(names, shell):
    assert len(names["first_ten"].estimators_) == 10
    assert len(bagwood.load("wine.zarr").estimators_) == 300


CHECKS = {
    "docs/guides/files.md": check_files,
    "docs/guides/rasters.md": check_rasters,
    "docs/guides/reports.md": check_reports,
    "docs/guides/saving.md": check_saving,
    "docs/guides/tables.md": check_tables,
}


def ways_to_run():
    """Commands take seconds to start, so the quick tests run only the Python."""
    for page in PAGES:
        languages = {language for language, _ in blocks(page)}
        if "python" in languages and page not in {AS_A_SCRIPT, *BEGIN_IN_THE_SHELL, *COMPILE_MORE}:
            yield pytest.param(page, False, id=f"{page}-python")
        if "sh" in languages:
            yield pytest.param(page, True, id=f"{page}-whole", marks=pytest.mark.slow)


@pytest.mark.parametrize(("page", "shell"), list(ways_to_run()))
def test_a_page_works_as_typed(page, shell, capfd):
    names = run_page(page, capfd, shell)
    if page in CHECKS:
        CHECKS[page](names, shell)


@pytest.mark.slow
def test_the_dask_guide_works_as_a_script():
    code = "\n".join(text for language, text in blocks(AS_A_SCRIPT) if language == "python")
    code += "assert (predictions.to_numpy() == y.to_numpy()).all()\n"
    code += "assert search.best_score_ > 0.9 and (forest.predict(X) == y).all()\n"
    Path("guide.py").write_text(f'if __name__ == "__main__":\n{textwrap.indent(code, "    ")}')
    subprocess.run([sys.executable, "guide.py"], check=True, timeout=400)


@pytest.mark.parametrize("name", bagwood.__all__)
def test_a_public_name_has_a_docstring_whose_examples_work(name):
    """tests/report runs those of `bagwood.report`."""
    public, runner = getattr(bagwood, name), doctest.DocTestRunner()
    assert public.__doc__
    attempted = 0
    for examples in doctest.DocTestFinder().find(public, module=False, globs={}):
        result = runner.run(examples)
        assert not result.failed
        attempted += result.attempted
    assert attempted or not hasattr(public, "fit")
