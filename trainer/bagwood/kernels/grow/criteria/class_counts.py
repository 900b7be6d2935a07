"""What the criteria for classification share: the weight of each class on each side of a cut.

Only the classes that are present in a node get a sum, so no cost grows with the other classes.
"""

from typing import NamedTuple, Self

import numpy as np

from bagwood.kernels.grow.criteria.class_axis import score_buckets_on_axis, score_rows_on_axis
from bagwood.kernels.grow.criteria.sums import (
    BATCH,
    CutSums,
    is_lowest_common,
    new_sums,
    node_stats,
    stride,
)
from bagwood.kernels.grow.criterion import (
    EVERY_CODE,
    SCALE_BITS,
    SMALL_NODE,
    NodeLevels,
    NodeStats,
    goes_right,
    most_buckets,
)
from bagwood.kernels.grow.node import NodeRows, real_weight
from bagwood.kernels.grow.tree import LEAVES, MIXED, TreeArrays
from bagwood.kernels.jit import inline_once, method, subroutine
from bagwood.kernels.simd.lanes import (
    LANES,
    Lanes,
    count,
    count_from,
    fill,
    set_first,
    to_floats,
    total,
    where,
)
from bagwood.kernels.simd.moves import add_at, load, store
from bagwood.kernels.simd.sort import sort_first
from bagwood.kernels.simd.span import Span, frozen, tail
from bagwood.kernels.simd.steps import lane_starts

_FEW_CLASSES, _SOME_CLASSES = 4, 10


