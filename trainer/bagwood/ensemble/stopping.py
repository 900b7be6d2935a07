"""Decides from the out-of-bag votes when more trees would no longer help a forest.

The squared error or Brier score of T trees is L + V / T, where L is that of an endless forest and
V is the variance of one tree's answer. A forest stops when V / T is a small share of L.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.ensemble.scores import Scores
from bagwood.errors import BagwoodError

LEAST_TREES, MOST_TREES = 100, 2000
TOLERANCE = 0.005
_ROUNDING, _MOST_GROWTH = 50, 4
_LEAST_LOSS = 0.01
"""As a share of the loss of guessing. A share of a loss near zero could never be reached."""


@dataclass(frozen=True)
class Stopping:
    """What the out-of-bag votes say of a forest of `n_trees`."""

    n_trees: int
    possible_gain: float
    """What an endless forest would take off the loss, as a share of its own."""

    @classmethod
    def of(cls, oob: Scores) -> "Stopping":
        """With several targets, the one that has most to gain decides."""
        n_trees, targets = len(oob.losses), range(oob.task.n_targets)
        ratios = [_variance_over_loss(oob.of_target(target)) for target in targets]
        if not (known := [ratio for ratio in ratios if ratio is not None]):
            raise BagwoodError(
                f"The number of trees cannot be chosen, since no row was out of bag for two of "
                f"the first {n_trees} trees. Give a number of trees, or lower max_samples."
            )
        return cls(n_trees, max(known) / n_trees)

    @property
    def converged(self) -> bool:
        return self.possible_gain <= TOLERANCE

    @property
    def next_size(self) -> int | None:
        """The size at which to look again, or None to stop. A cluster idles at each look."""
        if self.converged or self.n_trees >= MOST_TREES:
            return None
        enough = self.n_trees * min(_MOST_GROWTH, self.possible_gain / TOLERANCE)
        return min(MOST_TREES, _ROUNDING * (math.floor(enough / _ROUNDING) + 1))


def _variance_over_loss(oob: Scores) -> float | None:
    """V / L of one target, or None if no row has the two votes that a variance needs."""
    rows = oob.scored & (oob.tally.voters > 1)
    if not rows.any():
        return None
    parts = _class_losses if oob.task.n_classes else _squared_losses
    errors, spreads, guessing = parts(oob, rows)
    if not guessing:  # The target does not vary.
        return 0.0
    voters = oob.tally.voters[rows]
    # A row hears only some of the trees, so its error holds V over their number, not over T.
    endless = _mean(errors - spreads / (voters - 1))
    return _mean(spreads * voters / (voters - 1)) / max(endless, _LEAST_LOSS * guessing)


def _squared_losses(oob: Scores, rows: NDArray[np.bool_]) -> tuple[Any, Any, float]:
    """Each row's error, its votes' mean squared deviation, and the loss of guessing."""
    truth = oob.truth[rows]
    errors, spreads = np.square(oob.tally.prediction[rows] - truth), oob.tally.spread[rows]
    offsets = truth - truth[0]
    return errors, np.square(spreads), _mean(np.square(offsets - _mean(offsets)))


def _class_losses(oob: Scores, rows: NDArray[np.bool_]) -> tuple[Any, Any, float]:
    """The same for the Brier score.

    The deviation is exact for votes of one class each. Mixed leaves deviate less, so a soft vote
    errs towards more trees.
    """
    truth, shares = oob.truth[rows], oob.tally.shares
    squares = sum(np.square(column[rows]) for column in shares.T)
    errors = 1 - 2 * shares[np.flatnonzero(rows), truth] + squares
    return errors, 1 - squares, 1 - math.fsum(np.square(np.bincount(truth) / len(truth)))


def _mean(values: NDArray[np.float64]) -> float:
    """In order, since `mean` pairs its terms differently on different processors."""
    return float(np.cumsum(values)[-1] / len(values))
