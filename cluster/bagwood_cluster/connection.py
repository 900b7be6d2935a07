"""What every kind of cluster is asked for, and what it gives back."""

import asyncio
import ipaddress
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from distributed import Client, Security, rpc
from distributed.utils import LoopRunner

from bagwood_cluster import process
from bagwood_cluster.dask import packed as parcel
from bagwood_cluster.dask.health import in_background
from bagwood_cluster.dask.runner import DaskRunner, read_stall_timeout
from bagwood_cluster.errors import ClusterError

CONNECT_SECONDS = 3
CLOSE_SECONDS = 2


@dataclass(frozen=True)
class ConnectOptions:
    """The caller's wishes. Each that is set overrides a cluster file."""

    workers: int | None = None
    threads: int | None = None
    memory_limit: str | int | None = None
    dashboard_port: int = 8787
    tls: Path | None = None
    preload: Sequence[str] = ()


@dataclass(frozen=True)
class Connection:
    client: Client
    dashboard_url: str | None
    notes: tuple[str, ...] = ()
    """Lines to show the user."""
    stall_timeout: float = field(default_factory=read_stall_timeout)
    """For `DaskRunner`."""
    check: Callable[[], Iterable[str]] = tuple
    """Gives news for the user, or raises if the cluster cannot get workers. It does not block."""

    def runner(self, **options: Any) -> DaskRunner:
        """Return a runner for this cluster. `options` go to `DaskRunner`."""
        return DaskRunner(
            self.client, stall_timeout=self.stall_timeout, check=self.check, **options
        )


def tunnel_note(host: str, port: int, ssh_port: int | None = None) -> str:
    login = f"-p {ssh_port} {host}" if ssh_port else host
    return f"To see the dashboard from another machine: ssh -N -L {port}:127.0.0.1:{port} {login}"


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def one_line(error: BaseException) -> str:
    """The first cause, which says the most."""
    while error.__cause__:
        error = error.__cause__
    return " ".join(str(error).split()).rstrip(".") or type(error).__name__


def log_level() -> int:
    """Dask logs tracebacks for faults that the runner mends, or reports in one line."""
    return logging.INFO if os.environ.get("BAGWOOD_DASK_LOG") else logging.CRITICAL + 1


def quiet_logs() -> AbstractContextManager[None]:
    return process.changed({"logs": _quiet_logs})


@contextmanager
def _quiet_logs() -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in ("distributed", "tornado", "bokeh", "asyncio")]
    names = [n for n in list(logging.root.manager.loggerDict) if n.startswith("distributed.")]
    levels = {logger: logger.level for logger in (*loggers, *map(logging.getLogger, names))}
    for logger in levels:
        logger.setLevel(log_level())
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


@contextmanager
def open_client(address: str, security: Security | None, advice: str) -> Iterator[Client]:
    """`advice` says what to do if the scheduler cannot be reached."""
    loop = LoopRunner()
    loop.start()
    try:
        loop.run_sync(_knock, address, security or Security())
        client = Client(address, security=security, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ClusterError(
            f"Cannot reach a scheduler at {address} ({one_line(error)}). {advice}"
        ) from error
    finally:
        loop.stop()
    try:
        yield client
    finally:
        with suppress(OSError):  # A lost scheduler does not answer a farewell.
            client.close(timeout=CLOSE_SECONDS)


def start_preloading(client: Client, modules: Sequence[str]) -> None:
    """Only a head start, which nobody waits for. The runner reports a worker that lacks them."""

    async def preload() -> None:
        await client.run(parcel.preload, modules, on_error="ignore")

    if modules:
        in_background(client, preload())


async def _knock(address: str, security: Security) -> None:
    """A client would wait forever for something that accepts a connection and stays silent."""
    arguments = security.get_connection_args("client")
    async with rpc(address, connection_args=arguments, timeout=CONNECT_SECONDS) as scheduler:
        identity = await asyncio.wait_for(scheduler.identity(), 2 * CONNECT_SECONDS)
    if identity["type"] in ("Worker", "Nanny"):
        raise ValueError("that is a worker's address")


Request = ConnectOptions  # OLD NAME
