"""The splitters for a sparse table. They search as the dense ones do, but on short nodes.

A short node has the rows in which one of the features being tried is not zero, and then stand-ins
for all the others. Only the best split's codes are ever written out for the whole node.
"""

from bagwood.kernels.encode.gather import CATEGORY
from bagwood.kernels.grow.criterion import SMALL_NODE, NodeStats
from bagwood.kernels.grow.node import NodeRows
from bagwood.kernels.grow.random_splitter import RandomSplitter
from bagwood.kernels.grow.splitter import Split, SplitLimits, Splitter
from bagwood.kernels.jit import inline, method, subroutine
from bagwood.kernels.simd.lanes import LANES, fill
from bagwood.kernels.simd.moves import store
from bagwood.kernels.simd.span import Span, tail
from bagwood.kernels.sparse.stand_ins import (
    is_worth_shortening,
    restore_node,
    save_node,
    shorten_node,
)
from bagwood.kernels.sparse.table import Pending, SparseTable


class _ShortNodes:
    """Replaces the methods by which a `Splitter` reads its table."""

    table: SparseTable
    limits: SplitLimits

    @method
    def begin_search(self, rows: NodeRows) -> None:
        self.table.enter_node(rows, self.limits.max_features)
        if rows.size > SMALL_NODE:
            save_node(self.table.stand_ins, rows.weights, rows.size)

    @method
    def read_codes(self, feature: int, rows: NodeRows, codes: Span) -> tuple[int, int]:
        return self.table.list_entries(feature, rows.size)

    @method
    def node_of_codes(self, node: NodeStats, codes: Span) -> NodeStats:
        table, pending = self.table, self.table.pending
        size = _choose_rows(table, node, self.limits.min_samples_leaf)
        for lane in range(pending.length[0]):
            first, count = pending.starts[lane], pending.starts[lane + 1] - pending.starts[lane]
            out = tail(codes, lane * ((size + LANES - 1) & -LANES))
            zero = table.zero_codes[pending.features[lane]]
            _spread(tail(pending.places, first), tail(pending.codes, first), count, zero, size, out)
        pending.length[0] = 0
        return NodeStats(size, *node[1:])

    @method
    def keep_node(self) -> None:
        listed, kept = self.table.listed, self.table.kept
        kept.length[0] = listed.length[0]
        for i in range(listed.length[0]):
            kept.places[i] = listed.places[i]

    @method
    def end_search(self, rows: NodeRows, best: Split) -> None:
        kept, short_codes = self.table.kept, self.table.pending.codes
        restore_node(self.table.stand_ins, rows.weights)
        count = kept.length[0]
        if best.feature >= 0 and count >= 0:
            for i in range(count):
                short_codes[i] = best.codes[i]
            _spread(kept.places, short_codes, count, best.codes[count], rows.size, best.codes)


class SparseSplitter(_ShortNodes, Splitter):  # type: ignore[misc]
    """Finds each feature's best cut, in a time that follows the feature's entries in the node."""


class SparseRandomSplitter(_ShortNodes, RandomSplitter):  # type: ignore[misc]
    """Scores eight random cuts at a time, on the rows that have one of the eight features."""


SPARSE_SPLITTERS = {Splitter: SparseSplitter, RandomSplitter: SparseRandomSplitter}
"""Any other splitter grows the right tree too, but reads every row for every feature."""


@inline
def _choose_rows(table: SparseTable, node: NodeStats, min_samples_leaf: int) -> int:
    """Shortens the node for the pending features, or makes it whole. Returns its size then."""
    pending, listed, ins = table.pending, table.listed, table.stand_ins
    listed.length[0] = -1
    if node.size <= SMALL_NODE:
        return node.size
    has_levels = False
    for lane in range(pending.length[0]):
        has_levels |= table.kind(pending.features[lane]) == CATEGORY  # type: ignore[attr-defined]
    count = min(pending.starts[pending.length[0]], node.size)
    # How levels are ordered depends on the number of rows, which stand-ins would change.
    if has_levels or not is_worth_shortening(
        ins, node.size, count, _least(count, min_samples_leaf)
    ):
        restore_node(ins, node.weights)
        return node.size
    listed.length[0] = count = _list_rows(pending, listed.places, table.slots)
    least = _least(count, min_samples_leaf)
    return shorten_node(ins, node.weights, node.weight, listed.places, count, least)


@inline
def _least(n_listed: int, min_samples_leaf: int) -> int:
    """The fewest stand-ins. The search of a small node would break ties differently."""
    return max(min_samples_leaf, SMALL_NODE + 1 - n_listed)


@inline
def _list_rows(pending: Pending, listed: Span, slots: Span) -> int:
    """Lists each pending row once, and counts them. The entries then point into that list."""
    places, n_entries = pending.places, pending.starts[pending.length[0]]
    if pending.length[0] == 1:
        for i in range(n_entries):
            listed[i], places[i] = places[i], i
        return n_entries
    count = 0
    for i in range(n_entries):
        if not slots[places[i]]:
            listed[count], slots[places[i]], count = places[i], count + 1, count + 1
        places[i] = slots[places[i]] - 1
    for i in range(count):
        slots[listed[i]] = 0
    return count


@subroutine
def _spread(places: Span, codes: Span, count: int, zero: int, size: int, out: Span) -> None:
    """Writes `size` codes, all `zero` but those at the places, and pads them with the first."""
    for i in range(0, size, LANES):
        store(out, i, fill(zero))
    for i in range(count):
        out[places[i]] = codes[i]
    store(out, size, fill(out[0]))
