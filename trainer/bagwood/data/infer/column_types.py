"""Decides whether a column holds numbers, dates or categories, and how its text is read.

This is where the types of a CSV's columns are decided, and those of text in any other table. Start
at `infer_column`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bagwood.data.infer.summary import ColumnSummary
from bagwood.data.limits import MAX_LEVELS
from bagwood.data.names import fold, listed
from bagwood.data.parse.cells import MISSING, NO_QUANTITY, BadCell, flags, is_date, is_number
from bagwood.data.parse.dates import may_be_dates, read_dates, with_century
from bagwood.data.parse.levels import find_levels, sorted_levels
from bagwood.data.parse.numbers import (
    CLOCK,
    MANY_VALUES,
    UNSURE,
    ParseResult,
    common_unit,
    has_thousands_mark,
    parse_numbers,
    read_numbers,
)
from bagwood.data.parse.styles import parse, styles_of
from bagwood.data.schema import Column
from bagwood.data.source import TableSource
from bagwood.errors import BagwoodError

_FEW_TEXTS = 200


@dataclass(frozen=True)
class SpellingRules:
    """How far a column's text may be tidied. The more the user declared, the less it is."""

    typed: bool = False
    """The values of a text type are never merged, with each other or with its gaps."""
    usual_marks: bool = True
    """Whether NA and the like are missing."""
    merge_case: bool = True

    @classmethod
    def of(cls, source: TableSource, categorical: bool = False) -> "SpellingRules":
        return cls(source.typed_text, not source.marks, not categorical)

    def for_labels(self) -> "SpellingRules":
        """The rules for labels. A missing one drops its row, so NA in typed text stays a label."""
        return replace(self, usual_marks=self.usual_marks and not self.typed)


@dataclass
class InferredColumn:
    """A column's type, with a note for the user and what `choose_styles` needs to finish it."""

    column: Column
    note: str = ""
    parsed: ParseResult | None = None
    """For numbers and dates that are written as text."""
    texts: pa.Array | None = None
    """The distinct values of a column of dates, or of numbers that are written as text."""


def infer_column(
    name: str, summary: ColumnSummary, how: SpellingRules, categorical: bool = False
) -> InferredColumn:
    """Decides a column's type from its distinct values.

    A column that is stored with a type keeps it. Text is numbers if every value is a number or
    missing, dates if every value is a date or missing, and otherwise categories. A few stray
    words among numbers or dates raise `BadCell`, so that a slip does not change the type.
    """

    if categorical or pa.types.is_dictionary(summary.kind) or pa.types.is_boolean(summary.kind):
        return InferredColumn(*category(name, summary, how))
    if is_number(summary.kind) or not len(summary.texts):
        return InferredColumn(Column(name))
    if is_date(summary.kind):
        return InferredColumn(Column(name, "date"), texts=summary.texts)
    if _are_words(summary.texts):
        return InferredColumn(*category(name, summary, how))
    unit, numbers = "", read_numbers(summary.texts)
    if numbers.bad.any() and (unit := common_unit(summary.texts)):
        numbers = read_numbers(summary.texts, unit)
    if not numbers.present.any():  # Perhaps "-" and "None", which are levels among words.
        return InferredColumn(*category(name, summary, how))
    if stays_text(summary, numbers, unit, how):
        note = f"{name!r} is read as categories, since some of its codes would be equal as numbers."
        return InferredColumn(category(name, summary, how)[0], note)
    if _all_cells_parse(name, "number", summary, numbers):
        what = "times, in seconds" if unit == CLOCK else f"numbers without their {unit!r}"
        note = f"{name!r} is read as {what}." if unit else ""
        return InferredColumn(Column(name, unit=unit), note, numbers, summary.texts)
    if len(summary.texts) > MANY_VALUES:
        _refuse_mixture(Column(name, unit=unit), summary, numbers)
    if may_be_dates(summary.texts):
        _refuse_mixture(Column(name, "date"), summary, dates := read_dates(summary.texts))
        if _all_cells_parse(name, "date", summary, dates):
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
            grouped = column.kind == "number" and has_thousands_mark(each.texts, parsed, style)
            each.column = column._replace(style=style, grouped=grouped)
        if each.column.kind == "date":
            each.column, each.note = with_century(each.column, each.texts)


