"""The fall in impurity, per unit of a node's weight, for eight cuts at once.

Gini and squared error are both a sum of squared imbalances: how far the left side's share of a
plane is from its share of the weight. That form subtracts nothing large, so float32 is enough.
The same sum with other factors is chi-squared, which bounds the information gain, so logarithms
are taken only for cuts that could win.
"""

from typing import NamedTuple

import numpy as np

from bagwood.kernels.grow.workspace import ENTROPY, Sums
from bagwood.kernels.jit import step
from bagwood.kernels.simd.lanes import LANES, Lanes, bits, fill, float_bits, from_bits, to_floats
from bagwood.kernels.simd.moves import load

_LN_2 = 0.6931471805599453
_ONE_BITS, _ROOT_HALF_BITS, _FRACTION_BITS = 0x3F800000, 0x3F3504F3, 0x007FFFFF


class Node(NamedTuple):
    """What a search needs to know beside the `Sums`."""

    criterion: int
    size: int
    weight: int
    n_planes: int
    n_buckets: int
    impurity: float
    """Gini, entropy in bits, or 1 for regression, whose gains are shares of the variance."""
    ceiling: float
    """No split gains more."""


@step
def plane_pitch(n_buckets: int) -> int:
    """From one plane of the histogram to the next: no power of two, or they share cache sets."""
    return n_buckets + LANES


@step
def plogp(share: Lanes) -> Lanes:
    """`share * log2(share)`, by a series, because libm's last digit depends on the CPU."""
    shifted = float_bits(share) + (_ONE_BITS - _ROOT_HALF_BITS)
    exponent = to_floats((shifted >> 23) - 127)
    fraction = from_bits((shifted & _FRACTION_BITS) + _ROOT_HALF_BITS)
    s = (fraction - 1.0) / (fraction + 1.0)
    z = s * s
    series = ((z * (2 / 7 / _LN_2) + 2 / 5 / _LN_2) * z + 2 / 3 / _LN_2) * z + 2 / _LN_2
    return share * (exponent + s * series)


@step
def _information(node: Node, sums: Sums, left_weight: Lanes) -> Lanes:
    unit = np.float32(1.0) / np.float32(node.weight)
    gain = plogp(to_floats(left_weight) * unit) + plogp(to_floats(node.weight - left_weight) * unit)
    gain = node.impurity - gain
    for plane in range(node.n_planes):
        left = load(sums.left, LANES * plane)
        gain += plogp(to_floats(left) * unit) + plogp(to_floats(sums.totals[plane] - left) * unit)
    return gain


@step
def gains(node: Node, sums: Sums, left_weight: Lanes, floor: float) -> Lanes:
    """Of the cuts in `sums.left`. NaN where a side is empty; may be NaN where below `floor`."""
    left, right = to_floats(left_weight), to_floats(node.weight - left_weight)
    squares = fill(0.0)
    # The second of two planes mirrors the first, or is only the weight.
    for plane in range(node.n_planes if node.n_planes > 2 else 1):
        sums_left = to_floats(load(sums.left, LANES * plane))
        imbalance = sums_left * node.weight - left * sums.real_totals[plane]
        squares += imbalance * imbalance * sums.factors[plane]
    gain = squares / (left * right)
    if node.criterion != ENTROPY:
        return gain
    # In nats, information <= log(1 + chi-squared).
    nats = np.float32(0.999 * _LN_2) * np.float32(max(floor, -1.0))
    if not bits(gain > nats + np.float32(0.5) * nats * nats):
        return fill(np.nan)
    return _information(node, sums, left_weight) + gain * 0.0
