"""Chooses the styles, that is, the decimal marks and date orders, in which new data is read.

A few rows, or a chunk of a table, are read as the model says, each as if it were alone. A file or a
whole frame may be in another style, which all its rows decide together. A mixture is refused.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bagwood.data.encode.advice import explained
from bagwood.data.encode.encoder import Encoder
from bagwood.data.parse.cells import (
    BadCell,
    as_text,
    distinct_texts,
    flags,
    is_date,
    is_number,
    is_timed,
    plain,
)
from bagwood.data.parse.numbers import CLOCK, agreed_values, parse_numbers, shows_point
from bagwood.data.parse.styles import IN_WORDS, parse, styles_of
from bagwood.data.schema import Column
from bagwood.data.source import CellBatch, TableSource

Values = NDArray[np.float64]


class StyleEvidence:
    """What the cells of one column show about its style, whatever the order of the rows.

    A cell has at most one value of its own, which depends only on the model. The evidence says how
    reading the whole column in each style would depart from those values.

    Attributes
    ----------
    misfits : dict
        For each style that is ruled out, a cell that only another style can read.
    changed, n_changed : dict
        For each style, a cell that it reads otherwise than the model does, and how many there are.
    ambiguous : str
        A cell that has no value of its own.
    unusual, n_unusual : set, int
        Two or so of the cells that only a style other than training's can read, and their number.
    extremes : dict
        For each style, the lowest and highest value of every batch.
    fraction, fraction_excess : str, float
        In a column of percentages or times: a bare number below 1, and how many more such numbers
        there are than others. A spreadsheet stores 12% as 0.12, and noon as 0.5.
    """

    def __init__(self, column: Column, source: TableSource) -> None:
        self.column, self.commas_likely = column, source.commas_likely
        self.given, self.styles = source.options.style_for(column), styles_of(column)
        self.misfits: dict[str, str] = {}
        self.changed: dict[str, str] = {}
        self.n_changed: Counter[str] = Counter()
        self.unusual: set[str] = set()
        self.extremes: dict[str, list[float]] = {}
        self.ambiguous, self.n_unusual = "", 0
        self.fraction, self.fraction_excess = "", 0.0

    @property
    def fits(self) -> list[str]:
        """The styles that read every cell, training's first."""
        return [style for style in self.styles if style not in self.misfits]

    @property
    def shown(self) -> str:
        """The only style that fits, or "". The year comes first only as a last resort."""
        fits = [style for style in self.fits if style != "ymd" or style == self.column.style]
        return (fits or self.fits)[0] if len(fits or self.fits) == 1 else ""

    @property
    def is_decided(self) -> bool:
        """Whether more cells cannot matter. One in another style is refused when it is encoded."""
        return bool(self.given) or self.fits == self.styles[:1]

    @property
    def in_doubt(self) -> bool:
        """Whether later cells could change how the earlier ones are read."""
        at_stake = bool(self.ambiguous) or any(style in self.changed for style in self.fits)
        return (at_stake and not self.is_decided) or self.fraction_excess > 0

    def add(self, encoder: Encoder, index: int, batch: CellBatch) -> None:
        if self.column.unit in ("%", CLOCK) and self.fraction_excess > -np.inf:
            self._count_fractions(encoder.cells(index, batch))
        if not self.is_decided and self.column.unit != CLOCK:
            cells = plain(encoder.cells(index, batch))
            if not (is_number(cells.type) or is_date(cells.type)):
                self._compare_styles(as_text(cells))

    def _count_fractions(self, cells: pa.Array) -> None:
        if is_timed(cells.type):
            return
        text = as_text(cells)
        sizes = np.abs(np.fmin(*(parse_numbers(text, mark)[0] for mark in ".,")))
        if (small := (sizes > 0) & (sizes < 1)).any():
            self.fraction = self.fraction or text[np.argmax(small)].as_py()
        self.fraction_excess += small.sum() - (sizes >= 1).sum()
        if flags(pc.match_substring(text, self.column.unit)).any():
            self.fraction_excess = -np.inf  # One sign shows that the column is as in training.

    def _compare_styles(self, text: pa.Array) -> None:
        column = self.column
        if column.kind == "number":  # Most columns are plain, and need no parsing.
            commas, points = (flags(pc.match_substring(text, mark)).any() for mark in ",.")
            if not (commas or points):
                return
            if not commas and column.style != "," and (example := shows_point(text)):
                self.misfits.setdefault(",", example)
                return
        texts, counts = distinct_texts(text)
        by_style = {style: parse(column, texts, style)[0] for style in self.styles}
        readable = ~np.isnan(list(by_style.values())).all(axis=0)
        own = self._own_values(texts, by_style)
        for style, values in by_style.items():
            if (misfit := readable & np.isnan(values)).any():
                self.misfits.setdefault(style, texts[np.argmax(misfit)].as_py())
            if (changed := ~np.isnan(values) & ~np.isnan(own) & (values != own)).any():
                self.changed.setdefault(style, texts[np.argmax(changed)].as_py())
                self.n_changed[style] += int(counts[changed].sum())
            if not np.isnan(values).all():
                self.extremes.setdefault(style, []).extend([np.nanmin(values), np.nanmax(values)])
        if (ambiguous := readable & np.isnan(own)).any():
            self.ambiguous = self.ambiguous or texts[np.argmax(ambiguous)].as_py()
        unusual = readable & np.isnan(by_style[self.styles[0]])
        self.unusual.update(texts.filter(unusual)[:2].to_pylist())
        self.n_unusual += int(counts[unusual].sum())

    def _own_values(self, texts: pa.Array, by_style: Mapping[str, Values]) -> Values:
        """Each cell's value if it were alone, or NaN if that is unclear."""
        trained = self.column.style
        if self.column.kind == "date":  # Training's order if it fits, or else the only one.
            dmy, mdy = by_style["dmy"], by_style["mdy"]
            only = np.where(np.isnan(dmy) & np.isnan(mdy), by_style["ymd"], agreed_values(dmy, mdy))
            usual = by_style.get(trained, only)
            return np.where(np.isnan(usual), only, usual)
        only = agreed_values(by_style["."], by_style[","])
        comma = flags(pc.match_substring(texts, ","))
        usual = np.where(comma | self.commas_likely, np.nan, by_style["."])
        if trained:  # That training had 1.5 is no reason to take 1,234 for over a thousand.
            thousands = self.column.grouped or (trained == "," and self.commas_likely)
            usual = np.where((comma == (trained == ",")) | thousands, by_style[trained], usual)
        return np.where(np.isnan(only), usual, only)

    def choose(self, common: "CommonStyle", whole: bool) -> str:
        """The column's style. Raises `BadCell` if it is mixed or unclear."""
        name, kind, fits, style = self.column.name, self.column.kind, self.fits, self.shown
        if not fits:
            raise BadCell(name, self.misfits[self.styles[0]], f"mixed {kind}s")
        if not style and common.style in fits and (common.is_new or self.ambiguous):
            style = common.style
        if not style and not self.ambiguous:
            style = next((style for style in fits if style not in self.changed), "")
        if not style or (self.ambiguous and not whole) or self._may_be_year_first():
            unclear = self.ambiguous or next(iter(self.changed.values()), "")
            raise BadCell(name, unclear, "order" if kind == "date" else "decimal")
        if style in self.changed:
            support = common.support if common.style == style else _support([self])
            # A stray cell or two must not change the whole file's date order or decimal mark.
            if not (whole and (3 * support >= self.n_changed[style] or style == self.styles[0])):
                raise BadCell(name, self.changed[style], f"unsure {kind}")
        return style

    def _may_be_year_first(self) -> bool:
        """Whether training showed no order, and the dates lie closer together year first."""
        if self.column.style or len(self.fits) != 2 or "ymd" not in self.fits:
            return False
        return bool(np.ptp(self.extremes["ymd"]) < np.ptp(self.extremes[self.fits[0]]))


