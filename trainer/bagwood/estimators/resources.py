"""Where an estimator's work runs: `n_jobs`, `client` and `verbose`."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

from joblib.parallel import get_active_backend

from bagwood.engine.progress import Progress
from bagwood.errors import BagwoodError
from bagwood.estimators.searches import CloneHistory, connection_for
from bagwood_cluster.connect import connect
from bagwood_cluster.machine import usable_cores
from bagwood_cluster.tasks import Runner
from bagwood_cluster.threads import ThreadRunner

if TYPE_CHECKING:
    from bagwood_cluster.connection import Connection


def thread_count(n_jobs: Any) -> int:
    if n_jobs is None:
        return _spare_cores()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise BagwoodError(f"n_jobs is a number of threads, -1 for all or None, not {n_jobs!r}.")
    return int(n_jobs) if int(n_jobs) > 0 else max(1, usable_cores() + 1 + int(n_jobs))


def _spare_cores() -> int:
    """All, unless this is one of several jobs. joblib tells each of its processes its share."""
    if multiprocessing.parent_process():
        share = os.environ.get("OMP_NUM_THREADS", "")
        return max(1, min(usable_cores(), int(share))) if share.isdigit() else 1
    in_dask = threading.current_thread().name.startswith("Dask-")
    return 1 if in_dask or get_active_backend()[0].nesting_level else usable_cores()


@contextmanager
def on_cluster_of(*inputs: Any) -> Iterator[None]:
    """In here, Dask collections compute on the cluster that holds them, without blocking it."""
    lazy = [each for each in inputs if hasattr(each, "__dask_graph__")]
    with ExitStack() as stack:
        if lazy and "distributed" in sys.modules:
            from bagwood_cluster.dask import nested

            stack.enter_context(nested.thread_given_up())
            if client := nested.client_holding(lazy):
                stack.enter_context(nested.computing_with(client))
        yield


def computed(values: Any) -> Any:
    """For a metric, which would compute a Dask collection anew each time that it looks at it."""
    return values.compute() if hasattr(values, "__dask_graph__") else values


@contextmanager
def open_runner(client: Any, threads: int, history: CloneHistory | None = None) -> Iterator[Runner]:
    if client is None:
        yield ThreadRunner(threads)
        return
    from distributed import Client

    from bagwood_cluster.dask.nested import thread_given_up

    if not isinstance(client, Client | str | os.PathLike):
        raise BagwoodError(
            "client is a distributed.Client, a scheduler's address, 'local' or a cluster file, "
            f"not a {type(client).__name__}."
        )
    client = os.fspath(client) if isinstance(client, os.PathLike) else client
    with (
        thread_given_up(),
        connection_for(client, history or CloneHistory(), partial(_connect, client)) as (
            opened,
            kept,
        ),
    ):
        yield opened.runner(kept=kept)


@contextmanager
def _connect(client: Any) -> Iterator["Connection"]:
    from bagwood_cluster.connection import Connection
    from bagwood_cluster.dask.nested import workers_client

    if not isinstance(client, str):
        yield Connection(client, None)
        return
    with workers_client(client) as own:
        if own:
            yield Connection(own, None)
            return
    with connect(client, preload=["bagwood.engine.worker"]) as connection:
        yield connection


def portable_client(client: Any) -> Any:
    """What stands for `client` in a pickle: its scheduler's address, and never its keys."""
    if not hasattr(client, "scheduler_info"):
        return client
    from bagwood_cluster.dask.nested import address_of

    return address_of(client)


def print_progress(progress: Progress) -> None:
    print(
        f"[bagwood] {progress.done:,}/{progress.total:,} trees, {progress.seconds:.1f} s",
        file=sys.stderr,
    )


near, Lineage = on_cluster_of, CloneHistory  # OLD NAME
