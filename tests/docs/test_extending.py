"""The examples of docs/developing/extending.md still fit the code."""

import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from sklearn.datasets import load_wine

from tests.docs.pages import ROOT, additions
from tests.support import bagwood, bagwood_json


def test_the_edits_apply():
    for path, source in additions(ROOT / "trainer/bagwood"):
        assert path.parent.is_dir()
        compile(source, path, "exec")


@pytest.mark.slow
def test_the_additions_work_together(tmp_path):
    package = tmp_path / "source/bagwood"
    shutil.copytree(ROOT / "trainer/bagwood", package)
    for path, source in additions(package):
        path.write_text(source)
    env = {"PYTHONPATH": os.pathsep.join(map(str, [package.parent, ROOT / "cluster"]))}
    here = {"cwd": tmp_path, "env": os.environ | env | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}}
    X, y = load_wine(return_X_y=True)
    table = pd.DataFrame(X).add_prefix("x").assign(target=y)
    table.to_stata(tmp_path / "wine.dta", write_index=False)

    train = ["train", "wine.dta", "--method=median", "--criterion=chi2", "--cluster=threads"]
    assert bagwood_json(*train, "--out", "deep", **here)["oob_accuracy"] > 0.9
    assert bagwood_json(*train, "--min-gain", 2, "--out", "roots", **here)["oob_accuracy"] < 0.5
    assert bagwood("predict", "deep", "wine.dta", "--out", "out.csv", **here).returncode == 0
    assert (pd.read_csv(tmp_path / "out.csv").prediction == y).all()
    counts = ["train", "wine.dta", "--task=counts", "--cluster=threads", "--no-report"]
    assert bagwood_json(*counts, "--trees=20", "--out=counts", **here)["oob_r2"] > 0.8
    assert bagwood("predict", "counts", "wine.dta", "--out", "counts.csv", **here).returncode == 0
    assert set(pd.read_csv(tmp_path / "counts.csv").prediction) == {0, 1, 2}
    opening = "import bagwood; assert bagwood.load('roots').get_params()['min_gain'] == 2"
    subprocess.run([sys.executable, "-c", opening], check=True, **here)
