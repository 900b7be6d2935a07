"""Decides from its values whether a column holds numbers, dates or categories."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from bagwood.data.encode.advice import FOR_ARRAYS, explain
from bagwood.data.infer.categories import SpellingRules, are_codes, category
from bagwood.data.infer.summary import ColumnSummary
from bagwood.data.limits import MAX_LEVELS
from bagwood.data.parse.cells import BadCell, check_flat, is_date, is_number
from bagwood.data.parse.dates import may_be_dates, read_dates, with_century
from bagwood.data.parse.numbers import CLOCK, MANY_VALUES, ParseResult, common_unit, read_numbers
from bagwood.data.parse.styles import StyleOptions, parse, styles_of
from bagwood.data.schema import Column, NumberColumns
from bagwood.data.source import TableSource
from bagwood.errors import BagwoodError


@dataclass(frozen=True)
class InferredColumn:
    column: Column
    parsed: ParseResult | None = None
    """For numbers and dates that are written as text."""
    note: str = ""
    dates: pa.Array | None = None
    """A date column's distinct values as text."""


def infer_column(
    name: str, summary: ColumnSummary, how: SpellingRules, categorical: bool = False
) -> InferredColumn:
    """Raises BadCell for a stray word among numbers or dates."""

    def as_category() -> InferredColumn:
        column, note = category(name, summary, how)
        return InferredColumn(column, note=note)

    if categorical or pa.types.is_dictionary(summary.kind) or pa.types.is_boolean(summary.kind):
        return as_category()
    if is_number(summary.kind) or not len(summary.texts):
        return InferredColumn(Column(name))
    if is_date(summary.kind):
        return InferredColumn(Column(name, "date"), dates=summary.texts)
    unit, numbers = "", read_numbers(summary.texts)
    if numbers.bad.any() and (unit := common_unit(summary.texts)):
        numbers = read_numbers(summary.texts, unit)
    if not numbers.present.any():  # Perhaps "-" and "None", which are levels among words.
        return as_category()
    if are_codes(summary, numbers, unit, how):
        note = f"{name!r} is read as categories, since some of its codes would be equal as numbers."
        return replace(as_category(), note=note)
    if _holds(name, "number", summary, numbers):
        what = "times, in seconds" if unit == CLOCK else f"numbers without their {unit!r}"
        note = f"{name!r} is read as {what}." if unit else ""
        return InferredColumn(Column(name, unit=unit), numbers, note)
    if len(summary.texts) > MANY_VALUES:
        _refuse_mixture(Column(name, unit=unit), summary, numbers)
    if may_be_dates(summary.texts):
        _refuse_mixture(Column(name, "date"), summary, dates := read_dates(summary.texts))
        if _holds(name, "date", summary, dates):
            return InferredColumn(Column(name, "date"), dates, dates=summary.texts)
    inferred = as_category()
    if 2 * summary.counts[numbers.bad].sum() <= summary.counts[numbers.present].sum():
        word = summary.texts[np.argmax(numbers.bad)].as_py()
        note = f"{name!r} mixes numbers with words such as {word!r}, so it is read as categories."
        return InferredColumn(inferred.column, note=note)
    return inferred


def settle(
    inferred_columns: Mapping[int, InferredColumn], styles: StyleOptions
) -> dict[int, InferredColumn]:
    """With each column's decimal mark, date order and century. Raises BadCell."""
    columns = styles.settle(
        {p: (f.column, f.parsed) for p, f in inferred_columns.items() if f.parsed}
    )
    settled = dict(inferred_columns)
    for position, inferred in inferred_columns.items():
        if inferred.dates is not None:
            column, note = with_century(columns.get(position, inferred.column), inferred.dates)
            settled[position] = replace(inferred, column=column, note=note)
        elif position in columns:
            settled[position] = replace(inferred, column=columns[position])
    return settled


def check_levels(column: Column, summary: ColumnSummary) -> None:
    if column.levels and (len(column.levels) > MAX_LEVELS or not summary.complete):
        raise BagwoodError(
            f"The column {column.name!r} has more than {MAX_LEVELS:,} levels, which is the limit. "
            "Leave it out, or merge its rare levels."
        )


def _refuse_mixture(column: Column, summary: ColumnSummary, parsed: ParseResult) -> None:
    """Cells that all are numbers or dates, in more than one style, are no categories."""
    misfits = summary.texts.filter(parsed.bad)
    for cells in (misfits[:20], misfits):  # A first look spares words the parsing.
        bad = [parse(column, cells, style)[1] for style in styles_of(column)]
        if not len(cells) or np.logical_and.reduce(bad).any():
            return
    raise BadCell(column.name, misfits[0].as_py(), f"mixed {column.kind}s")


def _holds(name: str, fault: str, summary: ColumnSummary, parsed: ParseResult) -> bool:
    """Whether all cells fit. Those that don't are strays, unless the column is one of codes."""
    if not parsed.bad.any():
        return True
    n_bad, n_present = summary.counts[parsed.bad].sum(), summary.counts[parsed.present].sum()
    if 2 * n_bad > n_present:
        return False
    rare = n_bad <= max(1, 0.05 * n_present)
    measures = (parsed.present & ~parsed.bad).sum() > MANY_VALUES and parsed.bad.sum() <= 10
    if rare or measures:
        raise BadCell(name, summary.texts[np.argmax(parsed.bad)].as_py(), fault)
    return False


def summarise_columns(source: TableSource) -> dict[int, ColumnSummary]:
    """For the columns that are not stored as numbers."""
    summaries = {}
    for position in (p for p in range(len(source.names)) if p not in source.dtypes):
        chunks = [batch.column(position) for batch in source.batches([position])]
        for cells in chunks:
            check_flat(source.names[position], cells)
        summaries[position] = ColumnSummary.of(chunks)
    return summaries


def infer_columns(
    names: Sequence[str], summaries: dict[int, ColumnSummary], source: TableSource | None = None
) -> Sequence[Column]:
    """Every column is kept. `source` serves to say in which row a bad cell is."""
    if not summaries:
        return NumberColumns(names)
    columns = list(NumberColumns(names))
    try:
        how = SpellingRules(typed=True)
        inferred_columns = settle(
            {p: infer_column(names[p], t, how) for p, t in summaries.items()}, StyleOptions()
        )
    except BadCell as cell:
        position = names.index(cell.column)
        batches = source.batches([position]) if source else ()
        raise explain(cell, position, batches, FOR_ARRAYS) from None
    for position, inferred in inferred_columns.items():
        check_levels(inferred.column, summaries[position])
        columns[position] = inferred.column
    return tuple(columns)
