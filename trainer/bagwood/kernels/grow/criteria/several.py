"""Several targets: a cut's fall in impurity is the mean of its falls for each, as in scikit-learn.

It works for any criterion, of which it keeps one for each target. A target that is constant in a
node takes no part in that node's search.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bagwood.kernels.grow.criteria.copies import first_of_copies, nth_copy
from bagwood.kernels.grow.criterion import EVERY_CODE, Criterion, NodeLevels, NodeStats
from bagwood.kernels.grow.cut import FAR, NO_GAIN, best_lane
from bagwood.kernels.grow.node import NodeRows
from bagwood.kernels.grow.tree import LEAVES, TreeArrays
from bagwood.kernels.jit import inline, method, subroutine
from bagwood.kernels.simd.lanes import LANES, Lanes, fill
from bagwood.kernels.simd.span import Span, frozen


@dataclass(frozen=True)
class ForEachTarget:
    """Takes the place of a criterion's class where `y` is (row, target)."""

    kind: type[Criterion]

    def checked_targets(self, y: Span, n_classes: int) -> Span:
        """Each target's values come to lie together in memory."""
        return frozen([self.kind.checked_targets(column, n_classes) for column in y.T]).T

    def for_sample(self, y: Span, n_classes: int, n_rows: int) -> "Several":
        n_targets, first = y.shape[1], y[:, 0]
        one = self.kind.for_sample(first, n_classes, n_rows)
        mixed, n_sums, n_buckets = np.empty((3, n_targets), np.int64)
        impurity, max_gain, gain_scale = np.empty((3, n_targets))
        return Several(
            first_of_copies(one, n_targets, already_copied=first),
            n_targets,
            np.zeros(1, np.int64),
            *(mixed, n_sums, n_buckets, impurity, max_gain, gain_scale),
            shares=np.empty(n_targets, np.float32),
            sides=np.zeros(n_rows + LANES, np.int32),
        )


class Several(NamedTuple):
    """A `Criterion` that is made of others. It needs no summary of a node."""

    first: Any
    """The first target's criterion. `nth_copy` finds those of the others."""
    n_targets: int
    n_mixed: Span
    """How many targets vary in the node. The next seven fields have an entry for each of those."""
    mixed: Span
    """The target's number."""
    n_sums: Span
    n_buckets: Span
    impurity: Span
    max_gain: Span
    gain_scale: Span
    """These five are the target's own `NodeStats`."""
    shares: Span
    """What its gains are multiplied by."""
    sides: Span
    """Room for an integer for each row."""

    @method
    def row_lists(self, rows: NodeRows) -> tuple[()]:
        return ()

    @method
    def summarise(self, rows: NodeRows) -> tuple[bool, int]:
        for target in range(self.n_targets):
            y = nth_copy(self.first, target).y
            for i in range(1, rows.size):
                if y[rows.ids[i]] != y[rows.ids[0]]:
                    return True, 0
        return False, 0

    @method
    def prepare(self, rows: NodeRows, summary: int) -> NodeStats:
        n_mixed, n_buckets, scale = 0, FAR, 0.0
        for target in range(self.n_targets):
            part = _for_rows(self, target, rows)
            is_mixed, own_summary = part.summarise(rows)
            if is_mixed:
                own, k = part.prepare(rows, own_summary), n_mixed
                self.mixed[k], self.n_sums[k], self.n_buckets[k] = target, own.n_sums, own.n_buckets
                self.impurity[k], self.max_gain[k] = own.impurity, own.max_gain
                self.gain_scale[k] = own.gain_scale
                n_mixed, n_buckets = n_mixed + 1, min(n_buckets, own.n_buckets)
                scale += own.gain_scale
        self.n_mixed[0] = n_mixed
        impurity, max_gain, by_chance = 0.0, 0.0, 1e-300
        for k in range(n_mixed):
            self.shares[k] = share = self.gain_scale[k] / scale if scale else 1.0 / n_mixed
            impurity += share * self.impurity[k]
            max_gain += share * self.max_gain[k]
            by_chance = max(by_chance, share * self.impurity[k] / (self.n_sums[k] - 1))
        # Levels are ordered for one target, so `chance_gain` should allow for only the largest.
        n_sums = 1 + max(int(impurity / by_chance + 0.5), 1)
        scale /= self.n_targets
        return NodeStats(
            rows.size, rows.weights, rows.weight, n_sums, n_buckets, impurity, max_gain, scale
        )

    @method
    def sum_rows(self, node: NodeStats, codes: Span, cuts: Lanes) -> Lanes:
        weight = fill(0)
        for k in range(self.n_mixed[0]):
            part, own = _mixed(self, node, k)
            weight = part.sum_rows(own, codes, cuts)
        return weight

    @method
    def sum_sides(self, node: NodeStats, sides: Span) -> Lanes:
        weight = fill(0)
        for k in range(self.n_mixed[0]):
            part, own = _mixed(self, node, k)
            weight = part.sum_sides(own, sides)
        return weight

    @method
    def fill_histogram(self, node: NodeStats, codes: Span, low: int, scale: int) -> None:
        for k in range(self.n_mixed[0]):
            part, own = _mixed(self, node, k)
            part.fill_histogram(own, codes, low, scale)

    @method
    def sum_buckets(self, node: NodeStats, first: int) -> Lanes:
        weight = fill(0)
        for k in range(self.n_mixed[0]):
            part, own = _mixed(self, node, k)
            weight = part.sum_buckets(own, first)
        return weight

    @method
    def gains(self, node: NodeStats, left_weight: Lanes, floor: float) -> Lanes:
        gain = fill(0.0)
        for k in range(self.n_mixed[0]):
            part, own = _mixed(self, node, k)
            gain += part.gains(own, left_weight, NO_GAIN) * self.shares[k]
        return gain

    @method
    def add_missing(self, node: NodeStats, left_weight: Lanes) -> Lanes:
        weight = left_weight
        for k in range(self.n_mixed[0]):
            part, own = _mixed(self, node, k)
            weight = part.add_missing(own, left_weight)
        return weight

    @method
    def score_rows(self, node: NodeStats, codes: Span, levels: NodeLevels) -> int:
        part, own = _mixed(self, node, _most_telling(self, node, codes, levels))
        return part.score_rows(own, codes, levels)

    @method
    def score_buckets(
        self, node: NodeStats, codes: Span, low: int, width: int, levels: NodeLevels
    ) -> int:
        best, n_levels = _most_telling(self, node, codes, levels), 0
        for k in range(self.n_mixed[0]):
            part, own = _mixed(self, node, k)
            if k == best:
                n_levels = part.score_buckets(own, codes, low, width, levels)
            else:
                part.fill_histogram(own, codes, low, EVERY_CODE)
        return n_levels

    @method
    def move_buckets(self, node: NodeStats, width: int, targets: Span, room: Span) -> None:
        for k in range(self.n_mixed[0]):
            part, own = _mixed(self, node, k)
            part.move_buckets(own, width, targets, room)

    @method
    def empty_buckets(self, node: NodeStats, width: int) -> None:
        for k in range(self.n_mixed[0]):
            part, own = _mixed(self, node, k)
            part.empty_buckets(own, width)

    @method
    def fill_leaf(self, tree: TreeArrays, rows: NodeRows, summary: int) -> None:
        leaf = tree.filled[LEAVES]
        for target in range(self.n_targets):
            part = _for_rows(self, target, rows)
            tree.filled[LEAVES] = leaf * self.n_targets + target  # Its place in `leaf_value`.
            part.fill_leaf(tree, rows, part.summarise(rows)[1])
        tree.filled[LEAVES] = leaf


