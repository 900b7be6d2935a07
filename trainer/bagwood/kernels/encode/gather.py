"""Fetches one feature's codes for a node's rows.

A large node reads a column from end to end. A small node of a large table would miss the cache on
every code that way, so it reads a row-major copy, where its rows stay cached for its whole subtree.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from bagwood.kernels.encode.encoded import Encoded
from bagwood.kernels.jit import inline, method
from bagwood.kernels.simd.lanes import (
    LANES,
    count_from,
    fill,
    highest,
    lowest,
    maximum,
    minimum,
    where,
)
from bagwood.kernels.simd.moves import gather, store
from bagwood.kernels.simd.span import Span, frozen, prefetch, tail
from bagwood.kernels.simd.steps import lane_starts

EXACT, QUANTISED, CATEGORY = range(3)
"""The kinds of feature: a code stands for one number, for a range of numbers, or for a level."""
SLOT, IS_WIDE, MISSING_CODE, KIND = range(4)
_FACTS = 4

_LINE = 64
_AHEAD = 32
_CACHED_BYTES = 2**20
_MAX_COPY_BYTES = 2**28


class CodeTable(NamedTuple):
    """An `Encoded` table and its `Codebook`, in the form that compiled code reads."""

    facts: Span
    """For each feature, its `SLOT`, `IS_WIDE`, `MISSING_CODE` and `KIND`, side by side."""
    most_levels: int
    cached_up_to: int
    """The largest node whose codes are expected to be in the cache."""
    narrow: Span
    wide: Span
    """(slot, row): the codes of the features that take one byte, and of those that take two."""
    n_rows: int
    narrow_by_row: Span
    wide_by_row: Span
    """Two views of the row-major copy, whose rows are `row_bytes` apart."""
    row_bytes: int
    by_row_up_to: int
    """The largest node that reads the row-major copy."""
    decoded: Span
    starts: Span
    """These two are as in `Codebook`."""

    @method
    def kind(self, feature: int) -> int:
        """Returns `EXACT`, `QUANTISED` or `CATEGORY`."""
        return self.facts[_FACTS * feature + KIND]

    @method
    def missing_code(self, feature: int) -> int:
        """Returns the code of a missing value, which is above all the feature's others."""
        return self.facts[_FACTS * feature + MISSING_CODE]

    @method
    def gather_codes(self, feature: int, rows: Span, size: int, codes: Span) -> tuple[int, int]:
        """Fills `codes` with those of `rows[:size]`, and returns the lowest and the highest.

        The last set of lanes is padded with the first row's code.
        """
        slot, is_wide = self.facts[_FACTS * feature + SLOT], self.facts[_FACTS * feature + IS_WIDE]
        if size <= self.by_row_up_to:
            if is_wide:
                return _gather(tail(self.wide_by_row, slot), self.row_bytes >> 1, rows, size, codes)
            return _gather(tail(self.narrow_by_row, slot), self.row_bytes, rows, size, codes)
        if is_wide:
            return _gather(tail(self.wide, slot * self.n_rows), 1, rows, size, codes)
        return _gather(tail(self.narrow, slot * self.n_rows), 1, rows, size, codes)

    @method
    def prefetch_codes(self, feature: int, rows: Span, size: int) -> None:
        """Asks for the first cache lines that `gather_codes` will read for this feature."""
        start = self.facts[_FACTS * feature + SLOT] * self.n_rows
        if self.facts[_FACTS * feature + IS_WIDE]:
            _prefetch(tail(self.wide, start), _LINE // 2, rows, size)
        else:
            _prefetch(tail(self.narrow, start), _LINE, rows, size)


def _pitch(row_bytes: int) -> int:
    """A short row is padded so that it never straddles two cache lines."""
    return 1 << (row_bytes - 1).bit_length() if row_bytes < _LINE else row_bytes


def copy_bytes(n_rows: int, row_bytes: int, least_mib: int = 4) -> int:
    """Returns the size of the row-major copy of a table, or 0 if it gets none."""
    size = n_rows * _pitch(int(row_bytes))
    return size if least_mib * 2**20 < size <= _MAX_COPY_BYTES and row_bytes < n_rows else 0


_tables: WeakKeyDictionary[Encoded, CodeTable] = WeakKeyDictionary()


def table_of(encoded: Encoded) -> CodeTable:
    """Returns the table without a row-major copy. It is remembered, since every tree asks."""
    if (table := _tables.get(encoded)) is None:
        book = encoded.codebook
        kinds = np.where(book.n_levels > 0, CATEGORY, book.quantised * QUANTISED)
        facts = np.column_stack([book.slots, book.is_wide, np.diff(book.starts) - 1, kinds])
        is_small = 2 * encoded.n_rows * book.row_bytes <= _CACHED_BYTES
        table = _tables[encoded] = CodeTable(
            facts=frozen(facts, np.int32),
            most_levels=int(book.n_levels.max()),
            cached_up_to=encoded.n_rows if is_small else 0,
            narrow=frozen(encoded.narrow),
            wide=frozen(encoded.wide),
            n_rows=encoded.n_rows,
            narrow_by_row=np.empty(0, np.uint8),
            wide_by_row=np.empty(0, np.uint16),
            row_bytes=0,
            by_row_up_to=0,
            decoded=frozen(book.decoded),
            starts=frozen(book.starts),
        )
    return table


def table_to_grow_on(encoded: Encoded, least_mib: int = 4) -> CodeTable:
    """Returns the table with a row-major copy, if it is over `least_mib` and not huge."""
    book = encoded.codebook
    if not copy_bytes(encoded.n_rows, book.row_bytes, least_mib):
        return table_of(encoded)
    pitch = _pitch(book.row_bytes)
    memory = np.zeros(encoded.n_rows * pitch + _LINE, np.uint8)
    by_row = memory[-memory.ctypes.data % _LINE :][: encoded.n_rows * pitch]
    encoded.pack_into(by_row.reshape(-1, pitch))
    small_node = _CACHED_BYTES // max(pitch, _LINE)
    return table_of(encoded)._replace(
        narrow_by_row=by_row[2 * book.n_wide :],
        wide_by_row=by_row.view(np.uint16),
        row_bytes=pitch,
        by_row_up_to=small_node,
        cached_up_to=small_node,
    )


@inline
def _gather(column: Span, stride: int, rows: Span, size: int, codes: Span) -> tuple[int, int]:
    first = low = high = fill(column[stride * rows[0]])
    last = (size - 1) & -LANES
    for i in lane_starts(last):
        lanes = gather(column, stride, rows, i)
        store(codes, i, lanes)
        low, high = minimum(low, lanes), maximum(high, lanes)
    lanes = where(count_from(last) < size, gather(column, stride, rows, last), first)
    store(codes, last, lanes)
    return lowest(minimum(low, lanes)), highest(maximum(high, lanes))


@inline
def _prefetch(column: Span, per_line: int, rows: Span, size: int) -> None:
    if rows[size - 1] - rows[0] < size * per_line:
        for row in range(rows[0], min(rows[size - 1], rows[0] + _AHEAD * per_line), per_line):
            prefetch(column, row)
    else:
        for i in range(min(size, _AHEAD)):
            prefetch(column, rows[i])
