"""Changes to this process's own settings, which last until the last run that needs them ends.

Runs overlap in threads. If each put back what it had found, the one that began second would put
back the first one's settings, for good.
"""

import os
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import Any

import dask

_lock = threading.Lock()
_users: Counter[str] = Counter()
_undo: dict[str, ExitStack] = {}


def configured(settings: Mapping[str, Any]) -> AbstractContextManager[None]:
    """Like `dask.config.set`. Of overlapping runs, the first chooses a setting's value."""
    return changed({name: partial(dask.config.set, {name: settings[name]}) for name in settings})


def restored_environment(names: Iterable[str]) -> AbstractContextManager[None]:
    """Puts back these environment variables, whoever sets them meanwhile."""
    return changed({f"${name}": partial(_restored_variable, name) for name in names})


@contextmanager
def changed(changes: Mapping[str, Callable[[], AbstractContextManager[Any]]]) -> Iterator[None]:
    """Each change is made by the first run that names it, and undone by the last."""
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


@contextmanager
def _restored_variable(name: str) -> Iterator[None]:
    before = os.environ.get(name)
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = before