class ClassCounts(NamedTuple):
    """A `Criterion` that lacks only `measure` and `gains`. Its summary is the count of classes."""

    y: Span
    """The class of each row of the table."""
    labels: Span
    """The class of each row of the sample. They move with the rows."""
    classes: Span
    """The classes that are present in the node. Sum `k` is the weight of `classes[k]`."""
    class_weights: Span
    """The weight of each of those in the whole node."""
    by_class: Span
    """A small node's rows in order of class: each one's place, weight and place in `sums.left`."""
    per_class: Span
    """Room for an integer for every class. It is all zeros between uses."""
    reals: Span
    """Room for a float for every class."""
    axis: Span
    """Working memory of `class_axis.py`."""
    sums: CutSums
    """Its `per_row` says how far the buckets of the row's class are from those of the first."""

    @staticmethod
    def checked_targets(y: Span, n_classes: int) -> Span:
        labels = frozen(y, np.int32)
        if not (np.all(labels >= 0) and np.all(labels < n_classes)):
            raise ValueError(f"labels must be indices of {n_classes} classes")
        return labels

    @classmethod
    def for_sample(cls, y: Span, n_classes: int, n_rows: int) -> Self:
        n_sums = max(min(n_classes, n_rows), 2)
        return cls(
            y,
            labels=np.empty(n_rows + LANES, np.uint32),
            classes=np.empty(n_sums + 1, np.int64),
            class_weights=np.empty(n_sums, np.int32),
            by_class=np.empty(3 * SMALL_NODE, np.int32),
            per_class=np.zeros(n_classes, np.int32),
            reals=np.empty(n_classes),
            axis=np.zeros((LANES + 1) * n_sums + LANES, np.float32),
            sums=new_sums(n_sums, n_rows),
        )

    @method
    def measure(self, weight: int, n_present: int) -> tuple[float, float]:
        """Fills `sums.factors`. Returns the node's impurity, and the most that a split can gain."""
        raise NotImplementedError

    @method
    def row_lists(self, rows: NodeRows) -> tuple[Span]:
        return (tail(self.labels, rows.start),)

    @method
    def summarise(self, rows: NodeRows) -> tuple[bool, int]:
        labels, per_class, n_present = tail(self.labels, rows.start), self.per_class, 0
        if rows.is_root:  # The root fetches the labels for all nodes.
            for i in range(rows.size):
                labels[i] = self.y[rows.ids[i]]
        if rows.size > 2 * len(per_class):
            # Adding row by row, each would wait for the last.
            if len(per_class) <= (_SOME_CLASSES if rows.size > 2 * SMALL_NODE else _FEW_CLASSES):
                for label in range(len(per_class)):
                    running = fill(0)
                    for i in lane_starts(rows.size):
                        running += where(load(labels, i) == label, load(rows.weights, i), 0)
                    per_class[label] = total(running)
            else:
                for i in range(rows.size):
                    per_class[labels[i]] += rows.weights[i]
            for label in range(len(per_class)):
                self.classes[n_present] = label
                n_present += per_class[label] != 0
        else:
            for i in range(rows.size):
                self.classes[n_present] = labels[i]
                n_present += per_class[labels[i]] == 0
                per_class[labels[i]] += rows.weights[i]
        for k in range(n_present):
            self.class_weights[k] = per_class[self.classes[k]]
            per_class[self.classes[k]] = 0
        return n_present > 1, n_present

    @method
    def prepare(self, rows: NodeRows, n_present: int) -> NodeStats:
        impurity, max_gain = self.measure(rows.weight, n_present)
        node = node_stats(rows, n_present, impurity, max_gain, rows.real_weight)
        labels, sum_of = tail(self.labels, rows.start), self.per_class
        offsets, apart = self.sums.per_row, stride(node)
        for k in range(n_present):
            sum_of[self.classes[k]], self.sums.totals[k] = k, self.class_weights[k]
        if n_present == 2:
            self.sums.factors[0] += self.sums.factors[1]  # One term stands for both classes.
            for i in lane_starts(rows.size):
                store(offsets, i, where(load(labels, i) == self.classes[0], 0, fill(apart)))
        else:
            for i in range(rows.size):
                offsets[i] = sum_of[labels[i]] * apart
        if rows.size <= SMALL_NODE:
            _sort_by_class(node, labels, sum_of, self.sums.slots, self.by_class)
        for k in range(n_present):
            sum_of[self.classes[k]] = 0
        return node

    @method
    def sum_rows(self, node: NodeStats, codes: Span, cuts: Lanes) -> Lanes:
        # A class's last row leaves the running weight in its sum, and differences give the rest.
        left, weight, earlier = self.sums.left, fill(0), fill(0)
        for i in range(node.size):
            entry = tail(self.by_class, 3 * i)
            weight += where(codes[entry[0]] > cuts, 0, fill(entry[1]))
            store(left, entry[2], weight)
        for k in range(node.n_sums):
            running = load(left, LANES * k)
            store(left, LANES * k, running - earlier)
            earlier = running
        return weight

    @method
    def sum_sides(self, node: NodeStats, sides: Span) -> Lanes:
        histogram, offsets, weight = self.sums.histogram(node, 0), self.sums.per_row, fill(0)
        for i in range(node.size):
            on_left = where(goes_right(sides, i), 0, fill(node.weights[i]))
            store(histogram, offsets[i], load(histogram, offsets[i]) + on_left)
        for k in range(node.n_sums):
            of_class = load(histogram, stride(node) * k)
            store(histogram, stride(node) * k, fill(0))
            store(self.sums.left, LANES * k, of_class)
            weight += of_class
        return weight

    @method
    def fill_histogram(self, node: NodeStats, codes: Span, low: int, scale: int) -> None:
        _count_rows(self.sums, node, codes, low, scale, self.class_weights)

    @method
    def sum_buckets(self, node: NodeStats, first: int) -> Lanes:
        weight = fill(0)
        for k in range(node.n_sums):
            weight += self.sums.take_buckets(node, k, first)
        return weight

    @method
    def add_missing(self, node: NodeStats, left_weight: Lanes) -> Lanes:
        for k in range(node.n_sums):
            left_weight += self.sums.take_missing(k)
        return left_weight

    @method
    def score_rows(self, node: NodeStats, codes: Span, levels: NodeLevels) -> int:
        return score_rows_on_axis(self.sums, self.axis, node, codes, levels)

    @method
    def score_buckets(
        self, node: NodeStats, codes: Span, low: int, width: int, levels: NodeLevels
    ) -> int:
        self.fill_histogram(node, codes, low, EVERY_CODE)
        return score_buckets_on_axis(self, node, width, levels)

    @method
    def move_buckets(self, node: NodeStats, width: int, targets: Span, room: Span) -> None:
        self.sums.move_buckets(node, width, targets, room)

    @method
    def empty_buckets(self, node: NodeStats, width: int) -> None:
        self.sums.empty_buckets(node, width)

    @method
    def fill_leaf(self, tree: TreeArrays, rows: NodeRows, n_present: int) -> None:
        label = _add_shares(self, tree, rows, n_present) if n_present > 1 else self.classes[0]
        tree.leaf_value[tree.filled[LEAVES]] = label

    @method
    def node_value(self, rows: NodeRows, n_present: int) -> float:
        """The share of class 1. This and the next two methods are for two classes."""
        share = self.class_weights[0] / rows.weight
        return share if self.classes[0] == 1 else 1.0 - share

    @method
    def value_unit(self, rows: NodeRows, node: NodeStats, n_present: int) -> float:
        return 1.0

    @method
    def side_values(self, node: NodeStats, left_weight: Lanes) -> tuple[Lanes, Lanes]:
        k = 1 - self.classes[0]
        left, whole = load(self.sums.left, LANES * k), self.class_weights[k]
        right_share = to_floats(whole - left) / to_floats(node.weight - left_weight)
        share = whole / node.weight
        return to_floats(left) / to_floats(left_weight) - share, right_share - share


