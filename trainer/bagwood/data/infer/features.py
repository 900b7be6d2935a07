"""Decides which of a file's columns are learned from. Identifiers and empty ones are not."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from bagwood.data.encode.advice import FOR_TRAINING_FILES, explain
from bagwood.data.infer.column_types import (
    InferredColumn,
    SpellingRules,
    check_levels,
    infer_column,
)
from bagwood.data.infer.roles import Roles
from bagwood.data.infer.summary import ColumnSummary
from bagwood.data.limits import MAX_LEVELS
from bagwood.data.names import counted, listed
from bagwood.data.parse import cells
from bagwood.data.parse.numbers import parse_numbers
from bagwood.data.parse.styles import IN_WORDS
from bagwood.data.schema import Column
from bagwood.data.source import TableSource

LEAST_ROWS = 10
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)($|[\W_])|^row[ _.]?names?$)|[a-z](Id|ID)$")
_SERIAL_NAME = re.compile(r"^(index|row)$|(\w{4}id|no|nr|num|number|key|#)\.?$", re.IGNORECASE)
_TIME_NAME = re.compile(
    r"(?i)(^|[\W_])(t|(time|second|minute|hour|day|week|month|quarter|year|period|age)s?)($|[\W_])"
)
_YEARS = (1500, 2200)


@dataclass
class Features:
    """The columns that are learned from, and the names of those that were left out."""

    columns: dict[int, InferredColumn] = field(default_factory=dict)
    """By position in the table."""
    identifiers: list[str] = field(default_factory=list)
    empty: list[str] = field(default_factory=list)

    def notes(self) -> Iterator[str]:
        columns = [inferred.column for inferred in self.columns.values()]
        kinds: Counter[str] = Counter(column.kind for column in columns)
        words = {"number": "of numbers", "category": "of categories", "date": "of dates"}
        words["ordered"] = "of ordered categories"
        brief = ", ".join(f"{kinds[kind]:,} {word}" for kind, word in words.items() if kinds[kind])
        yield f"Learning from {counted(len(columns), 'column')}: {brief} (--categorical overrides)."
        if kinds["category"]:
            yield f"Categories: {listed([c.name for c in columns if c.kind == 'category'])}."
        for column in (column for column in columns if column.kind == "date"):
            order = IN_WORDS.get(column.style)
            how = f", read {order} (--date-order overrides)" if order else ""
            yield f"Dates: {column.name!r}{how}."
        if any(column.style == "," for column in columns):
            yield "Numbers are read with a decimal comma (--decimal overrides)."
        yield from [inferred.note for inferred in self.columns.values() if inferred.note][:20]
        if self.identifiers:
            yield f"Left out as identifiers: {listed(self.identifiers, 20)} (--keep overrides)."
        if self.empty:
            yield f"Left out as empty: {listed(self.empty)}."


def find_features(source: TableSource, every_row: TableSource, roles: Roles) -> Features:
    """Infers each feature from `source`, which has only the rows with a target.

    A column that counts the rows shows that only in `every_row`.
    """
    features, counters = Features(), {}
    head = every_row.head.slice(0, 100)
    for position in roles.features:
        name, categorical = source.names[position], position in roles.categorical
        kept, inferred = categorical or position in roles.keep, InferredColumn(Column(name))
        if position < source.block_width and not categorical:
            features.columns[position] = inferred
            continue
        row_names = source.has_row_names and position == 0
        suspect = not kept and (row_names or is_named_like_id(name))
        if position not in source.dtypes or categorical or suspect:
            summary = ColumnSummary.of(source.chunks(position))
            how = SpellingRules.of(source, categorical)
            try:
                inferred = infer_column(name, summary, how, categorical)
            except cells.BadCell as cell:
                inferred = infer_column(name, summary, how, categorical=True)
                if not (suspect and is_identifier(inferred.column, summary, row_names)):
                    batches = source.batches([position])
                    raise explain(cell, position, batches, FOR_TRAINING_FILES) from None
            decimal = inferred.parsed.style if inferred.parsed else "."
            if not kept and is_identifier(inferred.column, summary, row_names, decimal):
                features.identifiers.append(name)
                continue
            untyped = inferred.column.kind == "number" and not inferred.parsed
            if not kept and untyped and not len(cells.quantity_text(summary.texts).drop_null()):
                features.empty.append(name)
                continue
            check_levels(inferred.column, summary)
        features.columns[position] = inferred
        if not kept and may_count_rows(name) and counts_rows([head.column(position)]):
            counters[position] = name
    for position, name in counters.items():
        # As the only column, a count is what the user means to learn from.
        if len(features.columns) > 1 and counts_rows(every_row.chunks(position)):
            del features.columns[position]
            features.identifiers.append(name)
    return features


def is_saved_index(name: str) -> bool:
    """Whether it is a name that pandas or Dask makes up for a frame's index."""
    return re.fullmatch(r"Unnamed: 0(\.\d+)?|__\w*index\w*__", name) is not None


def is_named_like_id(name: str) -> bool:
    """Whether the name is reason enough to look at every value of a column of numbers."""
    return bool(is_saved_index(name) or _ID_NAME.search(name) or _SERIAL_NAME.search(name))


def is_identifier(
    column: Column, summary: ColumnSummary, row_names: bool, decimal: str = "."
) -> bool:
    """Whether a column names its rows, so that a forest could only learn it by heart.

    Dates, fractions and amounts never do. `row_names` is true for a first column with no name.
    """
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
    filled = summary.counts[cells.flags(cells.quantity_text(summary.texts).is_valid())].sum()
    most = 2 * filled > summary.counts.sum() + summary.nulls or n_values > MAX_LEVELS
    return bool(most and n_values >= max(LEAST_ROWS, 0.9 * filled))


def may_count_rows(name: str) -> bool:
    """False for a name such as day, under which 1, 2, 3 say when each row was measured."""
    return _TIME_NAME.search(name) is None


def counts_rows(chunks: Iterable[pa.Array]) -> bool:
    """Whether the values are 0, 1, 2 or 1, 2, 3 or 1001, 1002, 1003, but not ages or years."""
    first, seen = None, 0
    for chunk in filter(len, map(cells.plain, chunks)):
        if cells.is_number(chunk.type):
            values = cells.as_floats(chunk)
        elif pa.types.is_string(chunk.type) or pa.types.is_large_string(chunk.type):
            if not (chunk[0].as_py() or "").strip().partition(".")[0].isdecimal():
                return False
            values, _ = parse_numbers(cells.as_text(chunk), ".")
        else:
            return False
        first = values[0] if first is None else first
        likely = first in (0, 1) or (first >= 1000 and not _YEARS[0] < first < _YEARS[1])
        if not likely or (values != first + seen + np.arange(len(values))).any():
            return False
        seen += len(values)
    return seen >= LEAST_ROWS
