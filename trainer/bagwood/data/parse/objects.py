"""Converts a column of pandas or NumPy, whatever it holds, to an Arrow array."""

from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bagwood.data.parse.cells import as_text
from bagwood.errors import BagwoodError


class CellTypeError(BagwoodError, TypeError):
    """scikit-learn's conventions ask for a TypeError here."""


def to_arrow(values: Any, quantity: bool = False) -> pa.Array:
    """One column of any dtype. Values of mixed types become text.

    In a `quantity`, a float among text is written so that no decimal mark can misread it.
    """
    if getattr(values.dtype, "kind", "") == "c":
        raise BagwoodError("Complex data not supported. Give the two parts as two columns.")
    if isinstance(values.dtype, pd.PeriodDtype):
        values = pd.Series(values).dt.to_timestamp()
    elif isinstance(values.dtype, pd.SparseDtype):
        values = values.to_numpy()
    elif isinstance(values.dtype, pd.CategoricalDtype):
        coded = getattr(values, "array", values)
        levels = as_text(to_arrow(plain_array(coded.categories.array)))
        indices = pa.array(coded.codes, mask=coded.codes < 0)
        return pa.DictionaryArray.from_arrays(indices, levels, ordered=coded.ordered)
    elif isinstance(values.dtype, pd.IntervalDtype) or values.dtype.kind == "T":
        values = values.astype(object)
    try:
        cells = pa.array(values, from_pandas=True)
        # Arrow takes the first value's type, which would cut the times from later ones.
        cut = pa.types.is_date(cells.type) and any(isinstance(v, datetime) for v in values)
        if not (cut or isinstance(cells.type, pa.BaseExtensionType)):
            return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    for value in values:
        if isinstance(value, dict | list | set | np.ndarray):
            raise CellTypeError(
                f"A cell holds a {type(value).__name__}, but each argument must be a string or a "
                "real number, a date or a missing value."
            )
    absent = np.asarray(pd.isna(values))
    return pa.array([_text(value, quantity) for value in values], pa.string(), mask=absent)


def plain_array(array: Any) -> Any:
    """The NumPy array inside a pandas array that only wraps one."""
    return np.asarray(array) if type(array) is pd.arrays.NumpyExtensionArray else array


def _text(value: Any, quantity: bool) -> str:
    if not isinstance(value, float | np.floating):
        return str(value)
    if value.is_integer():
        return str(int(value))
    return f"{value:.17e}" if quantity else str(value)
