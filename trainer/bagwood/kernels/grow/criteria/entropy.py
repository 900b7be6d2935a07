"""Entropy, in bits. The gain of a cut is the information that it gives about the class."""

import numpy as np

from bagwood.kernels.grow.criteria.class_counts import ClassCounts
from bagwood.kernels.grow.criterion import NodeStats
from bagwood.kernels.jit import inline, method
from bagwood.kernels.simd.lanes import LANES, Lanes, bits, fill, float_bits, highest, to_floats
from bagwood.kernels.simd.logarithm import LN_2, xlog2x
from bagwood.kernels.simd.moves import load


class Entropy(ClassCounts):
    """The criterion "entropy", which is also called "log_loss"."""

    @method
    def measure(self, weight: int, n_present: int) -> tuple[float, float]:
        unit, entropy, largest = 1.0 / weight, 0.0, 0.0
        for k in range(n_present):
            share = self.class_weights[k] * unit
            entropy += _entropy_term(share)
            largest = max(largest, share)
            self.sums.factors[k] = unit * unit / share  # This makes the imbalance chi-squared.
        if largest > 0.5:
            return entropy, _entropy_term(largest) + _entropy_term(1.0 - largest)
        return entropy, 1.0

    @method
    def gains(self, node: NodeStats, left_weight: Lanes, floor: float) -> Lanes:
        # In nats, information <= log(1 + chi-squared). So only cuts that could win need logarithms.
        chi_squared = self.sums.squared_imbalance(node, left_weight)
        nats = np.float32(0.999 * LN_2) * np.float32(max(floor, -1.0))
        if not bits(chi_squared > nats + np.float32(0.5) * nats * nats):
            return fill(np.nan)
        unit = np.float32(1.0) / np.float32(node.weight)
        gain = node.impurity - _both_sides(left_weight, node.weight, unit)
        for k in range(node.n_sums):
            gain += _both_sides(load(self.sums.left, LANES * k), self.class_weights[k], unit)
        return gain + chi_squared * 0.0  # It is NaN where a side is empty.


@inline
def _both_sides(left: Lanes, whole: int, unit: np.float32) -> Lanes:
    return xlog2x(to_floats(left) * unit) + xlog2x(to_floats(whole - left) * unit)


@inline
def _entropy_term(share: float) -> float:
    return -float(np.int32(highest(float_bits(xlog2x(fill(share))))).view(np.float32))
