"""Chooses how long each recipe's chains are, and how the recipes are mixed.

Scores here are those of the scored rows, each from the bag that left it out. A choice flatters the
rows that it was made on. So each is also made once without each fold, and that fold's honest
scores follow from it.
"""

import numpy as np

from bagwood.ensemble.auto.problem import Problem, total
from bagwood.kernels.boost.answers import Floats

_LEAST_GAIN = 0.002
"""The share of the loss that a round has to remove, for another to follow."""
_PRIOR = 5.0
"""Mixing weights are held near to even as if by the loss of this many rows."""
_NEWTON_STEPS, _SWEEPS = 4, 30


class BestLength:
    """Follows one recipe's chains from round to round. Round 0 is their start."""

    def __init__(self, scored: Problem, start: Floats) -> None:
        self._scored, self.best, self.honest = scored, start, start.copy()
        self.best_round, self.curve = 0, [scored.mean_loss(start)]
        self._least, self.is_gaining = self._losses(start), True

    def add_round(self, scores: Floats) -> None:
        self.curve.append(self._scored.mean_loss(scores))
        losses = self._losses(scores)
        self.is_gaining = bool(losses[-1] < self._least[-1] * (1 - _LEAST_GAIN))
        better, self._least = losses < self._least, np.minimum(losses, self._least)
        if self._scored.is_sure_enough(losses[-1]):
            self.is_gaining = False
        if better[-1]:
            self.best, self.best_round = scores, len(self.curve) - 1
        np.copyto(self.honest, scores, where=better[self._scored.folds, None])

    def _losses(self, scores: Floats) -> Floats:
        """Without each fold in turn, and last with all of them."""
        scored = self._scored
        by_fold = np.bincount(scored.folds, scored.losses(scores), scored.n_bags)
        return total(by_fold) - np.append(by_fold, 0)


def mix(scored: Problem, base: Floats, recipes: list[BestLength]) -> tuple[Floats, Floats]:
    """Each recipe's weight, and the honest scores of the mixture."""
    weights = _fit(scored, scored.weights, base, np.array([each.best - base for each in recipes]))
    parts = np.array([each.honest - base for each in recipes])
    honest = np.empty(parts.shape[1:])
    for fold in range(scored.n_bags):
        own, others = scored.folds == fold, _fit(scored, scored.bag_weights(fold), base, parts)
        honest[own] = _mixed(base, others, parts[:, own])
    return weights, honest


def _mixed(base: Floats, weights: Floats, parts: Floats) -> Floats:
    return sum((weight * part for weight, part in zip(weights, parts, strict=True)), base)


def _fit(scored: Problem, row_weights: Floats, base: Floats, parts: Floats) -> Floats:
    """The weights, none negative, that give the least loss. Their sum calibrates the scores."""
    is_used = parts.any(axis=(1, 2))
    even = np.where(is_used, 1 / max(int(is_used.sum()), 1), 0.0)
    weights, scores = even.copy(), _mixed(base, even, parts)
    usual_loss = total(scored.losses(scores)) / total(scored.weights)
    usual_loss += _PRIOR / total(scored.weights) * (scored.n_classes > 0)  # It may be nearly 0.
    prior = _PRIOR * usual_loss * (2 if scored.n_classes else 1) + 1e-100
    for _ in range(_NEWTON_STEPS if scored.n_classes else 1):
        slopes, curvatures = scored.derivatives(row_weights, scored.answers(scores), parts)
        slopes = (slopes - prior * (weights - even)).tolist()
        weights = _least_step(weights, slopes, (curvatures + prior * np.eye(len(even))).tolist())
        scores = _mixed(base, weights, parts)
    return weights


def _least_step(weights: Floats, slopes: list[float], curvatures: list[list[float]]) -> Floats:
    """Newton's step with no weight below zero, found for one weight at a time."""
    found = weights.tolist()
    for _ in range(_SWEEPS):
        for i, row in enumerate(curvatures):
            change = max(slopes[i] / row[i], -found[i])
            found[i] += change
            slopes = [slope - change * bend for slope, bend in zip(slopes, row, strict=True)]
    return np.array(found)
