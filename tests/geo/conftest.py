import os
import shlex
import shutil
import subprocess

import pytest

from bagwood.cli import main


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def bagwood(capsys):
    """Runs a command in this process, and returns all that it printed."""

    def run(line, code=0):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        printed = capsys.readouterr()
        assert (stop.value.code or 0) == code, printed.err
        return printed.out if "--json" in line else printed.err + printed.out

    return run


@pytest.fixture
def gdal():
    """Runs one of GDAL's own programs, and returns what it printed."""
    if not shutil.which("gdalinfo"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no gdalinfo on PATH")

    def run(line):
        done = subprocess.run(shlex.split(line), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
