"""Cells to numbers, as the schema says. Training, chunk loaders and prediction all use this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bagwood.data.encode.advice import Advice, explain
from bagwood.data.names import listed
from bagwood.data.parse.cells import (
    BadCell,
    as_floats,
    as_text,
    check_flat,
    flags,
    is_date,
    is_number,
    plain,
)
from bagwood.data.parse.dates import typed_days
from bagwood.data.parse.levels import UNSEEN, codes_of
from bagwood.data.parse.missing import MissingMarks
from bagwood.data.parse.styles import parse, styles_of
from bagwood.data.schema import Column
from bagwood.data.source import CellBatch, Part, TableSource
from bagwood.sparse import Rows, SparseRows

BAND = 64
"""Columns are laid into the rows this many at a time, which is kind to the processor's cache."""


_FIRST_LOOK = 64


def encode_cells(column: Column, cells: pa.Array) -> NDArray[np.float64]:
    """Encodes one column, or raises `BadCell`. A level that training never saw is missing."""
    if column.levels:
        # Unseen and absent cells have the codes -1 and -2. A look-up has no branch to mispredict.
        values = np.arange(len(column.levels) + 2.0)
        values[-2:] = np.nan
        return values.take(codes_of(column, cells))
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
        fault = f"mixed {column.kind}s" if mixed else column.kind
        raise BadCell(column.name, cell[0].as_py(), fault)
    return values


def _check_unambiguous(column: Column, text: pa.Array, values: NDArray[np.float64]) -> None:
    """Refuses a cell such as 1,234 in a column for which no style was chosen."""
    if column.kind == "date":
        other, _ = parse(column, text, "mdy")
        unsure, fault = ~np.isnan(other) & (other != values), "order"
    else:
        unsure, fault = flags(pc.match_substring(text, ",")) & ~np.isnan(values), "decimal"
    if unsure.any():
        raise BadCell(column.name, text[np.argmax(unsure)].as_py(), fault)


@dataclass(frozen=True)
class Encoder:
    """Turns batches of one table into matrices with the schema's columns."""

    positions: Sequence[int]
    """Where each of the schema's columns is in the table."""
    non_numeric: Mapping[int, Column]
    """By index in the schema: the columns that are not simply stored numbers."""
    dtype: np.dtype[Any]
    advice: Advice
    marks: MissingMarks

    @classmethod
    def plan(
        cls,
        source: TableSource,
        columns: Sequence[Column],
        positions: Sequence[int],
        advice: Advice,
    ) -> "Encoder":
        """Makes the encoder for `columns`, which are at `positions` in the table."""
        non_numeric = {
            index: column
            for index, (column, position) in enumerate(zip(columns, positions, strict=True))
            if column.kind != "number" or column.unit or position not in source.dtypes
        }
        kinds: set[Any] = {np.float64} if non_numeric else {source.dtypes[p] for p in positions}
        if source.marks and len(source.marks.numbers):
            kinds.add(np.float32)
        run = range(positions[0], positions[0] + len(positions))
        positions = run if list(run) == list(positions) else positions
        return cls(positions, non_numeric, np.result_type(*kinds), advice, source.marks)

    def encode(self, batch: CellBatch) -> Rows:
        """The matrix is sparse if the batch's block is, unless zero marks a missing value."""
        where = np.asarray(self.positions)
        in_block = where < batch.block_width
        in_block[list(self.non_numeric)] = False
        if isinstance(batch.block, SparseRows):
            if 0 in self.marks.numbers:
                return self.encode(replace(batch, block=np.asarray(batch.block, self.dtype)))
            return self._encode_sparse(batch, batch.block[:, where[in_block]], in_block)
        if batch.block is not None and in_block.all():
            run = self.positions
            chosen = slice(run.start, run.stop) if isinstance(run, range) else where
            return np.ascontiguousarray(self.marks.blank_values(batch.block[:, chosen]), self.dtype)
        X = np.empty((len(batch), len(where)), self.dtype)
        if batch.block is not None:
            X[:, in_block] = self.marks.blank_values(batch.block[:, where[in_block]])
        rest = np.flatnonzero(~in_block)
        width = max(1, min(BAND, (1 << 18) // max(1, len(batch))))
        for start in range(0, len(rest), width):
            band = rest[start : start + width]
            X[:, band] = np.array([self._column(int(i), batch) for i in band], self.dtype).T
        return X

    def load(self, part: Part) -> Rows:
        """Reads a part of the table and encodes it. Workers call this for a large table."""
        return self.encode(part.read(self.positions))

    def cells(self, index: int, batch: CellBatch) -> pa.Array:
        """The cells of the schema's column `index`, with null for the user's marks."""
        check_flat(self.non_numeric[index].name, cells := batch.column(self.positions[index]))
        return self.marks.blank_cells(cells)

    def _encode_sparse(
        self, batch: CellBatch, numbers: SparseRows, in_block: NDArray[np.bool_]
    ) -> SparseRows:
        """`numbers` are the columns that are `in_block`. The few others are encoded one by one."""
        from scipy import sparse

        values = self.marks.blank_values(numbers.csr.data).astype(self.dtype, copy=False)
        X = numbers.with_values(values)
        if not len(rest := np.flatnonzero(~in_block)):
            return X
        others = [sparse.csr_array(self._column(int(index), batch)[:, None]) for index in rest]
        order = np.argsort(np.concatenate([np.flatnonzero(in_block), rest]))
        return SparseRows(sparse.hstack([X.csr, *others], "csr")[:, order])

    def _column(self, index: int, batch: CellBatch) -> NDArray[np.float64]:
        position = self.positions[index]
        if index not in self.non_numeric:
            return self.marks.blank_values(as_floats(batch.column(position)))
        column = self.non_numeric[index]
        try:
            values = encode_cells(column, self.cells(index, batch))
        except BadCell as cell:
            raise explain(cell, position, [batch], self.advice) from None
        return values if column.levels else self.marks.blank_values(values, column.kind == "date")


class UnseenLevels:
    """Finds the columns of new data in which no level is one that training saw.

    Such a column counts as missing throughout, which mostly means that it is coded otherwise.
    """

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._examples = {
            index: "" for index, column in encoder.non_numeric.items() if column.levels
        }
        """For the columns that have shown no known level so far."""

    def scan(self, source: TableSource) -> list[str]:
        """The warnings for a whole table, which is read only as far as is needed."""
        for part in source.parts:
            if self._examples:
                self.add(part.read([self._encoder.positions[index] for index in self._examples]))
        return self.warnings()

    def add(self, batch: CellBatch) -> None:
        for index in list(self._examples):
            column, cells = self._encoder.non_numeric[index], self._encoder.cells(index, batch)
            codes = codes_of(column, cells[:_FIRST_LOOK])
            if (codes >= 0).any() or ((codes := codes_of(column, cells)) >= 0).any():
                del self._examples[index]
            elif not self._examples[index] and (unseen := codes == UNSEEN).any():
                self._examples[index] = as_text(cells)[np.argmax(unseen)].as_py()

    def warnings(self) -> list[str]:
        found = [(self._encoder.non_numeric[i], text) for i, text in self._examples.items() if text]
        return [
            f"Every level of {column.name!r} is unseen in training, so the column counts as "
            f"missing. It holds {text[:60]!r}, where training had {listed(column.levels, 4)}."
            for column, text in found
        ]
