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

from bagwood_cluster.dask.packed import Parcel
from bagwood_cluster.tasks import TaskCall


class Shared:
    def __init__(self, others: Mapping[str, "Shared"], nbytes: int) -> None:
        self.name = secrets.token_hex(6)
        self.others = others
        """By name, the values that this one holds but that travel apart from it."""
        self.nbytes: int = nbytes + sum(other.nbytes for other in others.values())
        """About what the driver must send."""
        self.future: Future | None = None
        self.pieces: list[Future] = []
        self.lock = threading.Lock()
        self._users = 0

    @contextmanager
    def retained(self) -> Iterator[None]:
        """The cluster forgets the value, and its `others`, when their last user leaves."""
        with ExitStack() as stack:
            for each in (self, *self.others.values()):
                with each.lock:
                    each._users += 1
                stack.callback(each._release)
            yield

    def _release(self) -> None:
        with self.lock:
            self._users -= 1
            if not self._users:
                for future in filter(None, (self.future, *self.pieces)):
                    future.release()
                self.future, self.pieces = None, []


class Sent(Shared):
    """From the driver. The scheduler keeps a copy, so it outlives every worker."""

    def __init__(self, parcel: Parcel, others: Mapping[str, Shared]) -> None:
        super().__init__(others, sys.getsizeof(parcel))
        buffers: list[pickle.PickleBuffer] = []
        # Opened inside the task: a worker that cannot unpickle a message shuts down.
        self.header = pickle.dumps(parcel, protocol=5, buffer_callback=buffers.append)
        self.buffers = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]


class Derived(Shared):
    """Made on the cluster, from chunks that lie there. See `DaskRunner.derive`."""

    def __init__(self, source: Sent, parts: Sequence[TaskCall], final: TaskCall | None) -> None:
        super().__init__({}, source.nbytes)
        self.source, self.parts, self.final = source, parts, final
