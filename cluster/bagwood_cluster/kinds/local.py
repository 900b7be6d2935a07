"""Worker processes on this machine, on loopback only and with certificates of their own."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from multiprocessing import resource_tracker
from typing import Any

import dask
from distributed import LocalCluster

from bagwood_cluster import machine
from bagwood_cluster.cluster_file import memory_bytes
from bagwood_cluster.connection import CLOSE_SECONDS, Connection, ConnectOptions, open_client
from bagwood_cluster.dashboard.server import serve_dashboard
from bagwood_cluster.dask import internals
from bagwood_cluster.errors import ClusterError, one_line
from bagwood_cluster.process_settings import (
    busy_port_allowed,
    configured,
    rare_collections,
    restored_environment,
    unset_dasks_threshold,
)
from bagwood_cluster.tls import ROLES, load_security, temporary_security
from bagwood_cluster.tuning import KEEP_NANNIES, LOCAL_TUNING, TUNING


@dataclass(frozen=True)
class LocalSettings:
    """The settings in a cluster file of kind `local`."""

    workers: int | None = None
    threads: int | None = None
    memory_limit: str | int | None = None


@contextmanager
def start(settings: LocalSettings, options: ConnectOptions) -> Iterator[Connection]:
    workers, threads = machine.layout(
        machine.usable_cores(),
        options.workers or settings.workers,
        options.threads or settings.threads,
    )
    limit = options.memory_limit or settings.memory_limit
    security = load_security(options.tls, *ROLES) if options.tls else temporary_security()
    arguments: dict[str, Any] = {
        "n_workers": 0,
        "threads_per_worker": threads,
        "memory_limit": memory_bytes(limit) if limit else machine.memory_limit() // workers,
        "host": "127.0.0.1",
        "dashboard_address": f"127.0.0.1:{options.dashboard_port}",
        "scheduler_kwargs": {"dashboard": False},
        "preload": ["bagwood_cluster.tuning"],
        "security": security,
        "worker_class": internals.QuietNanny,
        "silence_logs": False,
    }
    with ExitStack() as stack:
        stack.enter_context(configured(TUNING | LOCAL_TUNING | KEEP_NANNIES))
        stack.enter_context(rare_collections())
        # A nanny sets its worker's variables in its own process, which is the user's.
        inherited = dask.config.get("distributed.nanny.pre-spawn-environ")
        stack.enter_context(restored_environment([*inherited, *internals.SET_BY_NANNIES]))
        unset_dasks_threshold()
        with _children_ignore_ctrl_c(), busy_port_allowed():
            cluster = LocalCluster(**arguments)
            stack.callback(_stop, cluster)
        port = serve_dashboard(cluster.scheduler)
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
        with open_client(cluster.scheduler_address, security, advice, options.preload) as client:
            yield Connection(client, f"http://127.0.0.1:{port}/status")


@contextmanager
def _children_ignore_ctrl_c() -> Iterator[None]:
    """Keep Ctrl-C from the workers, each of which would print a traceback.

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
    """Wait for the workers. Closing waits for the same thing, so Ctrl-C must not cancel it."""
    await asyncio.shield(cluster)


def _stop(cluster: LocalCluster) -> None:
    internals.remove_log_handler(cluster.scheduler, "distributed.scheduler")
    cluster.sync(internals.kill_and_close, cluster, CLOSE_SECONDS)
    cluster.close()
