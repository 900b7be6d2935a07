"""A short cut for the usual frame, which needs no style chosen, no warning and no advice.

Such a frame has the model's columns by name, and holds its numbers and dates as such. On any other
the short cut gives up, and the `Encoder` reads it. Planning that takes as long as predicting
hundreds of rows.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bagwood.data.encode.encoder import encode_cells
from bagwood.data.io.pandas_private import column_array
from bagwood.data.names import distinct_names, find_names
from bagwood.data.parse.cells import check_flat
from bagwood.data.parse.levels import exact_levels
from bagwood.data.parse.objects import to_arrow
from bagwood.data.schema import Column, Schema

_FEW_ROWS = 16
_MANY_COLUMNS = 2000
_WHOLE_LIMIT = 10**6
"""Below this, Arrow spells a whole float as it does an integer."""


def encode_plain_frame(schema: Schema, X: Any) -> NDArray[np.float64] | None:
    """The matrix that the encoder would give, or None."""
    if not isinstance(X, pd.DataFrame) or schema.missing or not schema.named or not len(X):
        return None
    if schema.all_numbers and (len(X) > _FEW_ROWS or len(schema.columns) > _MANY_COLUMNS):
        return None  # The encoder takes those as one block, in their own dtype.
    labels = tuple(X.columns.tolist())
    if set(map(type, labels)) != {str}:
        return None
    positions = _positions((*schema.names, *schema.target_names), labels)
    matrix = np.empty((len(schema.columns), len(X)))
    for index, (column, position) in enumerate(zip(schema.columns, positions, strict=False)):
        read = _levels if column.levels else _quantities
        if position is None or (values := read(column, column_array(X, position))) is None:
            return None
        matrix[index] = values
    return matrix.T


@lru_cache(maxsize=16)
def _positions(wanted: tuple[str, ...], labels: tuple[str, ...]) -> list[int | None]:
    return find_names(wanted, distinct_names(labels))


def _quantities(column: Column, cells: Any) -> Any:
    if column.unit:
        return None
    if column.kind == "date":
        return encode_cells(column, to_arrow(cells)) if cells.dtype.kind == "M" else None
    if not isinstance(cells, np.ndarray):
        is_nullable = isinstance(cells, pd.arrays.IntegerArray | pd.arrays.FloatingArray)
        return cells.to_numpy(float, na_value=np.nan) if is_nullable else None
    if cells.dtype.kind == "O":
        return cells if all(cell is None or type(cell) is float for cell in cells) else None
    return cells if cells.dtype.kind in "biuf" and cells.itemsize <= 8 else None


def _levels(column: Column, cells: Any) -> Any:
    """None if no cell has a known level, since that may call for a warning."""
    if len(cells) <= _FEW_ROWS:
        if codes := _exact_codes(column, [cells[row] for row in range(len(cells))]):
            return codes
    elif (
        isinstance(cells, pd.Categorical)
        and len(cells.categories) <= len(cells)
        and (codes := _exact_codes(column, cells.categories.tolist()))
    ):
        return np.array([*codes, np.nan]).take(cells.codes)
    check_flat(column.name, converted := to_arrow(cells))
    values = encode_cells(column, converted)
    return None if np.isnan(values).all() else values


def _exact_codes(column: Column, cells: list[Any]) -> list[float] | None:
    """None unless each cell is a gap, or is spelled just as in training."""
    levels, codes = exact_levels(column.levels), list[float]()
    is_one_type = len(cells) == 1 or len(set(map(type, cells))) == 1
    for cell in cells:
        if not isinstance(cell, str):
            if cell is None or cell is pd.NA or (isinstance(cell, float) and np.isnan(cell)):
                codes.append(np.nan)
                continue
            cell = _text(cell) if is_one_type else None  # A mixture is spelled otherwise.
        if (code := levels.get(cell, -1)) < 0:
            return None
        codes.append(code)
    return codes


def _text(cell: Any) -> str | None:
    """A truth or a whole number as Arrow spells it."""
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    is_number = isinstance(cell, int | float | np.integer) and not isinstance(cell, np.timedelta64)
    is_whole = is_number and -_WHOLE_LIMIT < cell < _WHOLE_LIMIT and cell == int(cell)
    return f"{cell:.0f}" if is_whole else None
