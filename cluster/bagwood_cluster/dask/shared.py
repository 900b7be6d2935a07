"""The driver's handles on values that the cluster holds for its tasks.

Each value is the result of a task, so the scheduler can make it again when a worker dies.
"""

import pickle
import secrets
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np
from distributed import Future

from bagwood_cluster.dask.local_copy import local_copy
from bagwood_cluster.dask.packed import PackedValue
from bagwood_cluster.tasks import TaskCall


class SharedValue:
    """A value that many tasks need. It goes to the cluster with the first of them."""

    def __init__(self, references: Mapping[str, "SharedValue"], nbytes: int) -> None:
        self.name = secrets.token_hex(6)
        self.references = references
        """The values, by name, that this one contains but that travel apart from it."""
        self.nbytes: int = nbytes + sum(other.nbytes for other in references.values())
        """Roughly how much the driver must send."""
        self.future: Future | None = None
        self.part_futures: list[Future] = []
        """The futures behind the value, if it is `RemoteParts`."""
        self.lock = threading.Lock()
        self._users = 0

    @contextmanager
    def retained(self) -> Iterator[None]:
        """Keep the value and its references on the cluster until their last user leaves."""
        with ExitStack() as stack:
            for each in (self, *self.references.values()):
                with each.lock:
                    each._users += 1
                stack.callback(each._release)
            yield

    def await_parts_again(self) -> None:
        """Make tasks that are submitted from now on wait until lost parts have been made again."""
        for other in self.references.values():
            with other.lock:
                if other.part_futures and other.future and other.future.done():
                    other.future.release()
                    other.future = None

    def _release(self) -> None:
        with self.lock:
            self._users -= 1
            if not self._users:
                for future in filter(None, (self.future, *self.part_futures)):
                    future.release()
                self.future, self.part_futures = None, []


class SentValue(SharedValue):
    """A value that the driver sends. The scheduler keeps a copy, so it outlives every worker."""

    def __init__(self, packed: PackedValue, references: Mapping[str, SharedValue]) -> None:
        super().__init__(references, sys.getsizeof(packed))
        packed.local_copy = local_copy(packed.buffers, self)
        buffers: list[pickle.PickleBuffer] = []
        # Opened inside the task: a worker that cannot unpickle a message shuts down.
        self.header = pickle.dumps(packed, protocol=5, buffer_callback=buffers.append)
        self.buffers = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]


class DerivedValue(SharedValue):
    """A value that the cluster computes from chunks that it holds. See `DaskRunner.derive`."""

    def __init__(
        self, source: SentValue, parts: Sequence[TaskCall], final: TaskCall | None
    ) -> None:
        super().__init__({}, source.nbytes)
        self.source, self.parts, self.final = source, parts, final
