"""Lets the workers on the driver's machine read one copy of a shared value, on Linux.

A table that fits in the processor's cache no longer does when each worker has its own. The copy is
a file in memory that has no place in any folder, so it ends with the last process that uses it.
"""

import os
import secrets
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LEAST_BYTES, _MOST_BYTES = 2**20, 2**26
"""A smaller value stays in each core's own cache, and a larger one in no cache."""
_ALIGNMENT = 64

LocalCopy = tuple[str, str]
"""Where the driver holds the copy open, and the random name that tells it from other files."""


def local_copy(buffers: Sequence[NDArray[Any]], owner: object) -> LocalCopy | None:
    """Make a copy that workers can find for as long as `owner` lives, if it would help."""
    starts, name = _starts(buffers), f"bagwood-{secrets.token_hex(8)}"
    if hasattr(os, "memfd_create") and _LEAST_BYTES <= starts[-1] <= _MOST_BYTES:
        with suppress(OSError):
            number = os.memfd_create(name)
            weakref.finalize(owner, os.close, number)
            os.ftruncate(number, starts[-1])
            for buffer, start in zip(buffers, starts, strict=False):
                os.pwrite(number, buffer.data, start)
            return f"/proc/{os.getpid()}/fd/{number}", name
    return None


def mapped_buffers(copy: LocalCopy, buffers: list[NDArray[Any]]) -> list[NDArray[Any]]:
    """Return the copy's buffers, or these if this process cannot see it. Writes stay private."""
    path, name = copy
    with suppress(OSError, ValueError):
        if name in os.readlink(path):
            content = np.memmap(path, np.uint8, "c")
            found = [
                np.frombuffer(content, buffer.dtype, len(buffer), start)
                for buffer, start in zip(buffers, _starts(buffers), strict=False)
            ]
            # The driver may have closed it just now, and opened another file as that number.
            if all(map(np.array_equal, found, buffers)):
                return found
    return buffers


def _starts(buffers: Sequence[NDArray[Any]]) -> list[int]:
    return np.cumsum([0, *(each.nbytes + -each.nbytes % _ALIGNMENT for each in buffers)]).tolist()
