"""The messages about a cell that cannot be read. The fix depends on how the data came."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from bagwood.data.parse.cells import BadCell
from bagwood.data.source import CellBatch, TableSource
from bagwood.errors import BagwoodError

Advice = Mapping[str, str]

FAULTS = {
    "number": "is not a number, unlike the rest of the column",
    "date": "is not a date like the rest of the column",
    "decimal": "could have a decimal mark or a thousands mark",
    "order": "is a date that can be read in more than one order of day, month and year",
    "year": "has a two-digit year, and the column does not show which century it is in",
    "mixed numbers": "is not a number with the same decimal mark as the rest of the column",
    "mixed dates": "is not a date in the same order of day and month as the rest of the column",
    "unsure number": "is one number with training's decimal mark, and another with that of "
    "other cells",
    "unsure date": (
        "is one date in training's order of day and month, and another in the order that other "
        "cells have"
    ),
    "scale": "may be a spreadsheet's fraction, where training had percentages or times as text",
}
FOR_NEW_FILES: Advice = {
    "number": "Correct or empty that cell.",
    "date": "Correct or empty that cell.",
    "decimal": "Give --decimal point or --decimal comma.",
    "order": "Give --date-order dmy, mdy or ymd.",
    "year": "Write the years with four digits.",
    "mixed numbers": "Write the whole column in one way.",
    "mixed dates": "Write the whole column in one way.",
    "unsure number": "Correct those cells, or give --decimal point or --decimal comma.",
    "unsure date": "Correct those cells, or give --date-order dmy, mdy or ymd.",
    "scale": "Write the column as in training, with % or as hours:minutes.",
}
FOR_TRAINING_FILES: Advice = {
    **FOR_NEW_FILES,
    "number": "Correct or empty that cell, or name the column in --categorical or --drop.",
    "date": "Correct or empty that cell, or name the column in --categorical or --drop.",
    "order": "Give --date-order dmy, mdy or ymd; if it is no date, name it in --categorical.",
    "mixed numbers": "Write the whole column in one way, or name it in --categorical or --drop.",
    "mixed dates": "Write the whole column in one way, or name it in --categorical or --drop.",
    "year": "Write the years with four digits, or name the column in --categorical or --drop.",
}
FOR_TARGETS: Advice = {
    **FOR_NEW_FILES,
    "number": "Correct or empty that cell; if these are classes, give --task classification.",
}
FOR_ARRAYS: Advice = {
    **FOR_NEW_FILES,
    "number": "Correct that cell, or train with the column as astype('category').",
    "date": "Correct that cell, or train with the column as astype('category').",
    "decimal": "Convert the column to numbers first.",
    "order": "Convert the column with pandas.to_datetime and its format first.",
    "unsure number": "Convert the column to numbers first.",
    "unsure date": "Convert the column with pandas.to_datetime and its format first.",
}


def explain(
    cell: BadCell, position: int, batches: Iterable[CellBatch], advice: Advice
) -> BagwoodError:
    """Makes the error for a bad cell, which is looked for in `batches` to name its line."""
    place = next(filter(None, (batch.place_of(position, cell.value) for batch in batches)), None)
    value = cell.value if len(cell.value) <= 60 else cell.value[:60] + "..."
    return BagwoodError(
        f"{f'{place}, column' if place else 'Column'} {cell.column!r}: "
        f"{value!r} {FAULTS[cell.fault]}. {advice[cell.fault]}"
    )


@contextmanager
def explained(source: TableSource, advice: Advice, position: int | None = None) -> Iterator[None]:
    """Explains any `BadCell`. Without a `position`, its column is found by name."""
    try:
        yield
    except BadCell as cell:
        position = source.names.index(cell.column) if position is None else position
        raise explain(cell, position, source.batches([position]), advice) from None
