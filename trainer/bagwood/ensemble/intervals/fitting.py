"""Learns a calibration from out-of-bag rows.

Quantile regression gives each row a low, a middle and a high error. The errors are then ranked by
their place among those three, so that every level covers its share of the rows.
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.ensemble.intervals.calibration import (
    Calibration,
    Floats,
    knot_weights,
    middle_and_widths,
    row_scale,
    steadied,
)

_TAIL = np.array([1e-6, 1e-4, 5e-4, 0.001, 0.0025, 0.005, 0.01, 0.0175, 0.025, 0.035, 0.05, 0.075])
_LEVELS = np.concatenate([_TAIL, np.arange(2, 19) / 20, 1 - _TAIL[::-1]])
_CURVE_LEVELS = np.array([0.05, 0.5, 0.95])
_KNOT_LEVELS = np.linspace(0.01, 0.99, 5)
_FOLDS = 5
_MOST_FITTED_ROWS = 10_000
_STEPS = 20
_BLUR = 0.3
"""The pinball loss is rounded off within this distance, so that least squares can descend it."""
_FEW_ROWS = 150
"""With fewer rows than this, the curves are held nearly flat."""
_MOST_VOTE_NOISE = 0.7
_LEAST_TIED = 3


def calibrate(
    truth: Floats,
    prediction: Floats,
    spread: Floats,
    voters: NDArray[Any] | None = None,
    weights: Floats | None = None,
    groups: NDArray[Any] | None = None,
) -> Calibration | None:
    """Learns how far the truth lies from predictions that were made without seeing it.

    Parameters
    ----------
    truth, prediction : ndarray of shape (rows,)
        A row with NaN in either is left out.
    spread : ndarray of shape (rows,)
        How much the trees disagreed, or any other measure of doubt that is not negative.
    voters : ndarray of shape (rows,), optional
        How many trees voted. With it, intervals allow for the larger number that vote later.
    weights : ndarray of shape (rows,), optional
    groups : ndarray of shape (rows,), optional
        The rows of a group together count as one row does.

    Returns
    -------
    Calibration or None
        None if fewer than two rows, or groups, can be used.
    """
    weights = np.ones(len(truth)) if weights is None else weights
    usable = np.isfinite(truth - prediction) & np.isfinite(spread) & (weights > 0)
    units = np.flatnonzero(usable) if groups is None else groups[usable]
    _, units, sizes = np.unique(units, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return None
    truth, prediction, spread = truth[usable], prediction[usable], _rounded(spread[usable])
    voters = None if voters is None else voters[usable]
    weights = weights[usable] / weights[usable].max() / sizes[units]

    usual_spread = float(np.average(spread, weights=weights)) or 1.0
    spread = spread / usual_spread
    scale = row_scale(spread, voters)
    errors = (truth - prediction) / scale
    usual_error = _usual_size(errors, weights)
    errors /= usual_error or 1
    typical_voters, vote_noise = 1.0, 0.0
    if voters is not None and usual_error and spread.any():
        typical_voters = 1 / float(np.average(1 / voters, weights=weights))
        noise = steadied(spread, voters) / scale * (usual_spread / usual_error)
        squares = np.square([noise / np.sqrt(voters), errors.clip(-5, 5)]) @ weights
        vote_noise = min(float(squares[0] / squares[1]), _MOST_VOTE_NOISE)

    # A target at a bound counts as beyond it, so that quantiles land there and not just inside.
    floor, ceiling = _floor(truth, units), -_floor(-truth, units)
    errors += (truth == ceiling) * 1.0 - (truth == floor)

    n_rows = _effective_rows(errors, weights, units)
    knots = [np.unique(np.quantile(each, _KNOT_LEVELS)).tolist() for each in (prediction, scale)]
    basis = np.column_stack(knot_weights((prediction, knots[0]), (scale, knots[1])))
    folds = units % _FOLDS
    curves = _fit_curves(basis, errors, weights, folds, _roughness(knots, n_rows), n_rows)
    # Each row is placed by the curves that were fitted without it.
    held_out = np.empty((len(_CURVE_LEVELS), len(errors)))
    for fold in range(_FOLDS):
        held_out[:, folds == fold] = curves[fold] @ basis[folds == fold].T
    middle, below, above = middle_and_widths(held_out)
    places = (errors - middle) / np.where(errors < middle, below, above)
    return Calibration(
        usual_spread=usual_spread,
        usual_error=usual_error,
        prediction_knots=knots[0],
        scale_knots=knots[1],
        curves=curves.mean(axis=0).tolist(),
        levels=_LEVELS.tolist(),
        places=_next_row_quantiles(places, weights, n_rows, _LEVELS).tolist(),
        floor=floor,
        ceiling=ceiling,
        voters=typical_voters,
        vote_noise=vote_noise,
    )


def _rounded(spread: Floats) -> Floats:
    """Without the last digits, which a trip through a store can change."""
    fractions, exponents = np.frexp(spread)
    return np.ldexp(fractions.astype(np.float32).astype(np.float64), exponents)


def _usual_size(errors: Floats, weights: Floats) -> float:
    """The mean size, with outliers cut short."""
    sizes = np.abs(errors)
    return float(np.average(sizes.clip(0, 5 * np.average(sizes, weights=weights)), weights=weights))


def _floor(truth: Floats, units: NDArray[np.intp]) -> float:
    """A value that targets do not fall below: one that they pile up on, or else zero."""
    least = float(truth.min())
    if len(np.unique(units[truth == least])) >= _LEAST_TIED:
        return least
    return 0.0 if least >= 0 else -sys.float_info.max


def _effective_rows(errors: Floats, weights: Floats, units: NDArray[np.intp]) -> float:
    """How many independent rows of equal weight would tell as much. A group's may err alike."""
    alike = 1.0
    for values in (errors.clip(-3, 3), np.abs(errors).clip(0, 3)):
        terms = weights * (values - np.average(values, weights=weights))
        if alone := np.square(terms).sum():
            alike = max(alike, np.square(np.bincount(units, terms)).sum() / alone)
    return max(2.0, float(weights.sum() ** 2 / np.square(weights).sum() / alike))


