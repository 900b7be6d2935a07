"""What runs on an SSH host. Each program here ends when the driver's connection does.

Run with the argument `hold`, this module keeps the certificates that it reads from standard input.
Run with `FOLDER ARGUMENTS...`, it runs `dask spec` with the certificates in that folder.
"""

import json
import os
import runpy
import socket
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

import dask

from bagwood_cluster.errors import one_line
from bagwood_cluster.machine import memory_limit, usable_cores
from bagwood_cluster.tls import AUTHORITY

FAILURE = "bagwood: "
"""This begins the line of the log that says why a program ended."""
_REACH_SECONDS = 10


def hold() -> None:
    """Keep certificates in a temporary folder until the driver hangs up."""
    with tempfile.TemporaryDirectory(prefix="bagwood-tls-") as folder:
        for name, content in json.loads(sys.stdin.readline()).items():
            file = Path(folder, name)
            file.touch(0o600)
            file.write_text(content)
        address = os.environ["SSH_CONNECTION"].split()[2]
        about = {"folder": folder, "cores": usable_cores(), "address": address}
        print(json.dumps(about), flush=True)
        sys.stdin.read()


def run(folder: Path, arguments: list[str]) -> None:
    """Run `dask spec` with those arguments, and with the certificates in `folder`."""
    tls = {"ca-file": str(folder / AUTHORITY)}
    for role in ("scheduler", "worker"):
        if (folder / f"{role}.key").exists():
            tls[f"{role}.cert"] = str(folder / f"{role}.pem")
            tls[f"{role}.key"] = str(folder / f"{role}.key")
    dask.config.set({f"distributed.comm.tls.{name}": path for name, path in tls.items()})
    dask.config.set({"distributed.comm.require-encryption": True})
    threading.Thread(target=_exit_with_the_driver, daemon=True).start()
    sys.argv = ["dask", "spec", *arguments]
    try:
        runpy.run_module("dask", run_name="__main__")
    except Exception as error:
        sys.exit(f"{FAILURE}{one_line(error)}")


def nanny(scheduler: str, *, of: int, **options: Any) -> Any:
    """Make one of a host's `of` workers, with its share of the host's cores and memory."""
    from distributed import Nanny
    from distributed.comm import get_address_host_port

    try:  # Dask would go on trying, and then report only that its time was up.
        socket.create_connection(get_address_host_port(scheduler), _REACH_SECONDS).close()
    except OSError as error:
        raise ConnectionError(
            f"that host cannot reach the scheduler at {scheduler} ({error.strerror or error}). Set "
            "`interface` in the cluster file to a network that the hosts share, with no firewall"
        ) from None
    share = {"nthreads": max(1, usable_cores() // of), "memory_limit": memory_limit() // of}
    return Nanny(scheduler, **share | options)


def _exit_with_the_driver() -> None:
    while os.read(0, 1024):
        pass
    os._exit(0)  # A nanny's worker follows by itself.


if __name__ == "__main__":
    if sys.argv[1] == "hold":
        hold()
    else:
        run(Path(sys.argv[1]), sys.argv[2:])
