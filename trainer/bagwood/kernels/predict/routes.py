"""The form that binary trees take in memory while rows are sent down them.

A node's children are neighbours, so a step adds a comparison to an index. A leaf is its own left
child with a threshold of infinity, so a row that has arrived can safely go on stepping.
"""

from typing import NamedTuple

import numpy as np

from bagwood.kernels.jit import inline, kernel
from bagwood.kernels.simd.span import Span, rarely, spans

# Each node is 16 bytes of one buffer: the threshold, then these two as int32.
FEATURE, CHILD, WORDS = 2, 3, 4


class LinkedTrees(NamedTuple):
    """The nodes of a block of trees, each linked to its children. Node `i` is tree `i`'s root."""

    reals: Span
    words: Span
    """Two views of one buffer: as float64 for thresholds, and as `WORDS` integers a node."""
    numbers: Span
    """Per node: its number among the block's splits, or among its leaves."""
    missing_left: Span
    """Per split."""
    level_starts: Span
    """Split `i` lists `levels[level_starts[i] : level_starts[i + 1]]`; empty with no categories."""
    levels: Span


def new_linked_trees(
    n_nodes: int, missing_left: Span, level_starts: Span, levels: Span
) -> LinkedTrees:
    """Allocates the nodes, which `link_nodes` then fills."""
    reals = np.empty(2 * n_nodes)
    numbers = np.empty(n_nodes, np.int32)
    return LinkedTrees(reals, reals.view(np.uint32), numbers, missing_left, level_starts, levels)


@kernel
def link_nodes(
    features: Span, starts: Span, thresholds: Span, out: LinkedTrees, pending: Span
) -> bool:
    """Fills `out` from stored trees in preorder. Returns False if they are not whole trees."""
    trees, waiting, n_trees = spans(out), spans(pending), len(starts) - 1
    n_splits, n_leaves = 0, 0
    for tree in range(n_trees):
        if starts[tree] < 0 or starts[tree + 1] > len(features):
            return False
        waiting[0], n_waiting = tree, 1
        for stored in range(starts[tree], starts[tree + 1]):
            feature = spans(features)[stored]
            if not n_waiting or (feature >= 0 and n_splits == len(thresholds)):
                return False
            node = waiting[n_waiting - 1]
            if feature >= 0:
                child = n_trees + 2 * n_splits
                trees.reals[2 * node], trees.numbers[node] = spans(thresholds)[n_splits], n_splits
                waiting[n_waiting - 1], waiting[n_waiting] = child + 1, child
                n_splits, n_waiting = n_splits + 1, n_waiting + 1
            else:
                feature, child = 0, node
                trees.reals[2 * node], trees.numbers[node] = np.inf, n_leaves
                n_leaves, n_waiting = n_leaves + 1, n_waiting - 1
            trees.words[WORDS * node + FEATURE], trees.words[WORDS * node + CHILD] = (
                feature,
                child,
            )
        if n_waiting:
            return False
    return n_splits == len(thresholds)


@inline
def _goes_right_otherwise(trees: LinkedTrees, node: int, value: float) -> bool:
    """Decides the way of a missing value or of a category's level."""
    if trees.words[WORDS * node + CHILD] == node:
        return False
    split, listed = trees.numbers[node], False
    if np.isnan(trees.reals[2 * node]):
        low, high = trees.level_starts[split], trees.level_starts[split + 1]
        while low < high:
            middle = (low + high) >> 1
            listed |= trees.levels[middle] == value
            low, high = (middle + 1, high) if trees.levels[middle] < value else (low, middle)
    return listed == (trees.missing_left[split] != 0)


@inline
def next_node(trees: LinkedTrees, node: int, value: float) -> int:
    """Returns the child that a row goes to, given its value of the node's feature."""
    threshold, child = trees.reals[2 * node], trees.words[WORDS * node + CHILD]
    if rarely(np.isnan(value) | np.isnan(threshold)):
        return child + _goes_right_otherwise(trees, node, value)
    return child + (not threshold >= value)  # Put this way, it is one add-with-carry.
