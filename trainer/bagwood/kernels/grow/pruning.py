"""Limits a tree by the gains of its splits: `min_impurity_decrease`, `max_leaf_nodes`, `ccp_alpha`.

Growing best first would jump about the sample. So the tree still grows depth first, stops where
best-first growth could never arrive, and is cut back afterwards. Nodes are numbered in preorder.
"""

from typing import NamedTuple

import numpy as np

from bagwood.kernels.grow.criterion import Criterion
from bagwood.kernels.grow.node import SampleRows, node_rows
from bagwood.kernels.grow.record import add_leaf
from bagwood.kernels.grow.tree import SPLITS, TreeArrays
from bagwood.kernels.jit import inline, kernel, subroutine
from bagwood.kernels.simd.span import Span, spans

_NODE_BITS = 30
_LAST_NODE = 2**_NODE_BITS - 1


class SplitLog(NamedTuple):
    """Admits splits as a tree grows, and keeps what is needed to undo them."""

    least_gain: float
    max_splits: int
    split_gain: Span
    """For each split, its weighted fall in impurity."""
    middle: Span
    """For each split, the row of the sample at which its right child starts."""
    weakest: Span
    """For each depth down to the node, the rank of the least gain from the root to there."""
    heap: Span
    """The highest `max_splits` of those over all the splits so far."""


def new_log(n_rows: int, least_gain: float, max_splits: int) -> SplitLog:
    """Allocates a log for a sample of `n_rows` rows."""
    middle, weakest, heap = np.empty((3, n_rows + 1), np.int64)
    weakest[0], heap[0] = 2**62, 0
    return SplitLog(least_gain, max_splits, np.empty(n_rows), middle, weakest, heap)


@subroutine
def admits(log: SplitLog, depth: int, gain: float) -> bool:
    """Whether a split gains enough, and could be among the first `max_splits` of best-first growth.

    That growth makes a split only after all those whose weakest ancestor is stronger than its own.
    """
    if gain < log.least_gain:
        return False
    weakest = log.weakest[depth + 1] = min(log.weakest[depth], _rank(gain))
    if log.heap[0] == log.max_splits:
        if weakest < log.heap[1]:
            return False
        _pop(log.heap)
    _push(log.heap, weakest)
    return True


@inline
def note_split(log: SplitLog, tree: TreeArrays, gain: float, middle: int) -> None:
    """Records the split that was last added to the tree."""
    split = tree.filled[SPLITS] - 1
    log.split_gain[split], log.middle[split] = gain, middle


@kernel
def choose_nodes(
    features: Span, gains: Span, max_splits: int, leaf_cost: float, room: Span, worth: Span
) -> None:
    """Sets `room[0]` to 2 for the nodes that stay splits, 1 for leaves, and 0 for those that go.

    It takes the best `max_splits`, and then undoes each subtree that gains no more than `leaf_cost`
    for each leaf that it adds. `room` is four rows of zeros, and `worth` one, of a node more.
    """
    state, is_chosen, end, heap = spans(room[0]), spans(room[1]), spans(room[2]), spans(room[3])
    features, gains, worth = spans(features), spans(gains), spans(worth)
    for node in range(len(features) - 1, -1, -1):  # A right child starts where the left ends.
        end[node] = node + 1 if features[node] < 0 else end[end[node + 1]]
    _offer(heap, features, gains, 0)
    while heap[0] and max_splits:
        node, max_splits = _pop(heap) & _LAST_NODE, max_splits - 1
        is_chosen[node] = 1
        _offer(heap, features, gains, node + 1)
        _offer(heap, features, gains, end[node + 1])
    for node in range(len(features) - 1 if leaf_cost else -1, -1, -1):
        if is_chosen[node]:
            worth[node] = max(gains[node] - leaf_cost + worth[node + 1] + worth[end[node + 1]], 0.0)
            is_chosen[node] = worth[node] > 0
    node = 0
    while node < len(features):
        state[node] = 1 + is_chosen[node]
        node = node + 1 if is_chosen[node] else end[node]


@kernel
def fill_leaves(tree: TreeArrays, sample: SampleRows, criterion: Criterion, bounds: Span) -> None:
    """Adds a leaf for the sample's rows from each of `bounds` up to the next."""
    tree, sample, criterion, bounds = spans(tree), spans(sample), spans(criterion), spans(bounds)
    for leaf in range(len(bounds) - 1):
        rows = node_rows(sample, bounds[leaf], bounds[leaf + 1] - bounds[leaf])
        criterion.fill_leaf(tree, rows, criterion.summarise(rows)[1])
        add_leaf(tree, rows.real_weight)


@inline
def _rank(gain: float) -> int:
    """An integer that sorts as gains do, and leaves room for a node's number."""
    return max(int(np.float64(gain).view(np.int64)), 0) >> _NODE_BITS


@subroutine
def _offer(heap: Span, features: Span, gains: Span, node: int) -> None:
    if features[node] >= 0:
        _push(heap, -_rank(gains[node]) << _NODE_BITS | node)


@subroutine
def _push(heap: Span, key: int) -> None:
    """Adds to a binary heap, whose entry 0 is its size and whose entry 1 is its least key."""
    at = heap[0] = heap[0] + 1
    while at > 1 and heap[at >> 1] > key:
        heap[at], at = heap[at >> 1], at >> 1
    heap[at] = key


@subroutine
def _pop(heap: Span) -> int:
    least, key, size, at = heap[1], heap[heap[0]], heap[0] - 1, 1
    while 2 * at <= size:
        child = 2 * at + (2 * at < size and heap[2 * at + 1] < heap[2 * at])
        if key <= heap[child]:
            break
        heap[at], at = heap[child], child
    heap[0], heap[at] = size, key
    return least
