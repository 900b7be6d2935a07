"""Scores a category's levels along the first principal axis of their class shares.

The axis gives each class a number, and a level's score is the mean of its rows' numbers. With two
classes any axis gives the order that holds the best of all sets of levels.
"""

from typing import Any

import numpy as np

from bagwood.kernels.grow.criteria.level_means import mean_scores, score_rows_by_mean
from bagwood.kernels.grow.criteria.sums import CutSums, stride
from bagwood.kernels.grow.criterion import (
    TOP_SCORE,
    NodeLevels,
    NodeStats,
)
from bagwood.kernels.grow.node import FULL_SCALE
from bagwood.kernels.jit import inline, inline_once, subroutine
from bagwood.kernels.simd.lanes import (
    LANES,
    Lanes,
    count,
    count_from,
    fill,
    float_total,
    maximum,
    to_floats,
)
from bagwood.kernels.simd.moves import load, store
from bagwood.kernels.simd.span import Span, tail
from bagwood.kernels.simd.steps import lane_starts

_ROUNDS = 3
_UNIT = TOP_SCORE / 2
"""The score of the number 1. No number is more than 2 in size."""


@inline_once
def score_buckets_on_axis(counts: Any, node: NodeStats, width: int, levels: NodeLevels) -> int:
    """Does the work of `Criterion.score_buckets` for `counts`, which is a `ClassCounts`."""
    _find_axis(counts.sums, node, width, counts.axis)
    n_levels = 0
    for first in lane_starts(width):
        amounts, weights = _project(counts.sums, node, first, counts.axis)
        store(levels.scores, first, mean_scores(amounts, weights, _UNIT))
        n_levels += count(weights > 0)
    return n_levels


@subroutine
def score_rows_on_axis(
    sums: CutSums, axis: Span, node: NodeStats, codes: Span, levels: NodeLevels
) -> int:
    """Does the work of `Criterion.score_rows`, where the levels are too many for the histogram."""
    per_weight, amounts = max(int(FULL_SCALE / node.weight), 1), levels.row_amounts
    to_sum = 2**32 // stride(node) + 1  # It saves dividing.
    n_rounds = _ROUNDS if node.n_sums > 2 and node.size > LANES else 0
    _guess_axis(node, axis)
    while True:
        for i in range(node.size):
            number = axis[sums.per_row[i] * to_sum >> 32]
            amounts[i] = int(np.float32(node.weights[i] * per_weight) * number)
        n_levels = score_rows_by_mean(node, codes, amounts, _UNIT / per_weight, levels)
        if not n_rounds:
            return n_levels
        centre, n_rounds = int(_centre(sums, node, axis) * _UNIT), n_rounds - 1
        for k in lane_starts(node.n_sums):
            store(axis, k, fill(0.0))
        for i in range(node.size):
            pull = np.float32(node.weights[i] * (levels.scores[i] - centre))
            axis[sums.per_row[i] * to_sum >> 32] += pull
        _normalise(node, axis)


@subroutine
def _find_axis(sums: CutSums, node: NodeStats, width: int, axis: Span) -> None:
    """Fills `axis` by the power method, from the histogram."""
    _guess_axis(node, axis)
    for _ in range(_ROUNDS if node.n_sums > 2 and width > 2 else 0):
        centre, pulls = _centre(sums, node, axis), tail(axis, node.n_sums + LANES)
        for k in range(node.n_sums):
            store(pulls, LANES * k, fill(0.0))
        for first in lane_starts(width):
            amounts, weights = _project(sums, node, first, axis)
            means = amounts / to_floats(maximum(weights, 1)) - centre
            for k in range(node.n_sums):
                of_class = to_floats(load(sums.histogram(node, k), first))
                store(pulls, LANES * k, load(pulls, LANES * k) + of_class * means)
        for k in range(node.n_sums):
            axis[k] = float_total(load(pulls, LANES * k))
        _normalise(node, axis)


@inline
def _project(sums: CutSums, node: NodeStats, first: int, axis: Span) -> tuple[Lanes, Lanes]:
    """For eight buckets, the sum of their rows' numbers, and their weight."""
    amounts, weights = fill(0.0), fill(0)
    for k in range(node.n_sums):
        of_class = load(sums.histogram(node, k), first)
        amounts, weights = amounts + to_floats(of_class) * axis[k], weights + of_class
    return amounts, weights


@inline
def _guess_axis(node: NodeStats, axis: Span) -> None:
    """Any numbers that tell the classes apart will do. The first two, 0 and 1, need no rounding."""
    for first in lane_starts(node.n_sums):
        classes = to_floats(count_from(first))
        store(axis, first, (classes + classes) / (classes + 1.0))


@inline
def _centre(sums: CutSums, node: NodeStats, axis: Span) -> np.float32:
    """The mean number of the node's rows."""
    amount = np.float32(0)
    for k in range(node.n_sums):
        amount += axis[k] * sums.totals[k]
    return amount / np.float32(node.weight)


@inline
def _normalise(node: NodeStats, axis: Span) -> None:
    longest = np.float32(1e-20)
    for k in range(node.n_sums):
        longest = max(longest, abs(axis[k]))
    for k in range(node.n_sums):
        axis[k] /= longest
