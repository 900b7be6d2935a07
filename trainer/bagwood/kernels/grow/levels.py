"""Orders the levels of a category, so that a cut in that order is a good set of levels."""

import numpy as np

from bagwood.kernels.grow.criterion import Criterion, NodeLevels, NodeStats
from bagwood.kernels.jit import inline_once, subroutine
from bagwood.kernels.simd.lanes import LANES
from bagwood.kernels.simd.sort import sort_first
from bagwood.kernels.simd.span import Span

_LEVEL_BITS = 16
_FREE_LEVELS = 4


@subroutine
def rank_levels(criterion: Criterion, node: NodeStats, codes: Span, levels: NodeLevels) -> int:
    """Replaces each code, the missing one too, by its level's rank. Returns how many there are."""
    present, weights, count = levels.present, levels.weights, 0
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
    sort_first(present, count)
    ranks = weights
    for rank in range(count):
        ranks[present[rank] & (2**_LEVEL_BITS - 1)] = rank
    for i in range((node.size + LANES - 1) & -LANES):
        codes[i] = ranks[codes[i]]
    for rank in range(count):
        ranks[present[rank] & (2**_LEVEL_BITS - 1)] = 0
    return count


@inline_once
def chance_gain(node: NodeStats, n_levels: int) -> float:
    """About what sorting this many levels gains on pure noise, beyond what any feature does."""
    return max(n_levels - _FREE_LEVELS, 0) * node.impurity / (node.size * (node.n_sums - 1))
