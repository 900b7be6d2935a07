"""The form that binary trees take in memory while rows are sent down them.

A node's children are neighbours, so a step adds a comparison to an index. A leaf is its own left
child with a threshold of infinity, so a row that has arrived can safely go on stepping.
"""

from typing import NamedTuple

import numpy as np

from bagwood.kernels.jit import kernel, step
from bagwood.kernels.simd.span import Span, rarely, spans

# Each node is 16 bytes of one buffer: the threshold, then these two as int32.
FEATURE, CHILD, WORDS = 2, 3, 4


class Routes(NamedTuple):
    """Node `i` is the root of tree `i`."""

    reals: Span
    words: Span
    numbers: Span
    """Per node: its number among the block's splits, or among its leaves."""
    missing_left: Span
    """Per split."""
    level_starts: Span
    """Split `i` lists `levels[level_starts[i] : level_starts[i + 1]]`; empty with no categories."""
    levels: Span


def new_routes(n_nodes: int, missing_left: Span, level_starts: Span, levels: Span) -> Routes:
    reals = np.empty(2 * n_nodes)
    numbers = np.empty(n_nodes, np.int32)
    return Routes(reals, reals.view(np.uint32), numbers, missing_left, level_starts, levels)


@kernel
def link_nodes(features: Span, starts: Span, thresholds: Span, held: Routes, pending: Span) -> bool:
    """Fills the routes from trees in preorder. False if they are not whole trees."""
    routes, waiting, n_trees = spans(held), spans(pending), len(starts) - 1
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
                routes.reals[2 * node], routes.numbers[node] = spans(thresholds)[n_splits], n_splits
                waiting[n_waiting - 1], waiting[n_waiting] = child + 1, child
                n_splits, n_waiting = n_splits + 1, n_waiting + 1
            else:
                feature, child = 0, node
                routes.reals[2 * node], routes.numbers[node] = np.inf, n_leaves
                n_leaves, n_waiting = n_leaves + 1, n_waiting - 1
            routes.words[WORDS * node + FEATURE], routes.words[WORDS * node + CHILD] = (
                feature,
                child,
            )
        if n_waiting:
            return False
    return n_splits == len(thresholds)


@step
def _goes_right_otherwise(routes: Routes, node: int, value: float) -> bool:
    """For a missing value or a category."""
    if routes.words[WORDS * node + CHILD] == node:
        return False
    split, listed = routes.numbers[node], False
    if np.isnan(routes.reals[2 * node]):
        low, high = routes.level_starts[split], routes.level_starts[split + 1]
        while low < high:
            middle = (low + high) >> 1
            listed |= routes.levels[middle] == value
            low, high = (middle + 1, high) if routes.levels[middle] < value else (low, middle)
    return listed == (routes.missing_left[split] != 0)


@step
def next_node(routes: Routes, node: int, value: float) -> int:
    threshold, child = routes.reals[2 * node], routes.words[WORDS * node + CHILD]
    if rarely(np.isnan(value) | np.isnan(threshold)):
        return child + _goes_right_otherwise(routes, node, value)
    return child + (not threshold >= value)  # Put this way, it is one add-with-carry.
