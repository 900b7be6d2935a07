"""The runner on a Dask cluster. `bagwood_cluster.tasks.Runner` says what its methods promise."""

import math
import os
import secrets
import time
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from distributed import Client

from bagwood_cluster.dask.cache import ValueCache
from bagwood_cluster.dask.graphs import GraphSubmitter
from bagwood_cluster.dask.in_flight import BatchesInFlight
from bagwood_cluster.dask.internals import scheduler_id
from bagwood_cluster.dask.monitor import ClusterMonitor
from bagwood_cluster.dask.packed import pack
from bagwood_cluster.dask.shared import DerivedValue, SentValue, SharedValue
from bagwood_cluster.errors import ClusterError
from bagwood_cluster.tasks import Batch, Capacity, T, TaskCall


def read_stall_timeout(default: float = 120.0) -> float:
    """Return the seconds for which a cluster may make no progress: BAGWOOD_PATIENCE, if set."""
    text = os.environ.get("BAGWOOD_PATIENCE")
    with suppress(ValueError):
        if 0 < (seconds := float(text or default)) < math.inf:
            return seconds
    raise ClusterError(f"BAGWOOD_PATIENCE must be a positive number of seconds, not {text!r}.")


class DaskRunner:
    """Runs batches of tasks on a Dask cluster, and carries on when workers fail.

    Parameters
    ----------
    client : distributed.Client
        The connection to the cluster. The runner does not close it.
    stall_timeout : float, optional
        The seconds without progress after which a run ends. See `read_stall_timeout`.
    on_notice : callable, optional
        It is given each line that the user should see, such as that a worker has left.
    check : callable, optional
        A check that is particular to the kind of cluster. See `Connection.check`.
    cache : ValueCache, optional
        Where `keep` puts its values for later runners. Without it, nothing is kept.
    """

    remote = True

    def __init__(
        self,
        client: Client,
        *,
        stall_timeout: float | None = None,
        on_notice: Callable[[str], None] = lambda line: None,
        check: Callable[[], Iterable[str]] = tuple,
        cache: ValueCache | None = None,
    ) -> None:
        # The leading digit ends the key's prefix, which the dashboard shows.
        run_id = f"0{secrets.token_hex(6)}"
        stall_timeout = stall_timeout or read_stall_timeout()
        self.monitor = ClusterMonitor(client, run_id, stall_timeout, on_notice, check)
        self.graphs = GraphSubmitter(client, run_id)
        self._cache = cache
        self._references: dict[int, tuple[object, SharedValue]] = {}
        """The objects, by id, that travel apart from any shared value that contains them."""

    def runs_beside(self, client: Client) -> bool:
        """Tell whether that client has the same scheduler, so that tasks can use its futures."""
        return scheduler_id(client) == scheduler_id(self.monitor.client)

    def capacity(self) -> Capacity:
        monitor = self.monitor
        monitor.progressed()
        with monitor.watching():
            monitor.refresh()
            while not monitor.workers:
                time.sleep(monitor.interval / 4)
                monitor.check()
        monitor.check_versions()
        smallest = min(monitor.workers, key=lambda worker: worker.memory or math.inf)
        return Capacity(sum(w.threads for w in monitor.workers), smallest.threads, smallest.memory)

    @contextmanager
    def share(self, value: object) -> Iterator[SharedValue]:
        shared = self._pack(value)
        with self.monitor.watching(), shared.retained():
            yield shared

    def keep(self, key: Hashable, build: Callable[[], T], size: Callable[[T], int]) -> T:
        if (cache := self._cache) is None:
            return build()
        with cache.lock_for(key):
            if key not in cache.values:
                value = build()
                cache.add(key, value, self._pack(value), size(value), self.capacity().worker_memory)
            if key in cache.values:
                value, shared = cache.values[key]
                self._references[id(value)] = value, shared
        return value

    def derive(self, value: object, parts: Sequence[TaskCall], final: TaskCall | None) -> Any:
        """Return a placeholder to put in a shared value. Workers see a computed value in its place.

        The tasks `parts` and `final` compute it, with `value` as their shared value, when it is
        first needed. With no `final`, workers see `RemoteParts`, and none holds all the results.
        """
        placeholder = object()
        derived = DerivedValue(self._pack(value), parts, final)
        self._references[id(placeholder)] = placeholder, derived
        return placeholder

    def run(
        self, shared: SharedValue, batches: Iterable[Batch], together: bool = False
    ) -> Generator[tuple[Batch, Any]]:
        """Run batches, as `Runner.run` says.

        With `together`, all are submitted at once, so that what their chunks have in common is
        computed only once.
        """
        return BatchesInFlight(self.graphs, self.monitor, shared).run(batches, together)

    def has_lost_workers(self) -> bool:
        with self.monitor.watching():
            self.monitor.refresh()
        return bool(self.monitor.lost)

    def _pack(self, value: object) -> SentValue:
        found: dict[str, SharedValue] = {}

        def name_of(each: object) -> str | None:
            if id(each) not in self._references:
                return None
            other = self._references[id(each)][1]
            found.update({other.name: other, **other.references})
            return other.name

        return SentValue(pack(value, name_of if self._references else None), found)
