"""Workbooks. Formulas are read as their stored results."""

import re
import zipfile
from collections.abc import Sequence
from datetime import date, timedelta
from decimal import Decimal
from functools import reduce
from typing import IO, Any
from xml.etree.ElementTree import fromstring

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from bagwood.data.io.formats.header import SAMPLE_ROWS, find_header
from bagwood.data.io.location import FileLocation
from bagwood.data.names import find_names, listed
from bagwood.data.options import ReadOptions
from bagwood.data.parse.cells import MISSING
from bagwood.data.parse.numbers import UNSURE, parse_numbers, read_numbers
from bagwood.data.source import CellBatch, MemoryPart, TableSource
from bagwood.errors import BagwoodError

SMALL_AREA = 5_000_000
MOST_CELLS_PER_VALUE = 20
"""For a sheet that spans more than SMALL_AREA."""
_DIMENSION = re.compile(rb'dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'[<:]c r="([A-Z]+)(\d+)"[^>]*+(?<!/)>(?!</)')


def open_source(location: FileLocation, options: ReadOptions) -> TableSource:
    with location.open() as file:
        check_xlsx(location.name, file, options.sheet)
        file.seek(0)
        try:  # Given only the content, calamine hides why it could not open an ods file.
            by_path = location.is_local and location.url.endswith(".ods")
            book = CalamineWorkbook.from_object(location.url if by_path else file)
            sheet, notes = _choose_sheet(book, location, options.sheet)
        except CalamineError as error:
            if "Cell limit" not in str(error):
                raise
            raise too_spread(location.name, "over 100,000,000") from None
        check_sheet(location.name, sheet)
        rows = sheet.to_python(skip_empty_area=True)
    sample = [[_text(cell) for cell in row] for row in rows[:SAMPLE_ROWS]]
    table, first, _ = find_header(location.name, sample, options)
    kept = [i for i in range(first, len(rows)) if _has_values(rows[i])]
    columns = {p: _column([rows[i][p] for i in kept]) for p in range(len(table.names))}
    lines = np.array(kept, np.int64) + sheet.start[0] + 1
    part = MemoryPart(CellBatch(columns, f"{location.name}, row", lines))
    return table.with_parts([part], notes=notes + table.notes)


def _choose_sheet(book: Any, location: FileLocation, wanted: str | None) -> tuple[Any, list[str]]:
    if wanted is not None:
        (position,) = find_names([wanted], book.sheet_names)
        if position is None:
            raise BagwoodError(
                f"{location.name} has no sheet {wanted!r}, only {listed(book.sheet_names, 20)}."
            )
        return book.get_sheet_by_index(position, load_merged_cells=False), []
    names = [
        about.name
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    ]
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    if len(names) == 1:
        return next(sheets), []
    largest = max(sheets, key=filled_cells)
    note = f"Read the sheet {largest.name!r}, the largest of {len(names)} (--sheet overrides)."
    return largest, [note]


def _has_values(row: list[Any]) -> bool:
    return row.count("") < len(row) and any(_text(cell).strip() for cell in row)


def _text(cell: Any) -> str:
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, date) else str(cell)


def _column(cells: Sequence[Any]) -> pa.Array:
    """Numbers stay typed where they can, so that no decimal mark has to be guessed."""
    cells = _with_comma_numbers(cells)
    values = [None if isinstance(cell, str) and cell.strip() in MISSING else cell for cell in cells]
    kinds = set(map(type, values)) - {type(None)}
    if kinds and kinds <= {int, float}:
        whole = all(value % 1 == 0 and abs(value) < 2**53 for value in filter(None, values))
        kind = int if whole else float  # As a float, a long identifier is written 1.2e+12.
        return pa.array([None if value is None else kind(value) for value in values])
    return pa.array([_text(cell) for cell in cells], pa.string())


def _with_comma_numbers(cells: Sequence[Any]) -> Sequence[Any]:
    """Typed numbers have no decimal mark, so they say nothing about text such as 12,5."""
    texts = list({cell for cell in cells if isinstance(cell, str)})
    if not any("," in text for text in texts) or not {int, float} & set(map(type, cells)):
        return cells
    parsed = read_numbers(spelled := pa.array(texts, pa.string()))
    if parsed.style == ",":
        values = parse_numbers(spelled, ",")[0].tolist()
        numbers = {t: value for t, value in zip(texts, values, strict=True) if not np.isnan(value)}
        return [numbers.get(cell, cell) for cell in cells]
    if parsed.style == UNSURE and not parsed.bad.any():  # 1,234 is left to --decimal.
        return [_without_mark(cell) if isinstance(cell, float) else cell for cell in cells]
    return cells


def _without_mark(number: float) -> str:
    """81.56 as 8156e-2."""
    exact = Decimal(repr(number)).normalize()
    places = max(0, -int(exact.as_tuple().exponent))
    return f"{int(exact.scaleb(places))}e-{places}" if places else str(int(exact))


def filled_cells(sheet: Any) -> int:
    return sum(len(row) - row.count("") for row in sheet.iter_rows())


def check_sheet(name: str, sheet: Any) -> None:
    """Refuses a sheet with a stray cell far from its table, as every cell between takes memory."""
    area = sheet.height * sheet.width
    if area > SMALL_AREA and area > MOST_CELLS_PER_VALUE * filled_cells(sheet):
        raise too_spread(name, f"{area:,}")


def check_xlsx(name: str, file: IO[bytes], wanted: str | None) -> None:
    """Makes the check of `check_sheet` before any sheet is loaded, which could take gigabytes."""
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
