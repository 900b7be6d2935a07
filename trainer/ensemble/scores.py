"""Accuracy or R², for the forest as it grows and for its single trees."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainer.ensemble.votes import Tally
from trainer.kernels import tally as sums


def known_rows(truth: NDArray[Any]) -> NDArray[np.bool_]:
    return ~np.isnan(truth) if truth.dtype.kind == "f" else truth >= 0


def centre_of(truth: NDArray[Any]) -> float:
    known = truth[known_rows(truth)]
    return float(np.median(known)) if len(known) else 0.0


def score_curve(losses: NDArray[np.float64], n_classes: int) -> NDArray[np.float64]:
    """The score of the first 1, 2, ... trees, over the rows that they voted on; NaN if none."""
    with np.errstate(invalid="ignore", divide="ignore"):
        if n_classes:
            rows = losses[:, sums.FOREST_ROWS]
            return (rows - losses[:, sums.FOREST_LOSS]) / rows
        variation = _variation(losses)
        return np.where(variation > 0, 1 - losses[:, sums.FOREST_LOSS] / variation, np.nan)


def _variation(losses: NDArray[np.float64]) -> NDArray[np.float64]:
    total = losses[:, sums.TRUTH_SUM]
    return losses[:, sums.TRUTH_SQUARES] - total * total / losses[:, sums.FOREST_ROWS]


@dataclass(frozen=True)
class Scores:
    """The reducer's answer for the test rows, or for the out-of-bag rows."""

    tally: Tally
    truth: NDArray[Any]
    rows: NDArray[Any]
    """Positions in the test or training table."""
    losses: NDArray[np.float64]

    @property
    def curve(self) -> NDArray[np.float64]:
        return score_curve(self.losses, self.tally.voting.n_classes)

    @property
    def score(self) -> float:
        return float(self.curve[-1])

    @property
    def scored(self) -> NDArray[np.bool_]:
        """Rows with a known answer and at least one vote."""
        return known_rows(self.truth) & (self.tally.voters > 0)

    @property
    def single_tree_score(self) -> float:
        """Of all the single trees' votes together."""
        with np.errstate(invalid="ignore", divide="ignore"):
            loss = self.losses[:, sums.TREE_LOSS].sum() / self.losses[:, sums.TREE_ROWS].sum()
            if self.tally.voting.n_classes:
                return float(1 - loss)
            variance = _variation(self.losses)[-1] / self.losses[-1, sums.FOREST_ROWS]
            return float(1 - loss / variance) if variance > 0 else np.nan

    @property
    def confusion(self) -> NDArray[np.int64]:
        """(true, predicted). One more row counts the classes that training never saw, if any."""
        n_classes, scored = self.tally.voting.n_classes, self.scored
        truth = self.truth[scored].astype(np.int64)
        n_true = max(n_classes, truth.max(initial=0) + 1)
        cells = truth * n_classes + self.tally.prediction[scored]
        return np.bincount(cells, minlength=n_true * n_classes).reshape(n_true, n_classes)
