"""Chooses the decimal marks and date orders in which new data is read.

A few rows, or a chunk of a table, are read as the model says, each as if it were alone. A file or a
whole frame may be in another style, which all its rows decide together. A mixture is refused.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bagwood.data.encode.advice import explain
from bagwood.data.encode.encoder import Encoder
from bagwood.data.parse.cells import BadCell, as_text, flags, is_date, is_number, plain
from bagwood.data.parse.numbers import CLOCK, agreed_values, parse_numbers, shows_point
from bagwood.data.parse.styles import IN_WORDS, StyleOptions, parse, styles_of
from bagwood.data.schema import Column
from bagwood.data.source import RowBatch, TableSource

Found = Mapping[int, "Evidence"]
"""By index in the schema."""

LEAST_WHOLE_ROWS = 10
"""A smaller frame is more likely a few rows of a table than a table with a style of its own."""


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


def for_rows(encoder: Encoder, batch: RowBatch) -> Encoder:
    """For rows that may be any part of the user's data."""
    evidence_so_far = _Survey(encoder, StyleOptions())
    evidence_so_far.add(batch)
    return evidence_so_far.settled(lambda _: [batch], is_file=False)


def for_file(
    encoder: Encoder, source: TableSource, styles: StyleOptions, tell: Callable[[str], object] = str
) -> Encoder:
    """Reads the file's columns of numbers and dates that are text, from start to end."""
    evidence_so_far = _Survey(encoder, styles)
    if evidence_so_far.columns:
        for batch in source.batches(
            [encoder.positions[index] for index in evidence_so_far.columns]
        ):
            evidence_so_far.add(batch)
    settled = evidence_so_far.settled(source.batches, is_file=True)
    for index, evidence in evidence_so_far.found.items():
        column, style = evidence_so_far.columns[index], settled.non_numeric[index].style
        if style in evidence.changed and style != column.style:
            tell(f"{column.name!r} is read {IN_WORDS[style]}, unlike in training.")
    return settled


def for_each_batch(
    encoder: Encoder,
    source: TableSource,
    positions: Sequence[int],
    styles: StyleOptions,
    tell: Callable[[str], object],
) -> Iterator[tuple[Encoder, RowBatch]]:
    """Reads as `for_file` would, but looks ahead only if later rows could change these."""
    evidence_so_far, whole = _Survey(encoder, styles), None
    for batch in filter(len, source.batches(positions)):
        if whole is None:
            evidence_so_far.add(batch)
            if evidence_so_far.in_doubt():
                whole = for_file(encoder, source, styles, tell)
        yield whole or evidence_so_far.settled(source.batches, is_file=True), batch


@dataclass
class _Scale:
    """A spreadsheet stores 12% as 0.12, and noon as 0.5, where text would have a sign."""

    fraction: str = ""
    excess: int = 0
    """How many more bare numbers are below 1 than are not."""
    signed: bool = False

    def add(self, column: Column, cells: pa.Array) -> None:
        if self.signed or pa.types.is_duration(cells.type) or pa.types.is_time(cells.type):
            return
        text = as_text(cells)
        self.signed = bool(flags(pc.match_substring(text, column.unit)).any())
        sizes = np.abs(np.fmin(*(parse_numbers(text, mark)[0] for mark in ".,")))
        small = (sizes > 0) & (sizes < 1)
        self.excess += int(small.sum() - (sizes >= 1).sum())
        if small.any() and not self.fraction:
            self.fraction = text[np.argmax(small)].as_py()

    @property
    def is_suspect(self) -> bool:
        return self.excess > 0 and not self.signed


@dataclass
class _Survey:
    encoder: Encoder
    styles: StyleOptions
    found: dict[int, Evidence] = field(init=False)
    scales: dict[int, _Scale] = field(init=False)

    def __post_init__(self) -> None:
        self.columns = {i: c for i, c in self.encoder.non_numeric.items() if not c.levels}
        self.found = {i: Evidence() for i, c in self.columns.items() if not self.styles.given(c)}
        self.scales = {i: _Scale() for i, c in self.columns.items() if c.unit in ("%", CLOCK)}

    def add(self, batch: RowBatch) -> None:
        for index, column in self.columns.items():
            if index in self.scales:
                self.scales[index].add(column, self.encoder.cells(index, batch))
            if index in self.found and not _is_as_usual(column, self.found[index]):
                cells = self.encoder.cells(index, batch)
                self.found[index] += evidence_of(column, cells, self.styles.commas_likely)

    def in_doubt(self) -> bool:
        for index, evidence in self.found.items():
            fits = evidence.fits(column := self.columns[index])
            changes = any(style in evidence.changed for style in fits)
            if (evidence.open or changes) and not _is_as_usual(column, evidence):
                return True
        return any(scale.is_suspect for scale in self.scales.values())

    def settled(self, batches: Callable[[list[int]], Iterable[RowBatch]], is_file: bool) -> Encoder:
        non_numeric, others = (
            dict(self.encoder.non_numeric),
            _other_styles(self.columns, self.found),
        )
        for index, column in self.columns.items():
            try:
                style = self.styles.given(column) or _choose(
                    column, self.found[index], others.get(column.kind), is_file
                )
                if index in self.scales and self.scales[index].is_suspect:
                    raise BadCell(column.name, self.scales[index].fraction, "scale")
            except BadCell as cell:
                position = self.encoder.positions[index]
                raise explain(cell, position, batches([position]), self.encoder.advice) from None
            non_numeric[index] = column._replace(style=style)
        return replace(self.encoder, non_numeric=non_numeric)


