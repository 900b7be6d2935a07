"""A spreadsheet's last row may hold the sums of the others, and is then no sample."""

import re

import numpy as np

from bagwood.data.names import fold
from bagwood.data.parse.cells import as_text
from bagwood.data.parse.numbers import parse_numbers
from bagwood.data.source import CellBatch, MemoryPart, TableSource

_TOTAL = re.compile(r"(grand )?(totals?|totale|sum|summe|gesamt):?")


def without_totals(source: TableSource) -> TableSource:
    if len(source.parts) != 1 or not isinstance(part := source.parts[0], MemoryPart):
        return source
    if len(batch := part.batch) < 3 or not _ends_in_totals(batch):
        return source
    note = f"Left out {batch.place(len(batch) - 1)}, which holds totals."
    return source.with_parts([MemoryPart(batch.slice(0, -1))], notes=[*source.notes, note])


def _ends_in_totals(batch: CellBatch) -> bool:
    columns = list(batch.columns.values())[:200]
    titled = [cells for cells in columns if _TOTAL.fullmatch(fold(str(cells[-1].as_py())))]
    # A word that other rows have too is a level, and not the label of a totals row.
    if all(cells[:-1].index(cells[-1]).as_py() >= 0 for cells in map(as_text, titled)):
        return False
    for cells in columns:
        readings = [parse_numbers(as_text(cells), mark)[0] for mark in ".,"]
        if any(v[-1] and np.isclose(np.nansum(v[:-1]), v[-1], rtol=1e-3) for v in readings):
            return True
    return False
