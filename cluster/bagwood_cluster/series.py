"""Lets a series of runs, such as the fits of a search, share one connection and one cache.

No run knows that it is the last. So a series ends when the object that owns it is garbage
collected, or when no run has come for a while. The wait is as long as the longest run took, within
bounds: that run paid for starting the cluster and sending the data, which waiting may save.
"""

import atexit
import threading
import time
import weakref
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from queue import Empty, SimpleQueue

from distributed import Client

from bagwood_cluster.clients import connection_to
from bagwood_cluster.connection import Connection
from bagwood_cluster.dask.cache import ValueCache
from bagwood_cluster.dask.runner import DaskRunner

LONGEST_IDLE = 30.0
"""The longest wait for another run, in seconds. A traceback may keep the owner alive for ever."""
CLOSE_SECONDS = 10.0


class _RunSeries:
    """The connection and cache of one series, and the thread that closes them when it ends."""

    def __init__(self, key: Hashable, owner: object, idle: float) -> None:
        self.key, self.idle, self.has_owner = key, idle, owner is not None
        self.runs, self.over = 0, False
        self.stack, self.opening = ExitStack(), threading.Lock()
        self.connection: Connection | None = None
        self.cache = ValueCache()
        self.wake: SimpleQueue[None] = SimpleQueue()  # The one queue that a finalizer may use.
        self.closer = threading.Thread(target=self._close_in_time, name="bagwood", daemon=True)
        if owner is not None:
            self.stack.callback(weakref.finalize(owner, self.end).detach)
        atexit.register(self.end)
        self.stack.callback(atexit.unregister, self.end)
        self.closer.start()

    def connect(self, cluster: Client | str, preload: Sequence[str]) -> Connection:
        with self.opening:
            if self.connection is None:
                connection = self.stack.enter_context(connection_to(cluster, preload))
                if self.has_owner:  # So that the workers keep their copies between runs.
                    self.stack.enter_context(DaskRunner(connection.client).monitor.watching())
                self.stack.callback(self.cache.close)
                self.connection = connection
        return self.connection

    def end(self) -> None:
        self.over = True
        self.wake.put(None)
        # The garbage collector may call this in any thread, even one that closing needs.
        if not self.runs and threading.current_thread() is threading.main_thread():
            self.closer.join(CLOSE_SECONDS)

    def _close_in_time(self) -> None:
        while True:
            quiet = True
            with suppress(Empty):
                self.wake.get(timeout=self.idle)
                quiet = False
            with _lock:
                if not self.runs and (self.over or (quiet and self.wake.empty())):
                    if _series.get(self.key) is self:
                        del _series[self.key]
                    break
        self.stack.close()
        self.connection = None


_lock = threading.Lock()
_series: dict[Hashable, _RunSeries] = {}


@contextmanager
def runner_in_series(
    cluster: Client | str, preload: Sequence[str], owner: object, idle: float
) -> Iterator[DaskRunner]:
    """Give a runner for one run of a series.

    Parameters
    ----------
    cluster : distributed.Client or str
        A client, or anything that `connect` takes.
    preload : sequence of str
        The modules that the workers should import ahead of their first task.
    owner : object or None
        Runs with the same cluster and owner form a series, which ends with the owner.
    idle : float
        The least time to wait for another run, in seconds. With 0, this run stands alone.
    """
    if not idle:
        with connection_to(cluster, preload) as connection, connection.runner() as runner:
            yield runner
        return
    key = id(owner), str(cluster) if isinstance(cluster, str) else cluster.id
    with _lock:
        if key not in _series or _series[key].over:
            _series[key] = _RunSeries(key, owner, idle)
        series = _series[key]
        series.runs += 1
    began = time.monotonic()
    try:
        with series.connect(cluster, preload).runner(cache=series.cache) as runner:
            yield runner
    except BaseException as error:
        series.over |= not isinstance(error, ValueError)  # A search goes on after a bad candidate.
        raise
    finally:
        with _lock:
            series.idle = min(LONGEST_IDLE, max(series.idle, time.monotonic() - began))
            series.runs -= 1
            series.wake.put(None)
        if series.over:
            series.end()
