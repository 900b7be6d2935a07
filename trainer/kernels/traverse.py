"""Sends rows down binary trees.

A batch of rows takes one step at a time, and those that reach a leaf drop out. No row waits for
another and nothing branches on the data, so the processor keeps many rows in flight.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trainer.kernels.jit import kernel, stage, step
from trainer.kernels.span import Span, spans, tail

LEFT, RIGHT, MISSING, FEATURE = range(4)
LINKS = 4


class Routes(NamedTuple):
    """Splits and leaves are each numbered through the block. A link to leaf `i` is `~i`."""

    roots: Span
    links: Span
    """(split, LINKS): three links, then the feature, which is `~feature` for a category."""
    thresholds: Span
    level_starts: Span
    """Split `i` lists `levels[level_starts[i] : level_starts[i + 1]]`; empty with no categories."""
    levels: Span


class Codes(NamedTuple):
    """An encoded table and its codebook."""

    narrow: Span
    wide: Span
    n_rows: int
    is_wide: Span
    slots: Span
    decoded: Span
    starts: Span


@kernel
def link_nodes(
    features: Span, node_starts: Span, missing_left: Span, held: Routes, pending: Span
) -> bool:
    """Fills `roots` and `links` from trees in preorder. False if they are not whole trees."""
    routes, open_links = spans(held), spans(pending)
    n_splits, n_leaves = 0, 0
    for tree in range(len(routes.roots)):
        depth, first = 0, node_starts[tree]
        for node in range(first, node_starts[tree + 1]):
            feature = spans(features)[node]
            link = n_splits if feature >= 0 else ~n_leaves
            if node == first:
                routes.roots[tree] = link
            elif depth == 0:
                return False
            else:
                depth -= 1
                routes.links[open_links[depth]] = link
            if feature < 0:
                n_leaves += 1
                continue
            if n_splits == len(routes.thresholds):
                return False
            at = LINKS * n_splits
            routes.links[at + FEATURE] = (
                ~feature if np.isnan(routes.thresholds[n_splits]) else feature
            )
            open_links[depth], open_links[depth + 1] = at + RIGHT, at + LEFT
            depth += 2
            n_splits += 1
        if depth or first == node_starts[tree + 1]:
            return False
    for split in range(n_splits):
        links = tail(routes.links, LINKS * split)
        links[MISSING] = links[RIGHT - (spans(missing_left)[split] != 0)]
    return n_splits == len(routes.thresholds)


@stage
def _follow_level(routes: Routes, split: int, value: float) -> int:
    low, high = routes.level_starts[split], routes.level_starts[split + 1]
    links = tail(routes.links, LINKS * split)
    while low < high:
        middle = (low + high) >> 1
        if routes.levels[middle] == value:
            return links[LEFT] + links[RIGHT] - links[MISSING]
        if routes.levels[middle] < value:
            low = middle + 1
        else:
            high = middle
    return links[MISSING]


@step
def _descend(
    routes: Routes, tree: int, read: Any, source: Any, start: int, stop: int, work: Span, out: Span
) -> None:
    """`read(source, row, feature)` gives a value. `work` holds each moving row and its split."""
    root, moving = routes.roots[tree], stop - start
    for i in range(moving):
        work[2 * i], work[2 * i + 1] = start + i, root
        out[start + i] = ~root
    while moving and root >= 0:
        kept = 0
        for i in range(moving):
            row, split = work[2 * i], work[2 * i + 1]
            feature = routes.links[LINKS * split + FEATURE]
            if feature >= 0:
                value = read(source, row, feature)
                way = (value > routes.thresholds[split]) + MISSING * (value != value)
                link = routes.links[LINKS * split + way]
            else:
                link = _follow_level(routes, split, read(source, row, ~feature))
            work[2 * kept], work[2 * kept + 1] = row, link
            out[row] = ~link
            kept += link >= 0
        moving = kept


@step
def _read_raw(source: tuple[Span, int, int], row: int, feature: int) -> Any:
    cells, row_step, feature_step = source
    return np.float64(cells[row * row_step + feature * feature_step])


@step
def _read_code(source: tuple[Codes, Span], row: int, feature: int) -> float:
    table, rows = source
    at = table.slots[feature] * table.n_rows + rows[row]
    code = table.wide[at] if table.is_wide[feature] else table.narrow[at]
    return table.decoded[table.starts[feature] + code]


@kernel
def route_raw(
    routes: Routes, cells: Span, row_step: int, feature_step: int, work: Span, out: NDArray[Any]
) -> None:
    """Fills `out` (tree, row). A batch of rows stays in the cache while every tree reads it."""
    (n_trees, n_rows), batch = out.shape, len(work) // 2
    source = spans(cells), row_step, feature_step
    for start in range(0, n_rows, batch):
        stop = min(start + batch, n_rows)
        for tree in range(n_trees):
            leaves = tail(spans(out), tree * n_rows)
            _descend(spans(routes), tree, _read_raw, source, start, stop, spans(work), leaves)


@kernel
def route_codes(routes: Routes, table: Codes, rows: Span, work: Span, out: NDArray[Any]) -> None:
    """As `route_raw`, for some rows of an encoded table."""
    (n_trees, n_rows), batch = out.shape, len(work) // 2
    source = spans(table), spans(rows)
    for tree in range(n_trees):
        leaves = tail(spans(out), tree * n_rows)
        for start in range(0, n_rows, batch):
            stop = min(start + batch, n_rows)
            _descend(spans(routes), tree, _read_code, source, start, stop, spans(work), leaves)
