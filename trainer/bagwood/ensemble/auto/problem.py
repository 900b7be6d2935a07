"""What the chains learn: the targets, their weights, and the fold that each bag leaves out."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.errors import BagwoodError
from bagwood.kernels.boost.answers import Floats, add_derivatives, logarithms, probabilities
from bagwood.kernels.sample import shuffled_order

_FOLDS = 5
_MOST_ROWS_FOR_ALL_BAGS = 30_000
_BAGS_OF_A_LARGE_TABLE = 2
_LEAST_CHANCE = 1e-15
_FEW_ROWS, _SURE_ENOUGH = 100, 2.0


def total(values: NDArray[Any]) -> float:
    """In order, since `sum` pairs its terms differently on different processors."""
    return float(np.cumsum(values)[-1]) if values.size else 0.0


@dataclass(frozen=True)
class Problem:
    y: Floats
    """Each row's class index, or its target less `offset` and divided by `scale`."""
    n_classes: int
    weights: Floats
    """Those that are not zero average 1."""
    folds: NDArray[np.uint8]
    n_bags: int
    """Bag `i` is all the rows but fold `i`. Later folds have no bag, and so are in them all."""
    offset: float = 0.0
    scale: float = 1.0

    @classmethod
    def of(
        cls,
        y: NDArray[Any],
        n_classes: int,
        weights: Floats | None,
        groups: NDArray[np.int32] | None,
        seed: np.uint64,
    ) -> "Problem":
        weights = np.ones(len(y)) if weights is None else weights / weights.max()
        weights *= np.count_nonzero(weights) / total(weights)
        folds, n_folds = _folds(y, n_classes, weights, groups, seed)
        n_bags = _BAGS_OF_A_LARGE_TABLE if len(y) > _MOST_ROWS_FOR_ALL_BAGS else n_folds
        problem = cls(y.astype(np.float64), n_classes, weights, folds, n_bags)
        return problem if n_classes else problem.with_quantity(problem.y, weights)

    def with_quantity(self, y: Floats, weights: Floats) -> "Problem":
        """The same bags, with a target that is standardised here."""
        counted = y[weights > 0]
        middle = counted.min() / 2 + counted.max() / 2
        width = float(counted.max() - middle) or 1.0  # Divided first, so that squares are finite.
        y, weight = np.where(weights > 0, y - middle, 0) / width, total(weights)
        mean = total(weights * y) / weight
        deviation = sqrt(total(weights * np.square(y - mean)) / weight) or 1.0
        offset, scale = float(middle + mean * width), deviation * width
        return replace(self, y=(y - mean) / deviation, weights=weights, offset=offset, scale=scale)

    def of_rows(self, rows: NDArray[Any]) -> "Problem":
        return replace(self, y=self.y[rows], weights=self.weights[rows], folds=self.folds[rows])

    @property
    def n_scores(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1

    @cached_property
    def scored_rows(self) -> NDArray[np.intp]:
        """The rows that some bag leaves out."""
        return np.flatnonzero(self.folds < self.n_bags)

    @cached_property
    def base(self) -> Floats:
        """The scores of a model that knows only the mean, or the classes' shares."""
        return self.base_under(self.weights) if self.n_classes else np.zeros(1)

    def base_under(self, weights: Floats) -> Floats:
        if not self.n_classes:
            return np.array([total(weights * self.y) / total(weights)])
        counts = np.bincount(self.y.astype(np.intp), weights, max(self.n_classes, 2))
        logs = logarithms(np.maximum(counts / total(counts), _LEAST_CHANCE))
        return logs if self.n_classes > 2 else logs[1:] - logs[:1]

    def bag_weights(self, bag: int) -> Floats:
        return self.weights * (self.folds != bag)

    def answers(self, scores: Floats) -> Floats:
        return probabilities(scores) if self.n_classes else scores

    def residuals(self, answers: Floats) -> Floats:
        """`answers` are (row, score)."""
        y = self.y[:, None]
        return (y if self.n_scores == 1 else y == np.arange(self.n_scores)) - answers

    def losses(self, scores: Floats) -> Floats:
        """Each row's weight times its log loss, or its squared error."""
        if not self.n_classes:
            return self.weights * np.square(self.y - scores[:, 0])
        if self.n_scores == 1:
            chances = probabilities(np.where(self.y[:, None] > 0, scores, -scores))[:, 0]
        else:
            chances = probabilities(scores)[np.arange(len(scores)), self.y.astype(np.intp)]
        return -self.weights * logarithms(np.maximum(chances, _LEAST_CHANCE))

    def is_sure_enough(self, summed_loss: float) -> bool:
        """A few rows can all be right by luck, so their log loss is not driven toward zero."""
        return bool(self.n_classes and len(self.y) < _FEW_ROWS and summed_loss < _SURE_ENOUGH)

    def mean_loss(self, scores: Floats) -> float:
        """The log loss, or the root of the mean squared error in the target's own units."""
        mean = total(self.losses(scores)) / total(self.weights)
        return mean if self.n_classes else self.scale * sqrt(mean)

    def score(self, scores: Floats) -> float:
        """The accuracy, or R²."""
        if not self.n_classes:
            return 1 - total(self.losses(scores)) / total(self.weights)
        classes = scores.argmax(axis=1) if self.n_scores > 1 else scores[:, 0] > 0
        return total(self.weights * (classes == self.y)) / total(self.weights)

    def derivatives(
        self, weights: Floats, answers: Floats, directions: Floats
    ) -> tuple[Floats, Floats]:
        """How fast the loss falls along each direction, and the matrix of its curvatures."""
        count = len(directions)
        found = np.empty(count), np.empty((count, count))
        answers, directions = np.ascontiguousarray(answers), np.ascontiguousarray(directions)
        add_derivatives(self.y, weights, answers, self.n_classes > 0, directions, *found)
        return found


def _folds(
    y: NDArray[Any], n_classes: int, weights: Floats, groups: NDArray[Any] | None, seed: np.uint64
) -> tuple[NDArray[np.uint8], int]:
    """Deals out rows, or whole groups, in order of their target, so that the folds are alike.

    Returns each row's fold, and the number of folds that were dealt to.
    """
    counted = np.flatnonzero(weights)
    units: NDArray[Any] = np.arange(len(y)) if groups is None else groups
    present, first = np.unique(units[counted], return_index=True)
    if len(present) < 2:
        raise BagwoodError(
            "The automatic forest chooses everything on rows that it has left out, so it cannot "
            f"learn from 1 {'sample' if groups is None else 'group'}."
        )
    order = shuffled_order(np.full(1, seed, np.uint64), len(present))
    dealt = present[order[np.argsort(y[counted[first]][order], kind="stable")]]
    if n_classes:
        # A bag that lacked a class's only unit would be judged on what it could not learn.
        shared = dealt[~np.isin(dealt, _only_units(y[counted], units[counted]))]
        dealt = shared if 2 * len(shared) > len(dealt) else dealt
    folds = np.full(units.max() + 1, _FOLDS, np.uint8)
    folds[dealt] = np.arange(len(dealt)) % _FOLDS
    return folds[units], min(len(dealt), _FOLDS)


def _only_units(classes: NDArray[Any], units: NDArray[Any]) -> NDArray[Any]:
    """The units that hold all the rows of some class."""
    one_unit = np.zeros(classes.max() + 1, units.dtype)
    one_unit[classes] = units
    has_others = np.bincount(classes, units != one_unit[classes]) > 0
    return units[~has_others[classes]]
