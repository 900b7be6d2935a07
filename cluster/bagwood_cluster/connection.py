"""What every kind of cluster is asked for, what it gives back, and how it opens its client."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from distributed import Client, Security, rpc

from bagwood_cluster.dask import packed
from bagwood_cluster.dask.internals import event_loop, in_background
from bagwood_cluster.dask.runner import DaskRunner, read_stall_timeout
from bagwood_cluster.errors import ClusterError, one_line

CONNECT_SECONDS = 3
CLOSE_SECONDS = 2


@dataclass
class ConnectOptions:
    """The keyword arguments of `connect`. Each one that is set overrides the cluster file."""

    workers: int | None = None
    threads: int | None = None
    memory_limit: str | int | None = None
    dashboard_port: int = 8787
    tls: Path | None = None
    preload: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name, count in (("workers", self.workers), ("threads", self.threads)):
            if count is not None and count < 1:
                raise ClusterError(f"The number of {name} must be at least 1, not {count}.")
        if not 0 <= (port := self.dashboard_port) < 2**16:
            raise ClusterError(f"The dashboard's port must be from 0 to 65535, not {port}.")
        self.tls = Path(self.tls).expanduser().absolute() if self.tls else None


@dataclass(frozen=True)
class Connection:
    """An open connection to a cluster."""

    client: Client
    dashboard_url: str | None
    notes: tuple[str, ...] = ()
    """Lines to show the user."""
    stall_timeout: float = field(default_factory=read_stall_timeout)
    """The seconds for which this cluster may make no progress. A queue needs more than most."""
    check: Callable[[], Iterable[str]] = tuple
    """Returns lines for the user, or raises if the cluster cannot get workers. It never blocks."""

    @contextmanager
    def runner(self, **options: Any) -> Iterator[DaskRunner]:
        """Give a runner for this cluster. `options` go to `DaskRunner`.

        An adaptive cluster keeps a worker for the whole context, also while the driver is busy.
        """
        options |= {"stall_timeout": self.stall_timeout, "check": self.check}
        runner = DaskRunner(self.client, **options)
        with runner.graphs.demand():
            yield runner


@contextmanager
def open_client(
    address: str, security: Security | None, advice: str, preload: Sequence[str] = ()
) -> Iterator[Client]:
    """Connect to a scheduler, or raise a `ClusterError` that ends with `advice`.

    The workers start to import the modules in `preload`. Nobody waits for that, and it is left to
    the runner to report a worker that lacks them.
    """
    try:
        with event_loop() as run:
            run(_check_scheduler, address, security or Security())
        client = Client(address, security=security, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ClusterError(
            f"Cannot reach a scheduler at {address} ({one_line(error)}). {advice}"
        ) from error
    with closed_after(client):
        if preload:
            in_background(client, client.run, packed.preload, preload, on_error="ignore")
        yield client


@contextmanager
def closed_after(client: Client) -> Iterator[Client]:
    """Close a client at the end, without waiting long for a scheduler that may be lost."""
    try:
        yield client
    finally:
        with suppress(OSError):
            client.close(timeout=CLOSE_SECONDS)


async def _check_scheduler(address: str, security: Security) -> None:
    """Raise unless a scheduler answers soon. A client would wait forever for a silent server."""
    arguments = security.get_connection_args("client")
    async with rpc(address, connection_args=arguments, timeout=CONNECT_SECONDS) as scheduler:
        identity = await asyncio.wait_for(scheduler.identity(), 2 * CONNECT_SECONDS)
    if identity["type"] in ("Worker", "Nanny"):
        raise ValueError("that is a worker's address")
