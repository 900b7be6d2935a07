"""Decides from its values whether a column holds numbers, dates or categories."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bagwood.data.infer.categories import SpellingRules, are_codes, category
from bagwood.data.infer.summary import ColumnSummary
from bagwood.data.limits import MAX_LEVELS
from bagwood.data.parse.cells import BadCell, is_date, is_number
from bagwood.data.parse.dates import may_be_dates, read_dates, with_century
from bagwood.data.parse.numbers import (
    CLOCK,
    MANY_VALUES,
    UNSURE,
    ParseResult,
    common_unit,
    read_numbers,
)
from bagwood.data.parse.styles import parse, styles_of
from bagwood.data.schema import Column
from bagwood.data.source import TableSource
from bagwood.errors import BagwoodError


@dataclass
class InferredColumn:
    column: Column
    note: str = ""
    parsed: ParseResult | None = None
    """For numbers and dates that are written as text."""
    dates: pa.Array | None = None
    """A date column's distinct values as text."""


def infer_column(
    name: str, summary: ColumnSummary, how: SpellingRules, categorical: bool = False
) -> InferredColumn:
    """Raises BadCell for a stray word among numbers or dates."""

    if categorical or pa.types.is_dictionary(summary.kind) or pa.types.is_boolean(summary.kind):
        return InferredColumn(*category(name, summary, how))
    if is_number(summary.kind) or not len(summary.texts):
        return InferredColumn(Column(name))
    if is_date(summary.kind):
        return InferredColumn(Column(name, "date"), dates=summary.texts)
    unit, numbers = "", read_numbers(summary.texts)
    if numbers.bad.any() and (unit := common_unit(summary.texts)):
        numbers = read_numbers(summary.texts, unit)
    if not numbers.present.any():  # Perhaps "-" and "None", which are levels among words.
        return InferredColumn(*category(name, summary, how))
    if are_codes(summary, numbers, unit, how):
        note = f"{name!r} is read as categories, since some of its codes would be equal as numbers."
        return InferredColumn(category(name, summary, how)[0], note)
    if _holds(name, "number", summary, numbers):
        what = "times, in seconds" if unit == CLOCK else f"numbers without their {unit!r}"
        note = f"{name!r} is read as {what}." if unit else ""
        return InferredColumn(Column(name, unit=unit), note, numbers)
    if len(summary.texts) > MANY_VALUES:
        _refuse_mixture(Column(name, unit=unit), summary, numbers)
    if may_be_dates(summary.texts):
        _refuse_mixture(Column(name, "date"), summary, dates := read_dates(summary.texts))
        if _holds(name, "date", summary, dates):
            return InferredColumn(Column(name, "date"), "", dates, summary.texts)
    column, note = category(name, summary, how)
    if 2 * summary.counts[numbers.bad].sum() <= summary.counts[numbers.present].sum():
        word = summary.texts[np.argmax(numbers.bad)].as_py()
        note = f"{name!r} mixes numbers with words such as {word!r}, so it is read as categories."
    return InferredColumn(column, note)


def choose_styles(columns: Sequence[InferredColumn], source: TableSource) -> None:
    """Gives each column its decimal mark, date order and century. Raises `BadCell`.

    The user's option decides first, then the column's own cells, and then the other columns.
    """
    shown: dict[str, set[str]] = {"number": set(), "date": set()}
    for each in columns:
        if each.parsed and each.parsed.style not in ("", UNSURE):
            shown[each.column.kind].add(each.parsed.style)
    for each in columns:
        if parsed := each.parsed:
            column, own = each.column, parsed.style.replace(UNSURE, "")
            common = min(shown[column.kind]) if len(shown[column.kind]) == 1 else ""
            style = source.options.style_for(column) or own or common
            if not style and parsed.style == UNSURE:
                fault = "order" if column.kind == "date" else "decimal"
                if fault == "order" or "," in parsed.example or source.commas_likely:
                    raise BadCell(column.name, parsed.example, fault)
                style = "."
            each.column = column._replace(style=style, grouped=parsed.marks not in ("", style))
        if each.dates is not None:
            each.column, each.note = with_century(each.column, each.dates)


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
