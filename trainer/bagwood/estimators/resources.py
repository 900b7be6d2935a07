"""Where an estimator's work runs: `n_jobs`, `client` and `verbose`."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from numbers import Integral
from typing import Any

from joblib.parallel import get_active_backend

from bagwood.engine.progress import Progress
from bagwood.errors import BagwoodError
from bagwood.estimators.searches import CloneHistory
from bagwood_cluster.machine import usable_cores
from bagwood_cluster.tasks import Runner
from bagwood_cluster.threads import ThreadRunner

_PRELOAD = ["bagwood.engine.worker"]


def thread_count(n_jobs: Any, one_is_enough: bool = False) -> int:
    """Return the number of threads that `n_jobs` asks for.

    Counting the cores takes longer than predicting a few rows, for which `one_is_enough`.
    """
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise BagwoodError(f"n_jobs is a number of threads, -1 for all or None, not {n_jobs!r}.")
    if one_is_enough:
        return 1
    if n_jobs is None:
        return _spare_cores()
    return int(n_jobs) if int(n_jobs) > 0 else max(1, usable_cores() + 1 + int(n_jobs))


def _spare_cores() -> int:
    """Count every core, unless this is one of several jobs. joblib tells each process its share."""
    if multiprocessing.parent_process():
        share = os.environ.get("OMP_NUM_THREADS", "")
        return max(1, min(usable_cores(), int(share))) if share.isdigit() else 1
    in_dask = threading.current_thread().name.startswith("Dask-")
    return 1 if in_dask or get_active_backend()[0].nesting_level else usable_cores()


@contextmanager
def on_cluster_of(X: Any, *paired: Any) -> Iterator[None]:
    """Make Dask collections compute on the cluster that holds them, and in a fixed order.

    `paired` are the inputs with a value for each row of `X`, such as the target. Each is computed
    by itself, so none may pass through Dask's shuffle on disk, whose order differs every time.
    """
    lazy = [each for each in (X, *paired) if hasattr(each, "__dask_graph__")]
    with ExitStack() as stack:
        if lazy and {"distributed", "dask.dataframe"} & sys.modules.keys():
            from distributed import futures_of

            from bagwood_cluster.dask import internals

            if paired:
                stack.enter_context(internals.without_disk_shuffles())
            stack.enter_context(internals.thread_given_up())
            if holder := next((each.client for each in futures_of(lazy) if each.client), None):
                stack.enter_context(internals.computing_with(holder))
            if paired and any("disk" in internals.shuffle_methods(each) for each in lazy):
                raise BagwoodError(
                    "The data comes from a Dask shuffle on disk, whose rows are in another order "
                    "each time, so X and y would not match. Persist the frame before you take X "
                    "and y from it, or shuffle it with shuffle_method='tasks'."
                )
        yield


def computed(values: Any) -> Any:
    """Compute a Dask collection once, since a metric would do so each time that it looks."""
    return values.compute() if hasattr(values, "__dask_graph__") else values


@contextmanager
def open_runner(client: Any, threads: int, history: CloneHistory | None = None) -> Iterator[Runner]:
    """Give the runner for an estimator's `client`, or one on threads if that is None."""
    if client is None:
        yield ThreadRunner(threads)
        return
    from distributed import Client

    from bagwood_cluster.dask.internals import thread_given_up
    from bagwood_cluster.series import runner_in_series

    if not isinstance(client, Client | str | os.PathLike):
        raise BagwoodError(
            "client is a distributed.Client, a scheduler's address, 'local' or a cluster file, "
            f"not a {type(client).__name__}."
        )
    client = os.fspath(client) if isinstance(client, os.PathLike) else client
    template, idle = (history or CloneHistory()).series(isinstance(client, Client))
    with thread_given_up(), runner_in_series(client, _PRELOAD, template, idle) as runner:
        yield runner


def portable_client(client: Any) -> Any:
    """Return what stands for `client` in a pickle: its scheduler's address, and never its keys."""
    if not hasattr(client, "scheduler_info"):
        return client
    from bagwood_cluster.clients import address_of

    return address_of(client)


def print_progress(progress: Progress) -> None:
    """Write one line of progress to standard error, for `verbose`."""
    print(f"[bagwood] {progress.count}, {progress.seconds:.1f} s", file=sys.stderr)
