"""95% confidence intervals over the scored rows, or over their groups if they have any."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Groups = NDArray[Any] | None
"""The group of each row. Only groups are then taken to be independent of each other."""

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

    def reach(self, groups: Groups = None) -> float:
        """Half the width of its interval. Groups may be few, so they take Student's quantile."""
        sums = self.influence if groups is None else _by_group(groups, self.influence)
        if (count := len(sums)) < 2:
            return math.nan
        quantile = _Z if groups is None else _student(count - 1)
        return quantile * math.sqrt(float(sums @ sums) * count / (count - 1))


def _student(freedom: int) -> float:
    from scipy.special import stdtrit  # It is slow to import, and most runs have no groups.

    return float(stdtrit(freedom, 0.975))


def _by_group(groups: NDArray[Any], values: NDArray[Any] | None = None) -> NDArray[Any]:
    return np.bincount(np.unique(groups, return_inverse=True)[1], values)


def mean_of(values: NDArray[Any]) -> Statistic:
    return Statistic(mean := float(values.mean()), (values - mean) / len(values))


def share_estimate(found: Statistic, groups: Groups = None) -> Estimate:
    """The delta method on the log odds, for a figure between 0 and 1."""
    value, reach = found.value, found.reach(groups)
    if not (1e-9 < value < 1 - 1e-9 and reach > 0):
        return Estimate(value)
    odds, factor = value / (1 - value), math.exp(min(50, reach / (value * (1 - value))))
    return Estimate(value, odds / (odds + factor), odds / (odds + 1 / factor))


def positive_estimate(found: Statistic, groups: Groups = None) -> Estimate:
    """The delta method on the logarithm, for a figure that cannot be negative."""
    if not found.value:
        return Estimate(0.0)
    factor = math.exp(np.minimum(50, Statistic(1, found.influence / found.value).reach(groups)))
    return Estimate(found.value, found.value / factor, found.value * factor)


def proportion(hits: float, rows: float) -> Estimate:
    """Wilson's interval, which stays sound near 0 and 1 and for few rows."""
    share, pull = hits / rows, _Z * _Z / rows
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull * pull / 4) / (1 + pull)
    return Estimate(share, max(0.0, centre - reach), min(1.0, centre + reach))


def proportion_among(hits: NDArray[np.bool_], groups: Groups, rows: Any = ...) -> Estimate:
    """Wilson's interval for some `rows`, from the number of independent rows that they are worth.

    Where the groups cannot show how much they differ, each counts as at most one row.
    """
    share = (found := mean_of(hits[rows])).value
    worth: float = len(found.influence)
    if groups is not None:
        sizes, reach = _by_group(groups[rows]), found.reach(groups[rows])
        if reach > 1e-12:
            worth = min(worth, share * (1 - share) * (_Z / reach) ** 2)
        else:
            worth = worth**2 / float(sizes @ sizes)
    return proportion(share * worth, worth)._replace(value=share)


def regression_scores(
    truth: NDArray[Any], prediction: NDArray[Any], groups: Groups = None
) -> dict[str, Estimate]:
    """Estimate each score by the delta method on the logarithm of its mean loss.

    R² is left out if the target does not vary.
    """
    errors = prediction - truth
    squares, variation = np.square(errors), np.square(truth - truth.mean())
    found = {}
    if variation.any():
        unexplained = _ratio(squares, variation, groups)
        found["R²"] = Estimate(1 - unexplained.value, 1 - unexplained.high, 1 - unexplained.low)
    ones = np.ones(len(truth))
    found["RMS error"] = Estimate(*map(math.sqrt, _ratio(squares, ones, groups)))
    found["Mean absolute error"] = _ratio(np.abs(errors), ones, groups)
    return found


def _ratio(above: NDArray[Any], below: NDArray[Any], groups: Groups) -> Estimate:
    """Estimate the ratio of two means over the same rows."""
    value = float(above.mean() / below.mean())
    influence = (above - value * below) / below.sum()
    return positive_estimate(Statistic(value, influence), groups)
