"""Parquet, in ranges of rows that fit in little memory however large the row groups are."""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bagwood.data.io.failures import reporting_errors
from bagwood.data.io.location import FileLocation
from bagwood.data.limits import check_width
from bagwood.data.names import distinct_names
from bagwood.data.options import ReadOptions
from bagwood.data.source import CellBatch, TableSource
from bagwood.errors import BagwoodError

REREAD_RANGES = 3
"""A row group of up to this many ranges is decoded from its start for each of them."""


Piece = tuple[int, pa.Array]
"""Some consecutive cells, after the number of their first row."""


def open_source(location: FileLocation, options: ReadOptions) -> TableSource:
    with location.open(read_ahead=False) as file:
        footer = pq.read_metadata(file)
        stamp = (file.seek(0, 2), footer.num_rows, footer.serialized_size)
    schema = footer.schema.to_arrow_schema()
    check_width(len(schema))
    if len(set(schema.names)) < len(schema):
        raise BagwoodError(f"{location.name} has two columns of one name. Rename one of them.")
    coded = _categoricals(schema)
    dtypes = {p: dtype for p, dtype in _dtypes(schema, footer).items() if p not in coded}
    # A chunk holds every column in the type that suits them all.
    itemsize = np.result_type(*set(dtypes.values())).itemsize if len(dtypes) == len(schema) else 8
    most_rows = max(1, options.chunk_bytes // (itemsize * len(schema)))
    sizes = [footer.row_group(group).num_rows for group in range(footer.num_row_groups)]
    pieces = _pieces(sizes, most_rows)
    return TableSource(
        name=location.name,
        names=distinct_names(schema.names),
        parts=[ParquetPart(location, stamp, most_rows, *piece, coded) for piece in pieces],
        portable=location.portable,
        dtypes=dtypes,
        typed_text=True,
    )


def _categoricals(schema: pa.Schema) -> frozenset[int]:
    """pandas' unordered categoricals. Arrow gives back only those of text as dictionaries."""
    columns = (schema.pandas_metadata or {}).get("columns", ())
    coded = (c for c in columns if c["pandas_type"] == "categorical")
    names = {c.get("field_name") for c in coded if not (c["metadata"] or {}).get("ordered")}
    return frozenset(position for position, name in enumerate(schema.names) if name in names)


def _dtypes(schema: pa.Schema, footer: pq.FileMetaData) -> dict[int, np.dtype[Any]]:
    leaves = {footer.schema.column(leaf).path: leaf for leaf in range(footer.num_columns)}
    groups = [footer.row_group(group) for group in range(footer.num_row_groups)]

    def is_complete(name: str) -> bool:
        statistics = (group.column(leaves[name]).statistics for group in groups)
        return all(s is not None and s.has_null_count and not s.null_count for s in statistics)

    dtypes = {}
    for position, column in enumerate(schema):
        kind = column.type
        if pa.types.is_floating(kind):
            dtypes[position] = np.dtype(np.float64 if kind.bit_width == 64 else np.float32)
        elif pa.types.is_integer(kind):
            dtype = np.dtype(str(kind))
            narrow = dtype.itemsize < 8 and (not column.nullable or is_complete(column.name))
            dtypes[position] = dtype if narrow else np.result_type(dtype, np.float32)
    return dtypes


def _pieces(sizes: Sequence[int], most_rows: int) -> Iterator[tuple[range, int, int, int]]:
    """Small row groups are joined and large ones cut: (groups, rows to skip, rows, first row)."""
    group = first = 0
    while group < len(sizes):
        end, rows = group + 1, sizes[group]
        while end < len(sizes) and rows + sizes[end] <= most_rows:
            end, rows = end + 1, rows + sizes[end]
        for skip in range(0, rows, most_rows):
            yield range(group, end), skip, min(most_rows, rows - skip), first + skip
        group, first = end, first + rows


@dataclass(frozen=True)
class ParquetPart:
    """A range of a file's rows. It is small to pickle, so a worker can read it."""

    location: FileLocation
    stamp: tuple[int, int, int]
    most_rows: int
    groups: range
    skip: int
    n_rows: int
    first: int
    categoricals: frozenset[int]

    def read(self, positions: Sequence[int]) -> CellBatch:
        with reporting_errors(self.location.name):
            file, version = _open(self.location)
            with file:
                columns = self._columns(file, version, positions)
        columns |= {p: columns[p].dictionary_encode() for p in self.categoricals & set(columns)}
        lines = np.arange(self.first + 1, self.first + 1 + self.n_rows)
        return CellBatch(columns, f"{self.location.name}, row", lines)

    def _columns(
        self, file: Any, version: tuple[int, int], positions: Sequence[int]
    ) -> dict[int, pa.Array]:
        footer, names = _footer(self.location, version)
        if (version[0], footer.num_rows, footer.serialized_size) != self.stamp:
            raise BagwoodError(f"{self.location.name} changed while it was being read. Run again.")
        group_rows, remote = footer.row_group(self.groups[0]).num_rows, not self.location.is_local
        # Each request takes time, so Arrow joins the ranges of neighbouring columns.
        at_once = remote and group_rows <= self.most_rows
        reader = pq.ParquetFile(
            file,
            metadata=footer,
            buffer_size=0 if at_once else 1 << (22 if remote else 16),
            pre_buffer=at_once,
            coerce_int96_timestamp_unit="us",  # Nanoseconds reach only from 1678 to 2261.
        )
        if at_once:
            wanted = [names[position] for position in dict.fromkeys(positions)]
            table = reader.read_row_groups(self.groups, wanted, use_threads=False)
            return {p: table.column(names[p]).combine_chunks() for p in positions}
        huge = group_rows > REREAD_RANGES * self.most_rows
        spill = _spill(self.location, version, self.groups) if huge and self.skip else None
        columns = {}
        for position in positions:  # One at a time, since each open column holds megabytes.
            pieces = self._decode(reader, names[position])
            if spill is not None:
                pieces = spill.pieces(position, pieces, self.skip)
            columns[position] = self._cut(pieces)
        return columns

    def _decode(self, reader: pq.ParquetFile, name: str) -> Iterator[Piece]:
        start = 0
        for batch in reader.iter_batches(self.most_rows, self.groups, [name], use_threads=False):
            yield start, batch.column(name)
            start += len(batch)

    def _cut(self, pieces: Iterator[Piece]) -> pa.Array:
        stop, taken = self.skip + self.n_rows, []
        for start, cells in pieces:
            if start + len(cells) > self.skip:
                taken.append(cells[max(0, self.skip - start) : stop - start])
            if start + len(cells) >= stop:
                break
        return taken[0] if len(taken) == 1 else pa.concat_arrays(taken)


class Spill:
    """Keeps a large row group's decoded columns on disk, since it can only be decoded whole.

    Its file has no name, so nothing is left behind however the process ends.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._index: dict[int, list[tuple[range, int, int]]] = {}

    def pieces(self, column: int, decoded: Iterator[Piece], first_row: int) -> Iterator[Piece]:
        """From `first_row` on. `decoded` is consumed only the first time a column is asked for."""
        with self._lock:
            if column not in self._index:
                self._index[column] = [self._write(*piece) for piece in decoded]
        for rows, offset, size in self._index[column]:
            if rows.stop > first_row:
                with self._lock:
                    self._file.seek(offset)
                    content = self._file.read(size)
                yield rows.start, pa.ipc.open_stream(content).read_next_batch().column(0)

    def _write(self, start: int, cells: pa.Array) -> tuple[range, int, int]:
        batch, sink = pa.RecordBatch.from_arrays([cells], ["cells"]), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema) as stream:
            stream.write_batch(batch)
        rest = content = memoryview(sink.getvalue())
        offset = self._file.seek(0, 2)
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            raise BagwoodError(
                f"A large Parquet row group could not be unpacked in {tempfile.gettempdir()} "
                f"({error.strerror}). Set TMPDIR, or save the file with smaller row groups."
            ) from None
        return range(start, start + len(cells)), offset, len(content)


@lru_cache(maxsize=2)
def _spill(location: FileLocation, version: tuple[int, int], groups: range) -> Spill:
    return Spill()


def _open(location: FileLocation) -> tuple[Any, tuple[int, int]]:
    """The file, with its size and time of change."""
    if not location.is_local:
        file: Any = location.open(read_ahead=False)
        return file, (file.size, 0)
    try:
        status = os.stat(location.url)
    except FileNotFoundError:
        raise BagwoodError(
            f"{location.url} is not on this machine. A table that is read in chunks must be "
            "where every worker sees it: in a shared folder, or on S3."
        ) from None
    return pa.OSFile(location.url), (status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=4)
def _footer(location: FileLocation, version: tuple[int, int]) -> tuple[pq.FileMetaData, list[str]]:
    with location.open(read_ahead=False) as file:
        footer = pq.read_metadata(file)
    return footer, footer.schema.to_arrow_schema().names
