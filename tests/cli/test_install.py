"""Bagwood as a new user gets it: from a clone, a wheel or a git address."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1500)]
CHECKOUT = Path(__file__).parents[2]
INHERITED = ("BAGWOOD_DATA", "PYTHONPATH", "MAKEFLAGS", "MAKELEVEL", "VENV")
INSTALLED_FILES = """
from importlib.metadata import files
for file in files("bagwood"):
    if file.suffix != ".pyc" and not file.parts[0].endswith(("..", ".dist-info")):
        print(file)
"""
SCRIPT = """
import bagwood
from sklearn.datasets import load_wine

if __name__ == "__main__":
    X, y = load_wine(return_X_y=True)
    here = bagwood.RandomForestClassifier(20, random_state=0).fit(X, y)
    there = bagwood.RandomForestClassifier(20, random_state=0, client="local").fit(X, y)
    assert here.score(X, y) > 0.9
    assert (here.predict_proba(X) == there.predict_proba(X)).all()
    print(bagwood.__file__)
"""


def run(*command, cwd, check=True):
    env = {name: value for name, value in os.environ.items() if name not in INHERITED}
    if "train-cluster" in command:
        env["XDG_CACHE_HOME"] = str(cwd / "cache")
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user") / "bagwood"
    run("git", "clone", "-q", CHECKOUT, folder, cwd=folder.parent)
    run("make", "install", f"PYTHON={sys.executable}", cwd=folder)
    return folder


def test_make_trains_on_digits_where_there_is_no_usps(clone):
    done = run("make", "train-cluster", "NB=20", "METHOD=forest", "OUT=it's a run", cwd=clone)
    assert "BAGWOOD_DATA" in done.stderr and "forest, 20 trees, on digits" in done.stdout
    assert (clone / "it's a run/report/index.html").exists()
    for setting, cause in (("DATA=usps", "BAGWOOD_DATA"), ("NB=0", "at least 1")):
        refused = run("make", "train-cluster", setting, cwd=clone, check=False)
        assert refused.returncode and cause in refused.stderr and not refused.stdout


@pytest.fixture(params=["wheel", "git"])
def tools(request, clone, tmp_path_factory):
    """The programs of the clone's environment, which has only the declared dependencies."""
    tools, package = clone / ".venv/bin", f"git+file://{clone}"
    folder = tmp_path_factory.mktemp("dist")
    if request.param == "wheel":  # Which is built from the source distribution.
        run(sys.executable, "-m", "build", "--outdir", folder, clone, cwd=folder)
        (package,) = folder.glob("*.whl")
    run(tools / "pip", "install", "--force-reinstall", "--no-deps", package, cwd=folder)
    return tools


def test_an_install_is_whole_and_runs_beside_the_users_own_modules(tools, clone, tmp_path):
    installed = run(tools / "python", "-c", INSTALLED_FILES, cwd=tmp_path).stdout.splitlines()
    sources = run("git", "ls-files", "trainer", "cluster", cwd=clone).stdout.splitlines()
    assert set(installed) == {path.split("/", 1)[1] for path in sources}
    assert {"bagwood/py.typed", "bagwood_cluster/py.typed"} <= set(installed)
    assert {path.split("/")[0] for path in installed} == {"bagwood", "bagwood_cluster"}

    for name in ("trainer.py", "cluster.py"):
        (tmp_path / name).write_text(f"raise SystemExit('{name} was imported')")
    # Unlike the installed command, `python -m` looks for modules in the current folder first.
    for out, *command in ("a", tools / "bagwood"), ("b", tools / "python", "-m", "bagwood"):
        options = "--cluster", "local", "--workers", 1, "--dashboard-port", 0, "--out", out
        done = run(*command, "train", "digits", "--trees", 20, *options, "--json", cwd=tmp_path)
        result = json.loads(done.stdout)
        assert result["test_accuracy"] > 0.85 and (tmp_path / result["report"]).exists()
    (tmp_path / "script.py").write_text(SCRIPT)
    assert "site-packages" in run(tools / "python", "script.py", cwd=tmp_path).stdout
