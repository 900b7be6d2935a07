"""Presents a NumPy array or a pandas DataFrame as a table."""

from collections.abc import Callable, Container, Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bagwood.data.arrays import unmasked
from bagwood.data.io.pandas_private import column_array
from bagwood.data.names import distinct_names
from bagwood.data.parse.objects import to_arrow
from bagwood.data.schema import made_up_names
from bagwood.data.source import CellBatch, MemoryPart, TableSource
from bagwood.sparse import Rows, SparseRows


def numeric_dtypes(dtypes: Iterable[Any]) -> dict[int, np.dtype[Any]]:
    found = {}
    for position, dtype in enumerate(dtypes):
        if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
            found[position] = np.dtype(np.float32) if dtype == np.float16 else dtype
        elif getattr(dtype, "kind", "O") in "iuf":  # A nullable type.
            found[position] = np.dtype(np.float64)
    return found


class _LazyColumns(dict[int, pa.Array]):
    """Converts a column when it is asked for, so that those not needed may hold anything."""

    def __init__(self, convert: Callable[[int], pa.Array]) -> None:
        self._convert = convert

    def __contains__(self, position: object) -> bool:
        return True

    def __missing__(self, position: int) -> pa.Array:
        return self.setdefault(position, self._convert(position))


def _as_block(frame: pd.DataFrame) -> Rows | None:
    """A frame of numbers as one matrix, if its columns are all plain or all leave out zeros."""
    dtypes = set(frame.dtypes)
    if all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return frame.to_numpy()
    if all(isinstance(d, pd.SparseDtype) and str(d.fill_value) in ("0", "0.0") for d in dtypes):
        return SparseRows.of(frame.sparse.to_coo()).dense_if_quicker()
    return None


def frame_source(X: Any, quantities: Container[int] = ()) -> TableSource:
    """A DataFrame or a two-dimensional array as a table of one batch.

    `quantities` are the positions of the columns that are known to hold numbers or dates.
    """
    n_rows, width = X.shape
    if is_frame := isinstance(X, pd.DataFrame):
        labels, dtypes = X.columns.tolist(), numeric_dtypes(X.dtypes)
        named = labels != list(range(width))  # pandas' own 0, 1, 2 and so on are no names.
        block = _as_block(X) if width == len(dtypes) else None
    else:
        X, named = X if isinstance(X, SparseRows) else unmasked(X), False
        dtypes = numeric_dtypes([X.dtype] * width)
        block = X if dtypes else None

    def convert(position: int) -> pa.Array:
        values = column_array(X, position) if is_frame else np.ascontiguousarray(X[:, position])
        return to_arrow(values, position in quantities)

    names = distinct_names(map(str, labels)) if named else made_up_names(width)
    batch = CellBatch(_LazyColumns(convert), "Row", np.arange(n_rows), block)
    source = TableSource(name="X", names=names, named=named, dtypes=dtypes, typed_text=True)
    source.parts, source.head = [MemoryPart(batch)], batch
    return source
