"""Sends raw rows down binary trees.

A batch of rows takes one step at a time, and now and then those at a leaf drop out. No row waits
for another and no branch depends on its way, so the processor keeps many rows in flight.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.jit import inline, kernel
from bagwood.kernels.predict.level_sets import SHORT, in_long_set, in_short_sets, levels_of
from bagwood.kernels.predict.routes import (
    CHILD,
    FEATURE_BITS,
    WORDS,
    LinkedTrees,
    feature_of,
    next_node,
)
from bagwood.kernels.simd.lanes import (
    LANES,
    Lanes,
    as_float32,
    bits,
    count,
    count_from,
    fill,
    halves,
    set_first,
    to_doubles,
    to_ints,
    where,
)
from bagwood.kernels.simd.moves import gather, gather_reals, gather_records, load, store
from bagwood.kernels.simd.span import Span, bit_length, prefetch, rarely, spans, tail

_LATER_STEPS = 3
_MOST_NODES_PER_ROW = 32
_WORDS_PER_LINE = 16


class MovingRows(NamedTuple):
    """Working memory for the rows on their way, and for those that have reached a leaf.

    A row is known by the place of its first cell, which must fit 31 bits.
    """

    rounded_cells: Span
    """The rows in float32, which crowd the cache less. It is empty if that would not pay."""
    thresholds: Span
    sets: Span
    """The thresholds again, as the two words of a set of levels."""
    places: Span
    children: Span
    levels: Span
    at_long_sets: Span
    rows: Span
    nodes: Span
    arrived_rows: Span
    arrived_nodes: Span


def new_batch(size: int, rounded_width: int) -> MovingRows:
    """Allocates room for sending `size` rows down a tree together."""
    thresholds, lists = np.empty(size + LANES), np.empty((8, size + LANES), np.uint32)
    rounded = np.empty(size * rounded_width, np.float32)
    return MovingRows(rounded, thresholds, thresholds.view(np.uint32), *lists)


@inline
def _drop_arrivals(trees: LinkedTrees, batch: MovingRows, moving: int, n_arrived: int) -> int:
    """Returns how many rows are still on their way."""
    kept = 0
    for i in range(0, moving, LANES):
        rows, nodes, real = load(batch.rows, i), load(batch.nodes, i), count_from(i) < moving
        children = gather(tail(trees.words, CHILD), WORDS, batch.nodes, i)
        goes_on, arrives = real & (children > nodes), children == nodes
        store(batch.rows, kept, set_first(rows, goes_on))
        store(batch.nodes, kept, set_first(nodes, goes_on))
        store(batch.arrived_rows, n_arrived + i - kept, set_first(rows, arrives))
        store(batch.arrived_nodes, n_arrived + i - kept, set_first(nodes, arrives))
        kept += count(goes_on)
    return kept


@inline
def _values(cells: Span, batch: MovingRows, i: int, thresholds: Lanes) -> Lanes:
    """Rounding keeps a value on its side, unless its threshold rounds to the same float32.

    A category's levels are whole numbers, which rounding does not change.
    """
    if len(batch.rounded_cells):
        values = gather_reals(batch.rounded_cells, 1, batch.places, i)
        if not rarely(bits(values == as_float32(thresholds))):
            return values
    return gather_reals(cells, 1, batch.places, i)


@inline
def _take_step(trees: LinkedTrees, cells: Span, moving: int, batch: MovingRows) -> None:
    """Moves each row down one level.

    It takes two loops. In one, each row's loads would wait for each other and fill the queues.
    """
    for i in range(0, moving, LANES):
        thresholds, tests, children = gather_records(trees.reals, batch.nodes, i)
        store(batch.thresholds, i, thresholds)
        store(batch.places, i, load(batch.rows, i) + (tests & FEATURE_BITS))
        store(batch.children, i, children)
        store(batch.nodes, i, children - (tests >> 31))  # The way of a missing value.
    n_long = 0
    for i in range(0, moving, LANES):
        thresholds = load(batch.thresholds, i)
        values = _values(cells, batch, i, thresholds)
        children, usual = load(batch.children, i), load(batch.nodes, i)
        nodes = where(
            values > thresholds, children + 1, where(values <= thresholds, children, usual)
        )
        if len(trees.level_tables):
            levels, (members, kinds) = levels_of(values), halves(thresholds)
            listed = (kinds == SHORT) & in_short_sets(members, levels)
            nodes = where(listed, children + children + 1 - usual, nodes)
            store(batch.levels, i, levels)
            store(batch.at_long_sets, n_long, set_first(count_from(i), kinds > SHORT))
            n_long += count(kinds > SHORT)
        store(batch.nodes, i, nodes)
    for at in range(n_long):  # These rows have gone the way of missing values, so far.
        i = batch.at_long_sets[at]
        start, kind, child = batch.sets[2 * i], batch.sets[2 * i + 1], batch.children[i]
        turns = in_long_set(trees.level_tables, start, kind, batch.levels[i])
        batch.nodes[i] = child + ((batch.nodes[i] - child) ^ turns)


@inline
def _descend(
    trees: LinkedTrees, root: int, cells: Span, size: int, n_steps: int, batch: MovingRows
) -> None:
    """Takes `n_steps` before it first looks for rows that have arrived."""
    moving = size
    while moving:
        # Spare lanes take the first row down the tree.
        store(batch.rows, moving, fill(0))
        store(batch.nodes, moving, fill(root))
        for _ in range(n_steps):
            _take_step(trees, cells, moving, batch)
        moving, n_steps = _drop_arrivals(trees, batch, moving, size - moving), _LATER_STEPS


@inline
def _nodes_below(trees: LinkedTrees, root: int, n_trees: int) -> tuple[int, int]:
    """Where they start and end. Beside a tree of one leaf that is wrong, which costs only time."""
    end = trees.words[WORDS * (root + 1) + CHILD] if root + 1 < n_trees else len(trees.numbers)
    return trees.words[WORDS * root + CHILD], end


@inline
def _prefetch_nodes(trees: LinkedTrees, first: int, end: int) -> None:
    for node in range(first, end, _WORDS_PER_LINE // WORDS):
        prefetch(trees.words, WORDS * node)
    for node in range(first, end, _WORDS_PER_LINE):
        prefetch(trees.numbers, node)


@kernel
def route_raw(
    trees: LinkedTrees, X: NDArray[Any], batch: MovingRows, out: NDArray[np.uint32]
) -> None:
    """Fills `out`, which is (tree, row), with the leaf that each row of `X` reaches."""
    trees, batch, width = spans(trees), spans(batch), X.shape[1]
    (n_trees, n_rows), room = out.shape, len(batch.rows) - LANES
    for start in range(0, n_rows, room):  # A batch stays in the cache while every tree reads it.
        size, cells = min(room, n_rows - start), tail(spans(X), start * width)
        for at in range(size * width if len(batch.rounded_cells) else 0):
            batch.rounded_cells[at] = cells[at]
        for tree in range(n_trees):
            first, end = _nodes_below(trees, tree, n_trees)
            if end - first <= _MOST_NODES_PER_ROW * size:  # The rows will reach much of it.
                _prefetch_nodes(trees, first, end)
            for i in range(0, size, LANES):
                store(batch.rows, i, count_from(i) * width)
                store(batch.nodes, i, fill(tree))
            depth_if_balanced = bit_length(max(end - first, 2) >> 1)
            _descend(trees, tree, cells, size, depth_if_balanced, batch)
            for i in range(0, size, LANES):
                rows = (to_doubles(load(batch.arrived_rows, i)) + 0.5) * (1.0 / width)
                store(batch.arrived_rows, i, to_ints(rows))
            leaves = tail(spans(out), tree * n_rows + start)
            for i in range(size):
                leaves[batch.arrived_rows[i]] = trees.numbers[batch.arrived_nodes[i]]


@kernel
def route_few(trees: LinkedTrees, X: NDArray[np.float64], out: NDArray[np.uint32]) -> None:
    """As `route_raw`, for too few rows to fill a batch. A row steps down all the trees together."""
    trees, nodes, (n_trees, n_rows) = spans(trees), spans(out), out.shape
    for row in range(n_rows):
        cells, own = tail(spans(X), row * X.shape[1]), tail(nodes, row)
        for tree in range(n_trees):
            own[tree * n_rows] = tree
        moved = True
        while moved:
            moved = False
            for tree in range(n_trees):
                node = own[tree * n_rows]
                own[tree * n_rows] = next_node(trees, node, cells[feature_of(trees, node)])
                moved |= own[tree * n_rows] != node
    for at in range(len(nodes)):
        nodes[at] = trees.numbers[nodes[at]]
