"""Columns that name rows instead of describing them. A forest could only learn them by heart."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from trainer.data.cells import as_floats, as_text, is_date, is_number, plain
from trainer.data.numbers import parse_numbers
from trainer.data.schema import Column
from trainer.data.tally import Tally

LEAST_ROWS = 10

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)($|[\W_])|^(index|key|row[ _.]?(names?|number|num|no)?)$)"
    r"|[a-z](Id|ID)$"
)
_SERIAL_NAME = re.compile(r"(\w{4}id|no|nr|num|number|key|#)\.?$", re.IGNORECASE)
_YEARS = (1500, 2200)


def is_saved_index(name: str) -> bool:
    """Whether it is a name that pandas or Dask makes up for a frame's index."""
    return re.fullmatch(r"Unnamed: 0(\.\d+)?|__\w*index\w*__", name) is not None


def has_identifier_name(name: str) -> bool:
    return _ID_NAME.search(name) is not None


def has_serial_name(name: str) -> bool:
    """A weak sign, since "liquid" and "cell number" show it too."""
    return _SERIAL_NAME.search(name) is not None


def are_serial_numbers(tally: Tally) -> bool:
    """Whether each row has a whole number of its own, and few numbers are skipped."""
    if len(tally.texts) < LEAST_ROWS or tally.counts.max() > 1:
        return False
    values, _ = parse_numbers(tally.texts, ".")
    whole = np.isfinite(values).all() and not (values % 1).any()
    return bool(whole and (not tally.complete or np.ptp(values) < 5 * len(values)))


def mostly_distinct(tally: Tally) -> bool:
    """Whether a column that is named like an identifier is one. A shop's id, say, is a category."""
    values, _ = parse_numbers(tally.texts, ".")
    if is_date(tally.kind) or (values[np.isfinite(values)] % 1).any():
        return False
    return bool(2 * len(tally.texts) > tally.counts.sum() >= LEAST_ROWS)


def is_free_text(column: Column, tally: Tally) -> bool:
    """Whether nearly every row that has a value has one of its own."""
    if column.kind != "category" or len(column.levels) < LEAST_ROWS:
        return False
    unnamed = len(tally.texts) - len(column.levels)
    rows = np.sort(tally.counts)[: len(tally.counts) - max(0, unnamed)].sum()
    return bool(len(column.levels) >= 0.9 * rows)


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
