"""The runner on this process's threads. Importing this does not import Dask."""

import itertools
import threading
import time
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from queue import SimpleQueue
from typing import Any

from bagwood_cluster.errors import ClusterError
from bagwood_cluster.machine import memory_limit
from bagwood_cluster.tasks import FEWEST_BATCHES, Batch, Capacity, T

TASKS_PER_THREAD = 2
GRACE_SECONDS = 1.0
"""How long a run that is ending waits for its running tasks, which cannot be interrupted."""


class _RunningBatch:
    """A batch whose parts are queued or running, with the results of those that have ended."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.size = batch, 1 if batch.chained else max(1, len(batch.parts))
        self.results: list[Any] = [None] * len(batch.parts)
        self.finished = itertools.count(1)  # `next` on it is atomic, so no lock is needed.


class _ThreadPool:
    """The threads of one run. They take parts of batches from `todo`, and report to `done`."""

    def __init__(self, shared: Any, size: int) -> None:
        self.shared, self.size, self.stopped = shared, size, False
        self.todo: SimpleQueue[tuple[_RunningBatch, int] | None] = SimpleQueue()
        self.done: SimpleQueue[tuple[_RunningBatch, Any] | BaseException] = SimpleQueue()
        self.threads: list[threading.Thread] = []

    def run(self, waiting: Iterator[Batch]) -> Generator[tuple[Batch, Any]]:
        batches = tasks = 0
        try:
            while True:
                while batches < FEWEST_BATCHES or tasks < TASKS_PER_THREAD * self.size:
                    if (batch := next(waiting, None)) is None:
                        break
                    self._add(running := _RunningBatch(batch))
                    batches, tasks = batches + 1, tasks + running.size
                if not batches:
                    return
                if isinstance(outcome := self.done.get(), BaseException):
                    raise outcome
                batches, tasks = batches - 1, tasks - outcome[0].size
                yield outcome[0].batch, outcome[1]
        finally:
            self.stopped, deadline = True, time.monotonic() + GRACE_SECONDS
            for _ in range(self.size):
                self.todo.put(None)
            for thread in self.threads:
                thread.join(max(0.0, deadline - time.monotonic()))

    def _add(self, running: _RunningBatch) -> None:
        for position in range(running.size):
            self.todo.put((running, position))
        for _ in range(min(running.size, self.size - len(self.threads))):
            # A daemon, so that Ctrl-C does not wait for a task of many minutes.
            thread = threading.Thread(target=self._work, name="bagwood-task", daemon=True)
            thread.start()
            self.threads.append(thread)

    def _work(self) -> None:
        try:
            while (item := self.todo.get()) and not self.stopped:
                self._run_part(*item)
        except BaseException as error:
            self.stopped = True
            self.done.put(error)

    def _run_part(self, running: _RunningBatch, position: int) -> None:
        final, args = running.batch.final, running.batch.final.args
        if running.batch.chained:
            before: tuple[Any, ...] = ()
            for part in running.batch.parts:
                before = ([part.function(self.shared, *part.args, *before)],)
                if self.stopped:
                    return
            args = (*args, *before)
        elif running.batch.parts:
            part = running.batch.parts[position]
            running.results[position] = part.function(self.shared, *part.args)
            if next(running.finished) < running.size or self.stopped:
                return
            # The thread that ends the last part goes straight on, ahead of later batches.
            args, running.results = (*args, running.results), []
        self.done.put((running, final.function(self.shared, *args)))


class ThreadRunner:
    """Runs batches of tasks on `threads` threads. `Runner` says what its methods promise."""

    remote = False

    def __init__(self, threads: int) -> None:
        if threads < 1:
            raise ClusterError(f"The number of threads must be at least 1, not {threads}.")
        self.threads = threads

    def capacity(self) -> Capacity:
        return Capacity(self.threads, self.threads, memory_limit())

    def share(self, value: object) -> AbstractContextManager[Any]:
        return nullcontext(value)

    def keep(self, key: Hashable, build: Callable[[], T], size: Callable[[T], int]) -> T:
        return build()

    def run(self, shared: Any, batches: Iterable[Batch]) -> Generator[tuple[Batch, Any]]:
        return _ThreadPool(shared, self.threads).run(iter(batches))

    def has_lost_workers(self) -> bool:
        return False
