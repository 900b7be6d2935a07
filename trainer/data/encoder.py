"""Cells to numbers, as the schema says. Training, chunk loaders and prediction all use this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from trainer.data.advice import Advice, explain
from trainer.data.cells import BadCell, as_floats, as_text, flags, is_date, is_number, plain
from trainer.data.dates import parse_dates, read_dates, typed_days
from trainer.data.levels import level_codes
from trainer.data.numbers import CLOCK, UNSURE, Reading, parse_numbers, read_numbers
from trainer.data.schema import Column
from trainer.data.source import Batch, Part, Source
from trainer.data.styles import Styles
from trainer.data.tally import Tally
from trainer.errors import BagwoodError

BAND = 64
"""Columns are laid into the rows this many at a time, which is kind to the processor's cache."""


def encode_cells(column: Column, cells: pa.Array) -> NDArray[np.float64]:
    """Raises BadCell. A level that training never saw is missing."""
    cells = plain(cells)
    check_flat(column.name, cells)
    if column.kind == "category":
        codes = level_codes(cells, column.levels)
        return np.where(codes < 0, np.nan, codes)
    if column.kind == "number" and (is_number(cells.type) or pa.types.is_boolean(cells.type)):
        return as_floats(cells)
    if column.kind == "date" and is_date(cells.type):
        return typed_days(cells)
    text = as_text(cells)
    if column.kind == "date":
        values, bad = parse_dates(text, column.style or "dmy")
    else:
        values, bad = parse_numbers(text, column.style, column.unit)
    if not column.style:
        _check_unambiguous(column, text, values)
    if bad.any():
        raise BadCell(column.name, text[np.argmax(bad)].as_py(), column.kind)
    return values


def _check_unambiguous(column: Column, text: pa.Array, values: NDArray[np.float64]) -> None:
    """The rows that were surveyed needed no style, but a later one may."""
    if column.kind == "date":
        other, _ = parse_dates(text, "mdy")
        unsure, fault = ~np.isnan(other) & (other != values), "order"
    else:
        unsure, fault = flags(pc.match_substring(text, ",")) & ~np.isnan(values), "decimal"
    if unsure.any():
        raise BadCell(column.name, text[np.argmax(unsure)].as_py(), fault)


def _check_scale(column: Column, cells: pa.Array) -> None:
    """A spreadsheet stores 12% as 0.12, and noon as 0.5."""
    if pa.types.is_duration(cells.type) or pa.types.is_time(cells.type):
        return
    text = as_text(cells)
    sizes = np.abs(parse_numbers(text, column.style)[0])  # NaN where the sign is written.
    small = (sizes > 0) & (sizes < 1)
    if small.sum() > (sizes >= 1).sum() and not flags(pc.match_substring(text, column.unit)).any():
        raise BadCell(column.name, text[np.argmax(small)].as_py(), "scale")


def check_flat(name: str, cells: pa.Array) -> None:
    kind = cells.type
    if "binary" in str(kind) and not pa.types.is_nested(kind):
        try:
            as_text(cells)
        except pa.ArrowException:
            raise BagwoodError(
                f"The column {name!r} holds bytes, not text. Leave it out."
            ) from None
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        raise BagwoodError(
            f"The column {name!r} holds {kind}, not one value a row. Flatten it or leave it out."
        )


@dataclass(frozen=True)
class Encoder:
    positions: Sequence[int]
    """Where each of the schema's columns is in the table."""
    worded: Mapping[int, Column]
    """By index in the schema: the columns that are not simply stored numbers."""
    dtype: np.dtype[Any]
    advice: Advice

    @classmethod
    def plan(
        cls, source: Source, columns: Sequence[Column], positions: Sequence[int], advice: Advice
    ) -> "Encoder":
        worded = {
            index: column
            for index, (column, position) in enumerate(zip(columns, positions, strict=True))
            if column.kind != "number" or column.unit or position not in source.dtypes
        }
        kinds = {np.dtype(np.float64)} if worded else {source.dtypes[p] for p in positions}
        run = range(positions[0], positions[0] + len(positions))
        positions = run if list(run) == list(positions) else positions
        return cls(positions, worded, np.result_type(*kinds), advice)

    def encode(self, batch: Batch) -> NDArray[Any]:
        where = np.asarray(self.positions)
        in_block = where < batch.block_width
        in_block[list(self.worded)] = False
        if batch.block is not None and in_block.all():
            run = self.positions
            chosen = slice(run.start, run.stop) if isinstance(run, range) else where
            return np.ascontiguousarray(batch.block[:, chosen], self.dtype)
        X = np.empty((len(batch), len(where)), self.dtype)
        if batch.block is not None:
            X[:, in_block] = batch.block[:, where[in_block]]
        rest = np.flatnonzero(~in_block)
        width = max(1, min(BAND, (1 << 18) // max(1, len(batch))))
        for start in range(0, len(rest), width):
            band = rest[start : start + width]
            X[:, band] = np.array([self._column(int(i), batch) for i in band], self.dtype).T
        return X

    def _column(self, index: int, batch: Batch) -> NDArray[np.float64]:
        position = self.positions[index]
        if index not in self.worded:
            return as_floats(batch.column(position))
        try:
            return encode_cells(self.worded[index], batch.column(position))
        except BadCell as cell:
            raise explain(cell, position, [batch], self.advice) from None

    def adapted(self, batch: Batch, styles: Styles, only_unsettled: bool = False) -> "Encoder":
        """For new data, which may write its numbers and dates otherwise than training did."""
        found: dict[int, tuple[Column, Reading]] = {}
        for index, column in self.worded.items():
            if column.kind == "category" or (only_unsettled and column.style):
                continue
            cells = plain(batch.column(self.positions[index]))
            check_flat(column.name, cells)
            dated = column.kind == "date"
            if not (is_number(cells.type) or is_date(cells.type)):
                texts = Tally.of([cells]).texts
                reading = read_dates(texts) if dated else read_numbers(texts, column.unit)
                if column.style and reading.bad.any() and reading.style != UNSURE:
                    reading = reading._replace(style="")  # A mixture is no evidence.
                found[index] = column, reading
        try:
            worded = {**self.worded, **styles.settle(found)}
            for index, column in worded.items():
                if column.unit in ("%", CLOCK):
                    _check_scale(column, plain(batch.column(self.positions[index])))
            return replace(self, worded=worded)
        except BadCell as cell:
            index = next(i for i, column in self.worded.items() if column.name == cell.column)
            raise explain(cell, self.positions[index], [batch], self.advice) from None


@dataclass(frozen=True)
class Loader:
    part: Part
    encoder: Encoder

    def __call__(self) -> NDArray[Any]:
        return self.encoder.encode(self.part.read(self.encoder.positions))
