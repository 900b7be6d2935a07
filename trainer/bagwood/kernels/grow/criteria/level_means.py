"""Scores a category's levels by the mean of an amount that each row has."""

from bagwood.kernels.grow.criterion import ABSENT, SMALL_NODE, TOP_SCORE, NodeLevels, NodeStats
from bagwood.kernels.jit import inline
from bagwood.kernels.simd.lanes import (
    Lanes,
    count,
    count_from,
    fill,
    to_floats,
    to_ints,
    where,
)
from bagwood.kernels.simd.moves import gather, load, store
from bagwood.kernels.simd.span import Span
from bagwood.kernels.simd.steps import lane_starts


@inline
def mean_scores(amounts: Lanes, weights: Lanes, unit: float) -> Lanes:
    """Returns the mean amounts of eight levels, times `unit`, as scores."""
    means = amounts * unit / to_floats(weights)
    means = where(means < TOP_SCORE, means, TOP_SCORE)
    return where(weights > 0, to_ints(where(means > -TOP_SCORE, means, -TOP_SCORE)), ABSENT)


@inline
def score_rows_by_mean(
    node: NodeStats, codes: Span, amounts: Span, unit: float, levels: NodeLevels
) -> int:
    """Does the work of `Criterion.score_rows`."""
    n_levels = 0
    if node.size <= SMALL_NODE:  # Comparing all pairs of rows leaves no branch to mispredict.
        for i in lane_starts(node.size):
            own = load(codes, i)
            weight = amount = last_row = fill(0)
            for row in range(node.size):
                is_same = own == codes[row]
                weight += where(is_same, fill(node.weights[row]), 0)
                amount += where(is_same, fill(amounts[row]), 0)
                last_row = where(is_same, row, last_row)
            store(levels.scores, i, mean_scores(to_floats(amount), weight, unit))
            n_levels += count(last_row == count_from(i))
        return n_levels
    for i in range(node.size):
        code = codes[i]
        n_levels += levels.weights[code] == 0
        levels.weights[code] += node.weights[i]
        levels.amounts[code] += amounts[i]
    for i in lane_starts(node.size):
        amount, weight = gather(levels.amounts, 1, codes, i), gather(levels.weights, 1, codes, i)
        store(levels.scores, i, mean_scores(to_floats(amount), weight, unit))
    for i in range(node.size):
        levels.weights[codes[i]] = levels.amounts[codes[i]] = 0
    return n_levels
