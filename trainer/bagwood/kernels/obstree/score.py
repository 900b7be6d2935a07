"""What makes one OBSTree leaf better than another. Lower scores are better."""

from typing import NamedTuple

from bagwood.kernels.cart.impurity import LN2, log
from bagwood.kernels.jit import stage, step
from bagwood.kernels.simd.bitset import RowBits, weigh

# Far below any real difference in entropy, and far above rounding.
_SIZE_BONUS = 1e-9


class Goal(NamedTuple):
    """A leaf for class `label` is wanted.

    Within a class the score ranks leaves as `entropy + completeness * (1 - share of the class)`
    does. It is scaled by the share of the class that is left, so that a class that is nearly used
    up, and so is easy to complete, does not jump the queue.
    """

    label: int
    entropy_cost: float
    size_reward: float


@step
def _entropy(own: float, other: float) -> float:
    """Of one class against the rest, mirrored so that it keeps rising as the class thins out."""
    if other <= 0:
        return 0.0
    share, rest = own / (own + other), other / (own + other)
    entropy = -share * log(share) - rest * log(rest)
    return entropy if own >= other else 2 * LN2 - entropy


@stage
def goal_for(view: RowBits, label: int, share_left: float, completeness: float) -> Goal:
    own, other = weigh(view, view.everyone, label)
    # Else a leaf that takes every row would be complete, and could win without separating any.
    cost = max(1.0, completeness / _entropy(own, other)) if other > 0 else 1.0
    return Goal(label, share_left * cost, share_left * (completeness + _SIZE_BONUS) / own)


@stage
def trusted_score(goal: Goal, own: float, other: float, trust: float) -> float:
    """Of a leaf with these weights, when only the share `trust` of it counts towards its size."""
    if own <= 0:
        return float("inf")
    return goal.entropy_cost * _entropy(own, other) - goal.size_reward * trust * own


@step
def score(goal: Goal, own: float, other: float) -> float:
    return trusted_score(goal, own, other, 1.0)
