"""Worker processes on this machine, on loopback only and with certificates of their own."""

import asyncio
import logging
import signal
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import resource_tracker
from typing import Any

import dask
import psutil
from distributed import LocalCluster, Nanny
from distributed.core import Status

from bagwood_cluster import machine
from bagwood_cluster.cluster_file import memory_bytes
from bagwood_cluster.connection import (
    CLOSE_SECONDS,
    Connection,
    ConnectOptions,
    log_level,
    one_line,
    open_client,
    start_preloading,
)
from bagwood_cluster.dashboard.server import LazyDashboard
from bagwood_cluster.errors import ClusterError
from bagwood_cluster.process import changed, configured, restored_environment
from bagwood_cluster.tls import ROLES, load_security, temporary_security
from bagwood_cluster.tuning import KEEP_NANNIES, LOCAL_TUNING, TUNING

_ALSO_SET_BY_NANNIES = "PYTHONHASHSEED", "__DASK_PARENT_PID"


@dataclass(frozen=True)
class LocalSettings:
    workers: int | None = None
    threads: int | None = None
    memory_limit: str | int | None = None


class _QuietNanny(Nanny):
    """Silences its worker alone. Dask's option would also change this process's log handlers."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.silence_logs = log_level()
        logging.getLogger("distributed.nanny").removeHandler(self._deque_handler)


@contextmanager
def start(settings: LocalSettings, request: ConnectOptions) -> Iterator[Connection]:
    workers, threads = machine.layout(
        machine.usable_cores(),
        request.workers or settings.workers,
        request.threads or settings.threads,
    )
    limit = request.memory_limit or settings.memory_limit
    security = load_security(request.tls, *ROLES) if request.tls else temporary_security()
    options: dict[str, Any] = {
        "n_workers": 0,
        "threads_per_worker": threads,
        "memory_limit": memory_bytes(limit) if limit else machine.memory_limit() // workers,
        "host": "127.0.0.1",
        "dashboard_address": f"127.0.0.1:{request.dashboard_port}",
        "scheduler_kwargs": {"dashboard": False},
        "preload": ["bagwood_cluster.tuning"],
        "security": security,
        "worker_class": _QuietNanny,
        "silence_logs": False,
    }
    with ExitStack() as stack:
        stack.enter_context(configured(TUNING | LOCAL_TUNING | KEEP_NANNIES))
        # A nanny sets its worker's variables in its own process, which is the user's.
        inherited = dask.config.get("distributed.nanny.pre-spawn-environ")
        stack.enter_context(restored_environment([*inherited, *_ALSO_SET_BY_NANNIES]))
        with _children_ignore_ctrl_c(), changed({"busy port": _busy_port_allowed}):
            cluster = LocalCluster(**options)
            stack.callback(_stop, cluster)
        cluster.scheduler.http_application.add_application(LazyDashboard(cluster.scheduler))
        try:
            cluster.scale(workers)
            cluster.sync(_started, cluster)
            if not cluster.scheduler.workers:
                raise RuntimeError("they ended at once")
        except (OSError, RuntimeError) as error:
            raise ClusterError(
                f"The local workers did not start ({one_line(error)}). In a script, start the "
                'cluster under `if __name__ == "__main__":`.'
            ) from error
        advice = "Check that a firewall allows connections on loopback."
        client = stack.enter_context(open_client(cluster.scheduler_address, security, advice))
        start_preloading(client, request.preload)
        yield Connection(client, f"http://127.0.0.1:{cluster.scheduler.http_server.port}/status")


@contextmanager
def _busy_port_allowed() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Port .* is already in use")
        yield


@contextmanager
def _children_ignore_ctrl_c() -> Iterator[None]:
    """A terminal signals the workers too, and each would print a traceback.

    Threads that start in here keep the signal blocked, and so do the processes that they start.
    """
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # Its start would unblock the signal again.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


async def _started(cluster: LocalCluster) -> None:
    """Shielded, since closing waits on the same future, and Ctrl-C would cancel that too."""
    await asyncio.shield(cluster._correct_state())


def _stop(cluster: LocalCluster) -> None:
    logging.getLogger("distributed.scheduler").removeHandler(cluster.scheduler._deque_handler)
    cluster.sync(_close, cluster)
    cluster.close()


async def _close(cluster: LocalCluster) -> None:
    """Kills the workers, which hold nothing of value: a polite close waits for running tasks."""
    closing = asyncio.ensure_future(cluster._close())
    for moments_left in range(20 * CLOSE_SECONDS, -10, -1):
        for nanny in cluster._created:
            if nanny.status == Status.running:
                nanny.status = Status.closing_gracefully  # Or it would start a new worker.
            # A nanny waits forever for a worker that died while starting, so that comes last.
            starting = nanny.process and nanny.process.status == Status.starting
            if (pid := nanny.pid) and not (starting and moments_left > 0):
                with suppress(psutil.NoSuchProcess):
                    psutil.Process(pid).kill()
        await asyncio.wait([closing], timeout=0.05)
        if closing.done():
            break
    cluster.status = Status.closed


Settings = LocalSettings  # OLD NAME
