"""Squared error, for regression. Other criteria that need only sums of the targets subclass it."""

import math
from typing import NamedTuple, Self

import numpy as np

from bagwood.errors import BagwoodError
from bagwood.kernels.grow.criteria.level_means import mean_scores, score_rows_by_mean
from bagwood.kernels.grow.criteria.sums import BATCH, CutSums, new_sums, node_stats, stride
from bagwood.kernels.grow.criterion import (
    EVERY_CODE,
    SCALE_BITS,
    TOP_SCORE,
    NodeLevels,
    NodeStats,
    goes_right,
)
from bagwood.kernels.grow.node import FULL_SCALE, LARGEST, NodeRows, real_weight
from bagwood.kernels.grow.tree import LEAVES, TreeArrays
from bagwood.kernels.jit import method, subroutine
from bagwood.kernels.simd.lanes import LANES, Lanes, count, fill, to_floats, where
from bagwood.kernels.simd.moves import add_at, load, store
from bagwood.kernels.simd.span import Span, frozen, tail
from bagwood.kernels.simd.steps import lane_starts

_PER_WEIGHT = TOP_SCORE / FULL_SCALE / 512
"""A level gets the top score if it lies 512 mean deviations from the node's mean."""


class SquaredError(NamedTuple):
    """The criterion "squared_error". Its summary of a node is the mean target.

    Sum 0 is of `sums.per_row`, and sum 1 is of the weights. A gain is a share of the node's
    variance, so that targets of any size keep their precision.
    """

    y: Span
    """The target of each row of the table."""
    targets: Span
    """The targets of the node's rows."""
    sums: CutSums
    """Its `per_row` is the row's weight times its distance from the mean, as an integer.

    `prepare` must put a set of lanes of zeros after the node's rows.
    """

    @staticmethod
    def checked_targets(y: Span, n_classes: int) -> Span:
        y = frozen(y, np.float64)
        if not (np.abs(y) < LARGEST).all():
            raise BagwoodError(
                f"Targets must be numbers within ±{LARGEST:g}; rescale or drop rows."
            )
        return y

    @classmethod
    def for_sample(cls, y: Span, n_classes: int, n_rows: int) -> Self:
        return cls(y, np.empty(n_rows), new_sums(2, n_rows))

    @method
    def row_lists(self, rows: NodeRows) -> tuple[()]:
        return ()

    @method
    def summarise(self, rows: NodeRows) -> tuple[bool, float]:
        first, excess = self.y[rows.ids[0]], 0.0
        for i in range(rows.size):
            self.targets[i] = target = self.y[rows.ids[i]]
            excess += real_weight(rows, i) * (target - first)
        if excess:  # That nearly always tells, and saves comparing each target.
            return True, first + excess / rows.real_weight
        is_mixed = False
        for i in range(1, rows.size):
            is_mixed |= self.targets[i] != first
        return is_mixed, first + excess

    @method
    def prepare(self, rows: NodeRows, mean: float) -> NodeStats:
        spread, weight = 0.0, rows.real_weight
        for i in range(rows.size):
            spread += real_weight(rows, i) * abs(self.targets[i] - mean)
        scale = 1.0 / spread if 1e-300 < spread < np.inf else 0.0
        squares, balance = 0.0, 0
        for i in range(rows.size):
            deviation = (self.targets[i] - mean) * scale if scale else 0.0
            share = real_weight(rows, i) * deviation
            squares += share * (deviation * weight)
            self.sums.per_row[i] = int(share * FULL_SCALE)
            balance += self.sums.per_row[i]
        store(self.sums.per_row, rows.size, fill(0))
        self.sums.totals[0] = balance
        self.sums.factors[0] = 1.0 / (squares * FULL_SCALE * FULL_SCALE) if squares else 0.0
        variance = squares * (spread / weight) * (spread / weight) if scale else 0.0
        return node_stats(rows, 2, 1.0, 1.0, weight * variance)

    @method
    def sum_rows(self, node: NodeStats, codes: Span, cuts: Lanes) -> Lanes:
        weight = amount = fill(0)
        for i in range(node.size):
            weight += where(codes[i] > cuts, 0, fill(node.weights[i]))
            amount += where(codes[i] > cuts, 0, fill(self.sums.per_row[i]))
        store(self.sums.left, 0, amount)
        return weight

    @method
    def sum_sides(self, node: NodeStats, sides: Span) -> Lanes:
        weight = amount = fill(0)
        for i in range(node.size):
            weight += where(goes_right(sides, i), 0, fill(node.weights[i]))
            amount += where(goes_right(sides, i), 0, fill(self.sums.per_row[i]))
        store(self.sums.left, 0, amount)
        return weight

    @method
    def fill_histogram(self, node: NodeStats, codes: Span, low: int, scale: int) -> None:
        _add_rows(self.sums, node, codes, low, scale)

    @method
    def sum_buckets(self, node: NodeStats, first: int) -> Lanes:
        self.sums.take_buckets(node, 0, first)
        return self.sums.take_buckets(node, 1, first)

    @method
    def gains(self, node: NodeStats, left_weight: Lanes, floor: float) -> Lanes:
        return self.sums.squared_imbalance(node, left_weight)

    @method
    def add_missing(self, node: NodeStats, left_weight: Lanes) -> Lanes:
        self.sums.take_missing(0)
        return left_weight + self.sums.missing[1]

    @method
    def score_rows(self, node: NodeStats, codes: Span, levels: NodeLevels) -> int:
        """Scores each level by its mean target. That order holds the best of all sets of levels."""
        return score_rows_by_mean(node, codes, self.sums.per_row, node.weight * _PER_WEIGHT, levels)

    @method
    def score_buckets(
        self, node: NodeStats, codes: Span, low: int, width: int, levels: NodeLevels
    ) -> int:
        self.fill_histogram(node, codes, low, EVERY_CODE)
        n_levels, unit = 0, node.weight * _PER_WEIGHT
        for first in lane_starts(width):
            amounts = to_floats(load(self.sums.histogram(node, 0), first))
            weights = load(self.sums.histogram(node, 1), first)
            store(levels.scores, first, mean_scores(amounts, weights, unit))
            n_levels += count(weights > 0)
        return n_levels

    @method
    def move_buckets(self, node: NodeStats, width: int, targets: Span, room: Span) -> None:
        self.sums.move_buckets(node, width, targets, room)

    @method
    def empty_buckets(self, node: NodeStats, width: int) -> None:
        self.sums.empty_buckets(node, width)

    @method
    def fill_leaf(self, tree: TreeArrays, rows: NodeRows, mean: float) -> None:
        tree.leaf_value[tree.filled[LEAVES]] = mean

    @method
    def node_value(self, rows: NodeRows, mean: float) -> float:
        return mean

    @method
    def value_unit(self, rows: NodeRows, node: NodeStats, mean: float) -> float:
        return math.sqrt(node.gain_scale / rows.real_weight)

    @method
    def side_values(self, node: NodeStats, left_weight: Lanes) -> tuple[Lanes, Lanes]:
        amount = to_floats(load(self.sums.left, 0))
        left = amount / to_floats(left_weight)
        right = (self.sums.totals[0] - amount) / to_floats(node.weight - left_weight)
        scale = node.weight * math.sqrt(self.sums.factors[0])
        return left * scale, right * scale


@subroutine
def _add_rows(sums: CutSums, node: NodeStats, codes: Span, low: int, scale: int) -> None:
    slots, of_weights = sums.slots, tail(sums.buckets, stride(node))
    for first in range(0, node.size, BATCH):
        size = min(BATCH, node.size - first)
        weights, amounts = tail(node.weights, first), tail(sums.per_row, first)
        for i in lane_starts(size):
            store(slots, i, ((load(codes, first + i) - low) * scale >> SCALE_BITS) + LANES)
        store(slots, size, fill(0))  # The padding adds nothing, but its places may be stale.
        for i in lane_starts(size):
            add_at(sums.buckets, slots, amounts, i)
            add_at(of_weights, slots, weights, i)
    sums.start_scan(node)
