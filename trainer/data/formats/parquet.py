"""Parquet, in ranges of rows that fit in little memory however large the row groups are."""

import os
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from trainer.data.limits import CHUNK_BYTES, check_width
from trainer.data.location import Location
from trainer.data.names import distinct_names
from trainer.data.source import Batch, ReadOptions, Source
from trainer.errors import BagwoodError

COLUMNS_AT_ONCE = 32
"""An open column holds a page and a dictionary, of up to a megabyte each."""
OPEN_CURSORS = 2


def open_source(location: Location, options: ReadOptions) -> Source:
    with location.open() as file:
        footer = pq.read_metadata(file)
        stamp = (file.seek(0, 2), footer.num_rows, footer.serialized_size)
    schema = footer.schema.to_arrow_schema()
    check_width(len(schema))
    if len(set(schema.names)) < len(schema):
        raise BagwoodError(f"{location.name} has two columns of one name. Rename one of them.")
    dtypes = _dtypes(schema, footer)
    # A chunk holds every column in the type that suits them all.
    itemsize = np.result_type(*set(dtypes.values())).itemsize if len(dtypes) == len(schema) else 8
    most_rows = max(1, (options.chunk_bytes or CHUNK_BYTES) // (itemsize * len(schema)))
    sizes = [footer.row_group(group).num_rows for group in range(footer.num_row_groups)]
    return Source(
        name=location.name,
        names=distinct_names(schema.names),
        parts=[RowRange(location, stamp, *piece) for piece in _pieces(sizes, most_rows)],
        portable=location.portable,
        dtypes=dtypes,
    )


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
class RowRange:
    location: Location
    stamp: tuple[int, int, int]
    groups: range
    skip: int
    n_rows: int
    first: int

    def read(self, positions: Sequence[int]) -> Batch:
        columns: dict[int, pa.Array] = {}
        positions = sorted(set(positions))
        for start in range(0, len(positions), COLUMNS_AT_ONCE):
            band = tuple(positions[start : start + COLUMNS_AT_ONCE])
            cursor = _take_cursor(self, band)
            columns.update(zip(band, cursor.read(self.skip, self.n_rows), strict=True))
            _keep_cursor(cursor)
        lines = np.arange(self.first + 1, self.first + 1 + self.n_rows)
        return Batch(columns, f"{self.location.name}, row", lines)


@dataclass(eq=False)
class _Cursor:
    """A row group can only be decoded from its start, so a reader is kept for the next range."""

    key: tuple[Any, ...]
    file: Any
    batches: Iterator[pa.RecordBatch]
    n_rows: int
    position: int = 0
    ahead: pa.RecordBatch | None = field(default=None, repr=False)

    def read(self, start: int, n_rows: int) -> list[pa.Array]:
        pieces = []
        while self.position < start + n_rows:
            batch = self.ahead or next(self.batches)
            taken = batch[: start + n_rows - self.position]
            if self.position + len(taken) > start:
                pieces.append(taken[max(0, start - self.position) :])
            self.ahead, self.position = batch[len(taken) :], self.position + len(taken)
        return [column.combine_chunks() for column in pa.Table.from_batches(pieces).columns]


_cursors: list[_Cursor] = []
_lock = threading.Lock()


def _take_cursor(rows: RowRange, band: tuple[int, ...]) -> _Cursor:
    file, version = _open(rows.location)
    key = (rows.location, version, rows.groups, band)
    with _lock:
        if behind := [c for c in _cursors if c.key == key and c.position <= rows.skip]:
            _cursors.remove(cursor := max(behind, key=lambda cursor: cursor.position))
            file.close()
            return cursor
    footer, names = _footer(rows.location, version)
    if (version[0], footer.num_rows, footer.serialized_size) != rows.stamp:
        file.close()
        raise BagwoodError(f"{rows.location.name} changed while it was being read. Run again.")
    reader = pq.ParquetFile(file, metadata=footer, buffer_size=1 << 16, pre_buffer=False)
    columns = [names[position] for position in band]
    batches = reader.iter_batches(16_384, list(rows.groups), columns, use_threads=False)
    n_rows = sum(footer.row_group(group).num_rows for group in rows.groups)
    return _Cursor(key, file, (batch.select(columns) for batch in batches), n_rows)


def _keep_cursor(cursor: _Cursor) -> None:
    if cursor.position == cursor.n_rows:
        cursor.file.close()
        return
    with _lock:
        _cursors.append(cursor)
        if len(_cursors) > OPEN_CURSORS:
            _cursors.pop(0).file.close()


def _open(location: Location) -> tuple[Any, tuple[int, int]]:
    """The file, with its size and time of change."""
    if not location.is_local:
        file: Any = location.open()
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
def _footer(location: Location, version: tuple[int, int]) -> tuple[pq.FileMetaData, list[str]]:
    with location.open() as file:
        footer = pq.read_metadata(file)
    return footer, footer.schema.to_arrow_schema().names
