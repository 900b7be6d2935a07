"""The working memory and the loops of criteria that score a cut from sums over its two sides."""

from typing import NamedTuple

import numpy as np

from bagwood.kernels.grow.criterion import NodeStats
from bagwood.kernels.grow.node import NodeRows
from bagwood.kernels.jit import inline, inline_once, method
from bagwood.kernels.simd.lanes import LANES, Lanes, fill, running_sums, to_floats
from bagwood.kernels.simd.moves import aligned_zeros, load, store
from bagwood.kernels.simd.span import Span

BATCH = 512
"""How many rows are added to the histogram at a time."""

_MIN_BUCKETS, _ROOT_BUCKETS = 64, 256
_CACHED_BUCKETS = 4096  # The most that a fine histogram has, over all its sums.


class CutSums(NamedTuple):
    """Integer sums over a node's rows. There are `NodeStats.n_sums` of each kind."""

    totals: Span
    """The sums over the whole node, as floats."""
    factors: Span
    """What each sum's squared imbalance is multiplied by."""
    left: Span
    """(sum, lane): the sums to the left of eight cuts."""
    slots: Span
    """Room for the places in `histogram` of one batch of rows."""
    histogram: Span
    """(sum, bucket). It is all zeros between searches."""
    per_row: Span
    """Room for one integer for each of the node's rows, which the criterion gives a meaning."""

    @method
    def clear_left(self, node: NodeStats) -> None:
        """Starts a scan of the histogram, with nothing on the left."""
        for k in range(node.n_sums):
            self.left[LANES * k + LANES - 1] = 0

    @method
    def take_buckets(self, node: NodeStats, k: int, first: int) -> Lanes:
        """Moves eight buckets of sum `k` from the histogram onto `left`, and returns those."""
        at = stride(node) * k + first
        running = running_sums(load(self.histogram, at)) + self.left[LANES * k + LANES - 1]
        store(self.histogram, at, fill(0))
        store(self.left, LANES * k, running)
        return running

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
    n_buckets = n_sums * (_ROOT_BUCKETS + LANES) + _CACHED_BUCKETS
    zeros = aligned_zeros((n_sums + 1) * LANES, BATCH, n_buckets, n_rows + LANES)
    return CutSums(np.empty(n_sums, np.float32), np.empty(n_sums, np.float32), *zeros)


@inline_once
def fewest_buckets(rows: NodeRows) -> int:
    """The resolution that a node gets, however dear its buckets are."""
    return _ROOT_BUCKETS if rows.is_near_root else _MIN_BUCKETS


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
        most = max(_CACHED_BUCKETS // n_sums, _ROOT_BUCKETS)
        buckets = min(4 * rows.size // (n_sums * n_sums), most) & -LANES
    return NodeStats(
        rows.size, rows.weights, rows.weight, n_sums, buckets, impurity, max_gain, gain_scale
    )


@inline
def stride(node: NodeStats) -> int:
    """From one sum's buckets to the next's. A power of two would make them share cache sets."""
    return node.n_buckets + LANES
