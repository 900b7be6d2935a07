"""The values that partial dependence tries in a column, as the user and the trees each see them."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.data.memory import matrix_for
from bagwood.data.names import find_names, listed
from bagwood.data.schema import Column, Schema
from bagwood.errors import BagwoodError
from bagwood.explain.blocks import Floats

_ENDS = np.array([0.05, 0.95])
_DAY = 86_400


def column_number(schema: Schema, column: Any) -> int:
    """Finds one of the model's columns, by name or by position."""
    if isinstance(column, Integral) and not isinstance(column, bool):
        if not 0 <= int(column) < len(schema.columns):
            raise BagwoodError(
                f"The model's columns are numbered 0 to {len(schema.columns) - 1}, not {column}."
            )
        return int(column)
    if (found := find_names([str(column)], schema.names)[0]) is None:
        raise BagwoodError(f"The model has no column {column!r}. It has {listed(schema.names)}.")
    return found


def default_grid(column: Column, values: NDArray[Any], resolution: int) -> Floats:
    """At most `resolution` values to try, given the column's `values` in some encoded rows."""
    if 0 < len(column.levels) <= resolution:
        return np.arange(len(column.levels), dtype=np.float64)
    values = np.asarray(values, np.float64)  # A lazy column is read only if it is needed.
    values = np.sort(values[np.isfinite(values)])
    if not len(values):
        raise BagwoodError(f"{column.name!r} has no value in X to make a grid from. Give `grid`.")
    distinct, counts = np.unique(values, return_counts=True)
    if column.levels:
        return np.sort(distinct[np.argsort(-counts, kind="stable")[:resolution]])
    if len(distinct) < resolution:
        return distinct
    # Cunnane's percentiles, which scikit-learn's grid has too.
    places = np.clip((len(values) + 0.2) * _ENDS - 0.6, 0, len(values) - 1)
    below, above = values[np.floor(places).astype(int)], values[np.ceil(places).astype(int)]
    low, high = below + (above - below) * (places % 1)
    if low == high:
        low, high = distinct[0], distinct[-1]
    grid = np.linspace(low, high, resolution)
    if column.kind == "date":
        per_day = _DAY if (distinct % 1).any() else 1
        return np.unique(np.rint(grid * per_day) / per_day)
    return grid


def given_grid(schema: Schema, number: int, given: Sequence[Any]) -> Floats:
    """Reads a user's values as the cells of that column would be read."""
    import pandas as pd

    column = schema.columns[number]
    if np.ndim(given) != 1 or not len(given):
        raise BagwoodError(f"The grid of {column.name!r} must be a list of values, not {given!r}.")
    cells = pd.Series(given)
    alone = replace(schema, columns=(column,), named=True)
    values = matrix_for(alone, cells.to_frame(column.name))[:, 0].astype(np.float64)
    if column.levels and len(unseen := cells[np.isnan(values) & cells.notna()]):
        raise BagwoodError(
            f"Training saw no {str(unseen.iloc[0])!r} in {column.name!r}, only "
            f"{listed(column.levels)}. Write None for a missing value."
        )
    return values


def as_shown(column: Column, values: NDArray[Any]) -> NDArray[Any]:
    """Encoded values in the user's terms: levels, with None for a gap, or dates, or numbers."""
    if column.levels:
        codes = np.where(np.isnan(values), -1, values).astype(int)
        return np.array([*column.levels, None], object)[codes]
    if column.kind == "date":
        return np.rint(values * float(_DAY)).astype("datetime64[s]")
    return values
