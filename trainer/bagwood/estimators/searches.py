"""Lets the fits of a parameter search share one connection, and the folds that they have sent.

scikit-learn does not tell an estimator that it is in a search. But a search clones the estimator
once as a template, clones the template for each fit, and drops the template when it ends.
"""

import atexit
import threading
import time
import weakref
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from bagwood.errors import BagwoodError

if TYPE_CHECKING:
    from bagwood_cluster.connection import Connection
    from bagwood_cluster.dask.kept import Kept

LONGEST_IDLE = 30.0
"""Seconds between fits after which a search is taken to be over, though its template lives."""
IDLE_WITHOUT_TEMPLATE = 5.0
IDLE_OF_A_LOOP = 2.0
CLOSE_SECONDS = 10.0


@dataclass(frozen=True)
class CloneHistory:
    """How an estimator was cloned."""

    depth: int = 0
    template: "weakref.ref[Any] | None" = None
    """What it was cloned from. None in another process."""

    def of_clone(self, estimator: object) -> "CloneHistory":
        return CloneHistory(self.depth + 1, weakref.ref(estimator))

    def __reduce__(self) -> tuple[Any, ...]:
        return CloneHistory, (self.depth,)


class _Series:
    """Ends when its template does, or when no fit has come for a while."""

    def __init__(self, key: Hashable, template: object, least_idle: float) -> None:
        self.key, self.least_idle, self.idle = key, least_idle, least_idle
        self.has_template = template is not None
        self.fits, self.over = 0, False
        self.stack, self.opening = ExitStack(), threading.Lock()
        self.opened: tuple[Connection, Kept] | None = None
        self.news: SimpleQueue[None] = SimpleQueue()  # The one queue that a finalizer may use.
        self.closer = threading.Thread(target=self._close_in_time, name="bagwood", daemon=True)
        if template is not None:
            self.stack.callback(weakref.finalize(template, self.end).detach)
        atexit.register(self.end)
        self.stack.callback(atexit.unregister, self.end)
        self.closer.start()

    def open(
        self, connect: Callable[[], AbstractContextManager["Connection"]]
    ) -> tuple["Connection", "Kept"]:
        from bagwood_cluster.dask.kept import Kept

        with self.opening:
            if self.opened is None:
                connection, kept = self.stack.enter_context(connect()), Kept()
                if self.has_template:
                    self.stack.enter_context(connection.runner().watching())
                self.stack.callback(kept.close)
                self.opened = connection, kept
            return self.opened

    def end(self) -> None:
        self.over = True
        self.news.put(None)
        # The garbage collector may call this in any thread, even one that closing needs.
        if not self.fits and threading.current_thread() is threading.main_thread():
            self.closer.join(CLOSE_SECONDS)

    def _close_in_time(self) -> None:
        while True:
            quiet = True
            with suppress(Empty):
                self.news.get(timeout=self.idle)
                quiet = False
            with _lock:
                if not self.fits and (self.over or (quiet and self.news.empty())):
                    if _series.get(self.key) is self:
                        del _series[self.key]
                    break
        self.stack.close()
        self.opened = None


_lock = threading.Lock()
_series: dict[Hashable, _Series] = {}


@contextmanager
def connection_for(
    client: Any, history: CloneHistory, connect: Callable[[], AbstractContextManager["Connection"]]
) -> Iterator[tuple["Connection", "Kept | None"]]:
    """`client` is a `Client` or text."""
    template, idle = _kind_of_series(client, history)
    if not idle:
        with connect() as connection:
            yield connection, None
        return
    key = id(template), str(client) if isinstance(client, str) else client.id
    with _lock:
        if key not in _series or _series[key].over:
            _series[key] = _Series(key, template, idle)
        series = _series[key]
        series.fits += 1
    began, broken = time.monotonic(), False
    try:
        yield series.open(connect)
    except BaseException as error:
        broken = not isinstance(error, BagwoodError)  # A search goes on after a refused candidate.
        raise
    finally:
        with _lock:
            # Scoring a larger fold takes longer too.
            series.idle = min(LONGEST_IDLE, max(series.least_idle, time.monotonic() - began))
            series.fits -= 1
            series.news.put(None)
        if broken:
            series.end()


def _kind_of_series(client: Any, history: CloneHistory) -> tuple[object, float]:
    """Its template if that is known, and the seconds to wait for another fit; 0 for a lone fit."""
    if history.depth == 1 and not isinstance(client, str):
        return None, IDLE_OF_A_LOOP  # Such as `validation_curve`, which has no template.
    if history.depth < 2:
        return None, 0
    if history.template is None:
        return None, IDLE_WITHOUT_TEMPLATE
    template = history.template()
    return template, 0 if template is None else LONGEST_IDLE
