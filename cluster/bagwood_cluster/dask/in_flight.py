"""The batches that a run has in flight: how many, and what happens when one is lost."""

import asyncio
import pickle
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent import futures
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Future, KilledWorker
from distributed.client import ClosedClientError

from bagwood_cluster.dask.graphs import Graphs
from bagwood_cluster.dask.health import Health, in_background
from bagwood_cluster.dask.pieces import PieceLost
from bagwood_cluster.dask.shared import Shared
from bagwood_cluster.errors import ClusterError
from bagwood_cluster.tasks import Batch

FEWEST_BATCHES = 3
BATCHES_PER_THREAD = 3
TASKS_PER_THREAD = 64
BACKLOG_SECONDS = 15
"""Of work for each thread of an adaptive cluster. By default, Dask adds workers above five."""
MOST_BACKLOG_TASKS = 10_000
"""More workers would not help with tasks so short, since the scheduler could not feed them."""
RESULTS_HELD = 4
MOST_ATTEMPTS = 12
"""Of one batch. Dask itself tries a task on four workers in each."""
MOST_DEATHS = 8
"""Under one batch, while no other batch ends."""
VERSION_SECONDS = 2.0


def _state(future: Future) -> Any:
    """The only way to wait for a future, or see why it was cancelled, without fetching it."""
    return future._state


@dataclass
class Job:
    rank: int
    batch: Batch
    attempts: int = 0
    deaths: Counter[int] = field(default_factory=Counter)
    """Of workers that held one of its tasks, by the number of batches finished at the time."""

    @property
    def names(self) -> list[str]:
        return [task.name for task in (*self.batch.parts, self.batch.final)]


class Window:
    """The batches in flight."""

    def __init__(self, graphs: Graphs, health: Health, shared: Shared) -> None:
        self.graphs = graphs
        self.health = health
        self.client = health.client
        self.shared = shared
        self.flying: dict[futures.Future[Any], tuple[Job, Future]] = {}
        self.tasks: Counter[str] = Counter()
        self.finished = 0
        self.ended: SimpleQueue[futures.Future[Any]] = SimpleQueue()
        # Results wait on the workers until the caller is nearly ready for them.
        self.room_for_results = asyncio.Semaphore(RESULTS_HELD)

    def has_room(self) -> bool:
        health, batches, tasks = self.health, len(self.flying), self.tasks.total()
        threads = sum(worker.threads for worker in health.workers)
        if batches < FEWEST_BATCHES:
            return True
        if batches < BATCHES_PER_THREAD * threads and tasks < TASKS_PER_THREAD * threads:
            return True
        # The scheduler sizes an adaptive cluster by the work that it knows of.
        if not health.adaptive or tasks >= MOST_BACKLOG_TASKS or not self.ended.empty():
            return False
        seconds = sum(n * health.task_seconds(name) for name, n in self.tasks.items())
        return seconds < BACKLOG_SECONDS * threads

    def submit(self, jobs: Sequence[Job]) -> None:
        """As one graph, with the rank of the first."""
        try:
            finals = self.graphs.submit(self.shared, [job.batch for job in jobs], jobs[0].rank)
        except ClosedClientError as error:
            raise self.health.lost_scheduler() from error
        for job, future in zip(jobs, finals, strict=True):
            job.attempts += 1
            fetch = in_background(self.client, self._fetch(future))
            self.flying[fetch] = job, future
            self.tasks.update(job.names)
            fetch.add_done_callback(self.ended.put)

    def collect(self) -> Iterator[tuple[Batch, Any]]:
        """Waits a moment, and yields a batch if one has ended."""
        self.health.check(self.shared.nbytes)
        try:
            fetch = self.ended.get(timeout=self.health.interval)
        except Empty:
            return
        job, future = self.flying.pop(fetch)
        self.tasks.subtract(job.names)
        try:
            result = None if fetch.cancelled() else fetch.result()
            if result is None:
                self._raise_unless_worth_retrying(job, future)
        finally:
            future.release()
        if result is None:
            self.submit([job])
            return
        self.client.loop.add_callback(self.room_for_results.release)  # type: ignore[union-attr]
        self.finished += 1
        self.health.progressed()
        yield job.batch, pickle.loads(result)

    def cancel(self) -> None:
        for fetch, (_, future) in self.flying.items():
            with suppress(RuntimeError):  # The client's loop may be closed.
                fetch.cancel()
            future.release()

    def _raise_unless_worth_retrying(self, job: Job, future: Future) -> None:
        if getattr(_state(future).exception, "reason", None) == "scheduler-connection-lost":
            raise self.health.lost_scheduler()
        # A worker with the wrong software can fail in any way, so that is ruled out first.
        self.health.refresh()
        self.health.check_versions(VERSION_SECONDS)
        name = job.batch.final.name
        if future.status == "error":
            error = future.exception()
            if isinstance(error, PieceLost) and job.attempts < MOST_ATTEMPTS:
                self.graphs.await_pieces_again(self.shared)
                return
            if not isinstance(error, KilledWorker):
                raise error.with_traceback(future.traceback())
            job.deaths[self.finished] += error.allowed_failures + 1
            if job.attempts >= MOST_ATTEMPTS or job.deaths[self.finished] >= MOST_DEATHS:
                name = error.task[0].removesuffix(f"-{self.health.token}")  # type: ignore
                raise self.health.keeps_dying(f"A {name} task")
        elif job.attempts >= MOST_ATTEMPTS:
            raise ClusterError(
                f"The cluster cancelled or lost a {name} task {MOST_ATTEMPTS} times. See the "
                "scheduler's log. Check that nobody else is restarting the cluster, and that the "
                "data that it held for this run is still there."
            )

    async def _fetch(self, future: Future) -> bytes | None:
        """Unlike `Future.result`, this gives up on a frozen worker and is safe to cancel."""
        timeout = self.health.stall_timeout / 4
        for attempt in range(MOST_ATTEMPTS):
            await _state(future).wait()
            if future.status in ("error", "cancelled") or self.client.scheduler is None:
                break
            gather = self.client.scheduler.gather
            await self.room_for_results.acquire()
            try:
                answer = await asyncio.wait_for(gather(keys=[future.key]), timeout)
                if answer["status"] == "OK":
                    return answer["data"][future.key]
            except OSError:  # A timeout is one too.
                timeout *= 2
            self.room_for_results.release()
            await asyncio.sleep(0.1 * attempt)
        return None
