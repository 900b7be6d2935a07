"""One driver at a time, on any store, with no lock that a killed driver could leave behind.

A driver writes a file of its own, marked as waiting, and trains once it sees no other live driver.
Of two that see each other waiting, the one whose file sorts later withdraws. The file also shows a
worker that it sees the driver's store, and that its driver is still the one in charge.
"""

import contextlib
import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from typing import Any

import psutil

from bagwood.errors import BagwoodError
from bagwood.store.location import RunLocation
from bagwood.store.manifest import digest_of

FOLDER = "lease"
_BEAT_SECONDS = 2.0
_SILENT_BEATS = 5


def is_held(location: RunLocation, key: str) -> bool:
    return location.get(key) is not None


def holders(location: RunLocation) -> dict[str, dict[str, Any]]:
    """What each driver last wrote, by key; nothing for a file that is not readable."""
    found: dict[str, dict[str, Any]] = {}
    for key in (f"{FOLDER}/{name}" for name in location.below(FOLDER) if name.endswith(".driver")):
        if (content := location.get(key)) is not None:
            found[key] = {}
            with contextlib.suppress(ValueError):
                found[key] = dict(json.loads(content))
    return found


def live_holders(location: RunLocation) -> list[dict[str, Any]]:
    """The drivers with a recent heartbeat. A wrong clock on another machine can mislead this."""
    recent = time.time() - 30 * _BEAT_SECONDS
    return [
        holder
        for holder in holders(location).values()
        if holder.get("beat", 0) > recent and _is_alive(holder, location) is not False
    ]


def _is_alive(holder: dict[str, Any], location: RunLocation) -> bool | None:
    """None where only its heartbeat can tell: on another machine, or in a copy of a run."""
    if holder.get("machine") != _machine():
        return None
    try:
        process = psutil.Process(holder["pid"])
        same = abs(process.create_time() - holder["started"]) < 5
        if not same or process.status() == psutil.STATUS_ZOMBIE:
            return False
        return True if holder["store"] == digest_of(location.url) else None
    except psutil.Error:
        return False


def _machine() -> str:
    """Containers may share a host's name and not its process numbers."""
    with contextlib.suppress(OSError):
        return f"{socket.gethostname()} {os.readlink('/proc/self/ns/pid')}"
    return socket.gethostname()


@contextlib.contextmanager
def lease(location: RunLocation) -> Iterator[str]:
    """Yields the key of this driver's file."""
    key = f"{FOLDER}/{uuid.uuid4().hex}.driver"
    me = {"machine": _machine(), "pid": os.getpid(), "started": psutil.Process().create_time()}
    me |= {"store": digest_of(location.url), "waiting": True}
    done, writing = threading.Event(), threading.Lock()

    def beat() -> None:
        with writing:
            location.put(key, json.dumps({**me, "beat": time.time()}).encode())

    def keep_beating() -> None:
        while not done.wait(_BEAT_SECONDS):
            with contextlib.suppress(BagwoodError):  # The next commit reports a store that fails.
                if is_held(location, key):
                    beat()

    heart = threading.Thread(target=keep_beating, name="bagwood-lease", daemon=True)
    location.put_group(FOLDER)
    beat()
    heart.start()
    try:
        _outlive_others(location, key)
        me["waiting"] = False
        beat()
        yield key
    finally:
        done.set()
        heart.join(_BEAT_SECONDS)
        with contextlib.suppress(BagwoodError):
            location.remove(key)


def _outlive_others(location: RunLocation, own_key: str) -> None:
    """Returns once every other driver is dead or has withdrawn."""
    first_seen: dict[str, tuple[float, dict[str, Any]]] = {}
    while others := {key: each for key, each in holders(location).items() if key != own_key}:
        for key, holder in others.items():
            since, first = first_seen.setdefault(key, (time.monotonic(), holder))
            overdue = time.monotonic() - since > _BEAT_SECONDS * _SILENT_BEATS
            alive = _is_alive(holder, location)
            if alive is None and holder != first:
                alive = True
            if alive and (overdue or key < own_key or not holder.get("waiting")):
                host = str(holder.get("machine")).split()[0]
                raise BagwoodError(
                    f"Another driver (process {holder.get('pid')} on {host}) is training "
                    f"{location.name}. Wait for it, stop it, or choose another --out."
                )
            if alive is False or overdue:
                location.remove(key)
        time.sleep(_BEAT_SECONDS / 10)
