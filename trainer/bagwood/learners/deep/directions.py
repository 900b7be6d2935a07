"""The values that `monotonic_cst` takes, from Python and from the command line."""

import re
from numbers import Integral, Real
from typing import Any

from bagwood.parameters import Allowed

_SIGN = r"\s*([+-]?[01])\s*(?:,|$)"


def _are_directions(given: Any) -> bool:
    if hasattr(given, "items"):  # A dict, or a pandas series.
        given = [value for _, value in given.items()]
    if not isinstance(given, list | tuple) and getattr(given, "ndim", 0) != 1:
        return False
    return all(isinstance(value, Real) and value in (-1, 0, 1) for value in given)


def _plain(given: Any) -> dict[str | int, int] | tuple[int, ...]:
    if not hasattr(given, "items"):
        return tuple(map(int, given))
    return {int(k) if isinstance(k, Integral) else str(k): int(v) for k, v in given.items()}


def from_text(text: str) -> dict[str, int] | list[int] | str:
    """Reads `area=1,age=-1` or `1,0,-1`. A name may hold commas. Other text stays as it is."""
    if re.fullmatch(f"(?:{_SIGN})+", text):
        return [int(sign) for sign in re.findall(_SIGN, text)]
    pair = f"([^=]+)={_SIGN}"
    if re.fullmatch(f"(?:{pair})+", text):
        return {name.strip(): int(sign) for name, sign in re.findall(pair, text)}
    return text


DIRECTIONS = Allowed(
    "a list or dict of the directions -1, 0 and 1",
    _are_directions,
    _plain,
    ("COLUMN=1,COLUMN=-1",),
)
