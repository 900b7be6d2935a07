"""Shapley values and curves of any sum of binary trees. Nothing here knows of models or tasks.

The trees are added one after another, so no bit of a result depends on the blocks, the threads or
the other rows.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.explain.dependence import VISIT, Grid, add_curves
from bagwood.kernels.explain.leaves import LeafTable
from bagwood.kernels.explain.paths import PathMemory, Paths, trace_paths
from bagwood.kernels.explain.quadrature import gauss_legendre
from bagwood.kernels.explain.shapley import (
    POINTS_PER_WALK,
    Rules,
    StoredTrees,
    add_shapley_values,
    aligned,
    new_walk,
    whole_lanes,
)
from bagwood.kernels.predict.routes import LinkedTrees
from bagwood.kernels.simd.span import frozen
from bagwood.trees import TreeBlock

Floats = NDArray[np.float64]

_SHAPLEY_TILE_ROWS = 64
_CURVE_TILE_CELLS = 2**19


class Axis(NamedTuple):
    """A column's number, and the values to try in it, as the trees read them."""

    column: int
    values: Floats


def _level_starts(trees: TreeBlock) -> NDArray[np.int64]:
    """Split `i` lists `levels[starts[i] : starts[i + 1]]`. It is empty with no categories."""
    thresholds, counts = trees.arrays["threshold"], trees.arrays["level_count"]
    if not len(counts):
        return np.empty(0, np.int64)
    sizes = np.zeros(len(thresholds) + 1, np.int64)
    sizes[1:][np.isnan(thresholds)] = counts
    return np.cumsum(sizes)


class ExplainedBlock:
    """A block of trees and its leaves' answers. What no row affects is worked out only once.

    `linked` is that of the block's `BinaryRouter`, which has checked that the trees are whole.
    """

    def __init__(self, trees: TreeBlock, linked: LinkedTrees, table: LeafTable) -> None:
        self._block, self._linked, self._table = trees, linked, table
        self._stored = StoredTrees(
            frozen(trees.starts["feature"], np.int64),
            frozen(trees.arrays["feature"], np.int32),
            frozen(trees.arrays["threshold"], np.float64),
            frozen(trees.arrays["missing_left"], np.uint8),
            _level_starts(trees),
            frozen(trees.arrays["levels"], np.uint16),
        )
        self._n_columns = self._stored.features.max() + 1

    @cached_property
    def expected_answers(self) -> Floats:
        """Each tree's answer when nothing is known of the row, as (tree, output)."""
        block, table = self._block, self._table
        weights, entries = block.arrays["leaf_weight"], np.diff(table.starts)
        tree = np.repeat(np.arange(len(block)), np.diff(block.starts["leaf_weight"]))
        # `bincount` adds in order, whereas `sum` varies with the processor.
        shares = np.repeat(weights / np.bincount(tree, weights)[tree], entries)
        cells = np.repeat(tree * table.n_outputs, entries) + table.outputs
        sums = np.bincount(cells, shares * table.values, len(block) * table.n_outputs)
        return np.asarray(sums, np.float64).reshape(len(block), -1)

    @property
    def most_path_features(self) -> int:
        """The most different features on a path. The work at each node grows with it."""
        return int(self._paths.distinct.max())

    def add_shapley_values(self, cells: Floats, totals: Floats) -> None:
        """Adds to `totals` (column, output, row) for `cells` (column, row), in whole lanes."""
        self._check(len(cells), totals.shape[1])
        paths, rules = self._paths, self._rules
        walk = new_walk(cells.shape[1], totals.shape[1], paths.depth.max(), rules.sizes.max())
        add_shapley_values(self._stored, paths, self._table, rules, walk, cells, totals)

    def add_curves(self, grid: Grid, cells: Floats, totals: Floats) -> None:
        """Adds to `totals` (row, output, second axis, first axis) for `cells` (column, row)."""
        self._check(len(cells), totals.shape[1])
        sizes = len(totals), len(grid.first), len(grid.second)
        lists = np.concatenate([np.arange(size, dtype=np.int32) for size in sizes])
        # A visit waits only when a list is divided, so no more wait than there are items.
        pending = np.empty(VISIT * len(lists), np.int64)
        add_curves(self._linked, len(self._block), self._table, grid, cells, lists, pending, totals)

    def _check(self, n_columns: int, n_outputs: int) -> None:
        if n_columns < self._n_columns or n_outputs != self._table.n_outputs:
            raise IndexError(
                f"the trees have {self._n_columns} columns and {self._table.n_outputs} outputs, "
                f"not {n_columns} and {n_outputs}"
            )

    @cached_property
    def _paths(self) -> Paths:
        starts, features, thresholds = self._stored[:3]
        n_splits, most_nodes = len(thresholds), np.diff(starts).max()
        shares, per_tree = np.empty((2, n_splits)), np.zeros((2, len(self._block)), np.int64)
        paths = Paths(shares[0], np.empty(n_splits, np.int32), shares[1], *per_tree)
        splits, tested = np.empty((2, most_nodes), int)
        reals = np.empty(most_nodes + len(self._block))
        memory = PathMemory(np.zeros(self._n_columns, int), splits, tested, reals)
        weights = frozen(self._block.arrays["leaf_weight"], np.float32)
        trace_paths(features, starts, weights, paths, memory)
        return paths

    @cached_property
    def _rules(self) -> Rules:
        sizes = (self._paths.distinct + 1) // 2
        # Large rules are slow to find, so trees share a few of them.
        sizes = np.where(sizes > POINTS_PER_WALK, sizes + -sizes % POINTS_PER_WALK, sizes)
        points, weights = np.ones((2, len(sizes), whole_lanes(sizes.max())))
        for size in set(sizes.tolist()) - {0}:
            points[sizes == size, :size], weights[sizes == size, :size] = gauss_legendre(size)
        return Rules(points, weights, sizes)