class CommonStyle:
    """The style of all the columns of one kind that show theirs, or "" if they differ."""

    def __init__(self, kind: str, columns: Iterable[StyleEvidence]) -> None:
        showing = [each for each in columns if each.column.kind == kind and each.shown]
        styles = {each.shown for each in showing}
        self.style, self.support = styles.pop() if len(styles) == 1 else "", _support(showing)
        self.is_new = any(each.column.style != self.style for each in showing)


def styled(
    encoder: Encoder, source: TableSource, tell: Callable[[str], object] = str, whole: bool = True
) -> Encoder:
    """The encoder with the styles of a new table, whose text is read from start to end.

    Unless the table is `whole`, its rows may be any part of the user's data.
    """
    found = {i: StyleEvidence(c, source) for i, c in encoder.non_numeric.items() if not c.levels}
    for batch in source.batches([encoder.positions[index] for index in found]) if found else ():
        for index, evidence in found.items():
            evidence.add(encoder, index, batch)
    encoder = _with_styles(encoder, source, found, whole)
    for index, evidence in found.items():
        style = encoder.non_numeric[index].style
        if style in evidence.changed and style != evidence.column.style:
            tell(f"{evidence.column.name!r} is read {IN_WORDS[style]}, unlike in training.")
    return encoder


def styled_batches(
    encoder: Encoder, source: TableSource, positions: Sequence[int], tell: Callable[[str], object]
) -> Iterator[tuple[Encoder, CellBatch]]:
    """Each batch with the encoder that `styled` would give. It looks ahead only when in doubt."""
    found = {i: StyleEvidence(c, source) for i, c in encoder.non_numeric.items() if not c.levels}
    final = None
    for batch in filter(len, source.batches(positions)):
        if final is None:
            for index, evidence in found.items():
                evidence.add(encoder, index, batch)
            if any(evidence.in_doubt for evidence in found.values()):
                final = styled(encoder, source, tell)
        yield final or _with_styles(encoder, source, found, whole=True), batch


def _with_styles(
    encoder: Encoder, source: TableSource, found: Mapping[int, StyleEvidence], whole: bool
) -> Encoder:
    columns = dict(encoder.non_numeric)
    common = {kind: CommonStyle(kind, found.values()) for kind in ("number", "date")}
    for index, evidence in found.items():
        with explained(source, encoder.advice, encoder.positions[index]):
            style = evidence.given or evidence.choose(common[evidence.column.kind], whole)
            if evidence.fraction_excess > 0:
                raise BadCell(evidence.column.name, evidence.fraction, "scale")
        columns[index] = evidence.column._replace(style=style)
    return replace(encoder, non_numeric=columns)


def _support(columns: Sequence[StyleEvidence]) -> int:
    """How many cells speak for another style than training's. One value alone may be a slip."""
    different = {text for each in columns for text in each.unusual}
    return sum(each.n_unusual for each in columns) if len(different) > 1 else 0
