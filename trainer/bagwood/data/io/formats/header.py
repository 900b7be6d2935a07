"""Where the table starts among rows of text, and whether it has a row of names."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple
from unicodedata import normalize

from bagwood.data.names import counted, distinct_names, find_names, listed, tidy
from bagwood.data.options import ReadOptions
from bagwood.data.parse.cells import MISSING, NO_QUANTITY
from bagwood.data.schema import made_up_names
from bagwood.data.source import TableSource
from bagwood.errors import BagwoodError

SAMPLE_ROWS = 200

_QUANTITY = re.compile(
    r"[-+(\N{MINUS SIGN}]?[$€£¥]?([.,]?\d[\d.,'\s/:-]*([eE][-+]?\d+|T[\d:.+-]+Z?)?|[iI]nf)[%)]?"
)
_COLOUR = re.compile(r"#[0-9a-fA-F]+")
_YEAR = re.compile(r"(1[5-9]|20)\d\d|2100")
_DATE = re.compile(r"\d{1,4}([-/]\d{1,2}([-/]\d{1,4})?|\.\d\d?\.\d{2,4})")

Row = Sequence[str]


class Header(NamedTuple):
    """What the first rows of a text file or a sheet show."""

    table: TableSource
    """The table with its names and notes, but no rows."""
    first: int
    """The index of the first row after the header."""
    least_fields: int
    """A row may lack the fields after these, which have no name and no values."""


def find_header(
    name: str, rows: Sequence[Row], options: ReadOptions, prose: Collection[int] = ()
) -> Header:
    """Finds the header among a file's first `rows`. Those in `prose` read like sentences."""
    header = options.header
    cells = {i: [cell.strip() for cell in row] for i, row in enumerate(rows)}
    filled = {i: row for i, row in cells.items() if any(row)}
    if not filled:
        raise BagwoodError(f"{name} is empty.")
    lengths = Counter(len(row) for row in filled.values() if not _is_comment(row))
    width = max(lengths, key=lambda length: (lengths[length], length), default=1)
    indices, table = list(filled), list(filled.values())
    apart = [i in prose or i + 1 not in filled for i in indices]
    titles = [i in prose and len(filled.get(i + 1, ())) < 2 for i in indices]
    top = _header_below_notes(table, width, apart, options.target)
    top = top or _first_table_row(table, width, titles)
    named = _is_header(table[top], table[top + 1 :]) if header is None else header
    if not named and header is None and top and _is_sparse_header(table[top - 1], width):
        top, named = top - 1, True
    notes = [f"Skipped {counted(top, 'line')} above the table."] if top else []
    if not named:
        notes += ["There is no header, so the columns are V1, V2 and so on (--header overrides)."]
        source = TableSource(name=name, names=made_up_names(width), named=False, notes=notes)
        return Header(source, indices[top], width)
    given = _header_cells(table[top], table[top + 1 :], width)
    names = distinct_names(given)
    if renamed := [new for new, old in zip(names, given, strict=True) if old and new != tidy(old)]:
        notes.append(f"Repeated column names became {listed(renamed)}.")
    least = 1 + max(position for position, cell in enumerate(given) if cell)
    source = TableSource(name=name, names=names, notes=notes, has_row_names=not given[0])
    return Header(source, indices[top] + 1, least)


def is_quantity(cell: str) -> bool:
    return _QUANTITY.fullmatch(normalize("NFKC", cell)) is not None


def _is_comment(row: Row) -> bool:
    return row[0].startswith("#") and row[0] not in MISSING and not _COLOUR.fullmatch(row[0])


def _count(row: Row) -> int:
    return len(row) - row.count("")


