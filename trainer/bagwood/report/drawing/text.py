"""Words and numbers for pictures: how wide they are, and how to make them fit."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import accumulate, takewhile

import numpy as np
from matplotlib import font_manager, ft2font, ticker

from bagwood.learners.text.words import printable

FONT = "DejaVu Sans"
"""It comes with matplotlib, so text is measured alike everywhere."""
SIZE, SMALL = 9.0, 8.0
LINE = 0.16
"""The height of a line of text, in inches."""
_LEFT_TO_RIGHT = "\N{LEFT-TO-RIGHT MARK}"
_WORD = re.compile(r"[^\s_./:-]+|.")


@cache
def _font() -> ft2font.FT2Font:
    font = ft2font.FT2Font(font_manager.findfont(font_manager.FontProperties(family=FONT)))
    font.set_size(100, 72)
    return font


@cache
def _ems(cluster: str) -> float:
    """The width of a letter with its marks, or of one emoji however many characters it joins."""
    if unicodedata.category(cluster[0]) in ("Cf", "Mn"):
        return 0.0
    if (
        ord(cluster[0]) > 0xFFFF
        or "\ufe0f" in cluster
        or not _font().get_char_index(ord(cluster[0]))
    ):
        spacing = sum(unicodedata.category(each) in ("Lo", "Mc") for each in cluster[1:])
        return 1.25 + 0.4 * spacing  # A browser takes it from another font.
    return _font().load_char(ord(cluster[0])).linearHoriAdvance / 65536 / 100


def _clusters(text: str) -> list[str]:
    """Split text into what a reader sees as single characters."""
    if text.isascii():
        return list(text)
    import regex

    return regex.findall(r"\X", text)


def width_of(text: str, size: float = SIZE) -> float:
    """Measure the longest line of the text, in inches."""
    return max(sum(map(_ems, _clusters(line))) for line in text.split("\n")) * size / 72


def widest(texts: Iterable[str], size: float = SIZE) -> float:
    return max((width_of(text, size) for text in texts), default=0.0)


def shortened(label: object, inches: float, size: float = SIZE) -> str:
    """Fit a label on one line by cutting its middle. Long names often differ only at the ends."""
    text = printable(label)
    clusters, room = _clusters(text), inches * 72 / size
    if sum(map(_ems, clusters)) > room + 1e-9:
        room -= _ems("…")
        tail = _within(clusters[::-1], 0.4 * room)[::-1]
        text = "".join([*_within(clusters, room - sum(map(_ems, tail))), "…", *tail])
    # Without this mark, the numbers that follow an Arabic or Hebrew name would run into it.
    leftward = not text.isascii() and {"R", "AL"} & {*map(unicodedata.bidirectional, text)}
    return text.removesuffix(_LEFT_TO_RIGHT) + _LEFT_TO_RIGHT if leftward else text


def _within(clusters: list[str], ems: float) -> list[str]:
    """As many of the first as fit in that width."""
    return clusters[: sum(width <= ems for width in accumulate(map(_ems, clusters)))]


def shortened_apart(labels: Iterable[object], inches: float, size: float = SIZE) -> list[str]:
    """Fit each label on one line, in such a way that no two become the same."""
    texts = list(map(printable, labels))
    short = [shortened(text, inches, size) for text in texts]
    for group in _equal_groups(short):
        words = [_WORD.findall(texts[place]) for place in group]
        head = _shared_start(words)
        tail = _shared_start([each[head:][::-1] for each in words])
        if head or tail:  # The words in which they differ come before those that they share.
            middles = ["".join(each[head : len(each) - tail]).strip() for each in words]
            ends = "…" * bool(head), "…" * bool(tail)
            fitted = shortened_apart(middles, inches - width_of("".join(ends), size), size)
            spare = inches - widest((middle.join(ends) for middle in fitted), size)
            start = "".join(_within(_clusters("".join(words[0][:head])), spare * 72 / size))
            for place, middle in zip(group, fitted, strict=True):
                short[place] = start + middle.join(ends) if middle else short[place]
    for group in _equal_groups(short):
        for place in group:
            ending = f" #{place + 1}"
            short[place] = shortened(texts[place], inches - width_of(ending, size), size) + ending
    return short


def _equal_groups(texts: list[str]) -> list[list[int]]:
    places = defaultdict(list)
    for place, text in enumerate(texts):
        places[text].append(place)
    return [group for group in places.values() if len(group) > 1]


def _shared_start(lists: list[list[str]]) -> int:
    return len(list(takewhile(lambda items: len({*items}) == 1, zip(*lists, strict=False))))


def quoted(label: object, inches: float = 8.0) -> str:
    """A user's name for something, to go in a sentence."""
    return f"“{shortened(label, inches)}”"


def wrapped(
    text: str, inches: float, size: float = SIZE, most_lines: int | None = None
) -> list[str]:
    lines: list[str] = []
    for word in printable(text).split(" "):
        if lines and (len(lines) == most_lines or width_of(f"{lines[-1]} {word}", size) <= inches):
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return [shortened(line, inches, size) for line in lines]


def percent(share: float, decimals: int = 0) -> str:
    """Format a share, without rounding it to 0% or 100%."""
    step = 0.01 / 10**decimals
    if 0 < share <= step / 2:
        return f"<{step:.{decimals}%}"
    return (
        f">{1 - step:.{decimals}%}" if 1 - step / 2 <= share < 1 - 1e-7 else f"{share:.{decimals}%}"
    )


def number(value: float, step: float) -> str:
    """Format a number with enough digits to tell it from a value that is `step` away."""
    if not math.isfinite(value) or not 0 < step < math.inf:
        return f"{value:g}"
    place = math.floor(math.log10(step) + 1e-9)
    if -6 <= place <= 7:
        return f"{value:z,.{max(0, -place)}f}"
    digits = math.floor(math.log10(abs(value))) - place + 1 if value else 1
    return f"{value:.{min(17, max(1, digits))}g}"


def as_cell(value: float) -> str:
    """Format a column's value. One of four digits may be a year, so it gets no comma."""
    return f"{value:z{',' * (abs(float(value)) >= 10_000)}.13g}"


def as_day(days: float) -> str:
    """Format a number of days since 1970 as a date."""
    return str(np.datetime64(math.floor(days), "D"))


def ticks(low: float, high: float, most: int = 6, unit: str = "") -> tuple[list[float], list[str]]:
    """Choose round values between `low` and `high`, and return them with their labels."""
    values = np.asarray(ticker.MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high))
    step = float(values[1] - values[0])
    inside = values[(values >= low - step / 1e6) & (values <= high + step / 1e6)].tolist()
    return inside, [number(value, step) + unit for value in inside]


def ticks_across(
    low: float, high: float, inches: float, unit: str = ""
) -> tuple[list[float], list[str]]:
    """Choose as many ticks as fit side by side on a horizontal axis of that length."""
    for most in range(7, 1, -1):
        values, labels = ticks(low, high, most, unit)
        apart = inches * (values[1] - values[0]) / (high - low) if len(values) > 1 else math.inf
        if apart > widest(labels) + 0.15:
            return values, labels
    middle = slice(len(values) // 2, len(values) // 2 + 1)
    return values[middle], labels[middle]


def padded(low: float, high: float, share: float = 0.05) -> tuple[float, float]:
    """Widen a range by a share of its length. A single value gets a range in its own scale."""
    margin = (high - low) * share if high > low else abs(high) * 0.05 or 1.0
    return low - margin, high + margin
