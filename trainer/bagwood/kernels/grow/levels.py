"""Gives a category's levels new codes, in an order in which a cut makes a good set of levels.

The criterion scores the levels. Nothing is sorted: a few levels each count those that score lower,
and many take their score itself for a code, which the search then puts into buckets like any other.
"""

from typing import NamedTuple

from bagwood.kernels.grow.criterion import (
    ABSENT,
    SMALL_NODE,
    TOP_SCORE,
    Criterion,
    NodeLevels,
    NodeStats,
    most_buckets,
)
from bagwood.kernels.jit import inline, inline_once
from bagwood.kernels.simd.lanes import (
    LANES,
    Lanes,
    count_from,
    fill,
    highest,
    lowest,
    maximum,
    minimum,
    to_floats,
    to_ints,
    where,
)
from bagwood.kernels.simd.moves import gather, load, store
from bagwood.kernels.simd.span import Span, bit_length, tail
from bagwood.kernels.simd.steps import lane_starts

_FREE_LEVELS = 4
_FEW_LEVELS = 32
_PAIRS_PER_ROW = 16
"""Comparing this many pairs of levels costs about as much as adding up one row."""
_TOP_CODE = 2**20 - 1
"""So fine that the other levels still differ once a far one is clamped."""


class LevelOrder(NamedTuple):
    n_levels: int
    """How many the node has, with missing values as one more."""
    low: int
    high: int
    """The range of the new codes."""
    is_counted: bool
    """Whether the histogram is filled by new code. If so, the rows still need `rank_rows`."""


@inline_once
def order_levels(
    criterion: Criterion,
    node: NodeStats,
    codes: Span,
    low: int,
    high: int,
    levels: NodeLevels,
    may_count: bool,
) -> LevelOrder:
    """Rewrites `codes`, or, if it `may_count`, perhaps fills the histogram instead."""
    width, scores = high - low + 1, levels.scores
    if node.size <= LANES or width > min(2 * node.size, most_buckets(node)):
        n_levels = criterion.score_rows(node, codes, levels)
        if node.size <= SMALL_NODE:
            for i in lane_starts(node.size):
                store(codes, i, _untied(load(scores, i), load(codes, i) - low, width))
            return LevelOrder(n_levels, -TOP_SCORE, TOP_SCORE + _TOP_CODE, False)
        for i in lane_starts(node.size):
            store(scores, i, _untied(load(scores, i), load(codes, i) - low, width))
        _spread(scores, node.size, _TOP_CODE, codes)
        return LevelOrder(n_levels, 0, _TOP_CODE, False)

    n_levels = criterion.score_buckets(node, codes, low, width, levels)
    ranks, top = tail(levels.ranks, low), n_levels - 1
    for i in lane_starts(width):
        store(scores, i, _untied(load(scores, i), count_from(i), width))
    are_few = width <= node.n_buckets and width * width <= _PAIRS_PER_ROW * node.size
    if width <= _FEW_LEVELS or are_few:
        _rank(scores, width, ranks)
    else:
        top = min(width, node.n_buckets) - 1 if may_count else _TOP_CODE
        _spread(scores, width, top, ranks)
    if may_count and node.n_sums * width < node.size:
        criterion.move_buckets(node, width, ranks, scores)
        return LevelOrder(n_levels, 0, top, True)
    criterion.empty_buckets(node, width)
    rank_rows(levels, codes, node.size)
    return LevelOrder(n_levels, 0, top, False)


@inline
def rank_rows(levels: NodeLevels, codes: Span, size: int) -> None:
    """Replaces each row's level by the code that `order_levels` has just given it."""
    for i in lane_starts(size):
        store(codes, i, gather(levels.ranks, 1, codes, i))


@inline_once
def chance_gain(node: NodeStats, n_levels: int) -> float:
    """About what ordering this many levels gains on pure noise, beyond what any feature does."""
    return max(n_levels - _FREE_LEVELS, 0) * node.impurity / (node.size * (node.n_sums - 1))


@inline
def _untied(scores: Lanes, places: Lanes, width: int) -> Lanes:
    """Puts the level in a score's lowest bits. Equal levels may still be worth parting."""
    return (scores & -(1 << bit_length(width - 1))) + places


@inline_once
def _rank(scores: Span, width: int, out: Span) -> None:
    """Counts the levels that score below each. Those that the node lacks therefore come last."""
    for i in lane_starts(width):
        own, n_lower = load(scores, i), fill(0)
        for other in range(width):
            n_lower += where(own > scores[other], fill(1), 0)
        store(out, i, n_lower)


@inline
def _spread(scores: Span, size: int, top: int, out: Span) -> None:
    """Scales the scores to run from 0 to `top`."""
    least, most = fill(ABSENT), fill(-ABSENT)
    for i in lane_starts(size):
        own = load(scores, i)
        least, most = minimum(least, own), maximum(most, where(own < ABSENT, own, -ABSENT))
    low, high = lowest(least), highest(most)
    scale = (top + 0.5) / (high - low)
    for i in lane_starts(size):
        store(out, i, to_ints(to_floats(minimum(load(scores, i), high) - low) * scale))
