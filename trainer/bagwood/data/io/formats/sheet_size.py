"""Refuses a sheet with a stray cell far from its table, since every cell between takes memory."""

import re
import zipfile
from functools import reduce
from typing import IO, Any
from xml.etree.ElementTree import fromstring

from bagwood.data.names import find_names
from bagwood.errors import BagwoodError

SMALL_AREA = 5_000_000
MOST_CELLS_PER_VALUE = 20
"""For a sheet that spans more than SMALL_AREA."""

_DIMENSION = re.compile(rb'dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'[<:]c r="([A-Z]+)(\d+)"[^>]*+(?<!/)>(?!</)')


def filled_cells(sheet: Any) -> int:
    return sum(len(row) - row.count("") for row in sheet.iter_rows())


def check_sheet(name: str, sheet: Any) -> None:
    area = sheet.height * sheet.width
    if area > SMALL_AREA and area > MOST_CELLS_PER_VALUE * filled_cells(sheet):
        raise too_spread(name, f"{area:,}")


def check_xlsx(name: str, file: IO[bytes], wanted: str | None) -> None:
    """The same before any sheet is loaded, which could take gigabytes."""
    if not zipfile.is_zipfile(file):
        return
    with zipfile.ZipFile(file) as archive:
        for member in _sheets_to_load(archive, wanted):
            with archive.open(member) as xml:
                # The stated size is an upper bound, as it includes cells that only have a style.
                stated = _DIMENSION.search(block := xml.read(1 << 22))
                if stated and _column_number(stated[1]) * int(stated[2]) <= SMALL_AREA:
                    continue
                columns, rows, count = set(), set(), 0
                while block:
                    for column, row in _FILLED_CELL.findall(block):
                        columns.add(column)
                        rows.add(row)
                        count += 1
                    block = xml.read(1 << 22)
            area = _span([*map(_column_number, columns)]) * _span([*map(int, rows)])
            if area > max(SMALL_AREA, MOST_CELLS_PER_VALUE * count):
                raise too_spread(name, f"{area:,}")


def too_spread(name: str, area: str) -> BagwoodError:
    return BagwoodError(
        f"A sheet of {name} spans {area} cells, too many for the values that it holds. Delete any "
        "stray cell far from the table (Ctrl+End finds it), or name another sheet with --sheet."
    )


def _sheets_to_load(archive: zipfile.ZipFile, wanted: str | None) -> list[str]:
    """The members that hold the wanted sheet, or else the visible ones."""
    if "xl/workbook.xml" not in archive.namelist():
        return []
    sheets = fromstring(archive.read("xl/workbook.xml")).findall("{*}sheets/{*}sheet")
    if wanted is None:
        sheets = [sheet for sheet in sheets if sheet.get("state", "visible") == "visible"]
    else:
        found = find_names([wanted], [sheet.attrib["name"] for sheet in sheets])
        sheets = [sheets[position] for position in found if position is not None]
    keys = {value for sheet in sheets for key, value in sheet.items() if key.endswith("}id")}
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    paths = tuple(link.attrib["Target"].lstrip("/") for link in links if link.get("Id") in keys)
    return [member for member in archive.namelist() if member.endswith(paths)]


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


def _span(numbers: list[int]) -> int:
    return max(numbers) - min(numbers) + 1 if numbers else 0
