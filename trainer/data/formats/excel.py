"""Workbooks. Formulas are read as their stored results."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from trainer.data.cells import MISSING
from trainer.data.formats.header import SAMPLE_ROWS, find_layout
from trainer.data.location import Location
from trainer.data.names import find_names, listed
from trainer.data.source import Batch, HeldPart, ReadOptions, Source
from trainer.errors import BagwoodError


def open_source(location: Location, options: ReadOptions) -> Source:
    with location.open() as file:
        sheet, notes = _choose_sheet(CalamineWorkbook.from_filelike(file), location, options.sheet)
        rows = sheet.to_python(skip_empty_area=True)
    sample = [[_text(cell) for cell in row] for row in rows[:SAMPLE_ROWS]]
    layout = find_layout(location.name, sample, options.header)
    kept = [i for i in range(layout.first, len(rows)) if any(_text(c).strip() for c in rows[i])]
    columns = {p: _column([rows[i][p] for i in kept]) for p in range(len(layout.names))}
    lines = np.array(kept, np.int64) + sheet.start[0] + 1
    return Source(
        name=location.name,
        names=layout.names,
        named=layout.named,
        parts=[HeldPart(Batch(columns, f"{location.name}, row", lines))],
        has_row_names=layout.has_row_names,
        notes=notes + layout.notes,
    )


def _choose_sheet(book: Any, location: Location, wanted: str | None) -> tuple[Any, list[str]]:
    if wanted is not None:
        (position,) = find_names([wanted], book.sheet_names)
        if position is None:
            raise BagwoodError(
                f"{location.name} has no sheet {wanted!r}, only {listed(book.sheet_names, 20)}."
            )
        return book.get_sheet_by_index(position, load_merged_cells=False), []
    sheets = [
        book.get_sheet_by_name(about.name, load_merged_cells=False)
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    ]
    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    note = f"Read the sheet {largest.name!r}, the largest of {len(sheets)} (--sheet overrides)."
    return largest, [note] if len(sheets) > 1 else []


def _text(cell: Any) -> str:
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, date) else str(cell)


def _column(cells: Sequence[Any]) -> pa.Array:
    """Numbers stay typed where they can, so that no decimal mark has to be guessed."""
    values = [None if isinstance(cell, str) and cell.strip() in MISSING else cell for cell in cells]
    kinds = set(map(type, values)) - {type(None)}
    if kinds and kinds <= {int, float}:
        whole = all(value % 1 == 0 and abs(value) < 2**53 for value in filter(None, values))
        kind = int if whole else float  # As a float, a long identifier is written 1.2e+12.
        return pa.array([None if value is None else kind(value) for value in values])
    return pa.array([_text(cell) for cell in cells], pa.string())
