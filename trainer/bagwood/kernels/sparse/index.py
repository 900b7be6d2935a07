"""Finds the entries of a feature that may lie in a node, without reading its whole column.

A large node scans the table's own columns. Once that has wasted about as much time as an index of
the node's rows would take to build, the index is built, and the node's whole subtree uses it. A
feature that the node lacks then costs one look. Indexes are stacked as the nodes are, and each has
at most half the rows of the one below it. They change the time that a tree takes, never the tree.
"""

from typing import NamedTuple, Self

import numpy as np

from bagwood.kernels.jit import inline, method, subroutine
from bagwood.kernels.simd.span import Span, frozen, tail
from bagwood.kernels.sparse.encoded import SparseEncoded

MOST_ENTRIES = 2**20
"""The room in one tree's indexes."""
_BUILD_COST = 8
"""The time to index an entry, as a multiple of the time to scan one."""
_START, _END, _FIRST_LIST, _ENTRIES, _FACTS = range(5)
_MOST_INDEXES = 32


class Entries(NamedTuple):
    """Lists of entries. List `i` is from `starts[i]` to `starts[i + 1]`."""

    starts: Span
    numbers: Span
    """Each entry's row or, in a list of a row's entries, its feature."""
    codes: Span

    @classmethod
    def of(cls, starts: Span, numbers: Span, codes: Span) -> Self:
        return cls(frozen(starts, np.int64), frozen(numbers, np.int32), frozen(codes, np.uint16))


class NodeIndex(NamedTuple):
    """The table's entries, and one tree's stack of indexes, in which the table is number 0."""

    by_feature: Entries
    by_row: Entries
    lists: Entries
    """Index after index, a list for each feature that it holds."""
    latest: Span
    """Per feature: its list in the highest index that has one, or 0. List 0 is empty."""
    features: Span
    earlier: Span
    """Per list: its feature, and that feature's list before this one was made."""
    stack: Span
    """Per index: the `_START` and `_END` of its run of the sample, and the other `_FACTS`."""
    counts: Span
    """The number of the top index, and that of the lists."""
    wasted: Span
    """About how many entries of other nodes were scanned since the last index was built."""

    @classmethod
    def for_sample(cls, by_feature: Entries, by_row: Entries, size: int) -> Self:
        n_entries = len(by_row.codes)
        room = _room(n_entries)
        lists = Entries(
            np.zeros(room + 2, np.int64), np.empty(room, np.int32), np.empty(room, "u2")
        )
        stack = np.zeros(_FACTS * _MOST_INDEXES, np.int64)
        stack[[_END, _ENTRIES]] = size, n_entries
        latest, (features, earlier) = (
            np.zeros(len(by_feature.starts) - 1, np.int32),
            np.empty((2, room + 1), np.int32),
        )
        counts = np.array([0, 1])
        return cls(by_feature, by_row, lists, latest, features, earlier, stack, counts, np.zeros(1))

    @method
    def move_to(self, start: int, size: int, ids: Span, max_features: int) -> None:
        """Makes the top index one that holds the node's rows, which are `ids[:size]`."""
        top = tail(self.stack, _FACTS * self.counts[0])
        while start < top[_START] or start + size > top[_END]:
            for at in range(top[_FIRST_LIST], self.counts[1]):
                self.latest[self.features[at]] = self.earlier[at]
            self.counts[0], self.counts[1] = self.counts[0] - 1, top[_FIRST_LIST]
            top = tail(self.stack, _FACTS * self.counts[0])
        if 2 * size > top[_END] - top[_START]:
            return
        own = size * len(self.by_row.codes) / (len(self.by_row.starts) - 1)
        # Drawing goes on until some feature is in the node.
        share_drawn = max(max_features / len(self.latest), 1 / (own + 1))
        self.wasted[0] += share_drawn * top[_ENTRIES] + max_features
        if self.wasted[0] > _BUILD_COST * own:
            _push(self, start, size, ids)

    @method
    def entries_of(self, feature: int) -> tuple[Span, Span, int]:
        """Returns the rows, the codes and the number of the feature's entries in the top index."""
        if self.counts[0] == 0:
            return entry_list(self.by_feature, feature)
        at = self.latest[feature]
        return entry_list(
            self.lists, at * (at >= self.stack[_FACTS * self.counts[0] + _FIRST_LIST])
        )


def index_bytes(table: SparseEncoded, n_rows: int) -> int:
    """What a tree on `n_rows` rows needs for a sparse table, beyond what any tree needs."""
    indexes = 22 * _room(len(table.codes)) + 4 * table.n_features
    return indexes + 4 * table.n_rows + 24 * n_rows + 2**24


def _room(n_entries: int) -> int:
    return min(2 * n_entries, MOST_ENTRIES)


@inline
def entry_list(entries: Entries, at: int) -> tuple[Span, Span, int]:
    first = entries.starts[at]
    return tail(entries.numbers, first), tail(entries.codes, first), entries.starts[at + 1] - first


@subroutine
def _push(index: NodeIndex, start: int, size: int, ids: Span) -> None:
    """Builds an index of a node's rows, if there is room."""
    by_row, lists, latest = index.by_row, index.lists, index.latest
    first_list = n_lists = index.counts[1]
    n_entries, filled = 0, lists.starts[first_list]
    for i in range(size):
        n_entries += by_row.starts[ids[i] + 1] - by_row.starts[ids[i]]
        if filled + 2 * n_entries > len(lists.codes):  # Smaller nodes will need room too.
            return
    ends = tail(lists.starts, 1)  # Each list's length, then its start, and in the end its end.
    for i in range(size):
        features, _, count = entry_list(by_row, ids[i])
        for k in range(count):
            feature = features[k]
            if latest[feature] < first_list:
                index.features[n_lists], index.earlier[n_lists] = feature, latest[feature]
                latest[feature], ends[n_lists] = n_lists, 0
                n_lists += 1
            ends[latest[feature]] += 1
    for at in range(first_list, n_lists):
        ends[at], filled = filled, filled + ends[at]
    for i in range(size):
        features, codes, count = entry_list(by_row, ids[i])
        for k in range(count):
            at = latest[features[k]]
            lists.numbers[ends[at]], lists.codes[ends[at]] = ids[i], codes[k]
            ends[at] += 1
    index.counts[0], index.counts[1], index.wasted[0] = index.counts[0] + 1, n_lists, 0.0
    top = tail(index.stack, _FACTS * index.counts[0])
    top[_START], top[_END], top[_FIRST_LIST], top[_ENTRIES] = (
        start,
        start + size,
        first_list,
        n_entries,
    )
