"""Where an estimator's work runs: `n_jobs`, `client` and `verbose`."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

from joblib.parallel import get_active_backend

from cluster.connect import connect
from cluster.machine import usable_cores
from cluster.tasks import Runner
from cluster.threads import ThreadRunner
from trainer.engine.progress import Progress
from trainer.errors import BagwoodError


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
def open_runner(client: Any, threads: int) -> Iterator[Runner]:
    if client is None:
        yield ThreadRunner(threads)
        return
    from distributed import Client

    from cluster.runner import DaskRunner

    if isinstance(client, Client):
        yield DaskRunner(client)
    elif isinstance(client, str | os.PathLike):
        with connect(os.fspath(client), preload=["trainer.engine.worker"]) as connection:
            yield DaskRunner(
                connection.client, patience=connection.patience, check=connection.check
            )
    else:
        raise BagwoodError(
            "client is a distributed.Client, a scheduler's address, 'local' or a cluster file, "
            f"not a {type(client).__name__}."
        )


def portable_client(client: Any) -> Any:
    """What stands for `client` in a pickle: its scheduler's address, and never its keys."""
    if not hasattr(client, "scheduler_info"):
        return client
    address = client.scheduler and client.scheduler.address
    return None if not address or address.startswith("inproc:") else address


def print_progress(progress: Progress) -> None:
    print(
        f"[bagwood] {progress.done:,}/{progress.total:,} trees, {progress.seconds:.1f} s",
        file=sys.stderr,
    )
