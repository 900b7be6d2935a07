"""Squared error, for regression. Other criteria that need only sums of the targets subclass it."""

import math
from typing import NamedTuple, Self

import numpy as np

from bagwood.errors import BagwoodError
from bagwood.kernels.grow.criteria.sums import BATCH, CutSums, new_sums, node_stats, stride
from bagwood.kernels.grow.criterion import SCALE_BITS, NodeLevels, NodeStats, goes_right
from bagwood.kernels.grow.node import FULL_SCALE, LARGEST, NodeRows, real_weight
from bagwood.kernels.grow.tree import LEAVES, TreeArrays
from bagwood.kernels.jit import method
from bagwood.kernels.simd.lanes import LANES, Lanes, fill, to_floats, where
from bagwood.kernels.simd.moves import load, store
from bagwood.kernels.simd.span import Span, frozen, tail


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
    """Its `per_row` is the row's weight times its distance from the mean, as an integer."""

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
        first, excess, is_mixed = self.y[rows.ids[0]], 0.0, False
        for i in range(rows.size):
            self.targets[i] = target = self.y[rows.ids[i]]
            excess += real_weight(rows, i) * (target - first)
            is_mixed |= target != first
        return is_mixed, first + excess / rows.real_weight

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
        histogram, slots, apart = self.sums.histogram, self.sums.slots, stride(node)
        for first in range(0, node.size, BATCH):
            size = min(BATCH, node.size - first)
            weights, amounts = tail(node.weights, first), tail(self.sums.per_row, first)
            for i in range(0, size, LANES):
                store(slots, i, (load(codes, first + i) - low) * scale >> SCALE_BITS)
            for i in range(size):
                slot = slots[i]
                histogram[slot] += amounts[i]
                histogram[slot + apart] += weights[i]
        self.sums.clear_left(node)

    @method
    def sum_buckets(self, node: NodeStats, first: int) -> Lanes:
        self.sums.take_buckets(node, 0, first)
        return self.sums.take_buckets(node, 1, first)

    @method
    def gains(self, node: NodeStats, left_weight: Lanes, floor: float) -> Lanes:
        return self.sums.squared_imbalance(node, left_weight)

    @method
    def score_levels(self, node: NodeStats, codes: Span, levels: NodeLevels, count: int) -> None:
        """Scores each level by its mean target. That order holds the best of all sets of levels."""
        amounts = levels.integers
        for i in range(count):
            amounts[levels.present[i]] = 0
        for i in range(node.size):
            amounts[codes[i]] += self.sums.per_row[i]
        for i in range(count):
            level = levels.present[i]
            levels.scores[level] = amounts[level] / levels.weights[level]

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
