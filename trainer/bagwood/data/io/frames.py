"""NumPy arrays and pandas frames as sources, and their columns as a schema."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bagwood.data.arrays import unmasked
from bagwood.data.names import distinct_names
from bagwood.data.parse.objects import to_arrow
from bagwood.data.schema import Schema, made_up_names
from bagwood.data.source import MemoryPart, RowBatch, TableSource


def frame_names(frame: pd.DataFrame) -> tuple[list[str], bool]:
    """The names, and whether they are real ones. pandas' own 0, 1, 2 and so on are not."""
    labels = frame.columns.tolist()
    if labels == list(range(len(labels))):
        return made_up_names(len(labels)), False
    return distinct_names(map(str, labels)), True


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

    def __init__(self, get: Callable[[int], Any], width: int) -> None:
        self._get, self._width = get, width
        self.quantities: set[int] = set()

    def __contains__(self, position: object) -> bool:
        return position in range(self._width)

    def __missing__(self, position: int) -> pa.Array:
        return self.setdefault(position, to_arrow(self._get(position), position in self.quantities))


def frame_source(X: Any, first_row: int = 0) -> TableSource:
    """`X` is a DataFrame or a two-dimensional array."""
    n_rows, width = X.shape
    if isinstance(X, pd.DataFrame):
        (names, named), dtypes = frame_names(X), numeric_dtypes(X.dtypes)
        columns = _LazyColumns(lambda position: X.iloc[:, position], width)
        plain = width == len(dtypes) and all(isinstance(d, np.dtype) for d in set(X.dtypes))
        block = X.to_numpy() if plain else None
    else:
        X = unmasked(X)
        names, named, dtypes = made_up_names(width), False, numeric_dtypes([X.dtype] * width)
        columns = _LazyColumns(lambda position: np.ascontiguousarray(X[:, position]), width)
        block = X if dtypes else None
    batch = RowBatch(columns, "Row", first_row + np.arange(n_rows), block)
    source = TableSource(
        name="X", names=names, named=named, parts=[MemoryPart(batch)], dtypes=dtypes
    )
    source.head, source.typed_text = batch, True
    return source


def new_frame_source(X: Any, schema: Schema) -> TableSource:
    """Rows to predict. pandas' own labels are names after all, if they changed places."""
    source = frame_source(X)
    if isinstance(X, pd.DataFrame) and source.named != schema.named:
        numbers = list(map(str, range(len(source.names))))
        if schema.named and set(schema.names) <= set(numbers):
            source.names, source.named = numbers, True
        elif len(numbers) == len(schema.names) and source.named and {*source.names} == {*numbers}:
            source.names = [schema.names[int(name)] for name in source.names]
    return source


def expect_quantities(source: TableSource, positions: Iterable[int]) -> None:
    """Says which columns of a frame source hold numbers, before any is read."""
    columns = source.head.columns
    assert isinstance(columns, _LazyColumns)
    columns.quantities.update(positions)
