"""Settles each training column's decimal mark or date order, from the best evidence."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bagwood.data.parse.cells import BadCell
from bagwood.data.parse.dates import ORDERS, parse_dates
from bagwood.data.parse.numbers import UNSURE, ParseResult, parse_numbers
from bagwood.data.schema import Column
from bagwood.errors import BagwoodError

MARKS = {".": ".", "point": ".", ",": ",", "comma": ","}
IN_WORDS = {
    ".": "with a decimal point",
    ",": "with a decimal comma",
    "dmy": "day first",
    "mdy": "month first",
    "ymd": "year first",
}


@dataclass(frozen=True)
class StyleOptions:
    """What the user said, and what the file's layout suggests."""

    decimal: str | None = None
    date_order: str | None = None
    commas_likely: bool = False

    def __post_init__(self) -> None:
        if self.decimal is not None and self.decimal not in MARKS:
            raise BagwoodError(f"--decimal is point or comma, not {self.decimal!r}.")
        if self.date_order is not None and self.date_order not in ORDERS:
            raise BagwoodError(f"--date-order is dmy, mdy or ymd, not {self.date_order!r}.")

    def given(self, column: Column) -> str:
        return (self.date_order if column.kind == "date" else MARKS.get(self.decimal or "")) or ""

    def settle(self, found: Mapping[int, tuple[Column, ParseResult]]) -> dict[int, Column]:
        """In order: the user's word, the column's own cells, and the other columns."""
        settled = {}
        for kind in ("number", "date"):
            alike = {key: pair for key, pair in found.items() if pair[0].kind == kind}
            styles = {parsed.style for _, parsed in alike.values()} - {"", UNSURE}
            shared = styles.pop() if len(styles) == 1 else ""
            for key, (column, parsed) in alike.items():
                own = "" if parsed.style == UNSURE else parsed.style
                style = self.given(column) or own or shared or self._default(column, parsed)
                grouped = bool(parsed.marks.replace(style, ""))
                settled[key] = column._replace(style=style, grouped=grouped)
        return settled

    def _default(self, column: Column, parsed: ParseResult) -> str:
        if parsed.style != UNSURE:
            return ""
        if column.kind == "number" and "," not in parsed.example and not self.commas_likely:
            return "."
        raise BadCell(column.name, parsed.example, "order" if column.kind == "date" else "decimal")


def styles_of(column: Column) -> list[str]:
    """The usual one comes first."""
    styles = ORDERS if column.kind == "date" else (".", ",")
    return sorted(styles, key=lambda style: style != column.style)


def parse(
    column: Column, text: pa.Array, style: str
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The values, and which cells cannot be read in that style."""
    if column.kind == "date":
        return parse_dates(text, style or "dmy", column.first_year)
    return parse_numbers(text, style, column.unit)
