"""What every format offers: named columns of cells, in batches of whole rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bagwood.data.options import ReadOptions
from bagwood.data.parse.cells import as_text, check_flat, flags
from bagwood.data.parse.missing import MissingMarks
from bagwood.errors import BagwoodError
from bagwood.sparse import Rows


@dataclass(frozen=True)
class CellBatch:
    """Some consecutive rows of a table, as Arrow arrays of cells that are not yet parsed."""

    columns: Mapping[int, pa.Array]
    """By position in the table. It holds at least those that were asked for, bar the block's."""
    origin: str
    """Such as "a.csv, line"."""
    lines: NDArray[np.int64]
    """Each row's number there."""
    block: Rows | None = None
    """The table's first columns, where they are one numeric array. Wide tables depend on it."""

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def block_width(self) -> int:
        return 0 if self.block is None else self.block.shape[1]

    def column(self, position: int) -> pa.Array:
        if position in self.columns or self.block is None:
            return self.columns[position]
        values = self.block[:, position]
        return pa.array(values.astype(values.dtype.newbyteorder("=")), from_pandas=True)

    def slice(self, start: int, stop: int) -> "CellBatch":
        if start == 0 and stop >= len(self):
            return self
        columns = {position: cells[start:stop] for position, cells in self.columns.items()}
        block = None if self.block is None else self.block[start:stop]
        return CellBatch(columns, self.origin, self.lines[start:stop], block)

    def filter(self, keep: NDArray[np.bool_]) -> "CellBatch":
        if keep.all():
            return self
        bits = pa.py_buffer(np.packbits(keep, bitorder="little"))
        mask = pa.Array.from_buffers(pa.bool_(), len(keep), [None, bits])
        columns = {position: cells.filter(mask) for position, cells in self.columns.items()}
        block = None if self.block is None else self.block[keep]
        return CellBatch(columns, self.origin, self.lines[keep], block)

    def place(self, row: int) -> str:
        """Where a row is in its file, such as "a.csv, line 7"."""
        return f"{self.origin} {self.lines[row]}"

    def place_of(self, position: int, value: str) -> str | None:
        """Where a value first occurs in a column, if it does."""
        rows = np.flatnonzero(flags(pc.equal(as_text(self.column(position)), value)))
        return self.place(rows[0]) if len(rows) else None


class Part(Protocol):
    """Some consecutive rows, which can be read again and again."""

    @property
    def n_rows(self) -> int: ...

    def read(self, positions: Sequence[int]) -> CellBatch: ...


@dataclass(frozen=True)
class MemoryPart:
    """A part that is already in memory."""

    batch: CellBatch

    @property
    def n_rows(self) -> int:
        return len(self.batch)

    def read(self, positions: Sequence[int]) -> CellBatch:
        wanted = {p: self.batch.columns[p] for p in positions if p in self.batch.columns}
        return replace(self.batch, columns=wanted)


@dataclass(frozen=True)
class FilteredPart:
    """A part without some of its rows."""

    part: Part
    bits: bytes
    n_rows: int

    def read(self, positions: Sequence[int]) -> CellBatch:
        keep = np.unpackbits(np.frombuffer(self.bits, np.uint8), count=self.part.n_rows)
        return self.part.read(positions).filter(keep.view(bool))


@dataclass(kw_only=True)
class TableSource:
    """An opened table: what its format says about the columns, and a way to read its rows."""

    name: str
    names: list[str]
    named: bool = True
    parts: Sequence[Part] = ()
    portable: bool = False
    """Whether the parts are small to pickle, and other processes can read them."""
    dtypes: Mapping[int, np.dtype[Any]] = field(default_factory=dict)
    """For the columns stored as numbers: a type that holds their values, missing ones included."""
    block_width: int = 0
    is_sparse: bool = False
    """Whether the block is `SparseRows`, and the matrix should be too."""
    commas_likely: bool = False
    """Whether the layout is one that goes with decimal commas."""
    has_row_names: bool = False
    """Whether the header starts with an empty cell, as it does over R's and pandas' row names."""
    ordered: bool = True
    """False where the file gives its columns no order."""
    typed_text: bool = False
    """Whether text is a type of its own, with null for a gap, and so is meant as it stands."""
    options: ReadOptions = field(default_factory=ReadOptions)
    declared: bool = False
    """Whether the file declares each column's type, so a target of numbers is a quantity."""
    is_map: bool = False
    """Whether the rows are pixels."""
    label: str | None = None
    """The target, where the layout leaves no doubt."""
    notes: list[str] = field(default_factory=list)

    def batches(self, positions: Sequence[int]) -> Iterator[CellBatch]:
        """Reads some columns from start to end, in bounded memory where the format allows it."""
        return (part.read(positions) for part in self.parts)

    def loaded(self) -> "TableSource":
        """The same table with its `parts` listed. A text file is read whole for that."""
        return self

    def with_parts(self, parts: Sequence[Part], **changes: Any) -> "TableSource":
        """The same table with other rows."""
        same: Any = {each.name: getattr(self, each.name) for each in fields(TableSource)}
        return TableSource(**(same | {"parts": parts} | changes))

    def filtered(self, keep: NDArray[np.bool_]) -> "TableSource":
        """The same table with only the rows at which `keep` is true."""
        ends = np.cumsum([part.n_rows for part in self.parts])
        pieces = zip(self.parts, np.split(keep, ends[:-1]), strict=True)
        return self.with_parts([_filtered(part, rows) for part, rows in pieces if rows.any()])

    def chunks(self, position: int) -> Iterator[pa.Array]:
        """One column's cells, batch by batch, with null for the user's marks of missing values."""
        for batch in self.batches([position]):
            check_flat(self.names[position], cells := batch.column(position))
            yield self.marks.blank_cells(cells)

    @cached_property
    def marks(self) -> MissingMarks:
        return MissingMarks.of(self.options.missing)

    def place(self, row: int) -> str:
        for part in self.parts:
            if row < part.n_rows:
                return part.read([]).place(row)
            row -= part.n_rows
        raise IndexError(row)

    @cached_property
    def head(self) -> CellBatch:
        """The first rows, with every column."""
        for batch in self.batches(range(len(self.names))):
            if len(batch):
                return batch
        raise BagwoodError(f"{self.name} has no data rows.")


def _filtered(part: Part, keep: NDArray[np.bool_]) -> Part:
    if keep.all():
        return part
    if isinstance(part, MemoryPart):
        return MemoryPart(part.batch.filter(keep))
    return FilteredPart(part, np.packbits(keep).tobytes(), int(keep.sum()))
