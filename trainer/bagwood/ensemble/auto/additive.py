"""The additive model, in which each column adds a smooth curve to the scores.

Trees learn a slope only in many small steps, and this model learns it at once. It is a ridge
regression on each bag, whose penalty is eased for as long as the rows left out gain by it.
"""

from dataclasses import dataclass

import numpy as np

from bagwood.ensemble.auto.bins import Bins
from bagwood.ensemble.auto.problem import Problem, total
from bagwood.kernels.boost.answers import Floats
from bagwood.kernels.boost.bins import add_by_row, smooth, sum_by_bin
from bagwood.kernels.encode.encoded import Encoded
from bagwood.kernels.sample import draw_distinct
from bagwood.learners.contract import Table
from bagwood.trees import Tree

_MOST_COLUMNS, _MOST_CELLS = 2000, 2**21
_LEAST_ROWS = 10_000
_PENALTIES, _EASING = 12, 3
_STEPS_PER_PENALTY = 5
_LEAST_GAIN = 0.002


@dataclass(frozen=True)
class Additive:
    trees: list[Tree]
    """The mean of the bags' models, as a tree for each column."""
    scores: Floats
    """What each bag's model adds to the base scores, as (row, bag, score)."""


def fit_additive(problem: Problem, table: Table, seed: np.uint64) -> Additive | None:
    """None for a table that is sparse or very wide, or if no such model beats the base scores."""
    if not isinstance(table, Encoded) or table.n_features > _MOST_COLUMNS:
        return None
    counted = np.flatnonzero(problem.weights)
    size = min(len(counted), max(_LEAST_ROWS, _MOST_CELLS // table.n_features // problem.n_scores))
    rows = counted[draw_distinct(np.full(1, seed, np.uint64), len(counted), size)]
    sample, features = problem.of_rows(rows), range(table.n_features)
    columns = [Bins.of(table.codebook, j, table.column(j)[rows], sample.weights) for j in features]
    if not (columns := [bins for bins in columns if np.count_nonzero(bins.weights) > 1]):
        return None
    ridge = _Ridge(problem, sample, columns, [table.column(c.feature)[rows] for c in columns])
    if (found := ridge.best_table()) is None:
        return None
    trees, scores = [], np.zeros((table.n_rows, found[0].size))
    for bins, part in zip(columns, np.split(found, ridge.starts[1:-1]), strict=True):
        add_by_row(bins.of_code[table.column(bins.feature), None], _flat(part), scores)
        mean = np.cumsum(part, axis=1)[:, -1] / problem.n_bags
        gain = total(bins.weights[:, None] * np.square(mean)) * ridge.curvature
        trees.append(bins.tree(mean, gain * len(counted) / size))
    return Additive(trees, scores.reshape(table.n_rows, problem.n_bags, -1))


def _flat(values: Floats) -> Floats:
    return np.ascontiguousarray(values.reshape(len(values), -1))


def _dots(a: Floats, b: Floats) -> Floats:
    """For each bag, of two arrays of (bin, bag, score)."""
    return np.cumsum(np.cumsum(a * b, axis=0)[-1], axis=1)[:, -1:]


class _Ridge:
    """Fits all the bags at once, by conjugate gradients. Tables are (bin, bag, score)."""

    def __init__(
        self, whole: Problem, problem: Problem, columns: list[Bins], codes: list[np.ndarray]
    ) -> None:
        self._problem, self.starts = problem, np.cumsum([0, *(len(c.weights) for c in columns)])
        places = zip(columns, codes, self.starts.tolist(), strict=False)
        self._bins = np.column_stack([c.of_code[own] + first for c, own, first in places])
        self._prior = [
            np.concatenate(each) for each in zip(*(c.prior for c in columns), strict=True)
        ]
        self._weights = np.array([problem.bag_weights(bag) for bag in range(problem.n_bags)])
        # Each bag has its own base, and centres its curves on its own rows. Centred on all the
        # rows, they would give those left out the opposite of whatever the bag leans to.
        shares = np.zeros((self.starts[-1], problem.n_bags))
        sum_by_bin(self._bins, _flat(self._weights.T), shares)
        shares /= [total(weights) or 1.0 for weights in self._weights]
        self._shares = shares.repeat(problem.n_scores, axis=1)
        base, bags = whole.base, range(whole.n_bags)
        own_bases = np.array([whole.base_under(whole.bag_weights(bag)) for bag in bags])
        self._scores = own_bases[:, None].repeat(len(problem.y), axis=1)
        # The table is the prior covariance times `_dual`, so the penalty is their product.
        self._table, self._dual = np.zeros((2, self.starts[-1], problem.n_bags, len(base)))
        usual = problem.answers(base[None])[0]
        self.curvature = total(usual * (1 - usual)) / len(base) if problem.n_classes else 1.0

    def best_table(self) -> Floats | None:
        best, least = None, self._loss()
        penalty = total(self._problem.weights) * self.curvature
        for _ in range(_PENALTIES):
            self._descend(penalty)
            if not (loss := self._loss()) < least * (1 - _LEAST_GAIN * (best is not None)):
                break
            best, least, penalty = self._table.copy(), loss, penalty / _EASING
            if self._problem.is_sure_enough(loss):
                break
        return best

    def _loss(self) -> float:
        rows = self._problem.scored_rows
        scored = self._problem.of_rows(rows)
        return total(scored.losses(self._scores[scored.folds, rows]))

    def _descend(self, penalty: float) -> None:
        problem, shape = self._problem, self._table.shape
        direction, dual_direction, last_gradient = np.zeros((3, *shape))
        last_size = np.ones((problem.n_bags, 1))
        for _ in range(_STEPS_PER_PENALTY):
            answers = problem.answers(self._scores)
            slopes = self._weights[:, :, None] * problem.residuals(answers)
            gradient, smoothed = -penalty * self._dual, np.empty(shape)
            sum_by_bin(self._bins, _flat(slopes.swapaxes(0, 1)), _flat(gradient))
            line, steps, own = self._prior
            smooth(self.starts, self._shares, line, steps, own, _flat(gradient), _flat(smoothed))
            momentum = np.maximum(_dots(smoothed, gradient - last_gradient) / last_size, 0)
            last_gradient, last_size = gradient, _dots(smoothed, gradient).clip(1e-100)
            direction = smoothed + momentum * direction
            dual_direction = gradient + momentum * dual_direction
            moves = np.zeros((len(problem.y), *shape[1:]))
            add_by_row(self._bins, _flat(direction), _flat(moves))
            moves = np.ascontiguousarray(moves.swapaxes(0, 1))
            bends = penalty * _dots(direction, dual_direction)
            for bag, weights in enumerate(self._weights):
                bends[bag] += problem.derivatives(weights, answers[bag], moves[bag, None])[1][0]
            sizes = _dots(gradient, direction) / bends.clip(1e-100)
            if problem.n_classes:  # Newton's step holds only nearby.
                farthest = np.abs(moves).max(axis=(1, 2)).clip(1e-100)[:, None]
                sizes = np.minimum(sizes, 4 / farthest)
            self._scores += sizes[:, None] * moves
            self._table += sizes * direction
            self._dual += sizes * dual_direction
