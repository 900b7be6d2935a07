"""Words and numbers for pictures: how wide they are, and how to make them fit."""

import math
from collections.abc import Iterable
from functools import cache

import numpy as np
from matplotlib import font_manager, ft2font, ticker

from bagwood.learners.text.words import printable

FONT = "DejaVu Sans"
"""It comes with matplotlib, so text is measured alike everywhere."""
SIZE, SMALL = 9.0, 8.0
LINE = 0.16
"""The height of a line of text, in inches."""


@cache
def _font() -> ft2font.FT2Font:
    font = ft2font.FT2Font(font_manager.findfont(font_manager.FontProperties(family=FONT)))
    font.set_size(100, 72)
    return font


@cache
def _ems(character: str) -> float:
    if not _font().get_char_index(ord(character)):
        return 1.2  # A browser takes it from another font.
    return _font().load_char(ord(character)).linearHoriAdvance / 65536 / 100


def width_of(text: str, size: float = SIZE) -> float:
    """Measure the longest line of the text, in inches."""
    return max(sum(map(_ems, line)) for line in text.split("\n")) * size / 72


def widest(texts: Iterable[str], size: float = SIZE) -> float:
    return max((width_of(text, size) for text in texts), default=0.0)


def shortened(label: object, inches: float, size: float = SIZE) -> str:
    """Fit a label on one line by cutting its middle. Long names often differ only at the ends."""
    text = printable(str(label))
    if width_of(text, size) <= inches:
        return text
    for kept in range(min(len(text), int(inches * 72 / size * 4)), 1, -1):
        tail = kept * 2 // 5
        short = f"{text[: kept - tail]}…{text[len(text) - tail :]}"
        if width_of(short, size) <= inches:
            return short
    return "…"


def wrapped(text: str, inches: float, most_lines: int, size: float = SIZE) -> list[str]:
    lines: list[str] = []
    for word in printable(text).split(" "):
        if lines and (len(lines) == most_lines or width_of(f"{lines[-1]} {word}", size) <= inches):
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return [shortened(line, inches, size) for line in lines]


def percent(share: float) -> str:
    """Format a share, without rounding it to 0% or 100%."""
    if 0 < share <= 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 - 1e-7 else f"{share:.0%}"


def number(value: float, step: float) -> str:
    """Format a number with enough digits to tell it from a value that is `step` away."""
    if not math.isfinite(value) or not 0 < step < math.inf:
        return f"{value:g}"
    place = math.floor(math.log10(step) + 1e-9)
    if -6 <= place <= 7:
        return f"{value:z,.{max(0, -place)}f}"
    digits = math.floor(math.log10(abs(value))) - place + 1 if value else 1
    return f"{value:.{min(17, max(1, digits))}g}"


def ticks(low: float, high: float, most: int = 6, unit: str = "") -> tuple[list[float], list[str]]:
    """Choose round values between `low` and `high`, and return them with their labels."""
    values = np.asarray(ticker.MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high))
    step = float(values[1] - values[0])
    inside = values[(values >= low - step / 1e6) & (values <= high + step / 1e6)].tolist()
    return inside, [number(value, step) + unit for value in inside]


def ticks_across(low: float, high: float, inches: float) -> tuple[list[float], list[str]]:
    """Choose as many ticks as fit side by side on a horizontal axis of that length."""
    return ticks(low, high, int(np.clip(inches / (widest(ticks(low, high)[1]) + 0.25), 2, 6)))


def padded(low: float, high: float, share: float = 0.05) -> tuple[float, float]:
    margin = (high - low) * share or abs(high) * share or 1.0
    return low - margin, high + margin
