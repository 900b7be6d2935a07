"""Turns scores into answers, and measures their loss. `y` is a number or a class's index."""

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.jit import inline, kernel
from bagwood.kernels.simd.logarithm import log

Floats = NDArray[np.float64]

LEAST_SCORE = -40.0
"""No class falls further behind the likeliest, so that no probability is zero."""
_SQUARINGS = 6
_SERIES = tuple(1 / term for term in range(10, 0, -1))


@inline
def _exp(score: float) -> float:
    """By arithmetic alone, since the last digit of a library's exponential depends on the CPU."""
    small, power = max(score, LEAST_SCORE) / 2**_SQUARINGS, 1.0
    for factor in _SERIES:
        power = 1.0 + power * (small * factor)
    for _ in range(_SQUARINGS):
        power *= power
    return power


@kernel
def fill_probabilities(scores: Floats, n_scores: int, out: Floats) -> None:
    """The logistic function of one score, or the softmax of several. Both arrays are flat."""
    if n_scores == 1:
        for i in range(len(scores)):
            odds = _exp(-abs(scores[i]))
            out[i] = (1.0 if scores[i] > 0 else odds) / (1.0 + odds)
        return
    for first in range(0, len(scores), n_scores):
        row, shifted = scores[first : first + n_scores], out[first : first + n_scores]
        highest = row[0]
        for k in range(n_scores):
            highest = max(highest, row[k])
        for k in range(n_scores):
            shifted[k] = row[k] - highest
    for i in range(len(out)):
        out[i] = _exp(out[i])
    for first in range(0, len(scores), n_scores):
        row, total = out[first : first + n_scores], 0.0
        for k in range(n_scores):
            total += row[k]
        for k in range(n_scores):
            row[k] /= total


def probabilities(scores: Floats) -> Floats:
    """One for each score, so that with two classes it is only the second's."""
    flat = np.require(scores, np.float64, ("C", "W")).ravel()
    fill_probabilities(flat, scores.shape[-1], out := np.empty(len(flat)))
    return out.reshape(scores.shape)


@kernel
def fill_logarithms(values: Floats) -> None:
    for i in range(len(values)):
        values[i] = log(values[i])


def logarithms(values: Floats) -> Floats:
    """Of positive numbers, with the same last digit on every processor."""
    fill_logarithms(flat := np.array(values, np.float64, order="C").ravel())
    return flat.reshape(np.shape(values))


@inline
def residual(y: float, answers: Floats, row: int, k: int) -> float:
    """The truth less the answer, which is the direction in which the loss falls."""
    return (y if answers.shape[1] == 1 else 1.0 * (y == k)) - answers[row, k]


@inline
def curvature(answer: float, is_class: bool) -> float:
    return answer * (1.0 - answer) if is_class else 1.0


@kernel
def add_derivatives(
    y: Floats,
    weights: Floats,
    answers: Floats,
    is_class: bool,
    directions: Floats,
    slopes: Floats,
    curvatures: Floats,
) -> None:
    """Of the loss, along each of `directions` (direction, row, score). `slopes` point downhill."""
    n_directions, n_rows, n_scores = directions.shape
    for a in range(n_directions):
        for b in range(a + 1):
            slope = bend = 0.0
            for row in range(n_rows):
                along = both = mean_a = mean_b = 0.0
                for k in range(n_scores):
                    first, second = directions[a, row, k], directions[b, row, k]
                    share = answers[row, k] if is_class else 1.0
                    along += first * residual(y[row], answers, row, k)
                    both += share * first * second
                    mean_a, mean_b = mean_a + share * first, mean_b + share * second
                slope += weights[row] * along
                bend += weights[row] * (both - is_class * mean_a * mean_b)
            slopes[a], curvatures[a, b], curvatures[b, a] = slope, bend, bend
