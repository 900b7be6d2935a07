"""Settles each training column's decimal mark or date order, from the best evidence."""

from collections.abc import Mapping
from dataclasses import dataclass

from bagwood.data.cells import BadCell
from bagwood.data.dates import ORDERS
from bagwood.data.numbers import UNSURE, Reading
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
class Styles:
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

    def settle(self, found: Mapping[int, tuple[Column, Reading]]) -> dict[int, Column]:
        """In order: the user's word, the column's own cells, and the other columns."""
        settled = {}
        for kind in ("number", "date"):
            alike = {key: pair for key, pair in found.items() if pair[0].kind == kind}
            styles = {reading.style for _, reading in alike.values()} - {"", UNSURE}
            shared = styles.pop() if len(styles) == 1 else ""
            for key, (column, reading) in alike.items():
                own = "" if reading.style == UNSURE else reading.style
                style = self.given(column) or own or shared or self._default(column, reading)
                grouped = bool(reading.marks.replace(style, ""))
                settled[key] = column._replace(style=style, grouped=grouped)
        return settled

    def _default(self, column: Column, reading: Reading) -> str:
        if reading.style != UNSURE:
            return ""
        if column.kind == "number" and "," not in reading.example and not self.commas_likely:
            return "."
        raise BadCell(column.name, reading.example, "order" if column.kind == "date" else "decimal")
