"""Scores a category's levels along the first principal axis of their class shares.

With two classes any axis gives the order that holds the best of all sets of levels.

The order is defined by sums over the node's rows. A large node first merges the rows that have the
same level and class. That rounds differently, so the result stands only if it is no close call.
"""

from typing import Any, NamedTuple

from bagwood.kernels.grow.criteria.sums import stride
from bagwood.kernels.grow.criterion import NodeLevels, NodeStats
from bagwood.kernels.jit import inline_once
from bagwood.kernels.simd.span import Span, tail

MOST_MERGED_LEVELS = 64
"""Every histogram has this many buckets for each class."""

_ROUNDS = 3
_CLOSE = 1e-6


class Entries(NamedTuple):
    """A node's rows, or groups of them."""

    size: int
    codes: Span
    offsets: Span
    """Where the buckets of the entry's class start in the histogram."""
    weights: Span


@inline_once
def score_along_axis(
    counts: Any, node: NodeStats, codes: Span, levels: NodeLevels, count: int
) -> None:
    """Does the work of `score_levels` for `counts`, which is a `ClassCounts`."""
    entries = rows = Entries(node.size, codes, counts.sums.per_row, node.weights)
    if count <= MOST_MERGED_LEVELS and 2 * count * node.n_sums < node.size:
        entries = _merged(counts, node, rows, levels, count)
    while True:
        weakest_pull = _project(counts, node, entries, levels, count)
        if entries.size == node.size or node.n_sums == 2:  # The sums of two classes are exact.
            break
        if weakest_pull > _CLOSE * node.weight and _least_gap(levels, count) > _CLOSE:
            break
        entries = rows


@inline_once
def _merged(counts: Any, node: NodeStats, rows: Entries, levels: NodeLevels, count: int) -> Entries:
    histogram, place_of, room = counts.sums.histogram, levels.integers, count * node.n_sums
    for place in range(count):
        place_of[levels.present[place]] = place
    for i in range(rows.size):
        histogram[rows.offsets[i] + place_of[rows.codes[i]]] += rows.weights[i]
    codes, offsets, weights = (
        counts.merged,
        tail(counts.merged, room),
        tail(counts.merged, 2 * room),
    )
    size = 0
    for place in range(count):
        for k in range(node.n_sums):
            offset = k * stride(node)
            weight, histogram[offset + place] = histogram[offset + place], 0
            codes[size], offsets[size], weights[size] = levels.present[place], offset, weight
            size += weight > 0
    return Entries(size, codes, offsets, weights)


@inline_once
def _project(
    counts: Any, node: NodeStats, entries: Entries, levels: NodeLevels, count: int
) -> float:
    """Finds the axis by the power method. Returns the least length that a round left it with."""
    size, codes, offsets, weights = entries
    axis, turned, scores = counts.reals, tail(counts.reals, node.n_sums), levels.scores
    per_offset, weakest = 2**32 // stride(node) + 1, float(node.weight)  # It saves dividing.
    for k in range(node.n_sums):
        axis[k] = 1.0 / (k + 1)  # Any start that tells the classes apart.
    for turn in range(1 + (_ROUNDS if node.n_sums > 2 and count > 2 else 0)):
        if turn:
            centre, longest = 0.0, 0.0
            for k in range(node.n_sums):
                centre += axis[k] * counts.class_weights[k] / node.weight
                turned[k] = 0.0
            for i in range(size):
                turned[offsets[i] * per_offset >> 32] += weights[i] * (scores[codes[i]] - centre)
            for k in range(node.n_sums):
                longest = max(longest, abs(turned[k]))
            for k in range(node.n_sums if longest else 0):
                axis[k] = turned[k] / longest
            weakest = min(weakest, longest)
        for i in range(count):
            scores[levels.present[i]] = 0.0
        for i in range(size):
            scores[codes[i]] += weights[i] * axis[offsets[i] * per_offset >> 32]
        for i in range(count):
            scores[levels.present[i]] /= levels.weights[levels.present[i]]
    return weakest


@inline_once
def _least_gap(levels: NodeLevels, count: int) -> float:
    gap = 1.0
    for i in range(count):
        for j in range(i):
            gap = min(gap, abs(levels.scores[levels.present[i]] - levels.scores[levels.present[j]]))
    return gap
