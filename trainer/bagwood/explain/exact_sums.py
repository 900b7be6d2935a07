"""Sums with no rounding error, so that a mean does not depend on how its rows were chunked."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray

_BITS = 26
"""Of a part's terms. The rest of a float's 53 let 2**27 of them be added exactly."""
_SMALLEST = -1074


@dataclass(frozen=True)
class ExactSum:
    """The sum of `count` rows, as a few rows that would add up to it without rounding."""

    parts: NDArray[np.float64]
    count: int

    @classmethod
    def of(cls, rows: NDArray[np.float64]) -> "ExactSum":
        return cls(_parts(rows), len(rows))

    def __add__(self, other: "ExactSum") -> "ExactSum":
        return ExactSum(_parts(np.concatenate([self.parts, other.parts])), self.count + other.count)

    def mean(self) -> NDArray[np.float64]:
        shape = self.parts.shape[1:]
        cells = self.parts.reshape(len(self.parts), math.prod(shape)).T.tolist()
        return np.reshape([math.fsum(cell) for cell in cells], shape) / self.count


def joined(sums: Iterable[ExactSum]) -> ExactSum:
    return reduce(ExactSum.__add__, sums)


def _parts(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """Adds up the leading bits of all the rows, then the next bits, until none are left."""
    rest, parts = rows.copy(), []
    while 0 < (largest := max(rest.max(initial=0), -rest.min(initial=0))) < math.inf:
        unit = math.ldexp(1, max(math.frexp(largest)[1] - _BITS, _SMALLEST))
        leading = np.trunc(rest / unit) * unit
        parts.append(leading.sum(axis=0))
        rest -= leading
    if largest:  # It is not finite, and neither should the sum be.
        parts.append(rest.sum(axis=0))
    return np.array(parts).reshape(len(parts), *rows.shape[1:])
