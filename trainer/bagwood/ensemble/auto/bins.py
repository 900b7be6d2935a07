"""Cuts a column into bins for the additive model, and writes the column's scores as a tree."""

from dataclasses import dataclass
from functools import cache
from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.ensemble.auto.problem import total
from bagwood.kernels.boost.answers import Floats
from bagwood.kernels.encode.encoded import Codebook
from bagwood.learners.binary import binary_fields
from bagwood.trees import Tree

_MOST_BINS = 64
_QUANTILES = np.array([0.002, *np.arange(2, _MOST_BINS, 2) / _MOST_BINS, 0.998])
_CURVE_VARIANCE, _LEVEL_VARIANCE = 3.0, 2.0
"""How much is expected of a bend and of a level, where a straight line counts as 1."""
_LEAST_LEAF_WEIGHT = 1e-6


@dataclass(frozen=True)
class Bins:
    """The bins of one column. The first is for gaps, and for levels that no row had."""

    feature: int
    of_code: NDArray[np.uint32]
    weights: Floats
    thresholds: Floats | None
    """For a number, the value that each later bin starts above. The first is not used."""
    line: Floats
    """Each bin's mean value, standardised."""

    @classmethod
    def of(cls, book: Codebook, feature: int, codes: NDArray[Any], weights: Floats) -> "Bins":
        values = book.values(feature)
        by_code: Any = np.bincount(codes, weights, len(values) + 1)
        by_bin: Any
        if book.n_levels[feature] or not by_code[:-1].any():
            seen = np.append(by_code[:-1] > 0, False)
            of_code = (np.cumsum(seen) * seen).astype(np.uint32)
            by_bin = np.bincount(of_code, by_code)
            return cls(feature, of_code, by_bin, None, np.zeros(len(by_bin)))
        lasts, usual = _last_codes(values, by_code[:-1])
        of_code = np.append(1 + lasts.searchsorted(np.arange(len(values))), 0).astype(np.uint32)
        by_bin = np.bincount(of_code, by_code)
        thresholds = values[lasts]
        if not book.quantised[feature]:  # Only at a code's own value do codes and values agree.
            with np.errstate(invalid="ignore"):
                middles = thresholds / 2 + values[lasts + 1] / 2
            thresholds = np.where(middles < values[lasts + 1], middles, thresholds)
        means: Any = np.bincount(of_code[:-1], by_code[:-1] * usual)[1:] / by_bin[1:]
        line = np.append(0, _standardised(means, by_bin[1:]))
        return cls(feature, of_code, by_bin, np.append([np.inf, np.inf], thresholds), line)

    @property
    def prior(self) -> tuple[Floats, Floats, Floats]:
        """The `line`, `steps` and `own` that `kernels.boost.bins.smooth` takes."""
        shares, own = self.weights / total(self.weights), np.full(len(self.line), _LEVEL_VARIANCE)
        steps = np.zeros(len(own))
        if self.thresholds is not None:
            steps[2:], own[1:] = _CURVE_VARIANCE * (shares[1:-1] + shares[2:]) / 2, 0
        return self.line, steps, own

    def tree(self, scores: Floats, gain: float) -> Tree:
        """A balanced tree whose leaves are the bins, with `scores` as (bin, score)."""
        is_split, middles, ends = _balanced(len(self.weights))
        order, missing_left = np.arange(len(scores)), np.ones(len(middles))
        if self.thresholds is None:
            levels = np.flatnonzero(self.of_code)
            listed = [
                levels[middle - 1 : end - 1] for middle, end in zip(middles, ends, strict=True)
            ]
            tests = {"threshold": np.full(len(middles), np.nan), "level_count": ends - middles}
            tests["levels"] = np.concatenate(listed)
        else:  # Gaps go right at every split, so their bin comes last, beyond an infinite cut.
            order, missing_left = np.roll(order, -1), 0 * missing_left
            tests = {"threshold": np.append(self.thresholds, np.inf)[middles + 1]}
        return tree_of(
            feature=np.where(is_split, self.feature, -1),
            missing_left=missing_left,
            leaf_value=scores[order].ravel(),
            leaf_weight=np.maximum(self.weights[order], _LEAST_LEAF_WEIGHT),
            used_feature=[self.feature],
            used_gain=[gain],
            **tests,
        )


def tree_of(**arrays: Any) -> Tree:
    """A binary tree, whose other arrays are empty."""
    fields = binary_fields("float64")
    return {name: np.array(arrays.get(name, ()), dtype) for name, dtype in fields.items()}


def _last_codes(values: Floats, weights: Floats) -> tuple[NDArray[np.intp], Floats]:
    """The highest code of each bin but the last, and the values between 0 and 1, less outliers.

    Half of the cuts share out the rows evenly, and half the values.
    """
    present, running = np.flatnonzero(weights), np.cumsum(weights)
    by_rows = running.searchsorted(_QUANTILES * running[-1])
    finite = np.nan_to_num(values) / 2
    low, high = finite[by_rows[[0, -1]]]
    usual = (finite.clip(low, high) - low) / (high - low or 1)
    if len(present) <= _MOST_BINS:
        return present[:-1], usual
    by_value = usual[present].searchsorted(np.arange(1, _MOST_BINS, 2) / _MOST_BINS)
    lasts = np.union1d(by_rows, present[(by_value - 1).clip(0)])
    return lasts[lasts < present[-1]], usual


def _standardised(means: Floats, weights: Floats) -> Floats:
    """A value that only a few rows have is not blown up by the column's small deviation."""
    centred = means - total(weights * means) / total(weights)
    return centred / max(sqrt(total(weights * np.square(centred)) / total(weights)), 1 / 8)


@cache
def _balanced(n_leaves: int) -> tuple[NDArray[np.bool_], NDArray[np.intp], NDArray[np.intp]]:
    """Which nodes are splits, in preorder, and the range of leaves on each split's right."""
    is_split, splits, waiting = [], [], [(0, n_leaves)]
    while waiting:
        first, end = waiting.pop()
        is_split.append(end - first > 1)
        if is_split[-1]:
            splits.append((middle := (first + end) // 2, end))
            waiting += [(middle, end), (first, middle)]
    middles, ends = np.array(splits).T
    return np.array(is_split), middles, ends
