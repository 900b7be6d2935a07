"""What happens when a worker dies, freezes or runs out of memory.

A run goes on, and gives the same results, as long as the cluster has or gets a healthy worker.

1. When a worker dies, Dask's scheduler runs its tasks again on other workers, and recomputes the
   results that it held. That is safe, since every task is idempotent. The shared value is not
   lost, because the scheduler keeps a copy of it (`shared.SentValue`).
2. When four workers have died under one task, Dask gives up and fails it with `KilledWorker`. The
   task may be innocent, so the driver submits its whole batch again. It does the same for a batch
   that was cancelled, or whose result or input went with a worker. `prepare_retry` decides this.
3. When a batch has been tried `MOST_ATTEMPTS` times, or `MOST_DEATHS` workers have died under it
   while no other batch ended, the run ends with a `ClusterError` that says what to change.
4. When a worker freezes, or pauses for lack of memory, Dask would wait. `monitor.ClusterMonitor`
   notices, and has the scheduler give that worker's tasks to the others. A frozen worker is
   also removed from the cluster, unless it runs or holds something that is not Bagwood's.
5. When no worker makes progress for the stall timeout (BAGWOOD_PATIENCE), or the scheduler is
   lost, the monitor ends the run with a `ClusterError` that names the cause.

An exception that a task itself raises is never retried. Replacing a dead worker is up to the
cluster: a nanny restarts it, Kubernetes starts another pod, or `kinds.slurm` submits another job.
"""

from collections import Counter
from dataclasses import dataclass, field

from distributed import Future, KilledWorker

from bagwood_cluster.dask.internals import lost_with_scheduler
from bagwood_cluster.dask.monitor import ClusterMonitor, keeps_dying
from bagwood_cluster.dask.parts import PartLostError
from bagwood_cluster.dask.shared import SharedValue
from bagwood_cluster.errors import ClusterError
from bagwood_cluster.tasks import Batch

MOST_ATTEMPTS = 12
MOST_DEATHS = 8


@dataclass
class PendingBatch:
    """A batch that has not yet given its result, and what has gone wrong with it so far."""

    rank: int
    """Its position in the run. Earlier batches run first."""
    batch: Batch
    attempts: int = 0
    deaths: Counter[int] = field(default_factory=Counter)
    """How many workers died under its tasks, by the number of batches finished at the time."""


def prepare_retry(
    pending: PendingBatch,
    future: Future,
    finished: int,
    shared: SharedValue,
    monitor: ClusterMonitor,
) -> None:
    """Return if a batch that gave no result should be submitted again, or raise to end the run.

    `future` is that of the failed attempt, and `finished` counts the batches that have ended well.
    """
    if lost_with_scheduler(future):
        raise monitor.lost_scheduler()
    # A worker with the wrong software can fail in any way, so that is ruled out first.
    monitor.refresh()
    monitor.check_versions()
    exhausted = pending.attempts >= MOST_ATTEMPTS
    error = future.exception() if future.status == "error" else None
    if isinstance(error, KilledWorker):
        pending.deaths[finished] += error.allowed_failures + 1
        if exhausted or pending.deaths[finished] >= MOST_DEATHS:
            name = error.task[0].removesuffix(f"-{monitor.run_id}")  # type: ignore
            raise keeps_dying(f"A {name} task")
    elif isinstance(error, PartLostError) and not exhausted:
        shared.await_parts_again()
    elif error is not None:
        raise error.with_traceback(future.traceback())
    elif exhausted:
        raise ClusterError(
            f"The cluster cancelled or lost a {pending.batch.final.name} task {MOST_ATTEMPTS} "
            "times. See the scheduler's log. Check that nobody else is restarting the cluster, and "
            "that the data that it held for this run is still there."
        )
