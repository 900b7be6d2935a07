"""A scheduler and workers on machines that accept SSH, started by Dask's `SSHCluster`."""

import asyncio
import importlib.metadata
import json
import logging
import shlex
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import asyncssh
import dask
from distributed import SSHCluster
from distributed.utils import LoopRunner

from cluster.connection import Connection, Request, is_loopback, one_line, open_client, tunnel_note
from cluster.errors import ClusterError
from cluster.machine import layout
from cluster.parcel import mismatch
from cluster.settings import memory_bytes
from cluster.tls import AUTHORITY, ROLES, certificates, load_security
from cluster.tuning import KEEP_NANNIES, TUNING

LOGIN_SECONDS = 10
START_SECONDS = 60
ADVICE = "Check that this machine and the workers can reach any port of the first host."
_PRINT_VERSION = "import importlib.metadata as m; print(m.version('bagwood'))"


@dataclass(frozen=True)
class Settings:
    hosts: list[str]
    """The first runs the scheduler only."""
    user: str | None = None
    port: int | None = None
    key: Path | None = None
    known_hosts: Path | None = None
    python: str = sys.executable
    workers: int | None = None
    """On each host."""
    threads: int | None = None
    memory_limit: str | int | None = None
    interface: str | None = None
    tls: Path | None = None


@dataclass(frozen=True)
class _Host:
    link: asyncssh.SSHClientConnection
    folder: str
    cores: int
    address: str


@contextmanager
def start(settings: Settings, request: Request) -> Iterator[Connection]:
    if len(settings.hosts) < 2:
        raise ClusterError(
            "An SSH cluster needs two `hosts` or more: the scheduler's, then the workers'. "
            "Name the first twice to run workers there too."
        )
    with ExitStack() as stack:
        folder = stack.enter_context(certificates(request.tls or settings.tls))
        security = load_security(folder, *ROLES)
        stack.enter_context(dask.config.set(KEEP_NANNIES))
        loop = LoopRunner()
        loop.start()
        stack.callback(loop.stop)
        links: list[asyncssh.SSHClientConnection] = []
        stack.callback(loop.run_sync, _hang_up, links)
        hosts: list[_Host] = loop.run_sync(_prepare_all, settings, folder, links)

        options = _launch_options(settings, request, hosts)
        try:
            with _only_our_config():
                cluster = loop.run_sync(_launch, options, security, links)
        except (OSError, RuntimeError, asyncssh.Error) as error:
            raise ClusterError(
                f"The SSH cluster did not start ({one_line(error)}). {ADVICE} "
                "BAGWOOD_DASK_LOG=1 shows the hosts' logs."
            ) from error
        stack.callback(loop.run_sync, _stop, cluster)

        client = stack.enter_context(open_client(cluster.scheduler_address, security, ADVICE))
        port = client.scheduler_info()["services"]["dashboard"]
        url = loop.run_sync(_forward, hosts[0].link, request.dashboard_port, port)
        first = f"{settings.user}@{settings.hosts[0]}" if settings.user else settings.hosts[0]
        yield Connection(client, url, (tunnel_note(first, port, settings.port),))


def _login(settings: Settings) -> dict[str, Any]:
    chosen = {
        "username": settings.user,
        "port": settings.port,
        "client_keys": settings.key and str(settings.key),
        "known_hosts": settings.known_hosts and str(settings.known_hosts),
    }
    # An unset option is left out, since None would turn the check of the host's key off.
    given = {name: value for name, value in chosen.items() if value}
    return {"connect_timeout": LOGIN_SECONDS, "keepalive_interval": 30, **given}


async def _prepare_all(settings: Settings, folder: Path, links: list[Any]) -> list[_Host]:
    roles = ["scheduler", *["worker"] * (len(settings.hosts) - 1)]
    pairs = zip(settings.hosts, roles, strict=True)
    return await asyncio.gather(*(_prepare(settings, *pair, folder, links) for pair in pairs))


