"""Checks one setting of a frozen learner, and leaves it as a plain JSON scalar."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from bagwood.errors import BagwoodError


def settle_whole(learner: object, name: str, low: int, high: int = 2**31 - 1) -> None:
    value: Any = getattr(learner, name)
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        span = f"from {low} to {high:,}" if high < 2**31 - 1 else f"of at least {low}"
        raise BagwoodError(f"{name} must be a whole number {span}, not {value!r}.")
    object.__setattr__(learner, name, int(value))


def settle_folds(learner: object, name: str) -> None:
    settle_whole(learner, name, 0)
    if getattr(learner, name) == 1:
        raise BagwoodError(f"{name} must be 2 or more folds, or 0 for none, not 1.")


def settle_number(learner: object, name: str, low: float = -math.inf) -> None:
    value: Any = getattr(learner, name)
    finite = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not finite or value < low:
        span = f" of at least {low}" if math.isfinite(low) else ""
        raise BagwoodError(f"{name} must be a finite number{span}, not {value!r}.")
    object.__setattr__(learner, name, float(value))


def settle_choice(learner: object, name: str, choices: Sequence[str | bool | None]) -> None:
    value = getattr(learner, name)
    if not isinstance(value, str | bool | np.bool_ | None) or value not in choices:
        raise BagwoodError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")
    object.__setattr__(learner, name, choices[choices.index(value)])
