"""Numbers as people write them: 1,234.5, 1.234,5, (12), $5, 39 mm."""

import re
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bagwood.data.parse.cells import as_floats, flags, quantity_text

UNSURE = "?"
MANY_VALUES = 20
"""With more distinct numbers than this, a column measures something; with fewer it may be codes."""

CLOCK = ":"
"""The unit of a column of times such as 13:45, which are read as seconds."""

_TIME = re.compile(r"(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_SIGNS = "$€£¥₹%"
_PLAIN = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_GROUPED = r"^[-+]?[1-9](\d{{0,2}}([{0} '\x{{2019}}]\d{{3}})+|\d?({0}\d\d)+{0}\d{{3}})([{1}]\d*)?$"
_WITH_UNIT = re.compile(rf"[-(]?(?:([{_SIGNS}]) ?[-\d.,' ]+|[\d.,' ]*\d ?([^\d().,-]{{1,8}}))\)?")


class ParseResult(NamedTuple):
    """Which of a column's distinct texts are `present`, and which of those are `bad`."""

    style: str
    """The decimal mark or date order that they show; "" if it makes no difference, or UNSURE."""
    bad: NDArray[np.bool_]
    present: NDArray[np.bool_]
    example: str = ""
    """With UNSURE: a text that can be read in two ways."""


def parse_numbers(
    cells: pa.Array, decimal: str, unit: str = ""
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The values, and which cells are neither a number nor missing."""
    if decimal != ",":
        with suppress(pa.ArrowInvalid):
            pc.cast(cells[:50], pa.float64())  # A cast that fails still goes on to the end.
            return as_floats(cells.cast(pa.float64())), np.zeros(len(cells), bool)
    text = quantity_text(cells)
    if unit == CLOCK:
        return _parse_times(text)
    if unit:
        text = pc.replace_substring_regex(text, f" ?{re.escape(unit)} ?", "", max_replacements=1)
    if decimal != ",":
        with suppress(pa.ArrowInvalid):
            return as_floats(text.cast(pa.float64())), np.zeros(len(cells), bool)
    text = pc.replace_substring_regex(text, r"^(?:\(([\d.,' ]+)\)|([\d.,' ]+)-)$", r"-\1\2")
    point, thousands = (",", ".") if decimal == "," else (".", ",")
    grouped = pc.match_substring_regex(text, _GROUPED.format(re.escape(thousands), point))
    bare = pc.replace_substring_regex(text, rf"[{thousands} '\x{{2019}}]", "")
    text = pc.if_else(grouped, bare, text)
    if decimal == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", "!"), ",", ".")
    good = pc.match_substring_regex(text, _PLAIN)
    values = pc.if_else(good, text, pa.scalar(None, pa.string())).cast(pa.float64())
    return as_floats(values), flags(pc.invert(good))


def _parse_times(text: pa.Array) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    coded = text.dictionary_encode(null_encoding="encode")
    times = [_TIME.fullmatch(value or "") for value in coded.dictionary.to_pylist()]
    seconds = [3600 * int(t[1]) + 60 * int(t[2]) + float(t[3] or 0) if t else np.nan for t in times]
    values = np.array(seconds, np.float64)[coded.indices.to_numpy()]
    return values, np.isnan(values) & flags(text.is_valid())


def read_numbers(texts: pa.Array, unit: str = "") -> ParseResult:
    """Tries both decimal marks on a column's distinct texts."""
    point, bad = parse_numbers(texts, ".", unit)
    present = bad | ~np.isnan(point)
    if not flags(pc.match_substring_regex(texts, "[.,]"))[present].any():
        return ParseResult("", bad, present)
    if not bad.any() and shows_point(texts):
        return ParseResult(".", bad, present)
    comma, comma_bad = parse_numbers(texts, ",", unit)
    if comma_bad.sum() < bad.sum():
        return ParseResult(",", comma_bad, present)
    if (comma_bad != bad).any():
        return ParseResult(".", bad, present)
    differing = np.flatnonzero(present & ~bad & (point != comma))
    if not len(differing):
        return ParseResult("", bad, present)
    if _has_thousands_commas(texts):
        return ParseResult(".", bad, present)
    return ParseResult(UNSURE, bad, present, texts[differing[0]].as_py())


def has_thousands_mark(texts: pa.Array, parsed: ParseResult, decimal: str) -> bool:
    """Whether a number holds a point or a comma other than the decimal mark."""
    other = pc.match_substring(texts, "," if decimal == "." else ".")
    return bool(parsed.style and flags(other)[parsed.present & ~parsed.bad].any())


def shows_point(texts: pa.Array) -> str:
    """One of the first texts whose point cannot stand between thousands, or ""."""
    pattern = r"^[-+]?(\d*\.(\d\d?|\d{4,})|(0|\d{4,})\.\d+)([eE][-+]?\d+)?$"
    found = texts[:100].filter(pc.match_substring_regex(texts[:100], pattern))
    return str(found[0].as_py()) if len(found) else ""


def _has_thousands_commas(texts: pa.Array) -> bool:
    """Whether the column has both 856 and 1,710, which nobody would write for 1.71."""
    patterns = (r"^\s*[1-9]\d\d\s*$", r",\d\d0\s*$")
    return all(flags(pc.match_substring_regex(texts, pattern)).any() for pattern in patterns)


def common_unit(texts: pa.Array) -> str:
    """The unit that most of them carry. Among a few values, "2Story" is taken for a word."""
    sample = [text for text in quantity_text(texts[:200]).to_pylist() if text]
    if 2 * sum(_TIME.fullmatch(text) is not None for text in sample) > len(sample):
        return CLOCK
    units = Counter(m[1] or m[2].strip() for m in map(_WITH_UNIT.fullmatch, sample) if m)
    for unit, count in units.most_common(1):
        if 2 * count > len(sample) and (unit in _SIGNS or count > MANY_VALUES):
            return unit
    return ""


def agreed_values(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    """The value where two ways to read a cell agree or only one works, and otherwise NaN."""
    return np.where(
        np.isnan(first), second, np.where(np.isnan(second) | (first == second), first, np.nan)
    )