async def _prepare(
    settings: Settings, host: str, role: str, folder: Path, links: list[Any]
) -> _Host:
    """Logs in, checks the software, and hands over the role's certificate."""
    ours = importlib.metadata.version("bagwood")
    names = (AUTHORITY, f"{role}.pem", f"{role}.key")
    try:
        links.append(link := await asyncssh.connect(host, **_login(settings)))
        asked = await link.run(
            f"{_python(settings)} -c {shlex.quote(_PRINT_VERSION)}", timeout=START_SECONDS
        )
        if asked.exit_status in (126, 127):
            raise ClusterError(
                f"{host} cannot run {settings.python}. Set `python` in the cluster file to the "
                "Python that has Bagwood there."
            )
        # A login script may print lines before ours.
        found = None if asked.exit_status else str(asked.stdout).split()[-1]
        if found != ours:
            raise mismatch(f"{settings.python} on {host}", "bagwood", found, ours)
        keeper = await link.create_process(f"{_python(settings)} -m cluster.tether hold")
        keeper.stdin.write(json.dumps({name: (folder / name).read_text() for name in names}) + "\n")
        async with asyncio.timeout(START_SECONDS):
            async for line in keeper.stdout:
                if line.startswith('{"folder"'):
                    return _Host(link, **json.loads(line))
        reason = (await keeper.stderr.read()).strip().rpartition("\n")[2]
        raise ClusterError(f"Bagwood does not start on {host} ({reason}). Install it there again.")
    except (OSError, ValueError, asyncssh.Error) as error:
        raise ClusterError(
            f"Cannot log in to {host} ({one_line(error)}). Check that `ssh {host}` works with no "
            "password and no question about the host's key."
        ) from error


def _python(settings: Settings) -> str:
    home = "~/" if settings.python.startswith("~/") else ""
    return home + shlex.quote(settings.python.removeprefix(home))


def _launch_options(settings: Settings, request: Request, hosts: list[_Host]) -> dict[str, Any]:
    threads = request.threads or settings.threads
    cores = min(host.cores for host in hosts[1:])
    count, _ = layout(cores, request.workers or settings.workers, threads)
    scheduler: dict[str, Any] = {"port": 0, "dashboard_address": "127.0.0.1:8787"}
    worker: dict[str, Any] = {
        "n_workers": count,
        "of": count,
        "dashboard_address": "127.0.0.1:0",
        "death_timeout": START_SECONDS,
        "preload": list(request.preload),
    }
    if threads:
        worker["nthreads"] = threads
    if limit := request.memory_limit or settings.memory_limit:
        worker["memory_limit"] = memory_bytes(limit)
    if settings.interface:
        scheduler["interface"] = worker["interface"] = settings.interface
    elif not is_loopback(hosts[0].address) or all(is_loopback(host.address) for host in hosts):
        scheduler["host"] = hosts[0].address
    return {
        "hosts": settings.hosts,
        "connect_options": _login(settings),
        "scheduler_options": {**scheduler, "protocol": "tls"},
        "worker_options": {**worker, "protocol": "tls"},
        "worker_class": "cluster.tether.nanny",
        "remote_python": [
            f"{_python(settings)} -m cluster.tether {shlex.quote(host.folder)}" for host in hosts
        ],
    }


@contextmanager
def _only_our_config() -> Iterator[None]:
    """`SSHCluster` puts Dask's whole config on a command line, and the user's may hold secrets."""
    ours: dict[str, Any] = {}
    # It learns from the log that a process has started.
    dask.config.set({**TUNING, "logging.distributed": "info"}, config=ours)
    serialize = dask.config.serialize
    dask.config.serialize = lambda data: serialize(ours)
    try:
        yield
    finally:
        dask.config.serialize = serialize


async def _launch(options: dict[str, Any], security: Any, links: list[Any]) -> Any:
    cluster = SSHCluster(**options, security=security, asynchronous=True, shutdown_on_close=False)
    try:
        await asyncio.wait_for(cluster, START_SECONDS + LOGIN_SECONDS)
    except Exception as error:  # Dask raises a bare `Exception` here.
        raise RuntimeError(one_line(error)) from error
    finally:
        processes = [each for each in (cluster.scheduler, *cluster._created) if each]
        links.extend(each.connection for each in processes if each.connection)
    cluster._futures.update(asyncio.create_task(_drain(each.proc)) for each in processes)
    return cluster


async def _drain(process: Any) -> None:
    """Dask stops reading a host's log, and the host would freeze once the pipe is full."""
    with suppress(OSError, asyncssh.Error):
        async for line in process.stderr:
            logging.getLogger("distributed.deploy.ssh").info(line.rstrip())


async def _forward(link: asyncssh.SSHClientConnection, wanted: int, port: int) -> str | None:
    for local in (wanted, 0):
        with suppress(OSError):
            listener = await link.forward_local_port("127.0.0.1", local, "127.0.0.1", port)
            return f"http://127.0.0.1:{listener.get_port()}/status"
    return None


async def _stop(cluster: Any) -> None:
    """Hanging up ends the processes. Dask's own close would wait for running tasks."""
    cluster.status = type(cluster.status).closed
    for task in cluster._futures:
        task.cancel()


async def _hang_up(links: list[asyncssh.SSHClientConnection]) -> None:
    for link in links:
        link.abort()
    await asyncio.gather(*(link.wait_closed() for link in links))
