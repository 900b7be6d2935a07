"""Accuracy or R², for the forest as it grows and for its single trees."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.ensemble.votes import Tally, Voting
from bagwood.kernels.predict import tally as sums


def known_rows(truth: NDArray[Any]) -> NDArray[np.bool_]:
    return ~np.isnan(truth) if truth.dtype.kind == "f" else truth >= 0


def unknown_truth(n_classes: int, n_rows: int) -> NDArray[Any]:
    return np.full(n_rows, -1, np.int32) if n_classes else np.full(n_rows, np.nan)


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


@dataclass
class Scores:
    """The reducer's answer for the test rows, or for the out-of-bag rows."""

    tally: Tally
    truth: NDArray[Any]
    rows: NDArray[Any]
    """Positions in the test or training table."""
    losses: NDArray[np.float64]

    @classmethod
    def of_no_trees(cls, voting: Voting, truth: NDArray[Any], rows: NDArray[Any]) -> "Scores":
        return cls(Tally(voting, len(rows)), truth, rows, np.empty((0, sums.N_SUMS)))

    def first(self, n_trees: int) -> "Scores":
        """Of fewer trees, totals tell the score but no row's answer."""
        if n_trees == len(self.losses):
            return self
        no_votes = Tally(self.tally.voting, len(self.rows))
        return Scores(no_votes, self.truth, self.rows, self.losses[:n_trees])

    @cached_property
    def centre(self) -> float:
        return centre_of(self.truth) if self.truth.dtype.kind == "f" else 0.0

    @property
    def n_scored(self) -> int:
        return int(self.losses[-1, sums.FOREST_ROWS])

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
