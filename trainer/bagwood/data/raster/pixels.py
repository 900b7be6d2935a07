"""Finds the pixels with no data in any band, which are neither learned from nor scored."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bagwood.data.arrays import absent_or_empty
from bagwood.data.names import counted
from bagwood.data.parse.cells import flags
from bagwood.data.parse.missing import MissingMarks
from bagwood.data.source import CellBatch, TableSource
from bagwood.errors import BagwoodError


def without_empty_pixels(
    source: TableSource, bands: Sequence[int], target: int
) -> tuple[list[pa.Array], int]:
    """Each part's targets, with null where a pixel has no data, and how many that removes."""
    labels = list(source.chunks(target))
    whole = any(source.dtypes[p].kind != "f" for p in bands if p in source.dtypes)
    if (whole and not source.marks) or not source.is_map or not len(bands):
        return labels, 0
    kept, count = [], 0
    for part, cells in zip(source.parts, labels, strict=True):
        if (labelled := ~_empty_cells(cells, source.marks)).any():
            empty = labelled & _empty_pixels(part.read(bands), bands, source.marks)
            cells = cells.take(pa.array(np.arange(len(cells)), mask=empty))
            count += int(empty.sum())
        kept.append(cells)
    return kept, count


def empty_rows(table: Any, labelled: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which labelled rows of a NumPy array, a Dask array or a DataFrame have no value."""
    empty = np.zeros(len(labelled), bool)
    if hasattr(table, "columns"):
        gaps = [absent_or_empty(cells.to_numpy()[labelled]) for _, cells in table.items()]
        empty[labelled] = np.logical_and.reduce(gaps)
    elif table.dtype.kind in "biu":
        return empty
    elif isinstance(table, np.ndarray):
        empty = labelled & absent_or_empty(table).all(axis=1)
    else:  # A chunk with no label is not computed.
        starts = np.cumsum([0, *table.chunks[0]])
        wanted = np.unique(np.searchsorted(starts, np.flatnonzero(labelled), "right") - 1)
        cells = table.blocks[wanted.tolist()].map_blocks(
            absent_or_empty, meta=np.empty((0, 0), bool)
        )
        rows = np.repeat(np.isin(np.arange(len(starts) - 1), wanted), table.chunks[0])
        empty[rows] = labelled[rows] & cells.all(axis=1).compute()
    return empty


def left_out(count: int, any_left: bool) -> list[str]:
    """The note that counts the empty pixels, if there are any. It refuses data with no others."""
    if count and not any_left:
        raise BagwoodError(
            "No labelled pixel has data in any band, so there is nothing to learn from. "
            "Check that the labels lie on the scene, and the bands' no-data values."
        )
    return [f"Left out {counted(count, 'labelled pixel')} with no data in any band."] * bool(count)


def _empty_cells(cells: pa.Array, marks: MissingMarks) -> NDArray[np.bool_]:
    cells = marks.blank_cells(cells)
    gaps = flags(cells.is_null(nan_is_null=True))
    if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
        return gaps | flags(pc.equal(cells, ""))
    return gaps


def _empty_pixels(batch: CellBatch, bands: Sequence[int], marks: MissingMarks) -> NDArray[np.bool_]:
    empty = np.ones(len(batch), bool)
    if batch.block is not None:
        gaps = np.isnan(marks.blank_values(np.asarray(batch.block)))
        empty &= gaps[:, [p for p in bands if p < batch.block_width]].all(axis=1)
    for position in (p for p in bands if p >= batch.block_width):
        empty &= _empty_cells(batch.column(position), marks)
    return empty
