"""Path-dependent TreeSHAP, in one walk of a tree for a whole tile of rows.

Let each feature be known with chance `t`. A row follows a split on a known feature, and otherwise
goes each way as the training weight did. A feature's Shapley value is the integral, over `t` from 0
to 1, of the slope of the expected answer in that feature's own chance. That slope is a polynomial
of a degree below the number of different features on a path, so Gauss-Legendre quadrature with half
as many points is exact.

At a split, the row goes left with chance `left_share + pull * known(t)`:

- `pull` is `1 - left_share` if the row's value goes left, and `-left_share` if it goes right. It is
  0 if the value fails an earlier test of the feature, since the feature must then be unknown.
- `known(t)` is the chance that the feature is known, given that the row has passed those tests:
  `t / (t + earlier_share * (1 - t))`.

So the split adds `pull * known'(t) * reach(t) * (left(t) - right(t))` to its feature's slope, where
`reach` is the chance of getting there and `left` and `right` are the subtrees' expected answers.
Nothing that depends on the row is divided by, so deep trees lose no precision.

Every row visits every node, so the lanes hold rows, and no branch depends on the data.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types

from bagwood.kernels.explain.leaves import LeafTable
from bagwood.kernels.explain.paths import Paths
from bagwood.kernels.jit import inline, inline_once, kernel
from bagwood.kernels.simd.lanes import LANES, where
from bagwood.kernels.simd.moves import load, store
from bagwood.kernels.simd.span import Span, operation, spans, tail

POINTS_PER_WALK = 32
"""A tree that needs more is walked again, so that memory does not grow as its depth squared."""
_OUTPUTS_PER_WALK = 32
_STACK_CELLS = 2**23


class StoredTrees(NamedTuple):
    """Trees in preorder. Tree `i` has the nodes `starts[i]` to `starts[i + 1]`."""

    starts: Span
    features: Span
    thresholds: Span
    missing_left: Span
    level_starts: Span
    levels: Span


class Rules(NamedTuple):
    """The points and weights of each tree's quadrature, as (tree, point), padded to whole lanes."""

    points: Span
    weights: Span
    sizes: Span


class Walk(NamedTuple):
    """Working memory. A curve is a function of `t` for each row, as (rows / 8, point, 8).

    The stack holds the finished subtrees whose parents are not finished.
    """

    n_rows: int
    n_outputs: int
    """How many outputs one walk does."""
    point_room: int
    curve_room: int
    """The size of a curve, and of one more set of lanes."""
    passes: Span
    """(branch, row): 1 if the row's value passes this and the earlier tests of its feature."""
    pulls: Span
    """(depth, row)."""
    known: Span
    """(depth, point)."""
    slopes: Span
    """(depth, point): the slope of `known`, times the point's weight."""
    reach: Span
    """(depth, curve)."""
    answers: Span
    """(stack, output, curve). A leaf's is the same throughout, and fills only the spare lanes."""
    outputs: Span
    """Per place on the stack: a bit for each output that is not zero in the subtree."""
    is_leaf: Span
    """Per place on the stack."""
    features: Span
    """Per depth, as are the next two."""
    left_shares: Span
    on_right: Span
    zeros: Span


