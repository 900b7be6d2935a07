"""Columns, values and classes in words, for every kind of tree."""

import math
import unicodedata
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

_MOST_LEVELS = 12
_SHAPING = "\u200c\u200d\u200e\u200f\u061c"
"""The joiners of Persian, Hindi and emoji, and the marks of direction that override nothing."""


@dataclass(frozen=True)
class Vocabulary:
    """The user's words for the features that a tree tests and the classes that it predicts."""

    names: Sequence[str]
    levels: Sequence[Sequence[str]]
    """The levels of each column. A column of numbers or dates has none."""
    classes: Sequence[Any] = ()
    format_value: Callable[[int, float], str | None] | None = None
    """Given a column and a threshold, it returns text such as a date, or None for a number."""
    incomplete: Container[int] = ()
    """The columns that had missing values in training, which a deep tree does not record."""

    def name(self, column: int) -> str:
        return printable(self.names[column])

    def comparison(self, column: int, threshold: float, *, above: bool) -> str:
        """Word `x > threshold` or its opposite, so that it holds for the rounded number too."""
        if levels := self.levels[column]:
            level = levels[int(min(max(threshold, 0), len(levels) - 1))]
            return f"{self.name(column)} {'>' if above else '<='} {printable(level)}"
        shown = _short(threshold)
        signs = ("<", ">=") if float(shown) > threshold else ("<=", ">")
        formatted = self.format_value(column, float(shown)) if self.format_value else None
        return f"{self.name(column)} {signs[above]} {formatted or shown}"

    def membership(self, column: int, members: Iterable[int], *, inside: bool) -> str:
        levels = [printable(self.levels[column][level]) for level in sorted(members)]
        if len(levels) == 1:
            return f"{self.name(column)} {'=' if inside else '!='} {levels[0]}"
        if len(levels) > _MOST_LEVELS + 1:
            levels[_MOST_LEVELS:] = [f"and {len(levels) - _MOST_LEVELS:,} more"]
        return f"{self.name(column)} {'in' if inside else 'not in'} {{{', '.join(levels)}}}"

    def gap(self, column: int, *, missing: bool) -> str:
        return f"{self.name(column)} is {'missing' if missing else 'not missing'}"


def printable(value: Any) -> str:
    """Spell out line breaks and terminal codes, so that a user's text cannot move the cursor."""
    if (text := str(value)).isprintable():
        return text
    return "".join(c if c.isprintable() or _is_spelling(c) else repr(c)[1:-1] for c in text)


def _is_spelling(character: str) -> bool:
    """Whether it is a space, a character newer than Python, or a mark that shapes a word."""
    is_tag = "\U000e0020" <= character <= "\U000e007f"  # As in the flag of Wales.
    return is_tag or character in _SHAPING or unicodedata.category(character) in ("Zs", "Cn")


def counted(count: int, noun: str) -> str:
    plural = {"leaf": "leaves", "class": "classes"}.get(noun, f"{noun}s")
    return f"{count:,} {noun if count == 1 else plural}"


def amount(weight: float) -> str:
    """Format a count of rows, or a weight."""
    return f"{weight:,.0f}" if weight >= 1000 else f"{weight:.4g}"


def aligned(rows: Sequence[Sequence[str]], left: Sequence[int] = ()) -> list[str]:
    """Return a table's lines. Columns are flush right, except those in `left`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if place in left else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]


def _short(value: float) -> str:
    """All the digits of a number that was written in decimal, or else about seven."""
    rounded = float(f"{value:.15g}")
    whole_digits = len(f"{abs(value):.0f}")
    if rounded != float(f"{value:.13g}") or whole_digits > 13:
        rounded = float(f"{value:.{max(7, min(whole_digits + 1, 17))}g}")
    # The step below a midpoint of 0 is 0 for a reader.
    return repr(rounded if abs(rounded) > math.ulp(0) else 0.0).removesuffix(".0")