def check_levels(column: Column, summary: ColumnSummary) -> None:
    if column.levels and (len(column.levels) > MAX_LEVELS or not summary.complete):
        raise BagwoodError(
            f"The column {column.name!r} has more than {MAX_LEVELS:,} levels, which is the limit. "
            "Leave it out, or merge its rare levels."
        )


def _are_words(texts: pa.Array) -> bool:
    """True if a quick look shows that no text is a number or a date. False means "not sure".

    Parsing a few words costs more than growing trees on them. The only number that starts with a
    letter is infinity, and every date has a digit.
    """
    if len(texts) > _FEW_TEXTS:
        return False
    words = set(map(fold, texts.to_pylist())) - NO_QUANTITY
    if any(not word[0].isalpha() or word.startswith("inf") for word in words):
        return False
    return not (any(map(str.isdigit, "".join(words))) and may_be_dates(texts))


def _refuse_mixture(column: Column, summary: ColumnSummary, parsed: ParseResult) -> None:
    """Raises `BadCell` if every cell is a number, or a date, but not all in one style."""
    misfits = summary.texts.filter(parsed.bad)
    for cells in (misfits[:20], misfits):  # A few cells are enough to reject plain text.
        bad = [parse(column, cells, style)[1] for style in styles_of(column)]
        if not len(cells) or np.logical_and.reduce(bad).any():
            return
    raise BadCell(column.name, misfits[0].as_py(), f"mixed {column.kind}s")


def _all_cells_parse(name: str, fault: str, summary: ColumnSummary, parsed: ParseResult) -> bool:
    """Whether every cell could be parsed. Raises `BadCell` if just a few could not."""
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


def category(name: str, summary: ColumnSummary, how: SpellingRules) -> tuple[Column, str]:
    """Lists a column's levels, with a note if spellings were merged. With none, it is numbers."""
    texts = summary.texts.to_pylist()
    if pa.types.is_dictionary(summary.kind) and texts:
        if summary.orders:
            return Column(name, "ordered", _one_order(name, summary.orders), declared=True), ""
        return Column(name, "category", sorted_levels(texts), declared=True), ""
    marks = MISSING if how.usual_marks else {""}
    levels, merged = find_levels(texts, summary.counts.tolist(), marks, how.merge_case)
    if how.typed:
        values = [text for text in texts if text.strip()]
        lost = len(values) - len(levels)
        has_gaps = summary.nulls or len(values) < len(texts)
        # A lone mark such as "?" can stand for the gaps of a column that has no others.
        if lost > (not has_gaps and any(text.strip() in marks for text in values)):
            levels, merged = sorted_levels(values), []
    note = f"In {name!r}, {listed(merged, 4)} joined the usual spelling." if merged else ""
    return Column(name, "category" if levels else "number", levels), note


def stays_text(summary: ColumnSummary, numbers: ParseResult, unit: str, how: SpellingRules) -> bool:
    """Whether some different values would be one number, and are meant to differ.

    A float keeps about 16 digits. 07 and 7, or 1.1 and 1.10 among a few values, differ only in a
    text type, since programs that write text files often add zeros.
    """
    if not summary.complete or numbers.bad.any():
        return False
    texts = pc.utf8_trim_whitespace(summary.texts.filter(numbers.present))
    few = how.typed and len(texts) <= MANY_VALUES
    if not (few or flags(pc.ascii_is_decimal(texts)).all()):
        return False
    distinct = (texts if how.typed else pc.utf8_ltrim(texts, "0")).unique()
    lost = len(distinct) - len(np.unique(parse_numbers(texts, numbers.style, unit)[0]))
    # Among measurements such as nanoseconds, few values repeat and few are lost.
    repeats = 2 * len(distinct) <= summary.counts[numbers.present].sum()
    return bool(lost and (repeats or 10 * lost >= len(distinct)))


def _one_order(name: str, orders: frozenset[tuple[str, ...]]) -> tuple[str, ...]:
    """Joins the orders of an ordered categorical's chunks, each of which may lack some levels."""
    sorter = TopologicalSorter({level: () for order in sorted(orders) for level in order})
    for lower, higher in (pair for order in sorted(orders) for pair in pairwise(order)):
        sorter.add(higher, lower)
    try:
        levels = tuple(sorter.static_order())
    except CycleError:
        levels = ()
    steps = {pair for order in orders for pair in pairwise(order)}
    if not levels or not steps.issuperset(pairwise(levels)):
        raise BagwoodError(
            f"The parts of the ordered column {name!r} do not agree on one order of its levels. "
            "Give them all the same categories."
        )
    return levels
