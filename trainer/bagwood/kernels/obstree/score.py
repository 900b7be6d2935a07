"""What makes one OBSTree leaf better than another. Lower scores are better."""

from typing import NamedTuple

from bagwood.kernels.jit import inline, subroutine
from bagwood.kernels.simd.bitset import RowBits, weigh
from bagwood.kernels.simd.logarithm import LN_2, log

# Far below any real difference in entropy, and far above rounding.
_SIZE_BONUS = 1e-9


class LeafGoal(NamedTuple):
    """The class that a leaf is wanted for, and how its purity is traded against its size.

    Within a class the score ranks leaves as `entropy + completeness * (1 - share of the class)`
    does. It is scaled by the share of the class that is left. Otherwise a class that is nearly used
    up, and so is easy to complete, would always come first.
    """

    label: int
    entropy_cost: float
    size_reward: float


@inline
def _entropy(own: float, other: float) -> float:
    """Of one class against the rest, mirrored so that it keeps rising as the class thins out."""
    if other <= 0:
        return 0.0
    share, rest = own / (own + other), other / (own + other)
    entropy = -share * log(share) - rest * log(rest)
    return entropy if own >= other else 2 * LN_2 - entropy


@subroutine
def goal_for(view: RowBits, label: int, share_left: float, completeness: float) -> LeafGoal:
    """Returns the goal for class `label`, of which `share_left` is not yet in a leaf."""
    own, other = weigh(view, view.everyone, label)
    # Else a leaf that takes every row would be complete, and could win without separating any.
    cost = max(1.0, completeness / _entropy(own, other)) if other > 0 else 1.0
    return LeafGoal(label, share_left * cost, share_left * (completeness + _SIZE_BONUS) / own)


@subroutine
def trusted_score(goal: LeafGoal, own: float, other: float, trust: float) -> float:
    """As `score`, when only the share `trust` of the leaf counts towards its size."""
    if own <= 0:
        return float("inf")
    return goal.entropy_cost * _entropy(own, other) - goal.size_reward * trust * own


@inline
def score(goal: LeafGoal, own: float, other: float) -> float:
    """Scores a leaf that holds the weight `own` of its class, and `other` of the rest."""
    return trusted_score(goal, own, other, 1.0)
