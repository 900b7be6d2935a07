"""Keeps a tree's answer rising or falling with some features.

A split on such a feature must leave its children's values in order. The value midway between them
then bounds every leaf below each. The search heeds the bounds only to float32's precision, and it
is the clipping of the finished leaves that makes the constraint exact.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from bagwood.kernels.grow.criterion import Criterion, NodeLevels, NodeStats
from bagwood.kernels.grow.cut import neighbours
from bagwood.kernels.grow.missing import MISSING_LEFT, MISSING_RIGHT
from bagwood.kernels.grow.node import NodeRows, SampleRows, node_rows
from bagwood.kernels.grow.splitter import Split
from bagwood.kernels.grow.tree import TreeArrays
from bagwood.kernels.jit import inline, method, subroutine
from bagwood.kernels.simd.lanes import Lanes, bits, fill, where
from bagwood.kernels.simd.moves import gather, load, store
from bagwood.kernels.simd.span import Span
from bagwood.kernels.simd.steps import lane_starts

_SLACK = 1e-6


class ValuedCriterion(Criterion, Protocol):
    """A criterion whose answer is one number: a mean, a median, or the second class's share."""

    def node_value(self, rows: NodeRows, summary: Any) -> float:
        """Returns what the node would answer as a leaf."""

    def value_unit(self, rows: NodeRows, node: NodeStats, summary: Any) -> float:
        """Returns the size of 1 in `side_values`."""

    def side_values(self, node: NodeStats, left_weight: Lanes) -> tuple[Lanes, Lanes]:
        """For the eight cuts just added up, how far each side's value is above the node's."""


class Monotonic(NamedTuple):
    """A `Criterion` that passes everything on to another, and forbids some of its cuts."""

    inner: Any
    """A `ValuedCriterion`."""
    directions: Span
    """For each feature, 1 if the answer must rise with it, -1 if it must fall, or else 0."""
    tried: Span
    """The splitter's array of that name."""
    lower: Span
    upper: Span
    """The bounds of a waiting node or a leaf, at its first row. Other rows have empty bounds."""
    allowed: Span
    """The bounds of the node that is being searched, in the terms of `side_values`."""

    @method
    def prepare(self, rows: NodeRows, summary: Any) -> NodeStats:
        node = self.inner.prepare(rows, summary)
        value = self.inner.node_value(rows, summary)
        unit = max(self.inner.value_unit(rows, node, summary), 5e-324)
        self.allowed[0] = (self.lower[rows.start] - value) / unit - _SLACK
        self.allowed[1] = (self.upper[rows.start] - value) / unit + _SLACK
        return node

    @method
    def gains(self, node: NodeStats, left_weight: Lanes, floor: float) -> Lanes:
        gain = self.inner.gains(node, left_weight, floor)
        direction = gather(self.directions, 1, self.tried, 0)
        if not bits((gain > floor) & (direction * direction > 0)):
            return gain
        left, right = self.inner.side_values(node, left_weight)
        low, high = where(direction > 0, left, right), where(direction > 0, right, left)
        in_order = (self.allowed[0] <= low) & (low <= high) & (high <= self.allowed[1])
        return where(direction == 0, gain, where(in_order, gain, np.nan))

    @method
    def row_lists(self, rows: NodeRows) -> Any:
        return self.inner.row_lists(rows)

    @method
    def summarise(self, rows: NodeRows) -> Any:
        return self.inner.summarise(rows)

    @method
    def sum_rows(self, node: NodeStats, codes: Span, cuts: Lanes) -> Lanes:
        return self.inner.sum_rows(node, codes, cuts)

    @method
    def sum_sides(self, node: NodeStats, sides: Span) -> Lanes:
        return self.inner.sum_sides(node, sides)

    @method
    def fill_histogram(self, node: NodeStats, codes: Span, low: int, scale: int) -> None:
        self.inner.fill_histogram(node, codes, low, scale)

    @method
    def sum_buckets(self, node: NodeStats, first: int) -> Lanes:
        return self.inner.sum_buckets(node, first)

    @method
    def add_missing(self, node: NodeStats, left_weight: Lanes) -> Lanes:
        return self.inner.add_missing(node, left_weight)

    @method
    def score_rows(self, node: NodeStats, codes: Span, levels: NodeLevels) -> int:
        return self.inner.score_rows(node, codes, levels)

    @method
    def score_buckets(
        self, node: NodeStats, codes: Span, low: int, width: int, levels: NodeLevels
    ) -> int:
        return self.inner.score_buckets(node, codes, low, width, levels)

    @method
    def move_buckets(self, node: NodeStats, width: int, targets: Span, room: Span) -> None:
        self.inner.move_buckets(node, width, targets, room)

    @method
    def empty_buckets(self, node: NodeStats, width: int) -> None:
        self.inner.empty_buckets(node, width)

    @method
    def fill_leaf(self, tree: TreeArrays, rows: NodeRows, summary: Any) -> None:
        self.inner.fill_leaf(tree, rows, summary)


def constrained(criterion: Criterion, directions: Span, tried: Span, n_rows: int) -> Monotonic:
    """Wraps a criterion for one tree."""
    lower, upper = np.full(n_rows, np.inf), np.full(n_rows, -np.inf)
    lower[0], upper[0] = -np.inf, np.inf
    return Monotonic(criterion, directions, tried, lower, upper, np.empty(2, np.float32))


@inline
def with_values_left(split: Split, size: int) -> Split:
    """Turns round a split that sets the missing values apart on the left.

    Its threshold would be minus infinity, and so would send that one value with them.
    """
    feature, gain, cut, missing, low, high, codes, spare = split
    if missing != MISSING_LEFT or neighbours(codes, size, cut)[0] >= low:
        return split
    for i in lane_starts(size):
        store(codes, i, where(load(codes, i) > cut, low, fill(high + 1)))
    return Split(feature, gain, low, MISSING_RIGHT, low, high, codes, spare)


@subroutine
def bound_children(
    criterion: Any, sample: SampleRows, rows: NodeRows, split: Split, n_left: int
) -> None:
    """Hands the bounds of a node, whose rows have just been moved, down to its children."""
    lower, upper, left, right = criterion.lower, criterion.upper, rows.start, rows.start + n_left
    lower[right], upper[right] = lower[left], upper[left]
    direction = criterion.directions[split.feature]
    # Missing values have no place in the order, so setting them apart bounds nothing.
    if not direction or neighbours(split.codes, rows.size, split.cut)[1] > split.high:
        return
    middle = 0.0
    for start, size in ((left, n_left), (right, rows.size - n_left)):
        child = node_rows(sample, start, size)
        middle += criterion.inner.node_value(child, criterion.summarise(child)[1]) / 2
    lesser, greater = (left, right) if direction > 0 else (right, left)
    upper[lesser] = lower[greater] = min(max(middle, lower[left]), upper[left])
