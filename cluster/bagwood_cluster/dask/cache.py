"""Values that stay on a cluster from one run to the next, within a bound on their memory."""

import threading
from collections.abc import Hashable
from contextlib import ExitStack
from typing import Any

from bagwood_cluster.dask.shared import SharedValue
from bagwood_cluster.machine import memory_limit

MEMORY_SHARE = 8
"""The cache takes at most one part in this many of the driver's memory, and of a worker's."""


class ValueCache:
    """The values of `DaskRunner.keep`. Once the cache is full, it takes no more.

    A search goes round its folds for each candidate. Dropping the oldest value for a new one would
    drop each fold just before it is needed again.
    """

    def __init__(self) -> None:
        self.values: dict[Hashable, tuple[Any, SharedValue]] = {}
        self._bytes = 0
        self._key_locks: dict[Hashable, threading.Lock] = {}
        self._lock = threading.Lock()
        self._retained = ExitStack()

    def lock_for(self, key: Hashable) -> threading.Lock:
        """Return the lock to hold while building a value, so that only one thread builds it."""
        return self._key_locks.setdefault(key, threading.Lock())

    def add(self, key: Any, value: Any, shared: SharedValue, size: int, limit: int | None) -> None:
        """Keep a value of `size` bytes if there is room. `limit` is the least worker memory."""
        here = memory_limit()
        with self._lock:
            if self._bytes + size <= min(here, limit or here) // MEMORY_SHARE:
                self._bytes += size
                self._retained.enter_context(shared.retained())
                self.values[key] = value, shared

    def close(self) -> None:
        self._retained.close()
        self.values.clear()