def _header_below_notes(
    table: Sequence[Row], width: int, apart: Sequence[bool], target: str | None
) -> int:
    """Of the rows above the numbers that could name them, the last that has the target's name.

    Failing that, the last that follows a break: an empty line, a sentence, a comment, or a row of
    another length or with fewer cells. Failing that too, 0.
    """
    numeric, best = _numeric_columns(table[len(table) // 2 :], width), (False, 0)
    usual = sorted(map(_count, table))[len(table) // 2]
    for index, row in enumerate(table if numeric else ()):
        above = table[index - 1]
        unlike = len(above) != width or _count(above) < _count(row) or _is_comment(above)
        has_target = target is not None and find_names([target], row) != [None]
        stands_out = has_target or unlike or apart[index - 1]
        if stands_out and _names_numbers(row, table[index + 1 :]):
            best = max(best, (has_target, index))
        is_full = len(row) == width and _count(row) >= usual
        if is_full and not any(_is_word(row[p]) for p in numeric):
            break
    return best[1]


def _first_table_row(table: Sequence[Row], width: int, titles: Sequence[bool]) -> int:
    """Skips titles, export details and group names, which are sparser than what follows."""
    usual = sorted(map(_count, table))[len(table) // 2]
    for top, (row, below) in enumerate(pairwise(table)):
        if _is_comment(row) and (_is_comment(below) or len(row) not in (width, width + 1)):
            continue
        if width > 1 and len(row) < max(2, width - 1) and _count(row) < _count(below):
            continue
        wordy = not any(map(is_quantity, row))
        if wordy and _count(row) == 1 and row[0] and usual > 1:
            continue
        if wordy and 2 * _count(row) <= usual and not _has_numbers(table[top + 1 :]):
            continue
        if titles[top] and top + 2 < len(table):
            continue
        return top
    return len(table) - 1


def _has_numbers(rows: Sequence[Row]) -> bool:
    return any(is_quantity(cell) for row in rows[:20] for cell in row)


def _numeric_columns(body: Sequence[Row], width: int) -> list[int]:
    def numeric(position: int) -> bool:
        cells = [row[position] for row in body[:30] if position < len(row)]
        present = [cell for cell in cells if cell.lower() not in NO_QUANTITY]
        return 2 * sum(map(is_quantity, present)) > len(present)

    return [position for position in range(min(width, 500)) if numeric(position)]


def _is_word(cell: str) -> bool:
    return cell.lower() not in NO_QUANTITY and not is_quantity(cell)


def _names_numbers(row: Row, body: Sequence[Row]) -> bool:
    """Whether it has a name over nearly every column, and over each one of numbers."""
    if not body or _count(row) < max(map(_count, body[:30])) - 1 or len(row) < len(body[0]) - 1:
        return False
    numeric = [p for p in _numeric_columns(body, len(row)) if p or row[0]]
    if any(map(is_quantity, row)):
        return _are_numbered_names(row, body)
    repeats = any(a and a == b for other in body for a, b in zip(row[:500], other, strict=False))
    return bool(numeric) and not repeats and all(_is_word(row[p]) for p in numeric)


def _is_header(row: Row, body: Sequence[Row]) -> bool:
    if not body:
        return not any(map(is_quantity, row))
    numeric = _numeric_columns(body, len(row))
    if words := sum(_is_word(row[position]) for position in numeric):
        # One stray word among numbers that repeat makes no header.
        numbers = [row[position] for position in numeric if is_quantity(row[position])]
        return words > 1 or len(set(numbers)) == len(numbers)
    if _are_numbered_names(row, body):
        return True
    repeats = novel = 0
    for position in sorted({*range(min(len(row), 500)), len(row) - 1} - set(numeric)):
        column = [other[position] for other in body if position < len(other)]
        if _is_word(row[position]):
            repeats += row[position] in column
            novel += row[position] not in column and 4 * len(set(column)) <= len(column)
    return novel > repeats if numeric else 2 * repeats <= _count(row)


def _are_numbered_names(row: Row, body: Sequence[Row]) -> bool:
    """Years, dates, wavelengths or 0, 1, 2, over columns that hold other things."""
    places = [position for position, cell in enumerate(row[:500]) if is_quantity(cell)]
    cells = [row[position] for position in places]
    columns = [[other[p] for other in body if p < len(other) and other[p]] for p in places]
    below = [cell for column in columns for cell in column]
    if not below or len(set(cells)) < len(cells):
        return False
    if all(map(_DATE.fullmatch, cells)):
        return not any(map(_DATE.fullmatch, below))
    if not all(cell.isdecimal() for cell in cells):
        return False
    steps = {after - before for before, after in pairwise(map(int, cells))}
    even = len(steps) == 1 and min(steps) > 0
    if all(map(_YEAR.fullmatch, cells)):
        in_order = steps == {1} or (len(cells) > 2 and len({step > 0 for step in steps}) == 1)
        if in_order:
            return 2 * sum(_YEAR.fullmatch(cell) is not None for cell in below) < len(below)
        return not any(cell.isdecimal() and len(cell) in (3, 4) for cell in below)
    if not even or 2 * sum(map(list.__contains__, columns, cells)) > len(cells):
        return False
    inner = columns[1:-1] or columns[-1:]  # A label may come first or last.
    fractions = all(any("." in cell for cell in column) for column in inner)
    return len(cells) >= 5 or (fractions and cells[:2] == ["0", "1"])


def _is_sparse_header(row: Row, width: int) -> bool:
    return len(row) == width > 1 and _count(row) > 1 and not _is_comment(row)


def _header_cells(row: Row, body: Sequence[Row], width: int) -> list[str]:
    cells = list(row)
    if cells[0] == "#" and len(cells) == width + 1:  # As NumPy writes a header.
        del cells[0]
    elif cells[0].startswith("# ") and not cells[0].startswith("# of"):
        cells[0] = cells[0][2:]
    if len(cells) == width - 1 and any(len(other) == width and other[-1] for other in body):
        firsts = [other[0] for other in body]
        if len(set(firsts)) == len(firsts):  # R gives its row names no header.
            return ["", *cells]
    elif len(cells) == width - 1:
        cells.append("")
    return cells
