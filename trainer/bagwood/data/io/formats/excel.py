"""Workbooks. Formulas are read as their stored results."""

from collections.abc import Sequence
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from bagwood.data.io.formats.header import SAMPLE_ROWS, find_header
from bagwood.data.io.formats.sheet_size import check_sheet, check_xlsx, filled_cells, too_spread
from bagwood.data.io.location import FileLocation
from bagwood.data.names import find_names, listed
from bagwood.data.options import ReadOptions
from bagwood.data.parse.cells import MISSING
from bagwood.data.parse.numbers import UNSURE, parse_numbers, read_numbers
from bagwood.data.source import MemoryPart, RowBatch, TableSource
from bagwood.errors import BagwoodError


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
    header = find_header(location.name, sample, options)
    kept = [i for i in range(header.first, len(rows)) if _has_values(rows[i])]
    columns = {p: _column([rows[i][p] for i in kept]) for p in range(len(header.names))}
    lines = np.array(kept, np.int64) + sheet.start[0] + 1
    return TableSource(
        name=location.name,
        names=header.names,
        named=header.named,
        parts=[MemoryPart(RowBatch(columns, f"{location.name}, row", lines))],
        has_row_names=header.has_row_names,
        notes=notes + header.notes,
    )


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
