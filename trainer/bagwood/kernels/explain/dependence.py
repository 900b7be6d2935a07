"""Each row's answer at every point of a grid, without sending each pair down the trees.

Three lists go down a tree together: the rows, and the points of the grid's two axes. A split
divides only the list that holds its feature. A leaf answers for every combination that reaches it.
"""

from typing import NamedTuple

from bagwood.kernels.explain.leaves import LeafTable
from bagwood.kernels.jit import inline, kernel
from bagwood.kernels.predict.routes import CHILD, WORDS, LinkedTrees, feature_of, next_node
from bagwood.kernels.simd.span import Span, spans, tail

_ROWS, _FIRST, _SECOND, _NODE = 0, 2, 4, 6
VISIT = 7
"""A visit holds the start and the end of its part of each list, and then its node."""


class Grid(NamedTuple):
    """Two axes. A grid of one feature has a second axis of one point, whose feature is -1."""

    first_feature: int
    first: Span
    second_feature: int
    second: Span


@inline
def _divide(trees: LinkedTrees, node: int, values: Span, items: Span, start: int, end: int) -> int:
    """Moves the items that go left to the front, with no branch, and returns where they end."""
    left, middle = trees.words[WORDS * node + CHILD], start
    for at in range(start, end):
        item = items[at]
        items[at], items[middle] = items[middle], item
        middle += next_node(trees, node, values[item]) == left
    return middle


@inline
def _add_leaf(
    table: LeafTable, leaf: int, grid: Grid, items: Span, visit: Span, totals: Span
) -> None:
    n_first, n_second = len(grid.first), len(grid.second)
    for entry in range(table.starts[leaf], table.starts[leaf + 1]):
        output, value = table.outputs[entry], table.values[entry]
        for row in range(visit[_ROWS], visit[_ROWS + 1]):
            plane = (items[row] * table.n_outputs + output) * n_second
            for second in range(visit[_SECOND], visit[_SECOND + 1]):
                line = tail(totals, (plane + items[second]) * n_first)
                for first in range(visit[_FIRST], visit[_FIRST + 1]):
                    line[items[first]] += value


@kernel
def add_curves(
    trees: LinkedTrees,
    n_trees: int,
    table: LeafTable,
    grid: Grid,
    tile: Span,
    lists: Span,
    pending: Span,
    out: Span,
) -> None:
    """Adds each tree's answers, in order, to `out`, which is (row, output, second, first).

    `tile` is (feature, row). `lists` numbers the rows, the first axis and the second, one after
    another. `pending` has room for a visit to each level of a tree, and one more.
    """
    trees, table, grid, n_rows = spans(trees), spans(table), spans(grid), tile.shape[1]
    cells, items, visits, totals = spans(tile), spans(lists), spans(pending), spans(out)
    for tree in range(n_trees):
        visits[_ROWS], visits[_ROWS + 1] = 0, n_rows
        visits[_FIRST], visits[_FIRST + 1] = n_rows, n_rows + len(grid.first)
        visits[_SECOND], visits[_SECOND + 1] = n_rows + len(grid.first), len(items)
        visits[_NODE], top = tree, 0
        while top >= 0:
            visit = tail(visits, top * VISIT)
            node = visit[_NODE]
            feature, left = feature_of(trees, node), trees.words[WORDS * node + CHILD]
            if left == node:
                _add_leaf(table, trees.numbers[node], grid, items, visit, totals)
                top -= 1
                continue
            which, values = _ROWS, tail(cells, feature * n_rows)
            if feature == grid.first_feature:
                which, values = _FIRST, grid.first
            elif feature == grid.second_feature:
                which, values = _SECOND, grid.second
            start, end = visit[which], visit[which + 1]
            middle = _divide(trees, node, values, items, start, end)
            visit[_NODE] = left + (middle < end)
            if start < middle < end:  # The right child waits here, and the left goes on top.
                for field in range(_NODE):
                    visit[VISIT + field] = visit[field]
                visit[which], visit[VISIT + which + 1], visit[VISIT + _NODE] = middle, middle, left
                top += 1