def summed_shapley_values(
    blocks: Iterable[ExplainedBlock], X: NDArray[Any], n_outputs: int, threads: int = 1
) -> tuple[Floats, Floats]:
    """The values of the trees' sum, as (row, column, output), and the sum that they start from."""
    parts = _parts(len(X), whole_lanes(min(_SHAPLEY_TILE_ROWS, -(-len(X) // threads))))
    tiles, expected = [_padded_tile(X[rows], n_outputs) for rows in parts], np.zeros(n_outputs)
    with ThreadPoolExecutor(threads) as pool:
        for block in blocks:
            for one_tree in block.expected_answers:
                expected += one_tree
            _for_each(pool if threads > 1 else None, block.add_shapley_values, tiles)
    values = np.empty((*X.shape, n_outputs))
    for rows, (_, totals) in zip(parts, tiles, strict=True):
        values[rows] = np.moveaxis(totals, -1, 0)[: len(values[rows])]
    return values, expected


def summed_curves(
    blocks: Iterable[ExplainedBlock],
    X: NDArray[Any],
    axes: Sequence[Axis],
    n_outputs: int,
    threads: int = 1,
) -> Floats:
    """The trees' sum with one or two columns set to each value, as (row, *axes, output)."""
    first, second = (*axes, Axis(-1, np.zeros(1)))[:2]
    grid = Grid(first.column, np.array(first.values), second.column, np.array(second.values))
    totals = np.zeros((len(X), n_outputs, len(second.values), len(first.values)))
    step = min(_CURVE_TILE_CELLS // int(np.prod(totals.shape[1:])), -(-len(X) // threads))
    parts = _parts(len(X), max(1, step))
    tiles = [(grid, np.array(X[rows].T, np.float64, order="C"), totals[rows]) for rows in parts]
    with ThreadPoolExecutor(threads) as pool:
        for block in blocks:
            _for_each(pool if threads > 1 else None, block.add_curves, tiles)
    curves = totals.transpose(0, 3, 2, 1)
    return curves if len(axes) == 2 else curves[:, :, 0]


def _parts(n_rows: int, step: int) -> list[slice]:
    return [slice(first, first + step) for first in range(0, n_rows, step)]


def _padded_tile(X: NDArray[Any], n_outputs: int) -> tuple[Floats, Floats]:
    n_columns, n_rows = X.shape[1], whole_lanes(len(X))
    cells = aligned(n_columns * n_rows).reshape(n_columns, n_rows)
    totals = aligned(cells.size * n_outputs).reshape(n_columns, n_outputs, n_rows)
    cells[:, : len(X)], cells[:, len(X) :], totals[:] = X.T, 0, 0
    return cells, totals


def _for_each(pool: ThreadPoolExecutor | None, add: Callable[..., None], tiles: list[Any]) -> None:
    each: Any = pool.map if pool and len(tiles) > 1 else map
    list(each(lambda tile: add(*tile), tiles))
