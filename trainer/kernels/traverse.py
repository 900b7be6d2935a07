"""Sends raw rows down binary trees.

A batch of rows takes one step at a time, and now and then those at a leaf drop out. No row waits
for another and no branch depends on its way, so the processor keeps many rows in flight.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trainer.kernels.jit import kernel, step
from trainer.kernels.lanes import LANES, count, count_from, fill, gather, load, set_first, store
from trainer.kernels.routes import CHILD, FEATURE, WORDS, Routes, next_node
from trainer.kernels.span import Span, spans, tail

_FIRST_STEPS, _LATER_STEPS = 8, 3


class Batch(NamedTuple):
    """Scratch: the rows on their way, and those that have reached a leaf.

    A row is named by the place of its first cell, which must fit 31 bits.
    """

    rows: Span
    nodes: Span
    arrived_rows: Span
    arrived_nodes: Span


def new_batch(size: int) -> Batch:
    return Batch(*np.empty((4, size + LANES), np.uint32))


@step
def _drop_arrivals(routes: Routes, batch: Batch, moving: int, n_arrived: int) -> int:
    """Returns how many rows are still on their way."""
    store(batch.nodes, moving, fill(0))
    kept = 0
    for i in range(0, moving, LANES):
        rows, nodes, real = load(batch.rows, i), load(batch.nodes, i), count_from(i) < moving
        children = gather(tail(routes.words, CHILD), WORDS, batch.nodes, i)
        goes_on, arrives = real & (children > nodes), children == nodes
        store(batch.rows, kept, set_first(rows, goes_on))
        store(batch.nodes, kept, set_first(nodes, goes_on))
        store(batch.arrived_rows, n_arrived + i - kept, set_first(rows, arrives))
        store(batch.arrived_nodes, n_arrived + i - kept, set_first(nodes, arrives))
        kept += count(goes_on)
    return kept


@step
def _take_step(routes: Routes, cells: Span, across: int, moving: int, batch: Batch) -> None:
    for i in range(moving):
        node = batch.nodes[i]
        value = cells[batch.rows[i] + routes.words[WORDS * node + FEATURE] * across]
        batch.nodes[i] = next_node(routes, node, np.float64(value))


@step
def _descend(
    routes: Routes, root: int, cells: Span, down: int, across: int, size: int, batch: Batch
) -> None:
    for i in range(0, size, LANES):
        store(batch.rows, i, count_from(i) * down)
        store(batch.nodes, i, fill(root))
    moving, n_steps = size, _FIRST_STEPS
    while moving:
        for _ in range(n_steps):
            if across == 1:  # As a constant, it saves a multiplication.
                _take_step(routes, cells, 1, moving, batch)
            else:
                _take_step(routes, cells, across, moving, batch)
        moving, n_steps = _drop_arrivals(routes, batch, moving, size - moving), _LATER_STEPS


@kernel
def route_raw(
    held: Routes, cells: Span, down: int, across: int, scratch: Batch, out: NDArray[np.uint32]
) -> None:
    """Fills `out` (tree, row). `down` and `across` are the strides of `cells`, in elements."""
    routes, batch = spans(held), spans(scratch)
    (n_trees, n_rows), room = out.shape, len(batch.rows) - LANES
    for start in range(0, n_rows, room):  # A batch stays in the cache while every tree reads it.
        size = min(room, n_rows - start)
        for tree in range(n_trees):
            _descend(routes, tree, tail(spans(cells), start * down), down, across, size, batch)
            leaves = tail(spans(out), tree * n_rows + start)
            for i in range(size):
                row = int((batch.arrived_rows[i] + 0.5) * (1.0 / down))
                leaves[row] = routes.numbers[batch.arrived_nodes[i]]
