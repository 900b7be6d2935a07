"""Cells to numbers, as the schema says. Training, chunk loaders and prediction all use this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bagwood.data.advice import Advice, explain
from bagwood.data.cells import BadCell, as_floats, as_text, flags, is_date, is_number, plain
from bagwood.data.dates import typed_days
from bagwood.data.evidence import parse, styles_of
from bagwood.data.levels import codes_of
from bagwood.data.marks import Marks
from bagwood.data.schema import Column
from bagwood.data.source import Batch, Part, Source
from bagwood.errors import BagwoodError

BAND = 64
"""Columns are laid into the rows this many at a time, which is kind to the processor's cache."""


def encode_cells(column: Column, cells: pa.Array) -> NDArray[np.float64]:
    """Raises BadCell. A level that training never saw is missing."""
    check_flat(column.name, cells)
    if column.levels:
        codes = codes_of(column, cells)
        return np.where(codes < 0, np.nan, codes)
    cells = plain(cells)
    if column.kind == "number" and (is_number(cells.type) or pa.types.is_boolean(cells.type)):
        return as_floats(cells)
    if column.kind == "date" and is_date(cells.type):
        return typed_days(cells)
    text = as_text(cells)
    values, bad = parse(column, text, column.style)
    if not column.style:
        _check_unambiguous(column, text, values)
    if bad.any():
        cell = text.slice(int(np.argmax(bad)), 1)
        mixed = any(not parse(column, cell, style)[1][0] for style in styles_of(column))
        raise BadCell(
            column.name, cell[0].as_py(), f"mixed {column.kind}s" if mixed else column.kind
        )
    return values


def _check_unambiguous(column: Column, text: pa.Array, values: NDArray[np.float64]) -> None:
    """The rows that were surveyed needed no style, but a later one may."""
    if column.kind == "date":
        other, _ = parse(column, text, "mdy")
        unsure, fault = ~np.isnan(other) & (other != values), "order"
    else:
        unsure, fault = flags(pc.match_substring(text, ",")) & ~np.isnan(values), "decimal"
    if unsure.any():
        raise BadCell(column.name, text[np.argmax(unsure)].as_py(), fault)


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
    marks: Marks | None = None

    @classmethod
    def plan(
        cls, source: Source, columns: Sequence[Column], positions: Sequence[int], advice: Advice
    ) -> "Encoder":
        worded = {
            index: column
            for index, (column, position) in enumerate(zip(columns, positions, strict=True))
            if column.kind != "number" or column.unit or position not in source.dtypes
        }
        kinds: set[np.dtype[Any]] = (
            {np.dtype(np.float64)} if worded else {source.dtypes[p] for p in positions}
        )
        if source.marks and len(source.marks.numbers):
            kinds.add(np.dtype(np.float32))
        run = range(positions[0], positions[0] + len(positions))
        positions = run if list(run) == list(positions) else positions
        return cls(positions, worded, np.result_type(*kinds), advice, source.marks)

    def encode(self, batch: Batch) -> NDArray[Any]:
        where = np.asarray(self.positions)
        in_block = where < batch.block_width
        in_block[list(self.worded)] = False
        if batch.block is not None and in_block.all():
            run = self.positions
            chosen = slice(run.start, run.stop) if isinstance(run, range) else where
            return np.ascontiguousarray(self._blanked(batch.block[:, chosen]), self.dtype)
        X = np.empty((len(batch), len(where)), self.dtype)
        if batch.block is not None:
            X[:, in_block] = self._blanked(batch.block[:, where[in_block]])
        rest = np.flatnonzero(~in_block)
        width = max(1, min(BAND, (1 << 18) // max(1, len(batch))))
        for start in range(0, len(rest), width):
            band = rest[start : start + width]
            X[:, band] = np.array([self._column(int(i), batch) for i in band], self.dtype).T
        return X

    def cells(self, index: int, batch: Batch) -> pa.Array:
        """Of the schema's column `index`."""
        check_flat(self.worded[index].name, cells := batch.column(self.positions[index]))
        return self.marks.blank_cells(cells) if self.marks else cells

    def _column(self, index: int, batch: Batch) -> NDArray[np.float64]:
        position = self.positions[index]
        if index not in self.worded:
            return self._blanked(as_floats(batch.column(position)))
        column = self.worded[index]
        try:
            values = encode_cells(column, self.cells(index, batch))
        except BadCell as cell:
            raise explain(cell, position, [batch], self.advice) from None
        return values if column.levels else self._blanked(values, column.kind == "date")

    def _blanked(self, values: NDArray[Any], dates: bool = False) -> NDArray[Any]:
        return self.marks.blank_values(values, dates) if self.marks else values


@dataclass(frozen=True)
class Loader:
    part: Part
    encoder: Encoder

    def __call__(self) -> NDArray[Any]:
        return self.encoder.encode(self.part.read(self.encoder.positions))
