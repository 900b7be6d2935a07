"""The form that binary trees take in memory while rows are sent down them.

A node's children are neighbours, so a step adds a comparison to an index. A leaf is its own left
child with a threshold of infinity, so a row that has arrived can safely go on stepping.
"""

from typing import NamedTuple

import numpy as np

from bagwood.kernels.jit import inline, kernel
from bagwood.kernels.predict.level_sets import in_set, make_set, most_slots
from bagwood.kernels.simd.span import Span, spans, tail

# Each node is 16 bytes of one buffer: the threshold or else a set of levels, then two more words.
MEMBERS, KIND, TEST, CHILD, WORDS = range(5)
FEATURE_BITS = 2**31 - 1
"""Of `TEST`. Its top bit is set if a missing value goes right."""


class StoredNodes(NamedTuple):
    """The fields of a block that `learners.binary` describes, and where each tree starts."""

    starts: Span
    feature: Span
    threshold: Span
    missing_left: Span
    level_count: Span
    levels: Span


class LinkedTrees(NamedTuple):
    """The nodes of a block of trees, each linked to its children. Node `i` is tree `i`'s root."""

    reals: Span
    words: Span
    """Two views of one buffer: as float64 for thresholds, and as `WORDS` integers a node."""
    numbers: Span
    """Per node: its number among the block's splits, or among its leaves."""
    level_tables: Span
    """Those of `level_sets`. It is empty only if no split is on a category."""


def link(stored: StoredNodes) -> tuple[LinkedTrees, int]:
    """Returns the linked trees and how many columns they read, which is 0 if they are not whole."""
    n_splits = len(stored.threshold)
    reals = np.empty(2 * (len(stored.starts) - 1 + 2 * n_splits))
    tables = np.empty(most_slots(len(stored.level_count), len(stored.levels)), np.uint32)
    trees = LinkedTrees(reals, reals.view(np.uint32), np.empty(len(reals) // 2, np.int32), tables)
    return trees, _link_nodes(stored, trees, np.empty(n_splits + 1, np.int32))


@kernel
def _link_nodes(nodes: StoredNodes, out: LinkedTrees, pending: Span) -> int:
    stored, trees, waiting = spans(nodes), spans(out), spans(pending)
    n_trees, highest = len(stored.starts) - 1, 0
    n_splits = n_leaves = n_sets = n_levels = n_slots = 0
    for tree in range(n_trees):
        if stored.starts[tree] < 0 or stored.starts[tree + 1] > len(stored.feature):
            return 0
        waiting[0], n_waiting = tree, 1
        for at in range(stored.starts[tree], stored.starts[tree + 1]):
            feature = stored.feature[at]
            if not n_waiting or (feature >= 0 and n_splits == len(stored.threshold)):
                return 0
            node = waiting[n_waiting - 1]
            words = tail(trees.words, WORDS * node)
            if feature < 0:
                trees.reals[2 * node], words[TEST], words[CHILD] = np.inf, 0, node
                trees.numbers[node], n_leaves, n_waiting = n_leaves, n_leaves + 1, n_waiting - 1
                continue
            child, highest = n_trees + 2 * n_splits, max(highest, feature)
            trees.reals[2 * node], trees.numbers[node] = stored.threshold[n_splits], n_splits
            words[TEST], words[CHILD] = feature + 2**31 * (not stored.missing_left[n_splits]), child
            if np.isnan(stored.threshold[n_splits]):
                size = stored.level_count[n_sets] if n_sets < len(stored.level_count) else -1
                if not 0 <= size <= len(stored.levels) - n_levels:
                    return 0
                own = tail(stored.levels, n_levels)
                words[MEMBERS], words[KIND], taken = make_set(
                    own, size, trees.level_tables, n_slots
                )
                n_sets, n_levels, n_slots = n_sets + 1, n_levels + size, n_slots + taken
            waiting[n_waiting - 1], waiting[n_waiting] = child + 1, child
            n_splits, n_waiting = n_splits + 1, n_waiting + 1
        if n_waiting:
            return 0
    all_sets = n_sets == len(stored.level_count) and n_levels == len(stored.levels)
    return highest + 1 if all_sets and n_splits == len(stored.threshold) else 0


@inline
def feature_of(trees: LinkedTrees, node: int) -> int:
    return trees.words[WORDS * node + TEST] & FEATURE_BITS


@inline
def missing_right(trees: LinkedTrees, node: int) -> int:
    """Returns 1 if a missing value goes right, and else 0."""
    return trees.words[WORDS * node + TEST] >> 31


@inline
def next_node(trees: LinkedTrees, node: int, value: float) -> int:
    """Returns the child that a row goes to, given its value of the node's feature."""
    threshold, words = trees.reals[2 * node], tail(trees.words, WORDS * node)
    if np.isnan(threshold):
        listed = in_set(trees.level_tables, words[MEMBERS], words[KIND], value)
        return words[CHILD] + (missing_right(trees, node) ^ listed)
    return words[CHILD] + (value > threshold) + (missing_right(trees, node) & np.isnan(value))
