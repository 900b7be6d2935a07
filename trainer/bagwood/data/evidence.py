"""What the cells of new data show about their decimal mark or date order.

Each cell has at most one reading of its own, which depends only on the model. The evidence says
how each style departs from those readings. It adds up to the same whatever the rows' order.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bagwood.data.cells import as_text, flags, is_date, is_number, plain
from bagwood.data.dates import ORDERS, parse_dates
from bagwood.data.numbers import CLOCK, parse_numbers, shows_point
from bagwood.data.schema import Column

Values = NDArray[np.float64]


@dataclass(frozen=True)
class Evidence:
    misfits: Mapping[str, str] = field(default_factory=dict)
    """For each style that is ruled out, a cell that only another can read."""
    changed: Mapping[str, str] = field(default_factory=dict)
    """For each style that reads some cell otherwise than the model does, such a cell."""
    n_changed: Counter[str] = field(default_factory=Counter)
    open: str = ""
    """A cell that has no reading of its own."""
    foreign: frozenset[str] = frozenset()
    """Up to two cells that the column's usual style cannot read, but another can."""
    n_foreign: int = 0
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """The first and last date in each order."""

    def __add__(self, later: "Evidence") -> "Evidence":
        ranges = {**self.ranges, **later.ranges}
        for style, (low, high) in self.ranges.items():
            ranges[style] = min(low, ranges[style][0]), max(high, ranges[style][1])
        return Evidence(
            {**later.misfits, **self.misfits},
            {**later.changed, **self.changed},
            self.n_changed + later.n_changed,
            self.open or later.open,
            frozenset(sorted(self.foreign | later.foreign)[:2]),
            self.n_foreign + later.n_foreign,
            ranges,
        )

    def fits(self, column: Column) -> list[str]:
        """The styles that read every cell, the likeliest first."""
        return [style for style in styles_of(column) if style not in self.misfits]


def styles_of(column: Column) -> list[str]:
    """The usual one comes first."""
    styles = ORDERS if column.kind == "date" else (".", ",")
    return sorted(styles, key=lambda style: style != column.style)


def parse(column: Column, text: pa.Array, style: str) -> tuple[Values, NDArray[np.bool_]]:
    """The values, and which cells cannot be read in that style."""
    if column.kind == "date":
        return parse_dates(text, style or "dmy", column.first_year)
    return parse_numbers(text, style, column.unit)


def evidence_of(column: Column, cells: pa.Array, commas_likely: bool) -> Evidence:
    cells = plain(cells)
    if is_number(cells.type) or is_date(cells.type) or column.unit == CLOCK:
        return Evidence()
    text = as_text(cells)
    if column.kind == "number":  # Most columns are plain, and need no parsing.
        commas, points = (flags(pc.match_substring(text, mark)).any() for mark in ",.")
        if not (commas or points):
            return Evidence()
        if not commas and column.style != "," and (example := shows_point(text)):
            return Evidence({",": example})
    found = pc.value_counts(text.drop_null())
    texts, counts = found.field(0), found.field(1).to_numpy()
    readings = {style: parse(column, texts, style)[0] for style in styles_of(column)}
    known = {style: ~np.isnan(values) for style, values in readings.items()}
    readable = np.logical_or.reduce(list(known.values()))
    if column.kind == "date":
        own = _own_dates(column, readings)
    else:
        own = _own_numbers(column, readings, flags(pc.match_substring(texts, ",")), commas_likely)

    def examples(where: Mapping[str, NDArray[np.bool_]]) -> dict[str, str]:
        return {key: texts[np.argmax(at)].as_py() for key, at in where.items() if at.any()}

    changed = {s: known[s] & ~np.isnan(own) & (values != own) for s, values in readings.items()}
    foreign = readable & ~known[styles_of(column)[0]]
    return Evidence(
        examples({style: readable & ~at for style, at in known.items()}),
        examples(changed),
        Counter({style: int(counts[at].sum()) for style, at in changed.items()}),
        examples({"": readable & np.isnan(own)}).get("", ""),
        frozenset(texts.filter(foreign)[:2].to_pylist()),
        int(counts[foreign].sum()),
        {s: (np.nanmin(days), np.nanmax(days)) for s, days in readings.items() if known[s].any()},
    )


def _own_dates(column: Column, readings: Mapping[str, Values]) -> Values:
    """Training's order if it fits, or else the only one. The year comes first as a last resort."""
    dmy, mdy = readings["dmy"], readings["mdy"]
    sole = np.where(np.isnan(dmy) & np.isnan(mdy), readings["ymd"], sole_reading(dmy, mdy))
    trained = readings.get(column.style, sole)
    return np.where(np.isnan(trained), sole, trained)


def _own_numbers(
    column: Column, readings: Mapping[str, Values], comma: NDArray[np.bool_], commas_likely: bool
) -> Values:
    """That training had 1.5 is no reason to take 1,234 for over a thousand."""
    sole = sole_reading(readings["."], readings[","])
    guess = np.where(comma | commas_likely, np.nan, readings["."])
    if column.style:
        thousands = column.grouped or (column.style == "," and commas_likely)
        follows = (comma == (column.style == ",")) | thousands
        guess = np.where(follows, readings[column.style], guess)
    return np.where(np.isnan(sole), guess, sole)


def sole_reading(first: Values, second: Values) -> Values:
    """NaN where they disagree."""
    return np.where(
        np.isnan(first), second, np.where(np.isnan(second) | (first == second), first, np.nan)
    )
