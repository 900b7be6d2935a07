"""A scheduler and workers on machines that accept SSH.

Dask's `SSHCluster` would need a direct route to the scheduler, and would put the user's whole Dask
configuration on a command line.
"""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import asyncssh
from distributed.comm import get_address_host_port, unparse_host_port

from bagwood_cluster.cluster_file import memory_bytes
from bagwood_cluster.connection import Connection, ConnectOptions, open_client
from bagwood_cluster.dask.internals import event_loop
from bagwood_cluster.errors import ClusterError, one_line
from bagwood_cluster.kinds.network import is_loopback, tunnel_note
from bagwood_cluster.kinds.ssh_host import START_SECONDS, SshHost
from bagwood_cluster.machine import layout
from bagwood_cluster.tls import AUTHORITY, ROLES, certificates, load_security

LOGIN_SECONDS = 10
ADVICE = "BAGWOOD_DASK_LOG=1 shows the hosts' logs."


@dataclass(frozen=True)
class SshSettings:
    """The settings in a cluster file of kind `ssh`."""

    hosts: list[str]
    """The first host runs only the scheduler, and the others run workers."""
    user: str | None = None
    port: int | None = None
    key: Path | None = None
    known_hosts: Path | None = None
    python: str = sys.executable
    workers: int | None = None
    """The number of workers on each host."""
    threads: int | None = None
    memory_limit: str | int | None = None
    interface: str | None = None
    tls: Path | None = None


@contextmanager
def start(settings: SshSettings, options: ConnectOptions) -> Iterator[Connection]:
    if len(settings.hosts) < 2:
        raise ClusterError(
            "An SSH cluster needs two `hosts` or more: the scheduler's, then the workers'. "
            "Name the first twice to run workers there too."
        )
    with ExitStack() as stack:
        folder = stack.enter_context(certificates(options.tls or settings.tls))
        security = load_security(folder, *ROLES)
        run = stack.enter_context(event_loop())
        links: list[asyncssh.SSHClientConnection] = []
        stack.callback(run, _hang_up, links)
        hosts: list[SshHost] = run(_log_in, settings, folder, links)
        address = run(_launch, settings, options, hosts)
        client = stack.enter_context(open_client(address, security, ADVICE))
        port = client.scheduler_info()["services"]["dashboard"]
        url = run(_forward, hosts[0].link, options.dashboard_port, port)
        first = f"{settings.user}@{settings.hosts[0]}" if settings.user else settings.hosts[0]
        yield Connection(client, url, (tunnel_note(first, port, settings.port),))


def _login_options(settings: SshSettings) -> dict[str, Any]:
    chosen = {
        "username": settings.user,
        "port": settings.port,
        "client_keys": settings.key and str(settings.key),
        "known_hosts": settings.known_hosts and str(settings.known_hosts),
    }
    # An unset option is left out, since None would turn the check of the host's key off.
    given = {name: value for name, value in chosen.items() if value}
    return {"connect_timeout": LOGIN_SECONDS, "keepalive_interval": 30, **given}


async def _log_in(settings: SshSettings, folder: Path, links: list[Any]) -> list[SshHost]:
    """Log in to every host, and give each its certificates. `links` collects the connections."""

    async def prepare(host: str, role: str) -> SshHost:
        names = AUTHORITY, f"{role}.pem", f"{role}.key"
        files = {name: (folder / name).read_text() for name in names}
        try:
            links.append(link := await asyncssh.connect(host, **_login_options(settings)))
            return await SshHost.prepare(host, link, settings.python, files)
        except (OSError, ValueError, asyncssh.Error) as error:
            raise ClusterError(
                f"Cannot log in to {host} ({one_line(error)}). Check that `ssh {host}` works with "
                "no password and no question about the host's key."
            ) from error

    head, *others = settings.hosts
    return await asyncio.gather(prepare(head, "scheduler"), *(prepare(h, "worker") for h in others))


async def _launch(settings: SshSettings, options: ConnectOptions, hosts: list[SshHost]) -> str:
    """Start the scheduler and workers, and return the scheduler's address as seen from here."""
    head, *others = hosts
    threads = options.threads or settings.threads
    cores = min(host.cores for host in others)
    count, _ = layout(cores, options.workers or settings.workers, threads)
    scheduler: dict[str, Any] = {"port": 0, "dashboard_address": "127.0.0.1:8787"}
    worker: dict[str, Any] = {"death_timeout": START_SECONDS, "dashboard_address": "127.0.0.1:0"}
    scheduler["protocol"] = worker["protocol"] = "tls"
    worker["preload"] = list(options.preload)
    if threads:
        worker["nthreads"] = threads
    if limit := options.memory_limit or settings.memory_limit:
        worker["memory_limit"] = memory_bytes(limit)
    if settings.interface:
        scheduler["interface"] = worker["interface"] = settings.interface
    elif not is_loopback(head.address) or all(is_loopback(host.address) for host in hosts):
        scheduler["host"] = head.address
    address = await head.start_scheduler(scheduler)
    route = await head.route_to(*get_address_host_port(address))
    await asyncio.gather(*(host.start_workers(address, count, worker) for host in others))
    return f"tls://{unparse_host_port(*route)}"


async def _forward(link: asyncssh.SSHClientConnection, wanted: int, port: int) -> str | None:
    for local in (wanted, 0):
        with suppress(OSError):
            listener = await link.forward_local_port("127.0.0.1", local, "127.0.0.1", port)
            return f"http://127.0.0.1:{listener.get_port()}/status"
    return None


async def _hang_up(links: list[asyncssh.SSHClientConnection]) -> None:
    """Close the connections, which ends our processes on the hosts."""
    for link in links:
        link.abort()
    await asyncio.gather(*(link.wait_closed() for link in links))
