"""The runner on a Dask cluster."""

import math
import os
import secrets
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from distributed import Client

from cluster.errors import ClusterError
from cluster.graphs import Graphs, Shared
from cluster.health import Health
from cluster.parcel import Parcel
from cluster.tasks import Batch, Capacity
from cluster.window import VERSION_SECONDS, Job, Window

DEFAULT_PATIENCE = 120.0


def patience_seconds(default: float = DEFAULT_PATIENCE) -> float:
    """How long a cluster may make no progress."""
    text = os.environ.get("BAGWOOD_PATIENCE")
    with suppress(ValueError):
        if 0 < (seconds := float(text or default)) < math.inf:
            return seconds
    raise ClusterError(f"BAGWOOD_PATIENCE must be a positive number of seconds, not {text!r}.")


class DaskRunner:
    remote = True

    def __init__(
        self,
        client: Client,
        *,
        package: str = "bagwood",
        patience: float | None = None,
        on_notice: Callable[[str], None] = lambda line: None,
        check: Callable[[], Iterable[str]] = tuple,
    ) -> None:
        # The leading digit ends the key's prefix, which the dashboard shows.
        token = f"0{secrets.token_hex(6)}"
        self._graphs = Graphs(client, token)
        patience = patience or patience_seconds()
        self._health = Health(client, token, package, patience, on_notice, check)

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
        shared = Shared(Parcel.of(value, self._health.package, self._health.version))
        try:
            with self._health.watching():
                yield shared
        finally:
            shared.release()

    def run(self, shared: Shared, batches: Iterable[Batch]) -> Generator[tuple[Batch, Any]]:
        self._health.progressed()
        self._health.refresh()
        window = Window(self._graphs, self._health, shared)
        waiting = enumerate(batches)
        try:
            while True:
                while window.has_room() and (ranked := next(waiting, None)):
                    window.submit(Job(*ranked))
                if not window.flying:
                    return
                yield from window.collect()
        finally:
            window.cancel()
