"""How good a classifier's probabilities are. The definitions are those of scikit-learn."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bagwood.ensemble.scores import Scores
from bagwood.report.intervals import Statistic, mean_of

_LEAST_PROBABILITY = np.finfo(np.float64).eps
_MOST_CELLS, _FEW_CLASSES = 2**26, 50


class Ranking:
    """Rows in falling order of a score, among which the positive ones should come first."""

    def __init__(self, score: NDArray[np.float64], positive: NDArray[np.bool_]) -> None:
        negated, self._level = np.unique(-score, return_inverse=True)
        self._positive = positive
        self.thresholds = -negated
        self.flagged = np.bincount(self._level).cumsum()
        """How many rows have at least each threshold's score."""
        self.hits = np.bincount(self._level[positive], minlength=len(negated)).cumsum()
        """How many of those are positive."""

    @property
    def recall(self) -> NDArray[np.float64]:
        return self.hits / self.hits[-1]

    @property
    def precision(self) -> NDArray[np.float64]:
        return self.hits / self.flagged

    @property
    def false_alarms(self) -> NDArray[np.float64]:
        """The share of the negative rows that are flagged."""
        return (self.flagged - self.hits) / (self.flagged[-1] - self.hits[-1])

    @property
    def prevalence(self) -> float:
        return float(self.hits[-1] / self.flagged[-1])

    def place_of(self, threshold: float) -> int:
        """Where the arrays describe the rows with at least that score, or -1 if none has it."""
        return int(np.count_nonzero(self.thresholds >= threshold)) - 1

    def auc(self) -> Statistic:
        """The area under the ROC curve. Its influences give DeLong's variance."""
        recall, alarms = np.append(0, self.recall), np.append(0, self.false_alarms)
        positives_above = (recall[1:] + recall[:-1]) / 2
        negatives_below = 1 - (alarms[1:] + alarms[:-1]) / 2
        value = float(np.diff(alarms) @ positives_above)
        n_negative = self.flagged[-1] - self.hits[-1]
        on_positive = (negatives_below - value) / self.hits[-1]
        return self._statistic(value, on_positive, (positives_above - value) / n_negative)

    def average_precision(self) -> Statistic:
        gained, precision = np.diff(self.recall, prepend=0), self.precision
        value = float(gained @ precision)
        # A row moves the precision at its own threshold, and at every lower one.
        weight = gained / self.flagged
        up, down = (np.cumsum((weight * part)[::-1])[::-1] for part in (1 - precision, precision))
        return self._statistic(value, up + (precision - value) / self.hits[-1], -down)

    def _statistic(self, value: float, on_positive: Any, on_negative: Any) -> Statistic:
        level = self._level
        return Statistic(value, np.where(self._positive, on_positive[level], on_negative[level]))


class ClassRanks(NamedTuple):
    """How well each class is ranked against the rest, and the means over the classes."""

    aucs: dict[int, float]
    precisions: dict[int, float]
    auc: Statistic
    average_precision: Statistic


@dataclass
class Probabilities:
    """A classifier's probabilities for its scored rows."""

    scores: Scores
    positive: int | None
    """With two classes, the one that is looked for."""

    def __post_init__(self) -> None:
        self._rows = np.flatnonzero(self.scores.scored)
        self._votes, self._voters = self.scores.tally.votes, self.scores.tally.voters[self._rows]
        self.truth = self.scores.truth[self._rows]
        self.counts = np.bincount(self.truth, minlength=self.scores.task.n_classes)

    def of_class(self, label: Any) -> NDArray[np.float64]:
        """Each row's probability of a class, or of its own one of an array of classes."""
        return self._votes[self._rows, label] / self._voters

    @cached_property
    def of_truth(self) -> NDArray[np.float64]:
        """It is 0 for a class that training never saw."""
        seen = self.truth < self.scores.task.n_classes
        return self.of_class(self.truth * seen) * seen

    @cached_property
    def claims(self) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """The probability of the positive class, or else of the answer, and whether it was so."""
        label = self.scores.tally.prediction[self._rows] if self.positive is None else self.positive
        return self.of_class(label), self.truth == label

    def ranking(self, label: int) -> Ranking:
        return Ranking(self.of_class(label), self.truth == label)

    @cached_property
    def ranks(self) -> ClassRanks | None:
        """None if no class has rows both in and out of it, or there are too many to sort."""
        n_rows, n_classes = len(self.truth), self.scores.task.n_classes
        labels = range(n_classes) if self.positive is None else [self.positive]
        labels = [label for label in labels if 0 < self.counts[label] < n_rows]
        if not labels or (len(labels) > _FEW_CLASSES and len(labels) * n_rows > _MOST_CELLS):
            return None
        values, influence = np.empty((len(labels), 2)), np.zeros((2, n_rows))
        for place, ranking in enumerate(map(self.ranking, labels)):
            for which, found in enumerate((ranking.auc(), ranking.average_precision())):
                values[place, which] = found.value
                influence[which] += found.influence / len(labels)
        aucs, precisions = (dict(zip(labels, each, strict=True)) for each in values.T.tolist())
        return ClassRanks(aucs, precisions, *map(Statistic, values.mean(axis=0), influence))

    def log_loss(self) -> Statistic:
        return mean_of(-np.log(self.of_truth.clip(_LEAST_PROBABILITY)))

    def brier_score(self) -> Statistic:
        """It is halved for two classes, which makes it the squared error of one probability."""
        totals = self._votes
        squares = np.einsum("ij,ij->i", totals, totals, dtype=np.float64)[self._rows]
        losses = squares / np.square(self._voters, dtype=np.float64) - 2 * self.of_truth + 1
        return mean_of(losses.clip(0) / (1 if self.positive is None else 2))

    def balanced_accuracy(self) -> Statistic:
        right = self.scores.tally.prediction[self._rows] == self.truth
        present, own = self.counts > 0, self.counts[self.truth]
        recall = np.bincount(self.truth, right, len(self.counts)) / np.maximum(self.counts, 1)
        influence = (right - recall[self.truth]) / own / present.sum()
        return Statistic(float(recall[present].mean()), influence)


def equal_bins(values: NDArray[Any], most: int, least_rows: int) -> NDArray[np.int64]:
    """Number each value's bin. Bins hold about as many rows each, and never part equal values."""
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    ends, bins, done, first = counts.cumsum(), np.zeros(len(counts), np.int64), 0, 0
    for left in range(most, 1, -1):
        wanted = max(least_rows, (len(values) - done) / left)
        last = int(np.searchsorted(ends, done + wanted))
        # A value that fills a bin alone does not take in the rarer ones before it.
        if first < last < len(ends) and counts[last] >= wanted:
            last -= int(ends[last - 1] - done >= least_rows)
        if last >= len(ends) or len(values) - ends[last] < least_rows:
            break
        done, first = ends[last], last + 1
        bins[first:] += 1
    return bins[level]
