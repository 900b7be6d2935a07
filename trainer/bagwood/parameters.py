"""Declares a parameter once, with its default, its allowed values and its help.

The checks, the command's options, the estimators' signatures and their reference all follow from
the declaration. This module imports no NumPy, so that `bagwood train --help` is quick.
"""

import math
from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any

from bagwood.errors import BagwoodError


@dataclass(frozen=True)
class Allowed:
    """One kind of value that a parameter takes."""

    words: str
    accepts: Callable[[Any], Any]
    convert: Callable[[Any], Any] = lambda value: value
    """Turns NumPy's scalars, which parameter grids hand out, into what JSON can hold."""
    typed_as: tuple[str, ...] = ()
    """How it is written on the command line: some words, or a placeholder in capitals."""


def _is(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def whole(low: int = 1, high: int = 2**63 - 1) -> Allowed:
    words = f"a whole number from {low}" + (f" to {high:,}" if high < 2**29 else "")
    return Allowed(words, lambda n: _is(n, Integral) and low <= int(n) <= high, int, ("N",))


def number(low: float = -math.inf, high: float = math.inf) -> Allowed:
    words = "a number" + f" from {low}" * (low > -math.inf) + f" to {high}" * (high < math.inf)
    return Allowed(
        words, lambda x: _is(x, Real) and math.isfinite(x) and low <= x <= high, float, ("X",)
    )


def share(words: str = "up to 1.0", accepts: Callable[[Any], bool] = lambda x: x <= 1) -> Allowed:
    """A float above 0. An integer is a count, so 1 and 1.0 differ."""

    def is_share(x: Any) -> bool:
        return _is(x, Real) and not isinstance(x, Integral) and x > 0 and accepts(x)

    return Allowed(f"a share {words}", is_share, float, ("SHARE",))


def one_of(*words: str) -> Allowed:
    spelled = " or ".join(", ".join(map(repr, words)).rsplit(", ", 1))
    return Allowed(spelled, lambda word: isinstance(word, str) and word in words, str, words)


def _is_flag(value: Any) -> bool:
    return (isinstance(value, Integral) or type(value).__name__ == "bool") and value in (0, 1)


FLAG = Allowed("True or False", _is_flag, bool)
NONE = Allowed("None", lambda value: value is None)


@dataclass(frozen=True)
class Parameter:
    default: Any
    help: str
    allowed: tuple[Allowed, ...]
    name: str = ""
    """What the estimators call it. By default, that is the name of its field."""
    option: str = ""
    """What the command calls it. By default, that is `name` with hyphens."""
    bagged: Any = None
    """Its default for a tree that is one of many, if that differs."""
    needs_classes: bool = False
    from_text: Callable[[str], Any] | None = None
    """Reads the option's text, if that is more than a number or a word."""

    @property
    def words(self) -> str:
        text = " or ".join(kind.words for kind in self.allowed)
        return text.replace(" or ", ", ", text.count(" or ") - 1)

    def checked(self, value: Any) -> Any:
        for kind in self.allowed:
            if kind.accepts(value):
                return kind.convert(value)
        raise BagwoodError(f"{self.name} must be {self.words}, not {value!r}.")


def parameter(default: Any, help: str, *allowed: Allowed, **more: Any) -> Any:
    """A dataclass field that carries its `Parameter`. A default of None is always allowed."""
    declaration = Parameter(default, help, allowed + (NONE,) * (default is None), **more)
    return field(default=default, metadata={"parameter": declaration})


def named(found: Field[Any], name: str) -> Parameter:
    declaration = found.metadata["parameter"]
    name = declaration.name or name
    return replace(declaration, name=name, option=declaration.option or name.replace("_", "-"))


def declared(cls: type) -> dict[str, Parameter]:
    """The parameters of a dataclass, by field."""
    return {each.name: named(each, each.name) for each in fields(cls) if each.metadata}


class CheckedParameters:
    """Base of the frozen dataclasses whose parameters are checked as they are made."""

    def __post_init__(self) -> None:
        for name, declaration in declared(type(self)).items():
            object.__setattr__(self, name, declaration.checked(getattr(self, name)))

    def parameters(self) -> dict[str, Any]:
        """Its values, under the names that the estimators use."""
        return {each.name: getattr(self, name) for name, each in declared(type(self)).items()}
