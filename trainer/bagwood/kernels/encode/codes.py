"""Turns raw values into the codes of a codebook.

An even grid over each feature's range says where in its sorted values to start looking. A binary
search of a fixed, usually tiny, number of steps does the rest without a branch, and takes its last
three steps at once, by comparing eight values.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bagwood.errors import BagwoodError
from bagwood.kernels.encode.encoded import Codebook, Encoded
from bagwood.kernels.encode.one_byte import encode_bytes
from bagwood.kernels.encode.tiles import over_column_groups, tiles
from bagwood.kernels.jit import inline, kernel
from bagwood.kernels.simd.lanes import LANES, count
from bagwood.kernels.simd.moves import load
from bagwood.kernels.simd.span import Span, frozen, spans, tail

_BATCH = 512
_MAX_CELLS = 2**16


class _CodeGrids(NamedTuple):
    """A group of features: their part of the codebook, and a grid for each."""

    decoded: Span
    starts: Span
    is_wide: Span
    slots: Span
    has_missing: Span
    first_codes: Span
    """(column, cell): a code before which every value is in an earlier cell."""
    scales: Span
    reaches: Span
    """The search's first stride: a power of two, or 0 where no cell has a choice of codes."""


def encode(X: NDArray[Any], codebook: Codebook, threads: int = 1) -> Encoded:
    """Encodes rows of the table that `codebook` was made from."""
    X = np.asarray(X)
    if X.ndim != 2 or X.shape[1] != codebook.n_features:
        raise BagwoodError(f"Expected {codebook.n_features} columns, not shape {X.shape}.")
    table = Encoded.empty(codebook, len(X))

    def encode_group(group: slice) -> None:
        by_bytes = X.itemsize == 1 and not codebook.is_wide[group].any()
        stray = (encode_bytes if by_bytes else _encode_reals)(X, group, table)
        if stray >= 0:
            raise BagwoodError(
                f"Column {group.start + stray} changed while it was being read; "
                "train on data that nothing else is writing."
            )

    over_column_groups(encode_group, X, threads)
    return table


def _encode_reals(X: NDArray[Any], group: slice, table: Encoded) -> int:
    book = table.codebook
    starts = book.starts[group.start : group.stop + 1]
    width, n_codes = len(starts) - 1, int(np.diff(starts).max())
    # Every chunk lays its own grids, so a short one must not pay for all of a long table's values.
    stride = 1 + 4 * (max(n_codes - 2, 0) // max(len(X), 1))
    n_cells = min(max(4 * n_codes // stride, 1), _MAX_CELLS)
    columns = _CodeGrids(
        frozen(book.decoded),
        frozen(starts),
        frozen(book.is_wide[group]),
        frozen(book.slots[group]),
        frozen(book.has_missing[group]),
        first_codes=np.empty((width, n_cells), np.uint16),
        scales=np.empty(width),
        reaches=np.empty(width, np.int64),
    )
    _lay_grids(columns, frozen(book.quantised[group]), stride)
    scratch = np.empty(_BATCH, np.int64)
    for top, tile in tiles(X[:, group]):
        stray = _encode_tile(tile, columns, table.narrow, table.wide, top, scratch)
        if stray >= 0:
            return stray
    return -1


@inline
def _cell(value: float, lowest: float, scale: float, n_cells: int) -> int:
    """Never falls as `value` rises. Halving first keeps the widest range finite."""
    position = (0.5 * value - 0.5 * lowest) * scale + 0.5
    position = position if position > 0.0 else 0.0
    return int(position if position < n_cells - 1.0 else n_cells - 1.0)


@kernel
def _lay_grids(grids: _CodeGrids, quantised: NDArray[np.bool_], stride: int) -> None:
    """Looks at one value in `stride`, which leaves the search that many more choices."""
    columns = spans(grids)
    width, n_cells = grids.first_codes.shape
    for column in range(width):
        values = tail(columns.decoded, columns.starts[column])
        n_values = columns.starts[column + 1] - columns.starts[column] - 1
        first_codes = tail(columns.first_codes, column * n_cells)
        last = max(n_values - 1, 0)
        scale = (n_cells - 1) / (0.5 * values[last] - 0.5 * values[0])
        scale = scale if scale < np.inf else 0.0
        for cell in range(n_cells):
            first_codes[cell] = 0
        for code in range(0, n_values, stride):
            first_codes[_cell(values[code], values[0], scale, n_cells)] += 1
        code, crowd = 0, 0
        for cell in range(n_cells):
            first = max(code - stride + 1, 0)
            code += stride * first_codes[cell]
            first_codes[cell], crowd = min(first, last), max(crowd, code - first)
        # A value that the codebook does not list may lie above all of its cell's.
        choices, reach = crowd + quantised[column], 1
        while reach < choices:
            reach *= 2
        columns.scales[column], columns.reaches[column] = scale, reach // 2


@kernel
def _encode_tile(
    tile: NDArray[np.float64],
    grids: _CodeGrids,
    narrow: NDArray[np.uint8],
    wide: NDArray[np.uint16],
    top: int,
    scratch: NDArray[np.int64],
) -> int:
    """Returns a column that holds a value beyond its codebook, or -1."""
    columns, codes, n_cells = spans(grids), spans(scratch), grids.first_codes.shape[1]
    width, height = tile.shape
    for column in range(width):
        values = tail(columns.decoded, columns.starts[column])
        missing = columns.starts[column + 1] - columns.starts[column] - 1
        first_codes = tail(columns.first_codes, column * n_cells)
        last = max(missing - 1, 0)
        lowest, highest, scale = values[0], values[last], columns.scales[column]
        for start in range(0, height, _BATCH):
            cells, size = tail(spans(tile), column * height + start), min(_BATCH, height - start)
            for i in range(size):
                codes[i] = _cell(cells[i], lowest, scale, n_cells)
            for i in range(size):
                codes[i] = first_codes[codes[i]]
            reach = columns.reaches[column]
            by_lanes = reach > 1 and missing >= LANES
            while reach >= (LANES if by_lanes else 1):
                for i in range(size):
                    codes[i] += reach * (values[min(codes[i] + reach - 1, last)] < cells[i])
                reach //= 2
            for i in range(size if by_lanes else 0):
                first = min(codes[i], missing - LANES)
                codes[i] = first + count(load(values, first) < cells[i])
            n_missing, n_within = 0, 0
            for i in range(size):
                codes[i] = codes[i] if cells[i] == cells[i] else missing
                n_missing += cells[i] != cells[i]
                n_within += cells[i] <= highest
            if n_within + n_missing * columns.has_missing[column] < size:
                return column
            at = columns.slots[column] * narrow.shape[1] + top + start
            if columns.is_wide[column]:
                for i in range(size):
                    spans(wide)[at + i] = codes[i]
            else:
                for i in range(size):
                    spans(narrow)[at + i] = codes[i]
    return -1
