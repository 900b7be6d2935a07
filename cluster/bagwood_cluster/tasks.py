"""What a runner runs, and what it promises. Importing this does not import Dask."""

from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class TaskCall:
    """`function(shared_value, *args)`. It may run twice, even at once, so it is idempotent."""

    name: str
    """Words for the dashboard, such as "grow-tree". The runner makes the key unique."""
    index: int
    function: Callable[..., Any]
    args: tuple[Any, ...] = ()
    chunk: Any = None
    """On a cluster only: a Dask `Delayed` that the task depends on, and gets as a last argument."""


@dataclass(frozen=True)
class Batch:
    """One task whose result reaches the caller, and the tasks that feed it.

    With `parts`, `final` gets the list of their results, in order, as its last argument.
    """

    final: TaskCall
    parts: Sequence[TaskCall] = ()


@dataclass(frozen=True)
class Capacity:
    threads: int
    """In all workers together."""
    worker_threads: int
    """Of the worker with the least memory."""
    worker_memory: int | None
    """That worker's limit in bytes; None if it has none."""


class Runner(Protocol):
    remote: bool
    """Whether tasks run in other processes than the caller's."""

    def capacity(self) -> Capacity:
        """Waits for the first worker, for a limited time."""

    def share(self, value: object) -> AbstractContextManager[Any]:
        """A handle for `run`. Each worker receives the value once, and it outlives any worker."""

    def keep(self, key: Hashable, build: Callable[[], T], size: Callable[[T], int]) -> T:
        """What `build` returns, now or in an earlier run of a series, such as a search.

        It is sent once for the series, however many shared values hold it. It must not change.
        """

    def run(self, shared: Any, batches: Iterable[Batch]) -> Generator[tuple[Batch, Any]]:
        """Yields each batch with its result as it ends, holding only a few in flight.

        Work lost with a worker runs again. An exception from a task is raised here as it is.
        Closing the generator cancels the work that has not started.
        """


Task = TaskCall  # OLD NAME
