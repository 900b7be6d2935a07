"""Absolute error, whose leaves hold weighted medians.

With the rows in order of target, their distances from the median add up to the sum of each step
between two neighbours times the lesser of the weights below and above that step. So a node is
sorted once, and a pass over it then scores eight cuts without finding any median.
"""

from typing import NamedTuple, Self

import numpy as np

from bagwood.kernels.grow.criteria.squared_error import SquaredError
from bagwood.kernels.grow.criteria.sums import BATCH, fewest_buckets
from bagwood.kernels.grow.criterion import (
    ABSENT,
    EVERY_CODE,
    SCALE_BITS,
    TOP_SCORE,
    NodeLevels,
    NodeStats,
    goes_right,
)
from bagwood.kernels.grow.cut import FAR
from bagwood.kernels.grow.node import NodeRows, real_weight
from bagwood.kernels.grow.tree import LEAVES, TreeArrays
from bagwood.kernels.jit import inline, method, subroutine
from bagwood.kernels.simd.lanes import (
    Lanes,
    bits,
    count_from,
    fill,
    minimum,
    to_floats,
    where,
)
from bagwood.kernels.simd.moves import gather, store
from bagwood.kernels.simd.span import Span, tail
from bagwood.kernels.simd.steps import lane_starts

_TIE_BREAK = 1e-7


class AbsoluteError(NamedTuple):
    """The criterion "absolute_error". Its summary of a node is the median target.

    All but `y` are of the node's rows in order of target. A gain is a share of the node's error.
    """

    y: Span
    """The target of each row of the table."""
    targets: Span
    places: Span
    """Each row's place in the node. These two have room to be sorted in."""
    weights: Span
    steps: Span
    """From each target to the next, as a share of the node's error."""
    buckets: Span
    sides: Span
    """The sides of the eight cuts just added up, as `goes_right` reads them."""

    @staticmethod
    def checked_targets(y: Span, n_classes: int) -> Span:
        return SquaredError.checked_targets(y, n_classes)

    @classmethod
    def for_sample(cls, y: Span, n_classes: int, n_rows: int) -> Self:
        weights, buckets, sides = (np.empty(n_rows, np.int32) for _ in range(3))
        targets, places = np.empty(2 * n_rows), np.empty(2 * n_rows, np.int32)
        return cls(y, targets, places, weights, np.empty(n_rows, np.float32), buckets, sides)

    @method
    def row_lists(self, rows: NodeRows) -> tuple[()]:
        return ()

    @method
    def summarise(self, rows: NodeRows) -> tuple[bool, float]:
        targets, places, last = self.targets, self.places, rows.size - 1
        for i in range(rows.size):
            targets[i], places[i] = self.y[rows.ids[i]], i
        _merge_sort(targets, places, rows.size)
        # Each end is added up by itself, so that equal weights balance exactly.
        low, high = 0, last
        below, above = real_weight(rows, places[low]), real_weight(rows, places[high])
        while high - low > 1:
            if below <= above:
                low += 1
                below += real_weight(rows, places[low])
            else:
                high -= 1
                above += real_weight(rows, places[high])
        lower, upper = (
            targets[low if below >= above else high],
            targets[high if below <= above else low],
        )
        return targets[0] != targets[last], lower + (upper - lower) / 2

    @method
    def prepare(self, rows: NodeRows, median: float) -> NodeStats:
        targets, error, below = self.targets, 0.0, 0
        for i in range(rows.size):
            self.weights[i] = rows.weights[self.places[i]]
        for i in range(rows.size - 1):
            below += self.weights[i]
            error += (targets[i + 1] - targets[i]) * min(below, rows.weight - below)
        for i in range(rows.size - 1):
            self.steps[i] = (targets[i + 1] - targets[i]) / error
        scale = error * (rows.real_weight / rows.weight)
        return NodeStats(
            rows.size, rows.weights, rows.weight, 2, fewest_buckets(rows), 1.0, 1.0, scale
        )

    @method
    def sum_rows(self, node: NodeStats, codes: Span, cuts: Lanes) -> Lanes:
        for i in range(node.size):
            self.buckets[i] = codes[self.places[i]]
        return _cut_buckets(self, node, cuts, -FAR)

    @method
    def sum_sides(self, node: NodeStats, sides: Span) -> Lanes:
        weight = fill(0)
        for i in range(node.size):
            self.sides[i] = sides[self.places[i]]
            weight += where(goes_right(self.sides, i), 0, fill(self.weights[i]))
        return weight

    @method
    def fill_histogram(self, node: NodeStats, codes: Span, low: int, scale: int) -> None:
        for i in range(node.size):
            self.buckets[i] = (codes[self.places[i]] - low) * scale >> SCALE_BITS

    @method
    def sum_buckets(self, node: NodeStats, first: int) -> Lanes:
        return _cut_buckets(self, node, count_from(first), 0)

    @method
    def add_missing(self, node: NodeStats, left_weight: Lanes) -> Lanes:
        for i in range(node.size):
            if self.buckets[i] < 0:
                self.sides[i] = 0
                left_weight += self.weights[i]
        return left_weight

    @method
    def gains(self, node: NodeStats, left_weight: Lanes, floor: float) -> Lanes:
        """Often no cut moves a median. A trace of the gap between the means then decides.

        Otherwise the lowest cut would win each time, and the tree would shed one row at each level.
        """
        right_weight, left_share = node.weight - left_weight, to_floats(left_weight) / node.weight
        gain, apart, left, below = fill(0.0), fill(0.0), fill(0), 0
        for first in range(0, node.size - 1, BATCH):
            batch_gain = fill(0.0)  # One long sum would lose float32's precision.
            for i in range(first, min(first + BATCH, node.size - 1)):
                left += where(goes_right(self.sides, i), 0, fill(self.weights[i]))
                below += self.weights[i]
                right = below - left
                after = minimum(left, left_weight - left) + minimum(right, right_weight - right)
                batch_gain += to_floats(min(below, node.weight - below) - after) * self.steps[i]
                apart += (to_floats(left) - left_share * below) * self.steps[i]
            gain += batch_gain
        gain += where(apart > 0.0, apart, 0.0 - apart) * _TIE_BREAK
        return where(minimum(left_weight, right_weight) > 0, gain, np.nan)

    @method
    def score_rows(self, node: NodeStats, codes: Span, levels: NodeLevels) -> int:
        """Scores each level by the rank of its median target."""
        n_levels, to_go, medians = 0, levels.weights, levels.amounts
        for i in range(node.size):
            n_levels += to_go[codes[i]] == 0
            to_go[codes[i]] += node.weights[i]
        for i in range(node.size):
            level = codes[self.places[i]]
            if to_go[level] > 0:  # It reaches 0 at the level's median.
                to_go[level] = max(to_go[level] - 2 * self.weights[i], 0)
                medians[level] = i * TOP_SCORE // node.size
        for i in lane_starts(node.size):
            store(levels.scores, i, gather(medians, 1, codes, i))
        for i in range(node.size):
            medians[codes[i]] = 0
        return n_levels

    @method
    def score_buckets(
        self, node: NodeStats, codes: Span, low: int, width: int, levels: NodeLevels
    ) -> int:
        self.fill_histogram(node, codes, low, EVERY_CODE)
        n_levels, by_row = self.score_rows(node, codes, levels), levels.row_amounts
        for i in range(node.size):
            by_row[i] = levels.scores[self.places[i]]
        for first in lane_starts(width):
            store(levels.scores, first, fill(ABSENT))
        for i in range(node.size):
            levels.scores[self.buckets[i]] = by_row[i]
        return n_levels

    @method
    def move_buckets(self, node: NodeStats, width: int, targets: Span, room: Span) -> None:
        for i in range(node.size):
            self.buckets[i] = targets[self.buckets[i]]

    @method
    def empty_buckets(self, node: NodeStats, width: int) -> None:
        """They hold no sums."""

    @method
    def fill_leaf(self, tree: TreeArrays, rows: NodeRows, median: float) -> None:
        tree.leaf_value[tree.filled[LEAVES]] = median

    @method
    def node_value(self, rows: NodeRows, median: float) -> float:
        return median

    @method
    def value_unit(self, rows: NodeRows, node: NodeStats, median: float) -> float:
        return node.gain_scale / rows.real_weight

    @method
    def side_values(self, node: NodeStats, left_weight: Lanes) -> tuple[Lanes, Lanes]:
        """A median lies above the least target by the steps that have under half below them."""
        left_rise, right_rise, left, below = fill(0.0), fill(0.0), fill(0), 0
        for i in range(node.size - 1):
            left += where(goes_right(self.sides, i), 0, fill(self.weights[i]))
            below += self.weights[i]
            own = _is_climbed(fill(below), fill(node.weight))
            left_rise += (_is_climbed(left, left_weight) - own) * self.steps[i]
            right_rise += (_is_climbed(below - left, node.weight - left_weight) - own) * self.steps[
                i
            ]
        return left_rise * node.weight, right_rise * node.weight


