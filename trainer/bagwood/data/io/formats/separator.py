"""What stands between the cells of a text table."""

import re
from collections import Counter
from collections.abc import Sequence

from bagwood.data.names import find_names

SEPARATORS = ("\t", ";", ",", "|")
SPACES = " "

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d+|\.)?|\.\d+)([eE][-+]?\d+)?|NA|nan")


def find_separator(lines: Sequence[str], trained: Sequence[str] = ()) -> str:
    """Of the marks that are on most lines, picks the one that gives the most lines of one width.

    A tie goes to the earlier in `SEPARATORS`. Without any of them, spaces separate the cells. A
    file with just a model's only column, `trained`, has no separator.
    """
    if lines and (hint := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        return hint[1]
    table = [line.rstrip("\r\n") for line in lines if line.strip() and line[:2] != "# "]
    if not table or (len(trained) == 1 and find_names(trained, [table[0].strip('"')]) == [0]):
        return "\t"
    bare = [re.sub(r'"[^"]*"', "q", line) for line in table]
    if _are_spaced_numbers(bare[len(bare) // 2 :]) and not re.search(r"[;|]|\D,", bare[0]):
        return SPACES
    common = [mark for mark in SEPARATORS if 2 * sum(mark in line for line in bare) > len(bare)]
    common = common or [m for m in SEPARATORS if all(m in line for line in bare[len(bare) // 2 :])]
    if common:
        return max(common, key=lambda mark: _lines_alike(bare, mark))
    return SPACES if 2 * sum(len(line.split()) > 1 for line in bare) > len(bare) else ","


def _are_spaced_numbers(lines: Sequence[str]) -> bool:
    """Tabs may be among the spaces, and commas inside the numbers."""
    rows = [line.split() for line in lines]
    return (
        len({len(row) for row in rows}) == 1
        and all(re.search(r"\d +[-\d]", line) for line in lines)
        and all(_NUMBER.fullmatch(cell) for row in rows for cell in row[:100])
    )


def _lines_alike(lines: Sequence[str], mark: str) -> int:
    return max(Counter(line.count(mark) for line in lines if mark in line).values())
