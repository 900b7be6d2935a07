"""Keeps enough batches submitted to occupy a cluster, and collects their results.

Submitting all of a run at once would make the driver's and the scheduler's memory grow with it.
"""

import asyncio
import pickle
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent import futures
from contextlib import suppress
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Future

from bagwood_cluster.dask.graphs import GraphSubmitter, has_failed
from bagwood_cluster.dask.internals import ClosedClientError, fetch_result, in_background
from bagwood_cluster.dask.monitor import ClusterMonitor
from bagwood_cluster.dask.shared import SharedValue
from bagwood_cluster.dask.worker_failures import MOST_ATTEMPTS, PendingBatch, prepare_retry
from bagwood_cluster.tasks import FEWEST_BATCHES, Batch

BATCHES_PER_THREAD = 2
"""A task stays with the worker that it was given to, so a longer queue ends less evenly."""
TASKS_PER_THREAD = 64
THREADS_PER_GROUPED_BATCH = 8
BACKLOG_SECONDS = 15
"""The work to queue for each thread of an adaptive cluster. Dask adds workers above 5 seconds."""
MOST_BACKLOG_TASKS = 10_000
"""More workers would not help with tasks so short, since the scheduler could not feed them."""
RESULTS_HELD = 4
"""The most results that the driver fetches ahead of its caller. The rest wait on the workers."""


class BatchesInFlight:
    """The batches of one run that have been submitted and have not yet given their result."""

    def __init__(
        self, graphs: GraphSubmitter, monitor: ClusterMonitor, shared: SharedValue
    ) -> None:
        self.graphs, self.monitor, self.shared = graphs, monitor, shared
        self.client: Any = monitor.client
        self.fetches: dict[futures.Future[Any], tuple[PendingBatch, Future]] = {}
        self.task_counts: Counter[str] = Counter()
        self.finished = 0
        self.ended: SimpleQueue[futures.Future[Any]] = SimpleQueue()
        self.room_for_results = asyncio.Semaphore(RESULTS_HELD)

    def run(self, batches: Iterable[Batch], together: bool) -> Generator[tuple[Batch, Any]]:
        """Yield each batch with its result. See `DaskRunner.run`."""
        self.monitor.progressed()
        self.monitor.refresh()
        waiting = (PendingBatch(rank, batch) for rank, batch in enumerate(batches))
        try:
            if together and (everything := list(waiting)):
                self._submit(everything)
            while True:
                while group := self._next_group(waiting):
                    self._submit(group)
                if not self.fetches:
                    return
                yield from self._collect()
        finally:
            for fetch, (_, future) in self.fetches.items():
                with suppress(RuntimeError):  # The client's loop may be closed.
                    fetch.cancel()
                future.release()

    def _next_group(self, waiting: Iterator[PendingBatch]) -> list[PendingBatch]:
        """Take the batches to submit now. A graph costs as much as many tasks, so they go together.

        A group is small beside the cluster, so that batches still end roughly in order.
        """
        threads = sum(worker.threads for worker in self.monitor.workers)
        size = max(1, threads // THREADS_PER_GROUPED_BATCH)
        return list(islice(waiting, size)) if self._has_room(threads) else []

    def _has_room(self, threads: int) -> bool:
        monitor, batches, tasks = self.monitor, len(self.fetches), self.task_counts.total()
        if batches < FEWEST_BATCHES:
            return True
        if batches < BATCHES_PER_THREAD * threads and tasks < TASKS_PER_THREAD * threads:
            return True
        # The scheduler sizes an adaptive cluster by the work that it knows of.
        if not monitor.adaptive or tasks >= MOST_BACKLOG_TASKS or not self.ended.empty():
            return False
        seconds = sum(n * monitor.task_seconds(name) for name, n in self.task_counts.items())
        return seconds < BACKLOG_SECONDS * threads

    def _submit(self, group: Sequence[PendingBatch]) -> None:
        """Submit the batches as one graph, with the rank of the first."""
        try:
            finals = self.graphs.submit(self.shared, [each.batch for each in group], group[0].rank)
        except ClosedClientError as error:
            raise self.monitor.lost_scheduler() from error
        for pending, future in zip(group, finals, strict=True):
            pending.attempts += 1
            fetch = in_background(self.client, self._fetch, future)
            self.fetches[fetch] = pending, future
            self.task_counts.update(call.name for call in pending.batch.calls)
            fetch.add_done_callback(self.ended.put)

    def _collect(self) -> Iterator[tuple[Batch, Any]]:
        """Wait a moment. Yield a batch that has ended well, or submit a lost one again."""
        self.monitor.check(self.shared.nbytes)
        try:
            fetch = self.ended.get(timeout=self.monitor.interval)
        except Empty:
            return
        pending, future = self.fetches.pop(fetch)
        self.task_counts.subtract(call.name for call in pending.batch.calls)
        try:
            result = None if fetch.cancelled() else fetch.result()
            if result is None:
                prepare_retry(pending, future, self.finished, self.shared, self.monitor)
        finally:
            future.release()
        if result is None:
            self._submit([pending])
            return
        self.client.loop.add_callback(self.room_for_results.release)
        self.finished += 1
        self.monitor.progressed()
        yield pending.batch, pickle.loads(result)

    async def _fetch(self, future: Future) -> bytes | None:
        """Wait for a result, and return None if there is none to be had.

        Unlike `Future.result`, this gives up on a frozen worker and is safe to cancel.
        """
        timeout = self.monitor.stall_timeout / 4
        for attempt in range(MOST_ATTEMPTS):
            await future.exception(asynchronous=True)  # This waits without fetching the result.
            if has_failed(future) or self.client.scheduler is None:
                break
            await self.room_for_results.acquire()
            try:
                return await asyncio.wait_for(fetch_result(future), timeout)
            except KeyError:  # Its worker has just gone, and the scheduler computes it again.
                pass
            except OSError:  # A timeout is one too.
                timeout *= 2
            self.room_for_results.release()
            await asyncio.sleep(0.1 * attempt)
        return None
