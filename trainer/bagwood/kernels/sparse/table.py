"""A sparse table as one tree reads it: for each feature, only the node's rows that are not zero."""

from typing import Any, NamedTuple

import numpy as np

from bagwood.kernels.encode.encoded import Encoded
from bagwood.kernels.encode.gather import CodeTable, table_of
from bagwood.kernels.grow.node import NodeRows
from bagwood.kernels.jit import inline, method, subroutine
from bagwood.kernels.simd.lanes import LANES, fill, highest, lowest, maximum, minimum
from bagwood.kernels.simd.moves import load, store
from bagwood.kernels.simd.span import Span, frozen, prefetch, tail
from bagwood.kernels.sparse.encoded import SparseEncoded
from bagwood.kernels.sparse.index import Entries, NodeIndex, entry_list
from bagwood.kernels.sparse.stand_ins import StandIns

_PREFETCHED, _PER_LINE = 128, 16
_LAST_STAMP = 2**31 - 1


class Pending(NamedTuple):
    """The node's entries of up to eight features, which were read and are not yet laid out."""

    length: Span
    """One number: that of the features."""
    features: Span
    starts: Span
    places: Span
    """Each entry's row, as its place in the node."""
    codes: Span


class RowList(NamedTuple):
    """The real rows of a short node, as their places in the whole one."""

    length: Span
    """One number. It is -1 if the node was left whole."""
    places: Span


class SparseTable(NamedTuple):
    """It has what the builder asks of a `CodeTable`, and the working memory of one tree."""

    facts: Span
    most_levels: int
    n_rows: int
    cached_up_to: int
    decoded: Span
    starts: Span
    """These six are as in `CodeTable`."""
    zero_codes: Span
    entries: NodeIndex
    stand_ins: StandIns
    stamps: Span
    """Per row of the table: `bounds[0]` plus its place in the node, or less if it is elsewhere."""
    bounds: Span
    pending: Pending
    listed: RowList
    """The rows of the node that is being searched."""
    kept: RowList
    """Those of the node in which the best split was found."""
    slots: Span
    """Room for an integer for each of the node's rows. It is all zeros between uses."""

    kind, missing_code = CodeTable.kind, CodeTable.missing_code  # type: ignore[misc]

    @method
    def gather_codes(self, feature: int, rows: Span, size: int, codes: Span) -> tuple[int, int]:
        """As in `CodeTable`. It reads every row, and serves splitters that know of no other way."""
        numbers, entry_codes, count = entry_list(self.entries.by_feature, feature)
        return _merge(numbers, entry_codes, count, self.zero_codes[feature], rows, size, codes)

    @method
    def prefetch_codes(self, feature: int, rows: Span, size: int) -> None:
        numbers, codes, count = self.entries.entries_of(feature)
        for i in range(0, min(count, _PREFETCHED), _PER_LINE):
            prefetch(numbers, i)
            prefetch(codes, i)

    @method
    def enter_node(self, rows: NodeRows, max_features: int) -> None:
        """Makes ready to list the rows of this node."""
        self.entries.move_to(rows.start, rows.size, rows.ids, max_features)
        _stamp(self.stamps, self.bounds, rows.ids, rows.size)

    @method
    def list_entries(self, feature: int, size: int) -> tuple[int, int]:
        """Adds a feature to `pending`, unless it is constant in the node, which has `size` rows.

        Returns its lowest and highest code there.
        """
        numbers, entry_codes, n_entries = self.entries.entries_of(feature)
        if not n_entries:
            return 0, 0
        pending, first, count = self.pending, self.bounds[0], 0
        lane = pending.length[0]
        places = tail(pending.places, pending.starts[lane])
        codes = tail(pending.codes, pending.starts[lane])
        for i in range(n_entries):
            places[count] = place = self.stamps[numbers[i]] - first
            codes[count] = entry_codes[i]
            count += place >= 0
        if not count:
            return 0, 0
        low, high = _extremes(codes, count, self.zero_codes[feature] if count < size else codes[0])
        pending.features[lane], pending.starts[lane + 1] = feature, pending.starts[lane] + count
        pending.length[0] += low != high
        return low, high


class SharedTable:
    """What all the trees of a sparse table share."""

    def __init__(self, table: SparseEncoded) -> None:
        by_row, self._zero_codes = table.by_row, frozen(table.zero_codes)
        self._by_feature = Entries.of(table.starts, table.rows, table.codes)
        self._by_row = Entries.of(by_row.indptr, by_row.indices, by_row.data)
        self.outline = table_of(Encoded.empty(table.codebook, 0))._replace(n_rows=table.n_rows)
        """A `CodeTable` that says all about the features, and holds no codes."""

    def for_tree(self, criterion: Any, size: int) -> Any:
        """Allocates the `SparseTable` of a tree with this criterion and `size` sampled rows."""
        listed, kept = (RowList(np.zeros(1, np.int64), np.empty(size, np.int32)) for _ in range(2))
        by_lane = (np.zeros(count, np.int64) for count in (1, LANES, LANES + 1))
        return SparseTable(
            **{name: getattr(self.outline, name) for name in SparseTable._fields[:6]},
            zero_codes=self._zero_codes,
            entries=NodeIndex.for_sample(self._by_feature, self._by_row, size),
            stand_ins=StandIns.of(criterion),
            stamps=np.zeros(self.outline.n_rows, np.int32),
            bounds=np.ones(2, np.int64),
            pending=Pending._make([*by_lane, *np.empty((2, LANES * (size + 1)), np.int32)]),
            listed=listed,
            kept=kept,
            slots=np.zeros(size, np.int32),
        )


@subroutine
def _stamp(stamps: Span, bounds: Span, ids: Span, size: int) -> None:
    """Each node's stamps lie above all earlier ones, so that none has to be wiped."""
    first = bounds[1]
    if first + size > _LAST_STAMP:
        first = 1
        for row in range(len(stamps)):
            stamps[row] = 0
    for i in range(size):
        stamps[ids[i]] = first + i
    bounds[0], bounds[1] = first, first + size


@inline
def _extremes(codes: Span, count: int, other: int) -> tuple[int, int]:
    """Of `codes[:count]` and one other code, with which the list is padded."""
    low = high = fill(other)
    store(codes, count, low)
    for i in range(0, count, LANES):
        low, high = minimum(low, load(codes, i)), maximum(high, load(codes, i))
    return lowest(low), highest(high)


@subroutine
def _merge(
    numbers: Span, entry_codes: Span, count: int, zero: int, rows: Span, size: int, codes: Span
) -> tuple[int, int]:
    at = 0
    for i in range(size):
        while at < count and numbers[at] < rows[i]:
            at += 1
        codes[i] = entry_codes[at] if at < count and numbers[at] == rows[i] else zero
    return _extremes(codes, size, codes[0])
