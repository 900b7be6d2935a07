"""Sums with no rounding error, so that a mean does not depend on how its rows were chunked."""

import math

import numpy as np
from numpy.typing import NDArray

_BITS = 26
"""Of a part's terms. The rest of a float's 53 let 2**27 of them be added exactly."""
_SMALLEST = -1074


def exact_parts(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """A few rows whose sum is exactly that of all the rows of `values`."""
    rest, parts = values.copy(), []
    while 0 < (largest := max(rest.max(initial=0), -rest.min(initial=0))) < math.inf:
        unit = math.ldexp(1, max(math.frexp(largest)[1] - _BITS, _SMALLEST))
        leading = np.trunc(rest / unit) * unit
        parts.append(leading.sum(axis=0))
        rest -= leading
    if largest:  # It is not finite, and neither should the sum be.
        parts.append(rest.sum(axis=0))
    return np.array(parts).reshape(len(parts), *values.shape[1:])


def mean_of_parts(parts: NDArray[np.float64], n_rows: int) -> NDArray[np.float64]:
    """The mean of `n_rows` rows, from all their `exact_parts`. Their sum is rounded only once."""
    cells = parts.reshape(len(parts), math.prod(parts.shape[1:])).T.tolist()
    return np.reshape([math.fsum(cell) for cell in cells], parts.shape[1:]) / n_rows
