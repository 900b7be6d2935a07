"""A shared value in transit and on a worker.

Values, calls and results travel as bytes that Dask never opens. So the scheduler imports none of
the caller's modules, no task runs on another version of them, and whatever a value caches on
itself stays in the process that built it.
"""

import asyncio
import importlib
import importlib.metadata
import io
import pickle
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import cloudpickle
import numpy as np
from distributed.protocol.pickle import dumps
from numpy.typing import NDArray

from bagwood_cluster.errors import ClusterError

KEY_PREFIX = "shared-data"

# Unpickling imports, and two threads that import one package at once can see it half made.
_importing = threading.RLock()


def mismatch(who: str, package: str, theirs: str | None, ours: str) -> ClusterError:
    has = f"has {package} {theirs}" if theirs else f"does not have {package}"
    return ClusterError(
        f"{who} {has}, and this machine has {ours}. Install {package} {ours} on the scheduler "
        "and on every worker, and restart them."
    )


async def preload(modules: Sequence[str]) -> None:
    def load() -> None:
        with _importing:
            for module in modules:
                importlib.import_module(module)

    await asyncio.to_thread(load)  # The worker's own thread must keep up its heartbeat.


class Parcel:
    def __init__(
        self, package: str, version: str, header: bytes, buffers: list[NDArray[Any]]
    ) -> None:
        self.package = package
        self.version = version
        self.header = header
        self.buffers = buffers
        self._opened: list[Any] = []

    @classmethod
    def of(
        cls,
        value: object,
        package: str,
        version: str,
        name_of: Callable[[object], str | None] | None = None,
    ) -> "Parcel":
        """Arrays are not copied. An object for which `name_of` has a name is in another parcel."""
        buffers: list[pickle.PickleBuffer] = []
        if name_of is None:
            header = dumps(value, buffer_callback=buffers.append)
        else:
            pickler = _Pickler(file := io.BytesIO(), 5, buffers.append)
            pickler.name_of = name_of
            pickler.dump(value)
            header = file.getvalue()
        # The item size travels along, so that the worker can tell a misaligned buffer.
        items = [np.gcd(memoryview(buffer).itemsize, 8) for buffer in buffers]
        arrays = [np.frombuffer(b.raw(), f"u{i}") for b, i in zip(buffers, items, strict=True)]
        return cls(package, version, header, arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self.package, self.version, self.header, self.buffers)

    def __sizeof__(self) -> int:
        return len(self.header) + sum(buffer.nbytes for buffer in self.buffers)

    def __call__(
        self,
        call: bytes,
        *parts: "bytes | Parcel",
        others: Mapping[str, "Parcel"] | None = None,
        as_parcel: bool = False,
        **chunk: Any,
    ) -> "bytes | Parcel":
        """Runs one task. `others` are the parcels that this one names."""
        with _importing:
            value = self.open(others)
            function, args = pickle.loads(call)
        if parts:
            opened = [p.open() if isinstance(p, Parcel) else pickle.loads(p) for p in parts]
            args = (*args, opened)
        result = function(value, *args, *chunk.values())
        # Dask would measure, frame and send each of a result's arrays by itself.
        return Parcel.of(result, self.package, self.version) if as_parcel else dumps(result)

    def open(self, others: Mapping[str, "Parcel"] | None = None) -> Any:
        with _importing:
            if not self._opened:
                self._opened.append(self._unpickle(others or {}))
        return self._opened[0]

    def _unpickle(self, others: Mapping[str, "Parcel"]) -> Any:
        if (found := importlib.metadata.version(self.package)) != self.version:
            raise mismatch("A worker", self.package, found, self.version)
        # Dask packs small buffers end to end, and compiled code refuses misaligned arrays.
        self.buffers = [np.require(buffer, requirements=["A", "W"]) for buffer in self.buffers]
        return _Unpickler(self, others).load()


class _Pickler(cloudpickle.Pickler):
    name_of: Callable[[object], str | None]

    def persistent_id(self, value: object) -> str | None:
        return self.name_of(value)


class _Unpickler(pickle.Unpickler):
    def __init__(self, parcel: Parcel, others: Mapping[str, Parcel]) -> None:
        super().__init__(io.BytesIO(parcel.header), buffers=parcel.buffers)
        self.others = others

    def persistent_load(self, name: str) -> Any:
        return self.others[name].open(self.others)
