"""Sends raw rows down binary trees.

A batch of rows takes one step at a time, and now and then those at a leaf drop out. No row waits
for another and no branch depends on its way, so the processor keeps many rows in flight.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.jit import inline, kernel
from bagwood.kernels.predict.routes import CHILD, WORDS, LinkedTrees, next_node
from bagwood.kernels.simd.lanes import LANES, count, count_from, fill, set_first, where
from bagwood.kernels.simd.moves import gather, gather_reals, gather_records, load, store
from bagwood.kernels.simd.span import Span, rarely, spans, tail

_FIRST_STEPS, _LATER_STEPS = 8, 3


class MovingRows(NamedTuple):
    """Working memory for the rows on their way, and for those that have reached a leaf.

    A row is known by the place of its first cell, which must fit 31 bits.
    """

    thresholds: Span
    places: Span
    children: Span
    rows: Span
    nodes: Span
    arrived_rows: Span
    arrived_nodes: Span


def new_batch(size: int) -> MovingRows:
    """Allocates room for sending `size` rows down a tree together."""
    return MovingRows(np.empty(size + LANES), *np.empty((6, size + LANES), np.uint32))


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
def _take_step(trees: LinkedTrees, cells: Span, moving: int, batch: MovingRows) -> None:
    """Moves each row down one level.

    It takes two loops. In one, each row's loads would wait for each other and fill the queues.
    """
    for i in range(0, moving, LANES):
        thresholds, features, children = gather_records(trees.reals, batch.nodes, i)
        store(batch.thresholds, i, thresholds)
        store(batch.places, i, load(batch.rows, i) + features)
        store(batch.children, i, children)
    for i in range(0, moving, LANES):
        values, thresholds = gather_reals(cells, 1, batch.places, i), load(batch.thresholds, i)
        if rarely(count((values == values) & (thresholds == thresholds)) < LANES):
            for j in range(i, i + LANES):
                batch.nodes[j] = next_node(
                    trees, batch.nodes[j], np.float64(cells[batch.places[j]])
                )
        else:
            children = load(batch.children, i)
            store(batch.nodes, i, where(values > thresholds, children + 1, children))


@inline
def _descend(
    trees: LinkedTrees, root: int, cells: Span, width: int, size: int, batch: MovingRows
) -> None:
    for i in range(0, size, LANES):
        store(batch.rows, i, count_from(i) * width)
        store(batch.nodes, i, fill(root))
    moving, n_steps = size, _FIRST_STEPS
    while moving:
        # Spare lanes take the first row down the tree.
        store(batch.rows, moving, fill(0))
        store(batch.nodes, moving, fill(root))
        for _ in range(n_steps):
            _take_step(trees, cells, moving, batch)
        moving, n_steps = _drop_arrivals(trees, batch, moving, size - moving), _LATER_STEPS


@kernel
def route_raw(
    trees: LinkedTrees, X: NDArray[Any], batch: MovingRows, out: NDArray[np.uint32]
) -> None:
    """Fills `out`, which is (tree, row), with the leaf that each row of `X` reaches."""
    trees, batch, width = spans(trees), spans(batch), X.shape[1]
    (n_trees, n_rows), room = out.shape, len(batch.rows) - LANES
    for start in range(0, n_rows, room):  # A batch stays in the cache while every tree reads it.
        size = min(room, n_rows - start)
        for tree in range(n_trees):
            _descend(trees, tree, tail(spans(X), start * width), width, size, batch)
            leaves = tail(spans(out), tree * n_rows + start)
            for i in range(size):
                row = int((batch.arrived_rows[i] + 0.5) * (1.0 / width))
                leaves[row] = trees.numbers[batch.arrived_nodes[i]]
