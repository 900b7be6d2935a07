"""Gauss-Legendre rules, with the same bits on every processor.

NumPy's own rules come from LAPACK, and its cosine varies too. Only arithmetic is used here.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_NEWTON_STEPS = 6
_COSINE_TERMS = 16


@cache
def gauss_legendre(n: int) -> tuple[Floats, Floats]:
    """The `n` points in (0, 1), and the weights, that integrate every degree below `2 * n`."""
    roots = _cosine(np.pi * (np.arange(n) + 0.75) / (n + 0.5))
    for _ in range(_NEWTON_STEPS):
        value, slope = _legendre(n, roots)
        roots = roots - value / slope
    _, slope = _legendre(n, roots)
    return (1 - roots) / 2, 1 / ((1 - roots) * (1 + roots) * slope * slope)


def _legendre(n: int, x: Floats) -> tuple[Floats, Floats]:
    """The Legendre polynomial of degree `n` at `x`, and its slope there."""
    lower, value = np.ones(len(x)), x
    for degree in range(2, n + 1):
        lower, value = value, ((2 * degree - 1) * x * value - (degree - 1) * lower) / degree
    return value, n * (lower - x * value) / ((1 - x) * (1 + x))


def _cosine(angles: Floats) -> Floats:
    """By Taylor's series, for angles up to pi."""
    total = np.ones(len(angles))
    for power in range(2 * _COSINE_TERMS, 0, -2):
        total = 1 - total * angles * angles / (power * (power - 1))
    return total
