"""A column as a category. The more the user declared, the less its levels are tidied."""

from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bagwood.data.cells import MISSING, flags
from bagwood.data.levels import find_levels, sorted_levels
from bagwood.data.names import listed
from bagwood.data.numbers import MANY_VALUES, Reading, parse_numbers
from bagwood.data.schema import Column
from bagwood.data.source import Source
from bagwood.data.tally import Tally
from bagwood.errors import BagwoodError


@dataclass(frozen=True)
class Spelling:
    """How far a column's text is meant as it stands."""

    typed: bool = False
    """The values of a text type are never merged, with each other or with its gaps."""
    usual_marks: bool = True
    """Whether NA and the like are missing."""
    merge_case: bool = True

    @classmethod
    def of(cls, source: Source, categorical: bool = False) -> "Spelling":
        return cls(source.typed_text, source.marks is None, not categorical)

    def for_labels(self) -> "Spelling":
        """A missing class or group costs its row, so in a text type only null is missing."""
        return replace(self, usual_marks=self.usual_marks and not self.typed)


def category(name: str, tally: Tally, how: Spelling) -> tuple[Column, str]:
    """The column, and a note if spellings were merged. With no levels it is one of numbers."""
    texts = tally.texts.to_pylist()
    if pa.types.is_dictionary(tally.kind) and texts:
        if tally.orders:
            return Column(name, "ordered", _one_order(name, tally.orders), declared=True), ""
        return Column(name, "category", sorted_levels(texts), declared=True), ""
    marks = MISSING if how.usual_marks else {""}
    levels, merged = find_levels(texts, tally.counts.tolist(), marks, how.merge_case)
    if how.typed:
        values = [text for text in texts if text.strip()]
        lost = len(values) - len(levels)
        has_gaps = tally.nulls or len(values) < len(texts)
        # A lone mark such as "?" can stand for the gaps of a column that has no others.
        if lost > (not has_gaps and any(text.strip() in marks for text in values)):
            levels, merged = sorted_levels(values), []
    note = f"In {name!r}, {listed(merged, 4)} joined the usual spelling." if merged else ""
    return Column(name, "category" if levels else "number", levels), note


def are_codes(tally: Tally, numbers: Reading, unit: str, how: Spelling) -> bool:
    """Whether some different values would be one number, and are meant to differ.

    A float keeps about 16 digits. 07 and 7, or 1.1 and 1.10 among a few values, differ only in a
    text type, since files pad at will.
    """
    if not tally.complete or numbers.bad.any():
        return False
    texts = pc.utf8_trim_whitespace(tally.texts.filter(numbers.present))
    few = how.typed and len(texts) <= MANY_VALUES
    if not (few or flags(pc.ascii_is_decimal(texts)).all()):
        return False
    distinct = (texts if how.typed else pc.utf8_ltrim(texts, "0")).unique()
    lost = len(distinct) - len(np.unique(parse_numbers(texts, numbers.style, unit)[0]))
    # Among measurements such as nanoseconds, few values repeat and few are lost.
    repeats = 2 * len(distinct) <= tally.counts[numbers.present].sum()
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
