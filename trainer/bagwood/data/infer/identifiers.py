"""Columns that name rows instead of describing them. A forest could only learn them by heart."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from bagwood.data.infer.summary import ColumnSummary
from bagwood.data.limits import MAX_LEVELS
from bagwood.data.parse.cells import as_floats, as_text, flags, is_number, plain, quantity_text
from bagwood.data.parse.numbers import parse_numbers
from bagwood.data.schema import Column

LEAST_ROWS = 10

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)($|[\W_])|^row[ _.]?names?$)|[a-z](Id|ID)$")
_SERIAL_NAME = re.compile(r"^(index|row)$|(\w{4}id|no|nr|num|number|key|#)\.?$", re.IGNORECASE)
_TIME_NAME = re.compile(
    r"(?i)(^|[\W_])(t|(time|second|minute|hour|day|week|month|quarter|year|period|age)s?)($|[\W_])"
)
_YEARS = (1500, 2200)


def is_saved_index(name: str) -> bool:
    """Whether it is a name that pandas or Dask makes up for a frame's index."""
    return re.fullmatch(r"Unnamed: 0(\.\d+)?|__\w*index\w*__", name) is not None


def is_named_like_id(name: str) -> bool:
    """Whether the name is reason enough to look at every value of a column of numbers."""
    return bool(is_saved_index(name) or _ID_NAME.search(name) or _SERIAL_NAME.search(name))


def is_identifier(
    column: Column, summary: ColumnSummary, row_names: bool, decimal: str = "."
) -> bool:
    """Dates, fractions and amounts never are. `row_names` is for a first column with no name."""
    named = row_names or is_saved_index(column.name) or _ID_NAME.search(column.name) is not None
    if column.kind == "category":
        # A categorical type says that the values are levels, unless there are too many for that.
        is_free = not column.declared or len(column.levels) > MAX_LEVELS
        return (named or is_free) and _names_each_row(len(column.levels), summary)
    if column.kind != "number" or column.unit or not (named or _SERIAL_NAME.search(column.name)):
        return False
    values, _ = parse_numbers(summary.texts, decimal)
    counts, values = summary.counts[np.isfinite(values)], values[np.isfinite(values)]
    if not len(values) or (values % 1).any():
        return False
    if _YEARS[0] < values.min() and values.max() < _YEARS[1] and not _ID_NAME.search(column.name):
        return False
    if named:
        return is_saved_index(column.name) or _names_each_row(len(values), summary)
    # "liquid" and "index" may be measurements, so these must be serial numbers with few skipped.
    dense = not summary.complete or np.ptp(values) < 2 * len(values)
    return bool(counts.max() == 1 and dense and _names_each_row(len(values), summary))


def _names_each_row(n_values: int, summary: ColumnSummary) -> bool:
    """Whether most rows have a value, and nearly all of those have their own."""
    filled = summary.counts[flags(quantity_text(summary.texts).is_valid())].sum()
    most = 2 * filled > summary.counts.sum() + summary.nulls or n_values > MAX_LEVELS
    return bool(most and n_values >= max(LEAST_ROWS, 0.9 * filled))


def may_count_rows(name: str) -> bool:
    """Days 1, 2, 3 say when each row was measured."""
    return _TIME_NAME.search(name) is None


def counts_rows(chunks: Iterable[pa.Array]) -> bool:
    """Whether the values are 0, 1, 2 or 1, 2, 3 or 1001, 1002, 1003, but not ages or years."""
    first, seen = None, 0
    for chunk in filter(len, map(plain, chunks)):
        if is_number(chunk.type):
            values = as_floats(chunk)
        elif pa.types.is_string(chunk.type) or pa.types.is_large_string(chunk.type):
            if not (chunk[0].as_py() or "").strip().partition(".")[0].isdecimal():
                return False
            values, _ = parse_numbers(as_text(chunk), ".")
        else:
            return False
        first = values[0] if first is None else first
        likely = first in (0, 1) or (first >= 1000 and not _YEARS[0] < first < _YEARS[1])
        if not likely or (values != first + seen + np.arange(len(values))).any():
            return False
        seen += len(values)
    return seen >= LEAST_ROWS
