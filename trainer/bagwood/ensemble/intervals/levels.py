"""The levels that a user may ask for. This imports no NumPy, so that the command starts quickly."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from bagwood.errors import BagwoodError
from bagwood.parameters import Parameter, share

COVERAGE = Parameter(
    0.9,
    "In regression, add lower and upper bounds that hold this share of the targets, such as 0.9.",
    (share("between 0 and 1, such as 0.9", lambda level: level < 1),),
    name="coverage",
    option="interval",
)
_LEVEL = replace(COVERAGE, name="Each quantile")


def interval_levels(coverage: float) -> tuple[float, float]:
    """The levels of the central interval. They are rounded, so that 0.9 gives exactly 0.05."""
    tail = (1 - COVERAGE.checked(coverage)) / 2
    return round(tail, 12), round(1 - tail, 12)


def checked_levels(quantiles: Any) -> float | tuple[float, ...]:
    """One level, or several in the order that they were given."""
    if hasattr(quantiles, "tolist"):
        quantiles = quantiles.tolist()
    if isinstance(quantiles, str) or not isinstance(quantiles, Iterable):
        return _LEVEL.checked(quantiles)
    if not (levels := tuple(map(_LEVEL.checked, quantiles))):
        raise BagwoodError("Give at least one quantile, such as [0.1, 0.9].")
    return levels
