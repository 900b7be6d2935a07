"""Half the Poisson deviance, for targets that are counts or rates."""

import numpy as np

from bagwood.errors import BagwoodError
from bagwood.kernels.grow.criteria.squared_error import SquaredError
from bagwood.kernels.grow.criteria.sums import node_stats
from bagwood.kernels.grow.criterion import NodeStats
from bagwood.kernels.grow.node import FULL_SCALE, NodeRows
from bagwood.kernels.jit import inline, method
from bagwood.kernels.simd.lanes import LANES, Lanes, fill, to_floats, where
from bagwood.kernels.simd.logarithm import LN_2, log, xlog2x
from bagwood.kernels.simd.moves import load, store
from bagwood.kernels.simd.span import Span

_BARRED = 2 * LANES
"""Here, past its two sums, `sums.left` has the two amounts that leave a side only zeros."""
_SERIES = tuple((-1) ** power / (power * (power - 1)) for power in range(10, 1, -1))


class Poisson(SquaredError):
    """The criterion "poisson". A gain is a share of the node's deviance.

    `sums.per_row` is a row's weight times its excess over the node's least target. It is 0 only if
    the excess is, so that a side of nothing but zeros, whose deviance has no bound, is never made.
    """

    @staticmethod
    def checked_targets(y: Span, n_classes: int) -> Span:
        y = SquaredError.checked_targets(y, n_classes)
        if y.min() < 0:
            raise BagwoodError(
                "Some value(s) of y are negative which is not allowed for Poisson regression. "
                "Use another criterion."
            )
        return y

    @method
    def prepare(self, rows: NodeRows, summary: float) -> NodeStats:
        least, excess, n_positive = self.targets[0], 0.0, 0
        for i in range(rows.size):
            least = min(least, self.targets[i])
            n_positive += self.targets[i] > 0
        for i in range(rows.size):
            excess += rows.weights[i] * (self.targets[i] - least)
        mean, deviance, amount = max(least + excess / rows.weight, 5e-324), 0.0, 0
        for i in range(rows.size):
            share = rows.weights[i] * (self.targets[i] - least) / excess
            self.sums.per_row[i] = max(int(share * FULL_SCALE + 0.5), int(self.targets[i] > least))
            amount += self.sums.per_row[i]
            deviance += rows.weights[i] * _row_deviance((self.targets[i] - mean) / mean)
        store(self.sums.per_row, rows.size, fill(0))
        self.sums.totals[0] = amount
        self.sums.left[_BARRED], self.sums.left[_BARRED + 1] = (-1, -1) if least else (0, amount)
        self.sums.factors[0] = excess / rows.weight / mean / amount
        self.sums.factors[1] = min(1.0 / deviance, 1e37)
        gain_scale = mean * deviance * (rows.real_weight / rows.weight)
        # Fewer than two positive targets cannot be shared out, so no search need begin.
        return node_stats(rows, 2, 1.0, 1.0 if n_positive > 1 else -np.inf, gain_scale)

    @method
    def gains(self, node: NodeStats, left_weight: Lanes, floor: float) -> Lanes:
        left, right = self.side_values(node, left_weight)
        gain = to_floats(left_weight) * _deviance(left)
        gain += to_floats(node.weight - left_weight) * _deviance(right)
        amount = load(self.sums.left, 0)
        gain = where(amount == self.sums.left[_BARRED], np.nan, gain * self.sums.factors[1])
        return where(amount == self.sums.left[_BARRED + 1], np.nan, gain)

    @method
    def side_values(self, node: NodeStats, left_weight: Lanes) -> tuple[Lanes, Lanes]:
        left, right = to_floats(left_weight), to_floats(node.weight - left_weight)
        imbalance = to_floats(load(self.sums.left, 0)) * node.weight - left * self.sums.totals[0]
        return imbalance / left * self.sums.factors[0], imbalance / right * -self.sums.factors[0]

    @method
    def value_unit(self, rows: NodeRows, node: NodeStats, mean: float) -> float:
        return mean


@inline
def _deviance(rise: Lanes) -> Lanes:
    """`(1 + rise) * log(1 + rise) - rise`. Near 0 that would cancel, so a series stands in."""
    series = fill(0.0)
    for coefficient in _SERIES:
        series = series * rise + coefficient
    direct = xlog2x(where(rise > -1.0, rise + 1.0, 0.0)) * LN_2 - rise
    return where(rise * rise < 0.0625, series * rise * rise, direct)


@inline
def _row_deviance(rise: float) -> float:
    """As `_deviance`, in double precision."""
    if abs(rise) < 1e-4:
        return rise * rise * (0.5 - rise / 6)
    return (1 + rise) * log(1 + rise) - rise if rise > -1 else 1.0
