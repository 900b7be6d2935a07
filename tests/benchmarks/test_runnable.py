"""Keeps the benchmarks runnable. It judges no time."""

import json
import subprocess
import sys

import pytest

from tests.benchmarks.__main__ import SECTIONS
from tests.benchmarks.start import CHECKOUT


@pytest.mark.slow
@pytest.mark.parametrize("section", SECTIONS)
def test_a_section_runs_at_a_small_scale(section):
    options = "--scale", "0.01", "--without", "YDF", "--json"
    command = [sys.executable, "-m", "tests.benchmarks", section, *options]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    figures = [value for row in rows for value in row.values() if isinstance(value, float)]
    assert len(rows) >= 2 and len(figures) >= len(rows) and all(f == f for f in figures)
