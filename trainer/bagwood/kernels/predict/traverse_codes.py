"""Sends encoded rows down binary trees, node by node, as growing a tree does.

A threshold becomes a code once per node, so most rows never need their value looked up.
"""

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.encode.gather import CATEGORY, CodeTable
from bagwood.kernels.jit import inline, kernel
from bagwood.kernels.predict.level_sets import SHORT, in_long_set, in_short_sets
from bagwood.kernels.predict.routes import (
    CHILD,
    KIND,
    MEMBERS,
    WORDS,
    LinkedTrees,
    feature_of,
    missing_right,
    next_node,
)
from bagwood.kernels.simd.lanes import LANES, fill, where
from bagwood.kernels.simd.moves import load, store
from bagwood.kernels.simd.partition import partition
from bagwood.kernels.simd.span import Span, spans, tail

_LISTS = 5


def new_lists(n_rows: int) -> NDArray[np.uint32]:
    """Allocates the working memory of `route_codes`."""
    return np.zeros((_LISTS, n_rows + 2 * LANES), np.uint32)


@inline
def _sides_of_levels(trees: LinkedTrees, node: int, size: int, codes: Span) -> None:
    """Replaces a category's codes, which are its levels, by 0 for left and 1 for right."""
    members, kind = trees.words[WORDS * node + MEMBERS], trees.words[WORDS * node + KIND]
    usual = missing_right(trees, node)
    if kind == SHORT:
        for i in range(0, size, LANES):
            listed = in_short_sets(fill(members), load(codes, i))
            store(codes, i, where(listed, 1 - usual, fill(usual)))
    else:
        for i in range(size):
            codes[i] = usual ^ in_long_set(trees.level_tables, members, kind, codes[i])


@inline
def _cut(
    trees: LinkedTrees, node: int, table: CodeTable, rows: Span, size: int, codes: Span
) -> int:
    """Fills `codes` so that those at or below the returned cut go left."""
    feature, threshold = feature_of(trees, node), trees.reals[2 * node]
    low, high = table.gather_codes(feature, rows, size, codes)
    if np.isnan(threshold) and table.kind(feature) == CATEGORY:
        _sides_of_levels(trees, node, size, codes)
        return 0
    values = tail(table.decoded, table.starts[feature])
    if size <= LANES or np.isnan(threshold):
        for i in range(size):
            codes[i] = next_node(trees, node, values[codes[i]])
        return trees.words[WORDS * node + CHILD]
    missing_code = table.missing_code(feature)
    if high == missing_code and not missing_right(trees, node):
        for i in range(0, size, LANES):
            store(codes, i, where(load(codes, i) == missing_code, -1, load(codes, i)))
    choices = high - low + 1
    while choices > 1:
        half = choices >> 1
        low += half * (values[low + half] <= threshold)
        choices -= half
    return low - 1 + (values[low] <= threshold)


@kernel
def route_codes(
    trees: LinkedTrees, table: CodeTable, chosen: Span, lists: Span, stack: Span, out: Span
) -> None:
    """Fills `out`, which is (tree, row), with the leaf that each chosen row of the table reaches.

    `stack` needs two entries for each row, and two more.
    """
    trees, table, waiting = spans(trees), spans(table), spans(stack)
    (n_trees, n_rows), room = out.shape, lists.shape[1]
    rows, places = spans(lists), tail(spans(lists), room)
    codes, moved = tail(places, room), tail(places, 2 * room)
    for tree in range(n_trees):
        leaves = tail(spans(out), tree * n_rows)
        for i in range(n_rows):
            rows[i], places[i] = spans(chosen)[i], i
        # Each waiting node is its index and size. It starts where the last leaf ended.
        waiting[0], waiting[1], n_waiting, start = tree, n_rows, int(n_rows > 0), 0
        while n_waiting:
            n_waiting -= 1
            node, size = waiting[2 * n_waiting], waiting[2 * n_waiting + 1]
            child = trees.words[WORDS * node + CHILD]
            if child == node:
                for i in range(start, start + size):
                    leaves[places[i]] = trees.numbers[node]
                start += size
                continue
            cut = _cut(trees, node, table, tail(rows, start), size, codes)
            n_left = partition((tail(rows, start), tail(places, start)), size, codes, cut, moved)
            waiting[2 * n_waiting], waiting[2 * n_waiting + 1] = child + 1, size - n_left
            n_waiting += n_left < size
            waiting[2 * n_waiting], waiting[2 * n_waiting + 1] = child, n_left
            n_waiting += n_left > 0
