"""The impurity of a node, or of the two sides of a cut, from its weight in each class."""

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.jit import inline, kernel, subroutine
from bagwood.kernels.simd.logarithm import log

Weights = NDArray[np.float64]


@kernel
def whole_entropies(size: int) -> Weights:
    """`w * log(w)` for each whole number below `size`."""
    entropies = np.zeros(size)
    for weight in range(1, size):
        entropies[weight] = weight * log(float(weight))
    return entropies


@inline
def _term(weight: float, information: bool, entropies: Weights) -> float:
    if not information:
        return weight * weight
    if len(entropies):
        return entropies[np.uint64(np.int64(weight))]
    return weight * log(weight) if weight > 0 else 0.0


@inline
def quick_impurity(left: Weights, total: Weights, information: bool, entropies: Weights) -> float:
    """`impurity` in a form that is quicker, and rounds differently."""
    left_weight = right_weight = left_terms = right_terms = 0.0
    for label in range(len(total)):
        right = total[label] - left[label]
        left_weight += left[label]
        right_weight += right
        left_terms += _term(left[label], information, entropies)
        right_terms += _term(right, information, entropies)
    if information:
        sides = _term(left_weight, information, entropies) + _term(
            right_weight, information, entropies
        )
        return sides - left_terms - right_terms
    return left_weight + right_weight - left_terms / left_weight - right_terms / right_weight


@inline
def _share_term(weight: float, side_weight: float, information: bool) -> float:
    if weight <= 0:
        return 0.0
    share = weight / side_weight
    return side_weight * (-share * log(share) if information else share * (1 - share))


@subroutine
def impurity(left: Weights, total: Weights, information: bool) -> float:
    """Returns the sum of both sides' impurities, each times its weight.

    With nothing on the left, that is the node's own. Summing class by class lets equally good cuts
    round apart the way that they do in rpart.
    """
    left_weight = right_weight = summed = 0.0
    for label in range(len(total)):
        left_weight += left[label]
        right_weight += total[label] - left[label]
    for label in range(len(total)):
        summed += _share_term(left[label], left_weight, information)
        summed += _share_term(total[label] - left[label], right_weight, information)
    return summed