def new_walk(n_rows: int, n_outputs: int, depth: int, n_points: int) -> Walk:
    """Allocates room for trees up to `depth` deep, and for `n_rows` in whole sets of lanes."""
    levels, point_room = int(depth) + 1, min(whole_lanes(n_points), POINTS_PER_WALK)
    curve_room = n_rows * point_room + LANES
    n_outputs = max(1, min(n_outputs, _OUTPUTS_PER_WALK, _STACK_CELLS // (levels * curve_room)))
    sizes = 2 * n_rows, n_rows, point_room, point_room, curve_room, n_outputs * curve_room
    passes, pulls, known, slopes, reach, answers = (aligned(levels * size) for size in sizes)
    passes[:n_rows] = reach[:curve_room] = 1
    outputs, is_leaf, features, on_right = np.zeros((4, levels), np.int64)
    return Walk(
        *(n_rows, n_outputs, point_room, curve_room, passes, pulls, known, slopes, reach, answers),
        *(outputs, is_leaf, features, np.zeros(levels), on_right, np.zeros(LANES)),
    )


def whole_lanes(count: int) -> int:
    """Rounds a count up to one or more sets of lanes."""
    return max(1, -(-int(count) // LANES)) * LANES


def aligned(size: int) -> Span:
    """Allocates floats in which no set of lanes straddles two cache lines."""
    memory = np.empty(size + LANES)
    return memory[-memory.__array_interface__["data"][0] // memory.itemsize % LANES :][:size]


@operation
def _lowest_bit(_: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(types.boolean, True))

    return types.int64(types.int64), emit


@inline
def _arrive(walk: Walk, depth: int, n_points: int) -> None:
    """Works out the chance of reaching a split from that of reaching its parent."""
    parent, share, sign = depth - 1, walk.left_shares[depth - 1], 1.0
    if walk.on_right[parent]:
        share, sign = 1 - share, -1.0
    known, at = tail(walk.known, parent * walk.point_room), parent * walk.curve_room
    for row in range(0, walk.n_rows, LANES):
        pull = load(walk.pulls, parent * walk.n_rows + row) * sign
        for point in range(n_points):
            chance = share + pull * known[point]
            store(walk.reach, at + walk.curve_room, load(walk.reach, at) * chance)
            at += LANES


@inline
def _test_rows(
    walk: Walk, depth: int, earlier: int, values: Span, trees: StoredTrees, split: int
) -> None:
    """Fills the `passes` of a split's branches, and its `pulls`."""
    n_rows, threshold, missing_left = (
        walk.n_rows,
        trees.thresholds[split],
        trees.missing_left[split],
    )
    zeros, share = load(walk.zeros, 0), walk.left_shares[depth]
    for row in range(0, n_rows, LANES):
        value, passed = load(values, row), load(walk.passes, earlier * n_rows + row)
        if np.isnan(threshold):
            listed = zeros
            for level in range(trees.level_starts[split], trees.level_starts[split + 1]):
                listed = where(value == trees.levels[level], passed, listed)
            left = passed - listed if missing_left else listed
        elif missing_left:
            left = where(value > threshold, zeros, passed)
        else:
            left = where(value <= threshold, passed, zeros)
        store(walk.passes, (2 * depth + 1) * n_rows + row, left)
        store(walk.passes, (2 * depth + 2) * n_rows + row, passed - left)
        store(walk.pulls, depth * n_rows + row, left - passed * share)


@inline
def _weigh_points(walk: Walk, depth: int, earlier_share: float, rule: Any) -> None:
    """Fills a split's `known` and `slopes`."""
    points, weights, n_points = rule
    for point in range(0, n_points, LANES):
        t, weight = load(points, point), load(weights, point)
        inverse, at = 1.0 / (t + earlier_share * (1.0 - t)), depth * walk.point_room + point
        store(walk.known, at, t * inverse)
        store(walk.slopes, at, weight * earlier_share * inverse * inverse)


@inline
def _curve(walk: Walk, place: int, output: int) -> Span:
    return tail(walk.answers, (place * walk.n_outputs + output) * walk.curve_room)


@inline
def _push_leaf(walk: Walk, place: int, table: LeafTable, leaf: int, first_output: int) -> None:
    outputs, spare = 0, walk.curve_room - LANES
    for entry in range(table.starts[leaf], table.starts[leaf + 1]):
        output = table.outputs[entry] - first_output
        if 0 <= output < walk.n_outputs:
            outputs |= 1 << output
            store(_curve(walk, place, output), spare, load(walk.zeros, 0) + table.values[entry])
    walk.outputs[place], walk.is_leaf[place] = outputs, 1


@inline
def _answer(walk: Walk, place: int, output: int) -> Any:
    """A subtree's expected answer, and a mask for its indices, which is 0 if it is constant."""
    if not walk.outputs[place] >> output & 1:
        return walk.zeros, 0
    if walk.is_leaf[place]:
        return tail(_curve(walk, place, output), walk.curve_room - LANES), 0
    return _curve(walk, place, output), -1


@inline
def _finish_split(walk: Walk, depth: int, place: int, n_points: int, totals: Span) -> None:
    """Credits a split to its feature, and joins its subtrees, at `place` and the next, into one."""
    share, reach = walk.left_shares[depth], tail(walk.reach, depth * walk.curve_room)
    known = tail(walk.known, depth * walk.point_room)
    slopes = tail(walk.slopes, depth * walk.point_room)
    outputs = remaining = walk.outputs[place] | walk.outputs[place + 1]
    while remaining:
        output, remaining = _lowest_bit(remaining), remaining & (remaining - 1)
        lefts, left_mask = _answer(walk, place, output)
        rights, right_mask = _answer(walk, place + 1, output)
        joined, at = _curve(walk, place, output), 0
        for row in range(0, walk.n_rows, LANES):
            pull, integral = load(walk.pulls, depth * walk.n_rows + row), load(walk.zeros, 0)
            for point in range(n_points):
                right = load(rights, at & right_mask)
                gap = load(lefts, at & left_mask) - right
                integral += load(reach, at) * slopes[point] * gap
                store(joined, at, right + (share + pull * known[point]) * gap)
                at += LANES
            cell = output * walk.n_rows + row
            store(totals, cell, load(totals, cell) + pull * integral)
    walk.outputs[place], walk.is_leaf[place] = outputs, 0


@inline_once
def _walk_tree(
    trees: StoredTrees,
    tree: int,
    paths: Paths,
    table: LeafTable,
    rule: Any,
    walk: Walk,
    cells: Span,
    first_output: int,
    totals: Span,
) -> None:
    """`rule` is the points, the weights and the size of a part of the tree's quadrature."""
    split = (trees.starts[tree] - tree) // 2
    leaf, n_points, depth, height = split + tree, rule[2], 0, 0
    for node in range(trees.starts[tree], trees.starts[tree + 1]):
        feature = trees.features[node]
        if feature >= 0:
            if depth:
                _arrive(walk, depth, n_points)
            walk.features[depth], walk.on_right[depth] = feature, 0
            walk.left_shares[depth] = paths.left_share[split]
            values = tail(cells, feature * walk.n_rows)
            _test_rows(walk, depth, paths.earlier_branch[split], values, trees, split)
            _weigh_points(walk, depth, paths.earlier_share[split], rule)
            split, depth = split + 1, depth + 1
            continue
        _push_leaf(walk, height, table, leaf, first_output)
        leaf, height = leaf + 1, height + 1
        while depth and walk.on_right[depth - 1]:
            depth, height = depth - 1, height - 1
            first = (walk.features[depth] * table.n_outputs + first_output) * walk.n_rows
            _finish_split(walk, depth, height - 1, n_points, tail(totals, first))
        if depth:
            walk.on_right[depth - 1] = 1


@kernel
def add_shapley_values(
    trees: StoredTrees,
    paths: Paths,
    table: LeafTable,
    rules: Rules,
    walk: Walk,
    tile: Span,
    out: Span,
) -> None:
    """Adds each tree's values, in order, to `out` (feature, output, row).

    `tile` is (feature, row).
    """
    trees, paths, table, width = spans(trees), spans(paths), spans(table), rules.points.shape[1]
    rules, walk, cells, totals = spans(rules), spans(walk), spans(tile), spans(out)
    for tree in range(len(rules.sizes)):
        for point in range(0, rules.sizes[tree], POINTS_PER_WALK):
            at, size = tree * width + point, min(POINTS_PER_WALK, rules.sizes[tree] - point)
            rule = tail(rules.points, at), tail(rules.weights, at), size
            for output in range(0, table.n_outputs, walk.n_outputs):
                _walk_tree(trees, tree, paths, table, rule, walk, cells, output, totals)
