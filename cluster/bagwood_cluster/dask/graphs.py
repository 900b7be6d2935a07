"""Turns shared values and batches into Dask graphs, and submits them."""

import itertools
import operator
import pickle
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any

from dask.task_spec import Task, TaskRef
from distributed import Client, Future

from bagwood_cluster.dask import internals
from bagwood_cluster.dask.packed import KEY_PREFIX
from bagwood_cluster.dask.parts import list_parts
from bagwood_cluster.dask.shared import DerivedValue, SentValue, SharedValue
from bagwood_cluster.process_settings import configured
from bagwood_cluster.tasks import Batch, TaskCall


def large_graphs_allowed() -> AbstractContextManager[None]:
    """Return a context in which Dask does not warn of a graph that carries much data."""
    return configured({"distributed.admin.large-graph-warning-threshold": sys.maxsize})


def has_failed(future: Future) -> bool:
    return future.status in ("error", "cancelled")


class GraphSubmitter:
    """Submits the tasks of one runner. Each of their keys contains `run_id`."""

    def __init__(self, client: Client, run_id: str) -> None:
        self.client, self.run_id = client, run_id
        self._serial = itertools.count()

    @contextmanager
    def demand(self) -> Iterator[None]:
        """Hold an empty task, for which an adaptive cluster starts one worker and keeps it."""
        with ExitStack() as stack:
            with suppress(internals.ClosedClientError):  # The monitor reports that in plain words.
                (future,) = self._compute([Task(self._key("await-worker", 0), int)])
                stack.callback(future.release)
            yield

    def submit(self, shared: SharedValue, batches: Sequence[Batch], rank: int) -> list[Future]:
        """Submit batches as one graph, and return a future for each. A lower rank runs first."""
        value, options = self._send(shared), {}
        if shared.references:
            sent: Any = {name: self._send(other) for name, other in shared.references.items()}
            options["references"] = Task(None, dict, **sent)
        finals, all_parts = [], []
        for batch in batches:
            parts: list[Task] = []
            for part in batch.parts:
                parts.append(self._task(part, value, parts[-1:] * batch.chained, **options))
            feeding = parts[-1:] if batch.chained else parts
            finals.append(self._task(batch.final, value, feeding, **options))
            all_parts += parts
        calls = (call for batch in batches for call in batch.calls)
        with large_graphs_allowed():  # The first task of a chain carries its state.
            return self._compute(finals, all_parts, calls, rank)

    def _send(self, shared: SharedValue) -> TaskRef:
        """Send a value, or the tasks that derive it, unless the scheduler has them already."""
        with shared.lock:
            if shared.future is None or has_failed(shared.future):
                if shared.future is not None:
                    shared.future.release()
                if isinstance(shared, DerivedValue):
                    shared.future = self._derive(shared)
                else:
                    assert isinstance(shared, SentValue)
                    key = self._key(KEY_PREFIX, 0)
                    task = Task(key, pickle.loads, shared.header, buffers=shared.buffers)
                    with large_graphs_allowed():
                        (shared.future,) = self._compute([task])
            return TaskRef(shared.future.key)

    def _derive(self, derived: DerivedValue) -> Future:
        with derived.source.retained():  # After this, the tasks that depend on it keep it.
            value = self._send(derived.source)
            parts = [self._task(part, value, (), packed_result=True) for part in derived.parts]
            if final := derived.final:
                call = TaskCall(KEY_PREFIX, 0, final.function, final.args)
                joined = self._task(call, value, parts, packed_result=True)
                return self._compute([joined], parts, derived.parts)[0]
            if not derived.part_futures or any(map(has_failed, derived.part_futures)):
                for future in derived.part_futures:
                    future.release()
                derived.part_futures = self._compute(parts, (), derived.parts)
            # Each is confirmed where it lies. One task that depended on all would gather them.
            keys = [future.key for future in derived.part_futures]
            found = [Task(self._key("find-chunk", i), bool, TaskRef(k)) for i, k in enumerate(keys)]
            inputs = pickle.dumps(keys), *(each.ref() for each in found)
            return self._compute([Task(self._key(KEY_PREFIX, 0), list_parts, *inputs)], found)[0]

    def _compute(
        self,
        wanted: Sequence[Task],
        inputs: Sequence[Task] = (),
        calls: Iterable[TaskCall] = (),
        rank: int = 0,
    ) -> list[Future]:
        """Submit tasks with their inputs, and with the graphs of the chunks that `calls` need."""
        tasks: dict[Any, Any] = {}
        graphs = (call.chunk.dask for call in calls if call.chunk is not None)
        for chunks in {id(graph): graph for graph in graphs}.values():
            tasks.update(chunks)
        tasks.update((task.key, task) for task in (*inputs, *wanted))
        return internals.submit_graph(self.client, tasks, [task.key for task in wanted], -rank)

    def _task(self, call: TaskCall, value: TaskRef, parts: Sequence[Task], **options: Any) -> Task:
        if call.chunk is not None:
            options["chunk"] = TaskRef(call.chunk.key)
        elif not parts:
            options |= internals.ON_ANY_WORKER
        key, pickled = self._key(call.name, call.index), internals.dumps((call.function, call.args))
        return Task(key, operator.call, value, pickled, *(part.ref() for part in parts), **options)

    def _key(self, name: str, index: int) -> Any:
        return (f"{name}-{self.run_id}", int(index), next(self._serial))