def _is_as_usual(column: Column, evidence: Evidence) -> bool:
    """Whether only the usual style is left. A later cell in another is refused as it is read."""
    return evidence.fits(column) == styles_of(column)[:1]


def _shown(column: Column, evidence: Evidence) -> str:
    """The only style that fits. 16/11/07 could be in 2016, but the year seldom comes first."""
    fits = evidence.fits(column)
    if len(fits) > 1 and column.style != "ymd":
        fits = [style for style in fits if style != "ymd"]
    return fits[0] if len(fits) == 1 else ""


@dataclass(frozen=True)
class _Shared:
    """The style of all the columns of one kind that show theirs."""

    style: str
    is_new: bool
    """Whether some of them did not have it in training."""
    evidence: Evidence


def _other_styles(columns: Mapping[int, Column], found: Found) -> dict[str, _Shared]:
    shared = {}
    for kind in ("number", "date"):
        shown = {i: _shown(columns[i], e) for i, e in found.items() if columns[i].kind == kind}
        showing = [index for index, style in shown.items() if style]
        if len(styles := {shown[index] for index in showing}) == 1:
            evidence = sum((found[index] for index in showing), Evidence())
            is_new = any(shown[index] != columns[index].style for index in showing)
            shared[kind] = _Shared(styles.pop(), is_new, evidence)
    return shared


def _choose(column: Column, evidence: Evidence, shared: _Shared | None, is_file: bool) -> str:
    dated, usual = column.kind == "date", styles_of(column)[0]
    if not (fits := evidence.fits(column)):
        raise BadCell(column.name, evidence.misfits[usual], f"mixed {column.kind}s")
    style = _shown(column, evidence)
    if not style and shared and shared.style in fits and (shared.is_new or evidence.open):
        style = shared.style
    if not style and not evidence.open:
        style = next((style for style in fits if style not in evidence.changed), "")
    unclear = evidence.open or next(iter(evidence.changed.values()), "")
    if not style or (evidence.open and not is_file) or _may_be_year_first(column, evidence):
        raise BadCell(column.name, unclear, "order" if dated else "decimal")
    if style in evidence.changed:
        support = shared.evidence if shared and shared.style == style else evidence
        # A stray cell or two must not turn the rest of a file around.
        is_enough = len(support.foreign) > 1 and 3 * support.n_foreign >= evidence.n_changed[style]
        if not (is_file and (is_enough or style == usual)):
            raise BadCell(column.name, evidence.changed[style], f"unsure {column.kind}")
    return style


def _may_be_year_first(column: Column, evidence: Evidence) -> bool:
    """Where training showed no order, and the dates would lie closer together so."""
    fits = evidence.fits(column)
    if column.style or len(fits) != 2 or "ymd" not in fits:
        return False
    usual, year_first = (np.ptp(evidence.ranges[style]) for style in fits)
    return bool(year_first < usual)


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
    sole = np.where(np.isnan(dmy) & np.isnan(mdy), readings["ymd"], agreed_values(dmy, mdy))
    trained = readings.get(column.style, sole)
    return np.where(np.isnan(trained), sole, trained)


def _own_numbers(
    column: Column, readings: Mapping[str, Values], comma: NDArray[np.bool_], commas_likely: bool
) -> Values:
    """That training had 1.5 is no reason to take 1,234 for over a thousand."""
    sole = agreed_values(readings["."], readings[","])
    guess = np.where(comma | commas_likely, np.nan, readings["."])
    if column.style:
        thousands = column.grouped or (column.style == "," and commas_likely)
        follows = (comma == (column.style == ",")) | thousands
        guess = np.where(follows, readings[column.style], guess)
    return np.where(np.isnan(sole), guess, sole)
