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


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_runs_when_installed_outside_the_checkout(source, clone, tmp_path):
    """In the clone's environment, which has the declared dependencies and no others."""
    tools, package = clone / ".venv/bin", f"git+file://{clone}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, clone, cwd=tmp_path)
        package = next(tmp_path.glob("*.whl"))
    run(tools / "pip", "install", "--force-reinstall", "--no-deps", package, cwd=tmp_path)
    found = run(tools / "python", "-c", "import bagwood; print(bagwood.__file__)", cwd=tmp_path)
    assert "site-packages" in found.stdout
    result = json.loads(run(tools / "bagwood", "train", "digits", "--json", cwd=tmp_path).stdout)
    assert result["test_accuracy"] > 0.85 and (tmp_path / result["report"]).exists()
