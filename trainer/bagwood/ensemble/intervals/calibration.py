"""The small record that turns a prediction and a spread into quantiles."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_LEAST_SCALE = 0.5
"""Trees that agree can still be wrong together."""
_LEAST_WIDTH = 0.4
_MARGIN = 0.03
"""Moves each quantile a little outward, so that it does not just miss a heavily tied value."""
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Calibration:
    """What the out-of-bag rows said of a model's errors.

    It has the same size for any table, and `vars` of it is plain JSON.
    """

    usual_spread: float
    usual_error: float
    """The unit of the curves, for a row whose scale is 1."""
    prediction_knots: list[float]
    scale_knots: list[float]
    curves: list[list[float]]
    """For a low, a middle and a high error, the coefficient of each of `knot_weights`."""
    levels: list[float]
    places: list[float]
    """Where each level's error lies, if the low curve is -1, the middle 0 and the high 1."""
    floor: float
    ceiling: float
    voters: float
    """How many trees voted on a typical out-of-bag row."""
    vote_noise: float
    """The share of the squared errors that came of having only so many."""

    def quantiles(
        self,
        levels: Sequence[float],
        prediction: Floats,
        spread: Floats,
        voters: NDArray[Any] | None = None,
    ) -> Floats:
        """The quantiles as (row, level). Give `voters` if `calibrate` was given them."""
        side = np.asarray(levels) - 0.5
        places = np.interp(levels, self.levels, self.places) + _MARGIN * side
        scale = row_scale(spread / self.usual_spread, voters)
        weights = knot_weights((prediction, self.prediction_knots), (scale, self.scale_knots))
        # Not a matrix product, whose rounding would depend on how the rows are chunked.
        curves = sum(np.outer(*pair) for pair in zip(np.transpose(self.curves), weights))  # noqa: B905
        middle, below, above = (each[:, None] for each in middle_and_widths(curves))
        if voters is not None:
            scale *= np.sqrt(1 + self.vote_noise * (self.voters / voters.clip(1) - 1))
        errors = middle + places * np.where(places < 0, below, above)
        errors *= self.usual_error * scale[:, None]
        # A prediction that all the trees agree on may be exact, so no interval leaves it out.
        rounding = _ROUNDING * np.abs(prediction)
        agreed, sign = spread <= rounding, np.sign(side)
        errors[agreed] = sign * np.maximum(sign * errors[agreed], rounding[agreed, None])
        return np.clip(prediction[:, None] + errors, self.floor, self.ceiling)


def steadied(spread: Floats, voters: NDArray[Any] | None) -> Floats:
    """A spread, in units of the usual one, which few voters can pull only a little way from 1."""
    return spread if voters is None else np.sqrt(np.square(spread) + 1 / voters.clip(1))


def row_scale(spread: Floats, voters: NDArray[Any] | None) -> Floats:
    """A first guess at the size of each row's error. `spread` is in units of the usual one."""
    return steadied(spread, voters) + _LEAST_SCALE


def knot_weights(*variables: tuple[Floats, Sequence[float]]) -> list[Floats]:
    """A constant, then each row's weight on each knot, for lines that bend at the knots."""
    weights = [np.ones(len(variables[0][0]))]
    for values, knots in variables:
        weights += [np.interp(values, knots, one) for one in np.eye(len(knots))]
    return weights


def middle_and_widths(curves: Any) -> tuple[Floats, Floats, Floats]:
    """The middle curve and its distances to the others, kept positive so that none cross."""
    low, middle, high = curves
    return middle, np.maximum(middle - low, _LEAST_WIDTH), np.maximum(high - middle, _LEAST_WIDTH)
