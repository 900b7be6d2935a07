"""Lets the workers on the driver's machine read one copy of a shared value, on Linux.

A table that fits in the processor's cache no longer does when each worker has its own. The copy is
a file in memory that has no place in any folder, so it ends with the last process that uses it.
"""

import mmap
import os
import secrets
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LEAST_BYTES = 2**20
"""A smaller value stays in each core's own cache."""
_MOST_BYTES = 2**26
"""Of all copies together, since a search keeps each fold, and no estimate of memory counts them."""
_ALIGNMENT = 64

_sizes: dict[int, int] = {}
"""The size of each copy that is open, by its descriptor."""

LocalCopy = tuple[str, str]
"""Where the driver holds the copy open, and the random name that tells it from other files."""


def local_copy(buffers: Sequence[NDArray[Any]], owner: object) -> LocalCopy | None:
    """Make a copy that workers can find for as long as `owner` lives, if it would help."""
    starts, name = _starts(buffers), f"bagwood-{secrets.token_hex(8)}"
    room = _MOST_BYTES - sum(_sizes.copy().values())
    if hasattr(os, "memfd_create") and _LEAST_BYTES <= starts[-1] <= room:
        with suppress(OSError):
            number = os.memfd_create(name)
            _sizes[number] = starts[-1]
            weakref.finalize(owner, _close, number)
            with open(number, "wb", closefd=False) as file:
                for buffer in buffers:
                    file.writelines([buffer.data, bytes(-buffer.nbytes % _ALIGNMENT)])
            return f"/proc/{os.getpid()}/fd/{number}", name
    return None


def mapped_buffers(copy: LocalCopy, buffers: list[NDArray[Any]]) -> list[NDArray[Any]]:
    """Return the copy's buffers, or these if this process cannot see it. Writes stay private."""
    path, name = copy
    with suppress(OSError):
        if name in os.readlink(path):
            with open(path, "rb") as file:
                # The driver may have closed it just now, and opened another file as that number.
                if name in os.readlink(f"/proc/self/fd/{file.fileno()}"):
                    content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
                    return [
                        np.frombuffer(content, buffer.dtype, len(buffer), start)
                        for buffer, start in zip(buffers, _starts(buffers), strict=False)
                    ]
    return buffers


def _close(number: int) -> None:
    del _sizes[number]
    os.close(number)


def _starts(buffers: Sequence[NDArray[Any]]) -> list[int]:
    return np.cumsum([0, *(each.nbytes + -each.nbytes % _ALIGNMENT for each in buffers)]).tolist()
