"""95% confidence intervals over the scored rows, which are taken to be independent."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_Z = 1.959963984540054


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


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
    if len(above) < 2 or not value:
        return Estimate(value, math.nan, math.nan)
    influence = above / above.mean() - below / below.mean()
    factor = math.exp(_Z * influence.std(ddof=1) / math.sqrt(len(above)))
    return Estimate(value, value / factor, value * factor)