@subroutine
def _count_rows(
    sums: CutSums, node: NodeStats, codes: Span, low: int, scale: int, class_weights: Span
) -> None:
    skips_lowest, slots = is_lowest_common(node, codes, low), sums.slots
    for first in range(0, node.size, BATCH):
        size, weights = min(BATCH, node.size - first), tail(node.weights, first)
        n_kept, kept_weights = 0, tail(slots, BATCH + LANES)
        for i in lane_starts(size):
            buckets = (load(codes, first + i) - low) * scale >> SCALE_BITS
            places = buckets + load(sums.per_row, first + i) + LANES
            if skips_lowest:
                is_kept = (buckets != 0) & (count_from(i) < size)
                store(slots, n_kept, set_first(places, is_kept))
                store(kept_weights, n_kept, set_first(load(weights, i), is_kept))
                n_kept += count(is_kept)
            else:
                store(slots, i, places)
        if skips_lowest:
            size, weights = n_kept, kept_weights
            store(weights, size, fill(0))
        store(slots, size, fill(0))  # The padding adds nothing, but its places may be stale.
        for i in lane_starts(size):
            add_at(sums.buckets, slots, weights, i)
    n_used = most_buckets(node) if scale == EVERY_CODE else node.n_buckets
    for k in range(node.n_sums if skips_lowest else 0):
        sums.complete_lowest(node, k, n_used, class_weights[k])
    sums.start_scan(node)


@inline_once
def _sort_by_class(node: NodeStats, labels: Span, sum_of: Span, ends: Span, by_class: Span) -> None:
    for k in lane_starts(SMALL_NODE + 1):
        store(ends, k, fill(0))
    for i in range(node.size):
        ends[sum_of[labels[i]] + 1] += 1
    for k in range(1, node.n_sums):
        ends[k] += ends[k - 1]
    for i in range(node.size):
        k = sum_of[labels[i]]
        entry = tail(by_class, 3 * ends[k])
        entry[0], entry[1], entry[2] = i, node.weights[i], LANES * k
        ends[k] += 1


@subroutine
def _add_shares(counts: ClassCounts, tree: TreeArrays, rows: NodeRows, n_present: int) -> int:
    """Lists the classes of the next leaf with their shares, and returns the heaviest."""
    classes, weights = counts.classes, counts.reals
    sort_first(classes, n_present)
    for k in range(n_present):
        weights[classes[k]] = 0.0
    for i in range(rows.size):
        weights[counts.labels[rows.start + i]] += real_weight(rows, i)
    heaviest = classes[0]
    for k in range(n_present):
        label, entry = classes[k], tree.filled[MIXED] + k
        tree.mixed_leaf[entry], tree.mixed_class[entry] = tree.filled[LEAVES], label
        tree.mixed_share[entry] = weights[label] / rows.real_weight
        if weights[label] > weights[heaviest]:
            heaviest = label
    tree.filled[MIXED] += n_present
    return heaviest
