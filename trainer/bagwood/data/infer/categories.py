"""A column as a category. The more the user declared, the less its levels are tidied."""

from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bagwood.data.infer.summary import ColumnSummary
from bagwood.data.names import listed
from bagwood.data.parse.cells import MISSING, flags
from bagwood.data.parse.levels import find_levels, sorted_levels
from bagwood.data.parse.numbers import MANY_VALUES, ParseResult, parse_numbers
from bagwood.data.schema import Column
from bagwood.data.source import TableSource
from bagwood.errors import BagwoodError


@dataclass(frozen=True)
class SpellingRules:
    """How far a column's text is meant as it stands."""

    typed: bool = False
    """The values of a text type are never merged, with each other or with its gaps."""
    usual_marks: bool = True
    """Whether NA and the like are missing."""
    merge_case: bool = True

    @classmethod
    def of(cls, source: TableSource, categorical: bool = False) -> "SpellingRules":
        return cls(source.typed_text, not source.marks, not categorical)

    def for_labels(self) -> "SpellingRules":
        """A missing class or group costs its row, so in a text type only null is missing."""
        return replace(self, usual_marks=self.usual_marks and not self.typed)


def category(name: str, summary: ColumnSummary, how: SpellingRules) -> tuple[Column, str]:
    """The column, and a note if spellings were merged. With no levels it is one of numbers."""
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


def are_codes(summary: ColumnSummary, numbers: ParseResult, unit: str, how: SpellingRules) -> bool:
    """Whether some different values would be one number, and are meant to differ.

    A float keeps about 16 digits. 07 and 7, or 1.1 and 1.10 among a few values, differ only in a
    text type, since files pad at will.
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
    """Each chunk may list only some of the levels."""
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
