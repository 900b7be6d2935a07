"""The compile cache, on a copy of `jit.py` with two toy kernels, in fresh processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bagwood.kernels import jit

INNER = """
from toy.kernels.jit import inline

@inline
def amount():
    return {}
"""
OUTER = """
from toy.kernels.inner import amount
from toy.kernels.jit import kernel

@kernel
def add(x):
    return x + amount()
"""
CALL = "from toy.kernels.outer import add; print(add({}), len(add.stats.cache_hits))"


@pytest.fixture
def kernels(tmp_path):
    folder = tmp_path / "toy" / "kernels"
    folder.mkdir(parents=True)
    shutil.copy(jit.__file__, folder)
    (folder / "inner.py").write_text(INNER.format(10))
    (folder / "outer.py").write_text(OUTER)
    return folder


def call(root, x=1):
    """The kernel's answer, and whether it came from the cache."""
    env = {**os.environ, "NUMBA_CACHE_DIR": str(root / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-c", CALL.format(x)]
    answer, hits = subprocess.check_output(command, cwd=root, env=env).split()
    return float(answer), bool(int(hits))


def test_the_cache_serves_until_a_kernel_changes(kernels, tmp_path):
    assert call(tmp_path) == (11, False)
    assert call(tmp_path) == (11, True)
    (kernels / "inner.py").write_text(INNER.format(20))
    assert call(tmp_path) == (21, False)


def test_a_cache_that_cannot_be_written_costs_only_a_compilation(kernels, tmp_path):
    (tmp_path / "cache").write_text("A file is in the way, even for root.")
    assert call(tmp_path) == (11, False)


def zeroed_machine_code(data):
    """Still a valid pickle, so only a checksum can tell."""
    start = data.index(b"\x7fELF" if sys.platform == "linux" else b"__text") + 64
    return data[:start] + bytes(1024) + data[start + 1024 :]


@pytest.mark.parametrize(
    "damage",
    [
        zeroed_machine_code,
        pytest.param(lambda data: b"", id="emptied", marks=pytest.mark.slow),
        pytest.param(lambda data: data[: len(data) // 2], id="cut", marks=pytest.mark.slow),
    ],
)
def test_a_damaged_cache_heals(kernels, tmp_path, damage):
    call(tmp_path)
    (file,) = (tmp_path / "cache").rglob("*.nbc")
    file.write_bytes(damage(file.read_bytes()))
    assert call(tmp_path) == (11, False)
    assert call(tmp_path) == (11, True)


@pytest.mark.slow
def test_code_for_one_signature_is_never_run_for_another(kernels, tmp_path):
    call(tmp_path)
    (for_integers,) = (tmp_path / "cache").rglob("*.nbc")
    assert call(tmp_path, 0.5) == (10.5, False)
    (for_floats,) = set((tmp_path / "cache").rglob("*.nbc")) - {for_integers}
    shutil.copy(for_integers, for_floats)
    assert call(tmp_path, 0.5) == (10.5, False)
    assert call(tmp_path) == (11, True)


def rerun(*arguments, **variables):
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", *arguments]
    root = Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, env={**os.environ, **variables}, capture_output=True)
    assert done.returncode == 0, done.stdout.decode()


@pytest.mark.slow
def test_the_tree_kernels_stay_in_bounds():
    rerun(
        "tests/kernels/test_span.py",
        "tests/kernels/test_codebook.py",
        "tests/kernels/test_split.py",
        "tests/learners/test_binary.py",
        "tests/learners/test_deep.py",
        NUMBA_BOUNDSCHECK="1",
    )


@pytest.mark.slow
def test_trees_do_not_depend_on_the_processor():
    rerun("tests/learners/test_deep.py::test_trees_are_pinned", NUMBA_CPU_NAME="generic")
