"""Values that stay on a cluster from one run to the next, within a bound on their memory."""

import threading
from collections import defaultdict
from collections.abc import Hashable
from contextlib import ExitStack
from typing import Any

from bagwood_cluster.dask.shared import Shared
from bagwood_cluster.machine import memory_limit

MEMORY_SHARE = 8
"""They take at most one part in this many of the driver's memory, and of a worker's."""


class Kept:
    """When it is full, it keeps the values that it has.

    A search goes round its folds for each candidate. Dropping the oldest value for a new one would
    drop each fold just before it is needed again.
    """

    def __init__(self) -> None:
        self.values: dict[Hashable, tuple[Any, Shared]] = {}
        self._bytes = 0
        self._turns: dict[Hashable, threading.Lock] = defaultdict(threading.Lock)
        self._lock = threading.Lock()
        self._retained = ExitStack()

    def turn(self, key: Hashable) -> threading.Lock:
        """So that runs in several threads build a value once."""
        with self._lock:
            return self._turns[key]

    def reserve(self, size: int, worker_memory: int | None) -> bool:
        here = memory_limit()
        with self._lock:
            fits = self._bytes + size <= min(here, worker_memory or here) // MEMORY_SHARE
            self._bytes += size if fits else 0
        return fits

    def add(self, key: Hashable, value: object, shared: Shared) -> None:
        with self._lock:
            self._retained.enter_context(shared.retained())
            self.values[key] = value, shared

    def close(self) -> None:
        self._retained.close()
        self.values.clear()