@inline
def _cut_buckets(criterion: AbsoluteError, node: NodeStats, cuts: Lanes, least: int) -> Lanes:
    """A row whose bucket is below `least` is missing, and goes right."""
    weight = fill(0)
    for i in range(node.size):
        is_right = (criterion.buckets[i] if criterion.buckets[i] >= least else FAR) > cuts
        criterion.sides[i] = bits(is_right)
        weight += where(is_right, 0, fill(criterion.weights[i]))
    return weight


@inline
def _is_climbed(below: Lanes, whole: Lanes) -> Lanes:
    """How much of a step lies below the median: all, half or none."""
    return where(below < whole - below, 1.0, where(below == whole - below, fill(0.5), 0.0))


@subroutine
def _merge_sort(keys: Span, places: Span, size: int) -> None:
    """Sorts `keys[:size]`, and `places` with them. Both need room for as many again."""
    source, width = 0, 1
    while width < size or source:
        from_keys, from_places = tail(keys, source), tail(places, source)
        to_keys, to_places = tail(keys, size - source), tail(places, size - source)
        for start in range(0, size, 2 * width):
            middle, end = min(start + width, size), min(start + 2 * width, size)
            left, right = start, middle
            for at in range(start, end):
                is_lower = from_keys[min(right, end - 1)] < from_keys[min(left, end - 1)]
                takes_right = (right < end) & ((left == middle) | is_lower)
                taken = left + (right - left) * takes_right
                to_keys[at], to_places[at] = from_keys[taken], from_places[taken]
                left, right = left + 1 - takes_right, right + takes_right
        source, width = size - source, 2 * width
