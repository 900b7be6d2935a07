"""Turns shared values and batches into Dask graphs."""

import itertools
import operator
import pickle
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from dask._expr import LLGExpr
from dask.task_spec import Task as DaskTask
from dask.task_spec import TaskRef
from distributed import Client, Future
from distributed.protocol.pickle import dumps

from bagwood_cluster.dask import pieces
from bagwood_cluster.dask.packed import KEY_PREFIX
from bagwood_cluster.dask.shared import Derived, Sent, Shared
from bagwood_cluster.process import configured
from bagwood_cluster.tasks import Batch, TaskCall


def large_graphs_allowed() -> AbstractContextManager[None]:
    return configured({"distributed.admin.large-graph-warning-threshold": sys.maxsize})


def _is_lost(future: Future) -> bool:
    return future.status in ("error", "cancelled")


class Graphs:
    def __init__(self, client: Client, token: str) -> None:
        self.client = client
        self.token = token
        self._serial = itertools.count()

    @contextmanager
    def demand(self) -> Iterator[None]:
        """An empty task, for which an adaptive cluster starts its first worker."""
        (future,) = self._compute([DaskTask(self._key("await-worker", 0), int)])
        try:
            yield
        finally:
            future.release()

    def submit(self, shared: Shared, batches: Sequence[Batch], rank: int) -> list[Future]:
        """A lower `rank` runs first."""
        value, options = self._send(shared), {}
        if shared.others:
            others: dict[str, Any] = {n: self._send(other) for n, other in shared.others.items()}
            options["others"] = DaskTask(None, dict, **others)
        finals, all_parts = [], []
        for batch in batches:
            parts = [self._task(part, value, **options) for part in batch.parts]
            finals.append(
                self._task(batch.final, value, *(TaskRef(p.key) for p in parts), **options)
            )
            all_parts += parts
        tasks = (task for batch in batches for task in (*batch.parts, batch.final))
        return self._compute(finals, all_parts, tasks, rank)

    def await_pieces_again(self, shared: Shared) -> None:
        """Tasks that are submitted from now on start only once lost pieces have been made again."""
        for other in shared.others.values():
            with other.lock:
                if other.pieces and other.future and other.future.done():
                    other.future.release()
                    other.future = None

    def _send(self, shared: Shared) -> TaskRef:
        """Sends the value, or the tasks that derive it, unless the scheduler has them."""
        with shared.lock:
            if shared.future is None or _is_lost(shared.future):
                if shared.future is not None:
                    shared.future.release()
                if isinstance(shared, Derived):
                    shared.future = self._derive(shared)
                else:
                    assert isinstance(shared, Sent)
                    key = self._key(KEY_PREFIX, 0)
                    task = DaskTask(key, pickle.loads, shared.header, buffers=shared.buffers)
                    with large_graphs_allowed():
                        (shared.future,) = self._compute([task])
            return TaskRef(shared.future.key)

    def _derive(self, derived: Derived) -> Future:
        with derived.source.retained():  # After this, the tasks that depend on it keep it.
            value = self._send(derived.source)
            parts = [self._task(part, value, as_parcel=True) for part in derived.parts]
            if final := derived.final:
                named = TaskCall(KEY_PREFIX, 0, final.function, final.args)
                joined = self._task(named, value, *(TaskRef(p.key) for p in parts), as_parcel=True)
                return self._compute([joined], parts, derived.parts)[0]
            if not derived.pieces or any(map(_is_lost, derived.pieces)):
                for future in derived.pieces:
                    future.release()
                derived.pieces = self._compute(parts, (), derived.parts)
            # Each is looked at where it lies. One task that depended on all would gather them.
            keys = [future.key for future in derived.pieces]
            seen = [
                DaskTask(self._key("find-chunk", index), pieces.found, TaskRef(key))
                for index, key in enumerate(keys)
            ]
            listing = TaskCall(KEY_PREFIX, 0, pieces.listing, (keys,))
            barrier = self._task(
                listing, value, *(TaskRef(each.key) for each in seen), as_parcel=True
            )
            return self._compute([barrier], seen)[0]

    def _compute(
        self,
        wanted: Sequence[DaskTask],
        others: Sequence[DaskTask] = (),
        with_chunks: Iterable[TaskCall] = (),
        rank: int = 0,
    ) -> list[Future]:
        tasks: dict[Any, Any] = {}
        graphs = (task.chunk.dask for task in with_chunks if task.chunk is not None)
        for chunks in {id(graph): graph for graph in graphs}.values():
            tasks.update(chunks)
        tasks.update((task.key, task) for task in (*others, *wanted))
        keys = [task.key for task in wanted]
        # Given no token, Dask makes one by pickling and hashing every argument.
        graph = LLGExpr(tasks, _determ_token=str(keys[0]))
        return self.client.get(graph, keys, sync=False, priority=-rank)

    def _task(self, task: TaskCall, value: TaskRef, *parts: TaskRef, **options: Any) -> DaskTask:
        if task.chunk is not None:
            options["chunk"] = TaskRef(task.chunk.key)
        return DaskTask(
            self._key(task.name, task.index),
            operator.call,
            value,
            dumps((task.function, task.args)),
            *parts,
            # Goes to whichever worker is free, not to one that already has the shared value.
            _data_producer=not parts and task.chunk is None,
            **options,
        )

    def _key(self, name: str, index: int) -> Any:
        return (f"{name}-{self.token}", int(index), next(self._serial))
