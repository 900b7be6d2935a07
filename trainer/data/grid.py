"""Rows cut from n-dimensional arrays. Reading them takes no xarray, so a worker imports none."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from trainer.data.source import Batch
from trainer.errors import BagwoodError


@dataclass(frozen=True)
class StoredArray:
    url: str
    path: str

    def __getitem__(self, index: tuple[slice, ...]) -> Any:
        import zarr

        try:
            return zarr.open_array(self.url, path=self.path, mode="r")[index]
        except FileNotFoundError:
            raise BagwoodError(
                f"The zarr array {self.path!r} cannot be found from this machine. A table that is "
                "read in chunks must be where every worker sees it: in a shared folder, or on S3."
            ) from None


@dataclass(frozen=True)
class Layer:
    """One variable, which gives a column for each of its bands."""

    array: Any
    axes: tuple[int, ...]
    """Its axes in the order of the table: those of the samples, then that of the bands if any."""
    width: int
    dtype: np.dtype[Any] | None
    """After decoding; None unless it holds numbers."""
    no_data: tuple[float, ...] = ()
    scale: float = 1
    offset: float = 0

    def read(self, window: tuple[slice, ...]) -> NDArray[Any]:
        index = [slice(None)] * len(self.axes)
        for axis, span in zip(self.axes, window, strict=False):
            index[axis] = span
        raw = np.asarray(self.array[tuple(index)]).transpose(self.axes).reshape(-1, self.width)
        if self.dtype is None:
            return raw
        values = raw.astype(self.dtype, copy=bool(self.no_data))
        if self.no_data:
            values[np.isin(raw, np.array(self.no_data).astype(raw.dtype))] = np.nan
        return values if (self.scale, self.offset) == (1, 0) else values * self.scale + self.offset


@dataclass(frozen=True)
class Window:
    """Consecutive rows. Where the first layer has bands of numbers, they are the batch's block."""

    origin: str
    layers: tuple[Layer, ...]
    window: tuple[slice, ...]
    first: int

    @property
    def n_rows(self) -> int:
        return math.prod(span.stop - span.start for span in self.window)

    def read(self, positions: Sequence[int]) -> Batch:
        wanted, start, block, columns = np.asarray(positions), 0, None, {}
        for layer in self.layers:
            inside = wanted[(start <= wanted) & (wanted < start + layer.width)]
            if len(inside) and start == 0 and layer.dtype is not None:
                block = layer.read(self.window)
            elif len(inside):
                values = layer.read(self.window)
                columns.update({int(p): _arrow(values[:, p - start]) for p in inside})
            start += layer.width
        return Batch(columns, self.origin, self.first + 1 + np.arange(self.n_rows), block)


def windows(
    shape: Sequence[int], chunks: Sequence[int], most_rows: int
) -> Iterator[tuple[slice, ...]]:
    """They cover the grid in row-major order, and follow its stored chunks where those fit."""
    if 0 in shape:
        return
    axis = next(a for a in range(len(shape)) if math.prod(shape[a + 1 :]) <= most_rows)
    step = most_rows // math.prod(shape[axis + 1 :])
    if step > chunks[axis]:
        step -= step % chunks[axis]
    for leading in np.ndindex(*shape[:axis]):
        for start in range(0, shape[axis], step):
            yield (
                *(slice(index, index + 1) for index in leading),
                slice(start, min(start + step, shape[axis])),
                *(slice(0, size) for size in shape[axis + 1 :]),
            )


def _arrow(values: NDArray[Any]) -> pa.Array:
    if values.dtype.kind in "iuf":
        buffer = pa.py_buffer(np.ascontiguousarray(values))
        return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])
    from trainer.data.frames import to_arrow

    return to_arrow(values)
