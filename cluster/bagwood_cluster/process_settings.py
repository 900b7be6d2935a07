"""Changes to this process's own settings, which last until the last run that needs them ends.

Runs overlap in threads. If each put back what it had found, the one that began second would put
back the first one's settings, for good.
"""

import ctypes
import gc
import logging
import multiprocessing
import os
import platform
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache, partial
from typing import Any

import dask

TRIM_BYTES, MMAP_BYTES = 2**25, 2**23
"""The allocator's thresholds. With Dask's, every temporary array is faulted in page by page."""
_DASK_TRIM_BYTES, _GLIBC_MMAP_BYTES = 2**16, 2**17
_TRIM_VARIABLE = "MALLOC_TRIM_THRESHOLD_"
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_YOUNG_COLLECTIONS = 300

_LOGGERS = "distributed", "tornado", "tornado.application", "bokeh", "asyncio"
_lock = threading.Lock()
_users: Counter[str] = Counter()
_undo: dict[str, ExitStack] = {}


def configured(settings: Mapping[str, Any]) -> AbstractContextManager[None]:
    """Change Dask's configuration. If runs overlap, the first chooses each setting's value."""
    return _changed({name: partial(dask.config.set, {name: settings[name]}) for name in settings})


def restored_environment(names: Iterable[str]) -> AbstractContextManager[None]:
    """Put back these environment variables, whoever sets them meanwhile."""
    return _changed({f"${name}": partial(_saved_variable, name) for name in names})


def unset_dasks_threshold() -> None:
    """An earlier cluster leaves Dask's default in the environment, where it would override ours.

    Call this inside `restored_environment`, which puts the value back.
    """
    if os.environ.get(_TRIM_VARIABLE) == str(_DASK_TRIM_BYTES):
        del os.environ[_TRIM_VARIABLE]


def log_level() -> int:
    """Return the level for Dask's logs. They are silent unless BAGWOOD_DASK_LOG is set."""
    return logging.INFO if os.environ.get("BAGWOOD_DASK_LOG") else logging.CRITICAL + 1


def quiet_logs() -> AbstractContextManager[None]:
    """Silence Dask, which logs tracebacks for faults that a runner mends or reports in a line."""
    return _changed({"logs": _set_log_levels})


def busy_port_allowed() -> AbstractContextManager[None]:
    """Hide Dask's warning that the dashboard had to take another port."""
    return _changed({"busy port": _no_port_warning})


def rare_collections() -> AbstractContextManager[None]:
    """Collect garbage less often. A full collection halts a scheduler in this process for 0.3 s."""
    return _changed({"collections": _raise_gc_threshold})


def freed_memory_reused() -> AbstractContextManager[None]:
    """Raise the allocator's thresholds in a worker that has Dask's default ones."""
    return _changed({"allocator": _raise_thresholds} if _has_default_thresholds() else {})


@contextmanager
def _changed(changes: Mapping[str, Callable[[], AbstractContextManager[Any]]]) -> Iterator[None]:
    """Make each change, unless another run has. The last run that needs a change undoes it."""
    with ExitStack() as stack:
        for name, change in changes.items():
            with _lock:
                if not _users[name]:
                    _undo[name] = ExitStack()
                    _undo[name].enter_context(change())
                _users[name] += 1
                stack.callback(_leave, name)
        yield


def _leave(name: str) -> None:
    with _lock:
        _users[name] -= 1
        if not _users[name]:
            _undo.pop(name).close()


def _saved_variable(name: str) -> ExitStack:
    undo = ExitStack()
    if name in os.environ:
        undo.callback(os.environ.__setitem__, name, os.environ[name])
    else:
        undo.callback(os.environ.pop, name, None)
    return undo


def _set_log_levels() -> ExitStack:
    undo = ExitStack()
    names = [n for n in list(logging.root.manager.loggerDict) if n.startswith("distributed.")]
    for logger in map(logging.getLogger, (*_LOGGERS, *names)):
        undo.callback(logger.setLevel, logger.level)
        logger.setLevel(log_level())
    return undo


@contextmanager
def _raise_gc_threshold() -> Iterator[None]:
    """Only the middle one, since a thread that compiles saves and restores the other two."""
    young, usual, _ = gc.get_threshold()
    gc.set_threshold(young, max(usual, _YOUNG_COLLECTIONS))
    yield
    gc.set_threshold(gc.get_threshold()[0], usual)


@cache
def _has_default_thresholds() -> bool:
    """A nanny also sets the variable in its own process, whose allocator started without it."""
    found = {name: value for name, value in os.environ.items() if name.endswith("_THRESHOLD_")}
    return (
        found == {_TRIM_VARIABLE: str(_DASK_TRIM_BYTES)}
        and multiprocessing.parent_process() is not None
        and platform.libc_ver()[0] == "glibc"
    )


@contextmanager
def _raise_thresholds() -> Iterator[None]:
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_TRIM_THRESHOLD, TRIM_BYTES)
    mallopt(_M_MMAP_THRESHOLD, MMAP_BYTES)
    yield
    mallopt(_M_TRIM_THRESHOLD, _DASK_TRIM_BYTES)
    mallopt(_M_MMAP_THRESHOLD, _GLIBC_MMAP_BYTES)


@contextmanager
def _no_port_warning() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Port .* is already in use")
        yield
