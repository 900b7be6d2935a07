"""The runner on a Dask cluster."""

import math
import os
import secrets
import time
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from distributed import Client

from bagwood_cluster.dask.graphs import Graphs
from bagwood_cluster.dask.health import Health
from bagwood_cluster.dask.in_flight import VERSION_SECONDS, Job, Window
from bagwood_cluster.dask.kept import Kept
from bagwood_cluster.dask.packed import Parcel
from bagwood_cluster.dask.shared import Derived, Sent, Shared
from bagwood_cluster.errors import ClusterError
from bagwood_cluster.tasks import Batch, Capacity, T, TaskCall

DEFAULT_STALL_TIMEOUT = 120.0


def read_stall_timeout(default: float = DEFAULT_STALL_TIMEOUT) -> float:
    """How long a cluster may make no progress."""
    text = os.environ.get("BAGWOOD_PATIENCE")
    with suppress(ValueError):
        if 0 < (seconds := float(text or default)) < math.inf:
            return seconds
    raise ClusterError(f"BAGWOOD_PATIENCE must be a positive number of seconds, not {text!r}.")


def scheduler_id(client: Client) -> str | None:
    """One scheduler can have several addresses. `scheduler_info` would wait for an answer."""
    return client._scheduler_identity.get("id")


class DaskRunner:
    remote = True

    def __init__(
        self,
        client: Client,
        *,
        package: str = "bagwood",
        stall_timeout: float | None = None,
        on_notice: Callable[[str], None] = lambda line: None,
        check: Callable[[], Iterable[str]] = tuple,
        kept: Kept | None = None,
    ) -> None:
        # The leading digit ends the key's prefix, which the dashboard shows.
        token = f"0{secrets.token_hex(6)}"
        self._graphs = Graphs(client, token)
        stall_timeout = stall_timeout or read_stall_timeout()
        self._health = Health(client, token, package, stall_timeout, on_notice, check)
        self._kept = kept
        self._apart: dict[int, tuple[object, Shared]] = {}
        """By their id, the objects that travel apart from any shared value that holds them."""

    def watching(self) -> AbstractContextManager[None]:
        """Between runs in here, the workers keep their copies of what is `kept`."""
        return self._health.watching()

    def runs_beside(self, client: Client) -> bool:
        """Whether tasks can depend on that client's futures."""
        return scheduler_id(client) == scheduler_id(self._health.client)

    def capacity(self) -> Capacity:
        health = self._health
        health.progressed()
        with health.watching():
            health.refresh()
            if not health.workers:
                with self._graphs.demand():
                    while not health.workers:
                        time.sleep(health.interval / 4)
                        health.check()
        health.check_versions(VERSION_SECONDS)
        smallest = min(health.workers, key=lambda worker: worker.memory or math.inf)
        return Capacity(sum(w.threads for w in health.workers), smallest.threads, smallest.memory)

    @contextmanager
    def share(self, value: object) -> Iterator[Shared]:
        shared = self._pack(value)
        with self._health.watching(), shared.retained():
            yield shared

    def keep(self, key: Hashable, build: Callable[[], T], size: Callable[[T], int]) -> T:
        if self._kept is None:
            return build()
        with self._kept.turn(key):
            if key not in self._kept.values:
                value = build()
                if not self._kept.reserve(size(value), self.capacity().worker_memory):
                    return value
                self._kept.add(key, value, self._pack(value))
            value, shared = self._kept.values[key]
        self._apart[id(value)] = value, shared
        return value

    def derive(self, value: object, parts: Sequence[TaskCall], final: TaskCall | None) -> Any:
        """An object for a shared value to hold. Workers see the result of these tasks in its place.

        The tasks get `value` as their shared value, and run when the result is first needed. With
        no `final`, workers see `Pieces`, and no worker ever holds all of the parts' results.
        """
        stand_in = object()
        self._apart[id(stand_in)] = stand_in, Derived(self._pack(value), parts, final)
        return stand_in

    def run(
        self, shared: Shared, batches: Iterable[Batch], together: bool = False
    ) -> Generator[tuple[Batch, Any]]:
        """`together` submits them all at once, so that what their chunks share is computed once."""
        self._health.progressed()
        self._health.refresh()
        window = Window(self._graphs, self._health, shared)
        waiting = (Job(rank, batch) for rank, batch in enumerate(batches))
        try:
            if together and (jobs := list(waiting)):
                window.submit(jobs)
            while True:
                while window.has_room() and (job := next(waiting, None)):
                    window.submit([job])
                if not window.flying:
                    return
                yield from window.collect()
        finally:
            window.cancel()

    def _pack(self, value: object) -> Sent:
        others: dict[str, Shared] = {}

        def name_of(each: object) -> str | None:
            if id(each) not in self._apart:
                return None
            other = self._apart[id(each)][1]
            others.update({other.name: other, **other.others})
            return other.name

        health = self._health
        parcel = Parcel.of(value, health.package, health.version, name_of if self._apart else None)
        return Sent(parcel, others)
