"""Reach or start a cluster. Importing this does not import Dask."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bagwood_cluster.cluster_file import parse_settings, read_cluster_file
from bagwood_cluster.errors import ClusterError

if TYPE_CHECKING:
    from bagwood_cluster.connection import Connection

KINDS: dict[str, str | None] = {
    "local": None,
    "address": None,
    "ssh": "asyncssh",
    "slurm": "dask_jobqueue",
    "kubernetes": "dask_kubernetes",
}
"""Each kind of cluster, with the module that the extra of the same name installs.

The module `bagwood_cluster.kinds.<kind>` has a context manager `start(settings, options)` and a
dataclass for its cluster file, which is named after the kind, as in `SlurmSettings`.
"""


@contextmanager
def connect(spec: str, **options: Any) -> Iterator["Connection"]:
    """Reach or start a cluster. Whatever this starts, it stops at the end of the context.

    Parameters
    ----------
    spec : str
        "local", the address of a scheduler, or the path of a cluster file in YAML.
    workers, threads, memory_limit : optional
        The number of workers, and the threads and memory of each. They override the file.
    dashboard_port : int, default 8787
        The port on this machine for Dask's dashboard. If it is busy, another is taken.
    tls : path, optional
        A folder of certificates, as `bagwood certs` makes.
    preload : sequence of str
        The modules that the workers should import ahead of their first task.

    Yields
    ------
    Connection
    """
    values = _settings_of(spec)
    kind = str(values.pop("kind", "")).lower()
    if kind not in KINDS:
        raise ClusterError(f"{spec} needs a line `kind:` with one of {', '.join(KINDS)}.")
    if (needed := KINDS[kind]) and not importlib.util.find_spec(needed):
        raise ClusterError(
            f"A cluster of kind {kind} needs the package {needed}. "
            f"In Bagwood's folder, run: pip install '.[{kind}]'"
        )

    from bagwood_cluster.connection import ConnectOptions
    from bagwood_cluster.process_settings import quiet_logs

    module = importlib.import_module(f"bagwood_cluster.kinds.{kind}")
    settings = parse_settings(getattr(module, f"{kind.title()}Settings"), values, spec)
    with quiet_logs(), module.start(settings, ConnectOptions(**options)) as connection:
        yield connection


def _settings_of(spec: str) -> dict[str, Any]:
    """Return the settings that `spec` stands for, as a cluster file would give them."""
    if spec.lower() == "local":
        return {"kind": "local"}
    if spec.lower().endswith((".yaml", ".yml")):
        return read_cluster_file(Path(spec).expanduser())
    if spec.rstrip("/").rpartition(":")[2].isdigit() or "://" in spec:
        return {"kind": "address", "address": spec.rstrip("/")}
    raise ClusterError(
        f"{spec!r} is not a cluster. Give local, an address such as tls://host:8786, "
        "or a .yaml file."
    )