@inline
def _for_rows(several: Several, target: int, rows: NodeRows) -> Any:
    """A target's criterion. If it lists the targets, they are fetched, as no list has moved."""
    part = nth_copy(several.first, target)
    lists = part.row_lists(rows) + (several.sides,)  # noqa: RUF005  Numba cannot index ().
    if len(lists) > 1:
        for i in range(rows.size):
            lists[0][i] = part.y[rows.ids[i]]
    return part


@inline
def _mixed(several: Several, node: NodeStats, k: int) -> tuple[Any, NodeStats]:
    """The criterion of the `k`th target that varies in the node, and the node as that sees it."""
    return nth_copy(several.first, several.mixed[k]), NodeStats(
        node.size,
        node.weights,
        node.weight,
        several.n_sums[k],
        several.n_buckets[k],
        several.impurity[k],
        several.max_gain[k],
        several.gain_scale[k],
    )


@subroutine
def _most_telling(several: Several, node: NodeStats, codes: Span, levels: NodeLevels) -> int:
    """Which of the mixed targets gains most from a cut in its own order of the levels."""
    best, best_gain = 0, 0.0
    for k in range(several.n_mixed[0] if several.n_mixed[0] > 1 else 0):
        part, own = _mixed(several, node, k)
        part.score_rows(own, codes, levels)
        _cut_evenly(levels.scores, node.size, several.sides)
        gains = part.gains(own, part.sum_sides(own, several.sides), NO_GAIN)
        gain = best_lane(gains, fill(0), 0.0)[0] * several.shares[k]
        if gain > best_gain:
            best, best_gain = k, gain
    return best


@inline
def _cut_evenly(scores: Span, size: int, sides: Span) -> None:
    """Marks each row's side of eight cuts that lie evenly between the least and greatest score."""
    low = high = scores[0]
    for i in range(size):
        low, high = min(low, scores[i]), max(high, scores[i])
    scale = (LANES + 1) / (high - low + 1)
    for i in range(size):
        sides[i] = (1 << int((scores[i] - low) * scale)) - 1
