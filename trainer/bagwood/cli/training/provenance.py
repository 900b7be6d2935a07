"""Describes the running command for a run's record, which may be shared with anybody."""

import os
import platform
import re
import shlex
from datetime import UTC, datetime
from importlib.metadata import version

import click

from bagwood.data.dataset import Dataset
from bagwood.engine.driver import Training
from bagwood.store.provenance import Command, write_provenance
from bagwood.store.stored import StoredRun

_LIBRARIES = ("numpy", "numba", "dask", "zarr")
_ADDRESS = re.compile(r"(.*?://|(?=[^/\s]*:\S*@))(.*)", re.DOTALL)


def record_command(dataset: Dataset, training: Training, seconds: float) -> None:
    """Add the running `bagwood train` to the provenance of its run, whose lease is held."""
    assert isinstance(training.run, StoredRun)
    arguments = map(without_secrets, click.get_current_context().meta["arguments"])
    line = " ".join(["bagwood", "train", *map(_quoted, arguments)])
    versions = {"Bagwood": version("bagwood"), "Python": platform.python_version()}
    versions |= {name: version(name) for name in _LIBRARIES}
    finished = datetime.now(UTC).isoformat(timespec="seconds")
    command = Command(line, finished, round(seconds, 1), training.trees_grown, versions)
    write_provenance(training.run, dataset, command)


def without_secrets(argument: str) -> str:
    """Cut a URL or an absolute path down to its last name.

    A password or a token may be anywhere else in a URL, and a path may tell whose machine it is.
    """
    if match := re.fullmatch(r"(--[\w-]+=)(.*)", argument, re.DOTALL):
        return match[1] + without_secrets(match[2])
    if match := _ADDRESS.fullmatch(argument):
        path = re.split("[?#;]", match[2])[0].rpartition("@")[2].rstrip("/")
        return f"{match[1]}…" + (f"/{path.rpartition('/')[2]}" if "/" in path else "")
    if os.path.isabs(os.path.expanduser(argument)):
        return f"…/{os.path.basename(os.path.normpath(argument))}"
    return argument


def _quoted(argument: str) -> str:
    plain = argument.replace("…", "_")
    return argument if shlex.quote(plain) == plain else shlex.quote(argument)
