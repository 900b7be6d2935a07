"""The impurity of a node, or of the two sides of a cut, from its weight in each class."""

import math

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.jit import kernel, stage, step

Weights = NDArray[np.float64]

LN2 = 0.6931471805599453
_SQRT_HALF = 0.7071067811865476
_ATANH_SERIES = tuple(1 / power for power in range(21, 1, -2))


@step
def log(value: float) -> float:
    """To double precision, from arithmetic alone: a library's result depends on the CPU."""
    mantissa, exponent = math.frexp(value)
    if mantissa < _SQRT_HALF:
        mantissa, exponent = 2 * mantissa, exponent - 1
    ratio, rest = (mantissa - 1) / (mantissa + 1), 0.0
    for coefficient in _ATANH_SERIES:
        rest = (rest + coefficient) * (ratio * ratio)
    return exponent * LN2 + (2 * ratio + 2 * ratio * rest)


@kernel
def whole_entropies(size: int) -> Weights:
    """`w * log(w)` for each whole number below `size`."""
    table = np.zeros(size)
    for weight in range(1, size):
        table[weight] = weight * log(float(weight))
    return table


@step
def _term(weight: float, information: bool, table: Weights) -> float:
    if not information:
        return weight * weight
    if len(table):
        return table[np.uint64(np.int64(weight))]
    return weight * log(weight) if weight > 0 else 0.0


@step
def quick_impurity(left: Weights, total: Weights, information: bool, table: Weights) -> float:
    """`impurity` in a form that is quicker, and rounds differently."""
    left_weight = right_weight = left_terms = right_terms = 0.0
    for label in range(len(total)):
        right = total[label] - left[label]
        left_weight += left[label]
        right_weight += right
        left_terms += _term(left[label], information, table)
        right_terms += _term(right, information, table)
    if information:
        sides = _term(left_weight, information, table) + _term(right_weight, information, table)
        return sides - left_terms - right_terms
    return left_weight + right_weight - left_terms / left_weight - right_terms / right_weight


@step
def _share_term(weight: float, side_weight: float, information: bool) -> float:
    if weight <= 0:
        return 0.0
    share = weight / side_weight
    return side_weight * (-share * log(share) if information else share * (1 - share))


@stage
def impurity(left: Weights, total: Weights, information: bool) -> float:
    """Of both sides, each times its weight. With nothing on the left it is the node's own.

    Summing class by class lets equally good cuts round apart the way that they do in rpart.
    """
    left_weight = right_weight = summed = 0.0
    for label in range(len(total)):
        left_weight += left[label]
        right_weight += total[label] - left[label]
    for label in range(len(total)):
        summed += _share_term(left[label], left_weight, information)
        summed += _share_term(total[label] - left[label], right_weight, information)
    return summed
