"""A column's style is its decimal mark, or its order of day, month and year."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bagwood.data.parse.dates import parse_dates
from bagwood.data.parse.numbers import parse_numbers
from bagwood.data.schema import ORDERS, Column

IN_WORDS = {
    ".": "with a decimal point",
    ",": "with a decimal comma",
    "dmy": "day first",
    "mdy": "month first",
    "ymd": "year first",
}


def styles_of(column: Column) -> list[str]:
    """The styles that a column could have, with its own first."""
    styles = ORDERS if column.kind == "date" else (".", ",")
    return sorted(styles, key=lambda style: style != column.style)


def parse(
    column: Column, text: pa.Array, style: str
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Parses a column in one style. Returns the values, and which cells could not be read."""
    if column.kind == "date":
        return parse_dates(text, style or "dmy", column.first_year)
    return parse_numbers(text, style, column.unit)
