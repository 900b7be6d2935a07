"""Rows cut from n-dimensional arrays. Reading them takes no xarray, so a worker imports none."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bagwood.data.raster.decoding import Decoding
from bagwood.data.source import CellBatch


@dataclass(frozen=True)
class Layer:
    """One variable, which gives a column for each of its bands."""

    array: Any
    axes: tuple[int, ...]
    """Its axes in the order of the table: those of the samples, then that of the bands if any."""
    width: int
    decoding: Decoding

    @property
    def dtype(self) -> np.dtype[Any] | None:
        """After decoding; None unless it holds numbers."""
        return self.decoding.dtype if self.decoding.dtype.kind in "iuf" else None

    def read(self, window: tuple[slice, ...]) -> NDArray[Any]:
        """As stored, with a row for each sample."""
        index = [slice(None)] * len(self.axes)
        for axis, span in zip(self.axes, window, strict=False):
            index[axis] = span
        return np.asarray(self.array[tuple(index)]).transpose(self.axes).reshape(-1, self.width)

    def columns(self, stored: NDArray[Any], bands: Sequence[int]) -> list[pa.Array]:
        """Integers stay so beside their gaps, since a float cannot hold a long identifier."""
        decoding = self.decoding
        if stored.dtype.kind not in "iu" or decoding.is_packed or decoding.time:
            values = decoding(stored)
            return [_arrow(values[:, band]) for band in bands]
        numbers = decoding.numbers(stored)
        return [_arrow(numbers[:, band], decoding.gaps(numbers[:, band])) for band in bands]


@dataclass(frozen=True)
class GridPart:
    """The rows in one window of a grid. The first layer's numbers become the batch's block."""

    origin: str
    layers: tuple[Layer, ...]
    window: tuple[slice, ...]
    first: int

    @property
    def n_rows(self) -> int:
        return math.prod(span.stop - span.start for span in self.window)

    def read(self, positions: Sequence[int]) -> CellBatch:
        wanted, start, block = np.asarray(positions), 0, None
        columns: dict[int, pa.Array] = {}
        for layer in self.layers:
            inside = wanted[(start <= wanted) & (wanted < start + layer.width)]
            if len(inside):
                stored = layer.read(self.window)
                if start == 0 and layer.dtype is not None:
                    block = layer.decoding(stored)
                if start or layer.dtype is None or layer.width == 1:
                    cells = layer.columns(stored, (inside - start).tolist())
                    columns.update(zip(inside.tolist(), cells, strict=True))
            start += layer.width
        return CellBatch(columns, self.origin, self.first + 1 + np.arange(self.n_rows), block)


def windows(
    shape: Sequence[int], chunks: Sequence[int], most_rows: int
) -> Iterator[tuple[slice, ...]]:
    """Cuts a grid into windows in row-major order, along its stored chunks where those fit."""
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


def _arrow(values: NDArray[Any], gaps: NDArray[np.bool_] | None = None) -> pa.Array:
    if values.dtype.kind in "iuf":
        values = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
        valid = None if gaps is None else pa.py_buffer(np.packbits(~gaps, bitorder="little"))
        kind = pa.from_numpy_dtype(values.dtype)
        return pa.Array.from_buffers(kind, len(values), [valid, pa.py_buffer(values)])
    from bagwood.data.parse.objects import to_arrow  # It imports pandas.

    return to_arrow(values)
