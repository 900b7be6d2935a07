"""What stands between the cells of a text table."""

import re
from collections.abc import Sequence

from bagwood.data.names import find_names

SEPARATORS = ("\t", ";", ",", "|")
SPACES = " "

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d+|\.)?|\.\d+)([eE][-+]?\d+)?|NA|nan")


def find_separator(lines: Sequence[str], lone_column: str | None = None) -> str:
    """CleverCSV decides only between marks that are on most lines, which keeps it quick."""
    if lines and (hint := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        return hint[1]
    table = [line.rstrip("\r\n") for line in lines if line.strip() and line[:2] != "# "]
    if not table or (lone_column and find_names([lone_column], [table[0].strip('"')]) == [0]):
        return "\t"
    bare = [re.sub(r'"[^"]*"', "q", line) for line in table]
    if _are_spaced_numbers(bare[len(bare) // 2 :]) and not re.search(r"[;|]|\D,", bare[0]):
        return SPACES
    common = [mark for mark in SEPARATORS if 2 * sum(mark in line for line in bare) > len(bare)]
    common = common or [m for m in SEPARATORS if all(m in line for line in bare[len(bare) // 2 :])]
    if len(common) > 1:
        for mark in common:
            if len({line.count(mark) for line in bare}) == 1:
                return mark
        import clevercsv

        sample = "\n".join(line[:2000] for line in table[-50:])
        dialect = clevercsv.Detector().detect(sample, delimiters=common)
        return dialect.delimiter if dialect and dialect.delimiter else common[0]
    if common:
        return common[0]
    return SPACES if 2 * sum(len(line.split()) > 1 for line in bare) > len(bare) else ","


def _are_spaced_numbers(lines: Sequence[str]) -> bool:
    """Tabs may be among the spaces, and commas inside the numbers."""
    rows = [line.split() for line in lines]
    return (
        len({len(row) for row in rows}) == 1
        and all(re.search(r"\d +[-\d]", line) for line in lines)
        and all(_NUMBER.fullmatch(cell) for row in rows for cell in row[:100])
    )
