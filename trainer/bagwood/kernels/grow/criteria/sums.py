"""The working memory and the loops of criteria that score a cut from sums over its two sides."""

from typing import NamedTuple

import numpy as np

from bagwood.kernels.grow.criterion import ROOT_BUCKETS, NodeStats, most_buckets
from bagwood.kernels.grow.node import NodeRows
from bagwood.kernels.jit import inline, inline_once, method
from bagwood.kernels.simd.lanes import LANES, Lanes, count, fill, running_sums, to_floats, total
from bagwood.kernels.simd.moves import aligned_zeros, load, store
from bagwood.kernels.simd.span import Span, tail
from bagwood.kernels.simd.steps import lane_starts

BATCH = 512
"""How many rows are added to the histogram at a time."""

_MIN_BUCKETS = 64
_LEAST_TO_SKIP = 128
_CACHED_BUCKETS = 4096  # The most that a fine histogram has, over all its sums.


class CutSums(NamedTuple):
    """Integer sums over a node's rows. There are `NodeStats.n_sums` of each kind."""

    totals: Span
    """The sums over the whole node, as floats."""
    factors: Span
    """What each sum's squared imbalance is multiplied by."""
    left: Span
    """(sum, lane): the sums to the left of eight cuts."""
    scanned: Span
    """As `left`, but never with the missing rows."""
    missing: Span
    """The sums over the missing rows."""
    slots: Span
    """Room for two integers for each row of a batch, such as its place in the histogram."""
    buckets: Span
    """The histogram, after a few spare entries. It is all zeros between searches."""
    per_row: Span
    """Room for one integer for each of the node's rows, which the criterion gives a meaning."""

    @method
    def histogram(self, node: NodeStats, k: int) -> Span:
        """The buckets of sum `k`."""
        return tail(self.buckets, stride(node) * k + LANES)

    @method
    def complete_lowest(self, node: NodeStats, k: int, n_used: int, whole: int) -> None:
        """Fills the lowest bucket of sum `k` with what the others lack of the `whole`."""
        buckets, running = self.histogram(node, k), fill(0)
        for first in lane_starts(n_used):
            running += load(buckets, first)
        buckets[0] = whole - total(running) - self.buckets[stride(node) * k + LANES - 1]

    @method
    def start_scan(self, node: NodeStats) -> None:
        """Puts nothing on the left, and takes out the missing rows, which are in bucket -1."""
        for k in range(node.n_sums):
            at = stride(node) * k + LANES - 1
            self.missing[k], self.buckets[at] = self.buckets[at], 0
            self.scanned[LANES * k + LANES - 1] = 0

    @method
    def take_buckets(self, node: NodeStats, k: int, first: int) -> Lanes:
        """Moves eight buckets of sum `k` from the histogram onto `left`, and returns those."""
        buckets = self.histogram(node, k)
        running = running_sums(load(buckets, first)) + self.scanned[LANES * k + LANES - 1]
        store(buckets, first, fill(0))
        store(self.scanned, LANES * k, running)
        store(self.left, LANES * k, running)
        return running

    @method
    def take_missing(self, k: int) -> int:
        """Adds the missing rows to sum `k` of `left`, and returns their sum."""
        store(self.left, LANES * k, load(self.left, LANES * k) + self.missing[k])
        return self.missing[k]

    @method
    def move_buckets(self, node: NodeStats, width: int, targets: Span, room: Span) -> None:
        for k in range(node.n_sums):
            buckets = self.histogram(node, k)
            for first in lane_starts(width):
                store(room, first, load(buckets, first))
                store(buckets, first, fill(0))
            for bucket in range(width):
                buckets[targets[bucket]] += room[bucket]

    @method
    def empty_buckets(self, node: NodeStats, width: int) -> None:
        for first in lane_starts(width):
            for k in range(node.n_sums):
                store(self.histogram(node, k), first, fill(0))

    @method
    def squared_imbalance(self, node: NodeStats, left_weight: Lanes) -> Lanes:
        """The gain of eight cuts under Gini or squared error.

        A sum's imbalance is how far the left side's share of it is from that side's share of the
        weight. This form subtracts nothing large, so float32 is enough.
        """
        left, right = to_floats(left_weight), to_floats(node.weight - left_weight)
        squares = fill(0.0)
        # The second of two sums mirrors the first, or is only the weight.
        for k in range(node.n_sums if node.n_sums > 2 else 1):
            imbalance = to_floats(load(self.left, LANES * k)) * node.weight - left * self.totals[k]
            squares += imbalance * imbalance * self.factors[k]
        return squares / (left * right)


def new_sums(n_sums: int, n_rows: int) -> CutSums:
    """Allocates room for up to `n_sums` sums over up to `n_rows` rows."""
    n_buckets = n_sums * (ROOT_BUCKETS + LANES) + _CACHED_BUCKETS
    by_sum = (n_sums + 1) * LANES, n_sums * LANES, n_sums
    zeros = aligned_zeros(*by_sum, 2 * (BATCH + LANES), n_buckets, n_rows + LANES)
    return CutSums(np.empty(n_sums, np.float32), np.empty(n_sums, np.float32), *zeros)


@inline
def is_lowest_common(node: NodeStats, codes: Span, low: int) -> bool:
    """Whether, by a look at 16 rows, it pays to leave out the lowest bucket and work it out.

    Pixels, counts and indicators are often zero, and each addition to a bucket waits for the last.
    """
    if node.size < _LEAST_TO_SKIP:
        return False
    return count(load(codes, 0) == low) + count(load(codes, node.size >> 1) == low) > 4


@inline_once
def fewest_buckets(rows: NodeRows) -> int:
    """The resolution that a node gets, however dear its buckets are."""
    return ROOT_BUCKETS if rows.is_near_root else _MIN_BUCKETS


@inline
def node_stats(
    rows: NodeRows, n_sums: int, impurity: float, max_gain: float, gain_scale: float
) -> NodeStats:
    """Gives the node as many buckets as are cheap to scan: one a row for two sums, or fewer.

    Fine buckets let a few rows be cut off an end. Where only noise is drawn such a cut often wins,
    and it wastes less of the node than one in the middle.
    """
    buckets = fewest_buckets(rows)
    if 4 * rows.size > buckets * n_sums * n_sums:
        most = max(_CACHED_BUCKETS // n_sums, ROOT_BUCKETS)
        buckets = min(4 * rows.size // (n_sums * n_sums), most) & -LANES
    return NodeStats(
        rows.size, rows.weights, rows.weight, n_sums, buckets, impurity, max_gain, gain_scale
    )


@inline
def stride(node: NodeStats) -> int:
    """From one sum's buckets to the next's. A power of two would make them share cache sets."""
    return most_buckets(node) + LANES
