"""Gini impurity: the chance that two rows drawn from a node are of different classes."""

from bagwood.kernels.grow.criteria.class_counts import ClassCounts
from bagwood.kernels.grow.criterion import NodeStats
from bagwood.kernels.jit import method
from bagwood.kernels.simd.lanes import Lanes


class Gini(ClassCounts):
    """The criterion "gini"."""

    @method
    def measure(self, weight: int, n_present: int) -> tuple[float, float]:
        unit, squares, largest = 1.0 / weight, 0.0, 0.0
        for k in range(n_present):
            share = self.class_weights[k] * unit
            squares += share * share
            largest = max(largest, share)
            self.sums.factors[k] = unit * unit
        # Nothing beats setting the heaviest class apart.
        return 1.0 - squares, largest + (squares - largest * largest) / (1.0 - largest) - squares

    @method
    def gains(self, node: NodeStats, left_weight: Lanes, floor: float) -> Lanes:
        return self.sums.squared_imbalance(node, left_weight)
