"""What a runner runs, and what it promises. Importing this does not import Dask."""

from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

T = TypeVar("T")

FEWEST_BATCHES = 3
"""A runner has at least this many batches in flight, so that none waits for the one before."""


@dataclass(frozen=True)
class TaskCall:
    """One task: the call `function(shared_value, *args)`.

    It may run twice, even at the same time, so it must be idempotent.
    """

    name: str
    """The name on the dashboard, such as "grow-tree". The runner makes the key unique."""
    index: int
    function: Callable[..., Any]
    args: tuple[Any, ...] = ()
    chunk: Any = None
    """A Dask `Delayed` whose value the task gets as a last argument. This needs a cluster."""


@dataclass(frozen=True)
class Batch:
    """One task whose result reaches the caller, and the tasks that feed it.

    With `parts`, `final` gets the list of their results, in order, as its last argument.
    """

    final: TaskCall
    parts: Sequence[TaskCall] = ()
    chained: bool = False
    """Whether the tasks run in order, each with a list of just the result of the one before."""

    @property
    def calls(self) -> tuple[TaskCall, ...]:
        return *self.parts, self.final


@dataclass(frozen=True)
class Capacity:
    """The threads and memory that a runner has at the moment."""

    threads: int
    """The threads of all workers together."""
    worker_threads: int
    """The threads of the worker with the least memory."""
    worker_memory: int | None
    """That worker's memory limit in bytes, or None if it has none."""


class Runner(Protocol):
    """Runs tasks that all need one large value, on threads or on a cluster."""

    remote: bool
    """Whether tasks run in other processes than the caller's."""

    def capacity(self) -> Capacity:
        """Return the threads and memory at hand. This waits a limited time for a first worker."""

    def share(self, value: object) -> AbstractContextManager[Any]:
        """Give a handle for `run`. Each worker receives the value once, and it outlives them."""

    def keep(self, key: Hashable, build: Callable[[], T], size: Callable[[T], int]) -> T:
        """Return what `build` returns, or returned in an earlier run of a series.

        The value is sent once for the whole series, however many shared values contain it, so
        it must not change. `size` gives its size in bytes.
        """

    def run(self, shared: Any, batches: Iterable[Batch]) -> Generator[tuple[Batch, Any]]:
        """Yield each batch with its result as it ends, holding only a few in flight.

        Work lost with a worker runs again. An exception from a task is raised here as it is.
        Closing the generator cancels the work that has not started.
        """

    def has_lost_workers(self) -> bool:
        """Tell whether a worker has left or frozen, so that a task may have been broken off."""
