"""Turns shared values and batches into Dask graphs."""

import itertools
import operator
import pickle
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
from dask._expr import LLGExpr
from dask.task_spec import Task as DaskTask
from dask.task_spec import TaskRef
from distributed import Client, Future
from distributed.protocol.pickle import dumps

from cluster.parcel import KEY_PREFIX, Parcel
from cluster.process import configured
from cluster.tasks import Batch, Task


def large_graphs_allowed() -> AbstractContextManager[None]:
    return configured({"distributed.admin.large-graph-warning-threshold": sys.maxsize})


class Shared:
    """A task that yields the parcel. The scheduler keeps it, so it outlives every worker."""

    def __init__(self, parcel: Parcel) -> None:
        self.nbytes = sys.getsizeof(parcel)
        self.future: Future | None = None
        buffers: list[pickle.PickleBuffer] = []
        # Opened inside the task: a worker that cannot unpickle a message shuts down.
        self.header = pickle.dumps(parcel, protocol=5, buffer_callback=buffers.append)
        self.buffers = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]

    def release(self) -> None:
        if self.future is not None:
            self.future.release()
            self.future = None


class Graphs:
    def __init__(self, client: Client, token: str) -> None:
        self.client = client
        self.token = token
        self._serial = itertools.count()

    @contextmanager
    def demand(self) -> Iterator[None]:
        """An empty task, for which an adaptive cluster starts its first worker."""
        future = self._compute([DaskTask(self._key("await-worker", 0), int)], 0)
        try:
            yield
        finally:
            future.release()

    def send(self, shared: Shared) -> Future:
        """Sends the value, unless the scheduler has it."""
        if shared.future is None or shared.future.status in ("error", "cancelled"):
            shared.release()
            key = self._key(KEY_PREFIX, 0)
            task = DaskTask(key, pickle.loads, shared.header, buffers=shared.buffers)
            with large_graphs_allowed():
                shared.future = self._compute([task], 0)
        return shared.future

    def submit(self, shared: Shared, batch: Batch, rank: int) -> Future:
        """A lower `rank` runs first."""
        value = TaskRef(self.send(shared).key)
        parts = [self._task(part, value) for part in batch.parts]
        final = self._task(batch.final, value, *(TaskRef(part.key) for part in parts))
        return self._compute([*parts, final], rank)

    def _compute(self, tasks: list[DaskTask], rank: int) -> Future:
        key = tasks[-1].key
        # Given no token, Dask makes one by pickling and hashing every argument.
        graph = LLGExpr({task.key: task for task in tasks}, _determ_token=str(key))
        return self.client.get(graph, key, sync=False, priority=-rank)

    def _task(self, task: Task, value: TaskRef, *parts: TaskRef) -> DaskTask:
        return DaskTask(
            self._key(task.name, task.index),
            operator.call,
            value,
            dumps((task.function, task.args)),
            *parts,
            # Goes to whichever worker is free, not to one that already has the shared value.
            _data_producer=not parts,
        )

    def _key(self, name: str, index: int) -> Any:
        return (f"{name}-{self.token}", int(index), next(self._serial))
