"""Orders the levels of a category, so that a cut in that order is a good set of levels."""

import numpy as np

from bagwood.kernels.grow.criterion import Criterion, NodeLevels, NodeStats
from bagwood.kernels.jit import inline_once, subroutine
from bagwood.kernels.simd.lanes import LANES
from bagwood.kernels.simd.moves import gather, store
from bagwood.kernels.simd.sort import sort_first
from bagwood.kernels.simd.span import Span

_LEVEL_BITS = 16
_FREE_LEVELS = 4
_FEW_LEVELS = 128


@subroutine
def rank_levels(
    criterion: Criterion, node: NodeStats, codes: Span, low: int, high: int, levels: NodeLevels
) -> int:
    """Replaces each code, the missing one too, by its level's rank. Returns how many there are."""
    present, weights, count = levels.present, levels.weights, 0
    if node.size > 2 * (high - low + LANES):
        for i in range(node.size):
            weights[codes[i]] += node.weights[i]
        for level in range(low, high + 1):
            present[count] = level
            count += weights[level] != 0
    else:
        for i in range(node.size):
            present[count] = codes[i]
            count += weights[codes[i]] == 0
            weights[codes[i]] += node.weights[i]
    criterion.score_levels(node, codes, levels, count)
    # One integer holds a level's score above its code, and sorts as the score does.
    for i in range(count):
        score = np.float64(levels.scores[present[i]]).view(np.int64)
        sortable = score ^ ((score >> 63) & (2**63 - 1))
        present[i] |= sortable >> _LEVEL_BITS << _LEVEL_BITS
    # A sort mispredicts many branches, so a few levels each count those below them.
    ranks, is_few = levels.integers, count <= _FEW_LEVELS
    if not is_few:
        sort_first(present, count)
    for i in range(count):
        rank = 0 if is_few else i
        for other in range(count if is_few else 0):
            rank += present[other] < present[i]
        level = present[i] & (2**_LEVEL_BITS - 1)
        ranks[level], weights[level] = rank, 0
    for i in range(0, node.size, LANES):
        store(codes, i, gather(ranks, 1, codes, i))
    return count


@inline_once
def chance_gain(node: NodeStats, n_levels: int) -> float:
    """About what sorting this many levels gains on pure noise, beyond what any feature does."""
    return max(n_levels - _FREE_LEVELS, 0) * node.impurity / (node.size * (node.n_sums - 1))
