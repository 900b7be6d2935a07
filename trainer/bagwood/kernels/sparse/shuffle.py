"""Shuffles each column of sparse rows in turn, and routes only the rows that this changes."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.jit import kernel
from bagwood.kernels.sample import shuffled_order
from bagwood.kernels.simd.span import Span, frozen
from bagwood.sparse import SparseRows

Leaves = NDArray[np.uint32]

_TILE_ENTRIES = 2**19


def shuffled_leaves(
    route: Callable[[SparseRows], Leaves], X: SparseRows, usual: Leaves, state: NDArray[np.uint64]
) -> Iterator[tuple[int, Leaves]]:
    """Yields each column whose shuffle moves some row from its `usual` leaf, with all rows' leaves.

    Each column takes one `shuffled_order` from `state`, as it does in a dense table.
    """
    csc = X.csr.tocsc()
    columns, rows = np.empty((2, 2 * csc.nnz), np.int32)
    values, leaves = np.empty(2 * csc.nnz), np.empty(2 * csc.nnz, np.uint32)
    by_column = frozen(csc.indptr, np.int64), frozen(csc.indices, np.int32), frozen(csc.data, float)
    count = _list_changes(state, *by_column, np.zeros(len(X)), columns, rows, values)
    step = max(_TILE_ENTRIES * len(X) // (csc.nnz + len(X)), 1)
    for first in range(0, count, step):
        part = slice(first, min(first + step, count))
        leaves[part] = route(_with_cells(X[rows[part]], columns[part], values[part]))[0]
    moved = np.flatnonzero(leaves[:count] != usual[rows[:count]])
    for changes in np.split(moved, np.flatnonzero(np.diff(columns[moved])) + 1):
        if len(changes):
            shuffled = usual.copy()
            shuffled[rows[changes]] = leaves[changes]
            yield int(columns[changes[0]]), shuffled


def _with_cells(X: SparseRows, columns: NDArray[np.int32], values: Span) -> SparseRows:
    """Gives each row a new value in one column."""
    csr = X.csr
    others = np.where(csr.indices == columns.repeat(np.diff(csr.indptr)), 0, csr.data)
    new = type(csr)((values, columns, np.arange(len(X) + 1)), csr.shape)
    return SparseRows(X.with_values(others).csr + new)


@kernel
def _list_changes(
    state: NDArray[np.uint64],
    starts: Span,
    rows: Span,
    values: Span,
    cells: Span,
    new_columns: Span,
    new_rows: Span,
    new_values: Span,
) -> int:
    """Lists the cells that the shuffles change, and counts them. `cells` is a column of zeros."""
    count = 0
    for column in range(len(starts) - 1):
        order = shuffled_order(state, len(cells))
        for entry in range(starts[column], starts[column + 1]):
            cells[rows[entry]] = values[entry]
        for row in range(len(cells) if starts[column] < starts[column + 1] else 0):
            if cells[order[row]] != cells[row]:
                new_columns[count], new_rows[count] = column, row
                new_values[count] = cells[order[row]]
                count += 1
        for entry in range(starts[column], starts[column + 1]):
            cells[rows[entry]] = 0.0
    return count
