"""Puts a node's levels in an order, so that a cut in that order is a good set of levels.

For two classes and for regression the order by mean holds the best of all sets. For more classes
the levels' class shares are projected on their first principal axis.
"""

import numpy as np

from bagwood.kernels.grow.score import Node, plane_pitch
from bagwood.kernels.grow.workspace import SQUARED_ERROR, Spare, Sums
from bagwood.kernels.jit import stage, step
from bagwood.kernels.simd.lanes import LANES
from bagwood.kernels.simd.span import Span, tail

_AXIS_ROUNDS = 3
_LEVEL_BITS = 16
_FREE_LEVELS = 4


@stage
def sort_keys(keys: Span, size: int) -> None:
    """Shell sort: short to compile, and quick on the few keys that a node usually has."""
    gap = 1
    while 4 * gap < size:
        gap = gap * 9 // 4 + 2
    while gap:
        for i in range(gap, size):
            key, at = keys[i], i
            while at >= gap and keys[at - gap] > key:
                keys[at] = keys[at - gap]
                at -= gap
            keys[at] = key
        gap = (gap * 4 // 9) | 1 if gap > 1 else 0


@step
def _plane_of(node: Node, sums: Sums, row: int) -> int:
    return int((sums.amounts[row] + 0.5) * (1.0 / plane_pitch(node.n_buckets)))


@step
def _average(node: Node, sums: Sums, codes: Span, n_present: int, axis: Span, spare: Spare) -> None:
    """Sets each level's `level_reals` to its mean target, or its mean place on `axis`."""
    means = spare.level_reals
    for i in range(n_present):
        means[spare.keys[i]] = 0.0
    for i in range(node.size):
        if node.criterion == SQUARED_ERROR:
            means[codes[i]] += sums.amounts[i]
        else:
            means[codes[i]] += sums.weights[i] * axis[_plane_of(node, sums, i)]
    for i in range(n_present):
        means[spare.keys[i]] /= spare.per_level[spare.keys[i]]


@step
def _turn_axis(node: Node, sums: Sums, codes: Span, means: Span, axis: Span, turned: Span) -> None:
    """One round of the power method."""
    centre, longest = 0.0, 0.0
    for plane in range(node.n_planes):
        centre += axis[plane] * sums.totals[plane] / node.weight
        turned[plane] = 0.0
    for i in range(node.size):
        turned[_plane_of(node, sums, i)] += sums.weights[i] * (means[codes[i]] - centre)
    for plane in range(node.n_planes):
        longest = max(longest, abs(turned[plane]))
    for plane in range(node.n_planes if longest else 0):
        axis[plane] = turned[plane] / longest


@stage
def rank_levels(node: Node, sums: Sums, codes: Span, spare: Spare) -> int:
    """Replaces each code, the missing one too, by its level's rank. Returns how many there are."""
    keys, per_level, axis = spare.keys, spare.per_level, spare.class_reals
    n_present = 0
    for i in range(node.size):
        keys[n_present] = codes[i]
        n_present += per_level[codes[i]] == 0
        per_level[codes[i]] += sums.weights[i]
    if node.criterion != SQUARED_ERROR:
        for plane in range(node.n_planes):
            axis[plane] = 1.0 / (plane + 1)  # Any start that tells the classes apart.
    rounds = _AXIS_ROUNDS if node.n_planes > 2 and n_present > 2 else 0
    for turn in range(rounds + 1):
        if turn:
            _turn_axis(node, sums, codes, spare.level_reals, axis, tail(axis, node.n_planes))
        _average(node, sums, codes, n_present, axis, spare)
    for i in range(n_present):
        mean = np.float64(spare.level_reals[keys[i]]).view(np.int64)
        sortable = mean ^ ((mean >> 63) & (2**63 - 1))
        keys[i] |= sortable >> _LEVEL_BITS << _LEVEL_BITS
    sort_keys(keys, n_present)
    for rank in range(n_present):
        per_level[keys[rank] & (2**_LEVEL_BITS - 1)] = rank
    for i in range((node.size + LANES - 1) & -LANES):
        codes[i] = per_level[codes[i]]
    for rank in range(n_present):
        per_level[keys[rank] & (2**_LEVEL_BITS - 1)] = 0
    return n_present


@step
def chance_gain(node: Node, n_present: int) -> float:
    """About what sorting this many levels gains on pure noise, beyond what any feature does."""
    return max(n_present - _FREE_LEVELS, 0) * node.impurity / (node.size * (node.n_planes - 1))
