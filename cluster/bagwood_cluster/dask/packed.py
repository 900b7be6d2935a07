"""The form in which a shared value travels to a worker and stays there.

Values, calls and results travel as bytes that Dask never opens. So the scheduler imports none of
the caller's modules, no task runs on another version of them, and whatever a value caches on
itself stays in the process that built it.
"""

import asyncio
import importlib
import io
import pickle
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from bagwood_cluster import versions
from bagwood_cluster.dask.internals import dumps
from bagwood_cluster.dask.local_copy import LocalCopy, mapped_buffers
from bagwood_cluster.process_settings import freed_memory_reused

KEY_PREFIX = "shared-data"
"""The name under which shared values appear on Dask's dashboard."""

_LEAST_BUFFER_BYTES = 2**14
"""Dask takes longer to send a buffer apart than it takes to copy one of this size."""

# Unpickling imports, and two threads that import one package at once can see it half made.
_importing = threading.RLock()


async def preload(modules: Sequence[str]) -> None:
    """Import modules on a worker, before its first task needs them."""

    def load() -> None:
        with _importing:
            for module in modules:
                importlib.import_module(module)

    await asyncio.to_thread(load)  # The worker's own thread must keep up its heartbeat.


class PackedValue:
    """A pickled value, with the version of Bagwood that packed it. A worker unpacks it once."""

    def __init__(self, version: str, header: bytes, buffers: list[NDArray[Any]]) -> None:
        self.version, self.header, self.buffers = version, header, buffers
        self.local_copy: LocalCopy | None = None
        self._unpacked: list[Any] = []

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = self.version, self.header, self.buffers
        return PackedValue, arguments, {"local_copy": self.local_copy}

    def __sizeof__(self) -> int:
        return len(self.header) + sum(buffer.nbytes for buffer in self.buffers)

    def __call__(
        self,
        call: bytes,
        *parts: "bytes | PackedValue",
        references: Mapping[str, "PackedValue"] | None = None,
        packed_result: bool = False,
        **chunk: Any,
    ) -> "bytes | PackedValue":
        """Run one task on this value. `call` is the task's pickled function and arguments."""
        with _importing:
            value = self.unpack(references)
            function, args = pickle.loads(call)
        if parts:
            results = [p.unpack() if isinstance(p, PackedValue) else pickle.loads(p) for p in parts]
            args = (*args, results)
        with freed_memory_reused():
            result = function(value, *args, *chunk.values())
        # Dask would measure, frame and send each of a result's arrays by itself.
        return pack(result) if packed_result else dumps(result)

    def unpack(self, references: Mapping[str, "PackedValue"] | None = None) -> Any:
        """Return the value. `references` has, by name, the objects in it that were packed apart."""
        with _importing:
            if not self._unpacked:
                versions.check_version("A worker", versions.VERSION, self.version)
                if self.local_copy:
                    self.buffers = mapped_buffers(self.local_copy, self.buffers)
                # Dask packs small buffers end to end, and compiled code refuses misaligned arrays.
                self.buffers = [np.require(each, requirements=["A", "W"]) for each in self.buffers]
                unpickler = _Unpickler(io.BytesIO(self.header), buffers=self.buffers)
                unpickler.references = references or {}
                self._unpacked.append(unpickler.load())
        return self._unpacked[0]


def pack(value: object, name_of: Callable[[object], str | None] | None = None) -> PackedValue:
    """Pack a value without copying large arrays. Objects that `name_of` has a name for stay out."""
    buffers: list[pickle.PickleBuffer] = []

    def is_in_header(buffer: pickle.PickleBuffer) -> bool:
        if not (is_small := memoryview(buffer).nbytes < _LEAST_BUFFER_BYTES):
            buffers.append(buffer)
        return is_small

    file = io.BytesIO()
    if name_of is None:  # Asking for the name of every object is slow.
        pickler = cloudpickle.Pickler(file, 5, is_in_header)
    else:
        pickler = _Pickler(file, 5, is_in_header)
        pickler.name_of = name_of
    pickler.dump(value)
    # The item size travels along, so that the worker can tell a misaligned buffer.
    arrays = [np.frombuffer(b.raw(), f"u{np.gcd(memoryview(b).itemsize, 8)}") for b in buffers]
    return PackedValue(versions.VERSION, file.getvalue(), arrays)


class _Pickler(cloudpickle.Pickler):
    name_of: Callable[[object], str | None]

    def persistent_id(self, value: object) -> str | None:
        return self.name_of(value)


class _Unpickler(pickle.Unpickler):
    references: Mapping[str, PackedValue]

    def persistent_load(self, name: str) -> Any:
        return self.references[name].unpack(self.references)