def _roughness(knots: list[list[float]], n_rows: float) -> Floats:
    """The matrix of a penalty on the steps from knot to knot, and a slight one on all else."""
    ends = np.cumsum([1, *map(len, knots)])
    identity = np.eye(ends[-1])
    steps = np.concatenate([np.diff(part, axis=0) for part in np.split(identity, ends[:-1])])
    return (1 + (_FEW_ROWS / n_rows) ** 2) * (steps.T @ steps) + (_FEW_ROWS / n_rows) * identity


def _fit_curves(
    basis: Floats,
    errors: Floats,
    weights: Floats,
    folds: NDArray[np.intp],
    penalty: Floats,
    n_rows: float,
) -> Floats:
    """Quantile regression by reweighted least squares, as (fold left out, level, coefficient)."""
    flat = _next_row_quantiles(errors, weights, n_rows, _CURVE_LEVELS)
    # Steps of the golden ratio take an even sample, whatever cycles the rows have.
    kept = np.arange(len(errors)) * 0.6180339887498949 % 1 < _MOST_FITTED_ROWS / len(errors)
    basis, targets, size = basis[kept], errors[kept] - flat[:, None], len(penalty)
    counts = weights[kept] * (min(n_rows, kept.sum()) / weights[kept].sum())
    counts = counts * (folds[kept] != np.arange(_FOLDS)[:, None, None])
    products = (basis[:, :, None] * basis[:, None, :]).reshape(len(basis), -1)
    tilt = (counts * (_CURVE_LEVELS[:, None] - 0.5)) @ basis
    curves = np.zeros((_FOLDS, len(_CURVE_LEVELS), size))
    for _ in range(_STEPS):
        pull = 0.5 * counts / np.maximum(np.abs(targets - curves @ basis.T), _BLUR)
        normal = (pull @ products).reshape(*curves.shape, size) + penalty
        curves = np.linalg.solve(normal, ((pull * targets) @ basis + tilt)[..., None])[..., 0]
    curves[..., 0] += flat
    return curves


def _next_row_quantiles(values: Floats, weights: Floats, n_rows: float, levels: Floats) -> Floats:
    """Conformal quantiles: a new row falls below the i-th of n with the chance i / (n + 1).

    Beyond the outermost rows, the tails are taken to be exponential.
    """
    order = np.argsort(values, kind="stable")
    values, weights = values[order], weights[order] / weights.sum()
    chances = (n_rows * (np.cumsum(weights) - weights / 2) + 0.5) / (n_rows + 1)
    low, high = np.interp([0.2, 0.8], chances, values)
    fall, rise = np.maximum([low - values, values - high], 0) @ weights / 0.2
    return (
        np.interp(levels, chances, values)
        - fall * np.log(np.maximum(chances[0] / levels, 1))
        + rise * np.log(np.maximum((1 - chances[-1]) / (1 - levels), 1))
    )
