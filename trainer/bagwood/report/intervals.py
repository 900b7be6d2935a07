"""95% confidence intervals over the scored rows, which are taken to be independent."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_Z = 1.959963984540054


class Estimate(NamedTuple):
    value: float
    low: float = math.nan
    high: float = math.nan


class Statistic(NamedTuple):
    """A figure that is computed from rows."""

    value: float
    influence: NDArray[np.float64]
    """How fast the value changes with each row's weight."""

    @property
    def standard_error(self) -> float:
        rows = len(self.influence)
        squares = float(self.influence @ self.influence)
        return math.sqrt(squares * rows / (rows - 1)) if rows > 1 else math.nan


def mean_of(values: NDArray[Any]) -> Statistic:
    return Statistic(mean := float(values.mean()), (values - mean) / len(values))


def share_estimate(found: Statistic) -> Estimate:
    """The delta method on the log odds, for a figure between 0 and 1."""
    value, error = found.value, found.standard_error
    if not (1e-9 < value < 1 - 1e-9 and error > 0):
        return Estimate(value)
    odds, factor = value / (1 - value), math.exp(min(50, _Z * error / (value * (1 - value))))
    return Estimate(value, odds / (odds + factor), odds / (odds + 1 / factor))


def positive_estimate(found: Statistic) -> Estimate:
    """The delta method on the logarithm, for a figure that cannot be negative."""
    if not found.value:
        return Estimate(0.0)
    factor = math.exp(_Z * Statistic(1, found.influence / found.value).standard_error)
    return Estimate(found.value, found.value / factor, found.value * factor)


def proportion(hits: float, rows: float) -> Estimate:
    """Wilson's interval, which stays sound near 0 and 1 and for few rows."""
    share, pull = hits / rows, _Z * _Z / rows
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull * pull / 4) / (1 + pull)
    return Estimate(share, max(0.0, centre - reach), min(1.0, centre + reach))


def regression_scores(truth: NDArray[Any], prediction: NDArray[Any]) -> dict[str, Estimate]:
    """Estimate each score by the delta method on the logarithm of its mean loss.

    R² is left out if the target does not vary.
    """
    errors = prediction - truth
    squares, variation = np.square(errors), np.square(truth - truth.mean())
    found = {}
    if variation.any():
        unexplained = _ratio(squares, variation)
        found["R²"] = Estimate(1 - unexplained.value, 1 - unexplained.high, 1 - unexplained.low)
    ones = np.ones(len(truth))
    found["RMS error"] = Estimate(*map(math.sqrt, _ratio(squares, ones)))
    found["Mean absolute error"] = _ratio(np.abs(errors), ones)
    return found


def _ratio(above: NDArray[Any], below: NDArray[Any]) -> Estimate:
    """Estimate the ratio of two means over the same rows."""
    value = float(above.mean() / below.mean())
    influence = (above - value * below) / below.sum()
    return positive_estimate(Statistic(value, influence))
