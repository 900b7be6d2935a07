"""Settles each column's decimal mark or date order, from the best evidence that there is."""

from collections.abc import Mapping
from dataclasses import dataclass

from trainer.data.cells import BadCell
from trainer.data.dates import ORDERS
from trainer.data.numbers import UNSURE, Reading
from trainer.data.schema import Column
from trainer.errors import BagwoodError

MARKS = {".": ".", "point": ".", ",": ",", "comma": ","}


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

    def settle(self, found: Mapping[int, tuple[Column, Reading]]) -> dict[int, Column]:
        """In order: the user's word, the column's own cells, training, and the other columns.

        Training gives way to the other columns if they show that this file is written otherwise.
        """
        settled = {}
        for kind, given in (("number", MARKS.get(self.decimal or "")), ("date", self.date_order)):
            alike = {key: pair for key, pair in found.items() if pair[0].kind == kind}
            shown = {(c.style, r.style) for c, r in alike.values() if r.style not in ("", UNSURE)}
            styles = {style for _, style in shown}
            shared = styles.pop() if len(styles) == 1 else ""
            changed = any(before != now for before, now in shown)
            for key, (column, reading) in alike.items():
                own = "" if reading.style == UNSURE else reading.style
                trained = column.style if self._may_follow_training(column, reading) else ""
                inherited = (shared or trained) if changed else (trained or shared)
                style = given or own or inherited or self._default(column, reading)
                grouped = column.grouped or bool(reading.marks.replace(style, ""))
                settled[key] = column._replace(style=style, grouped=grouped)
        return settled

    def _may_follow_training(self, column: Column, reading: Reading) -> bool:
        """That training had 1.5 is no reason to take 1,234 for over a thousand."""
        if column.kind != "number" or reading.style != UNSURE or column.style in reading.marks:
            return True
        return column.grouped or (column.style == "," and self.commas_likely)

    def _default(self, column: Column, reading: Reading) -> str:
        if reading.style != UNSURE:
            return ""
        if column.kind == "number" and "," not in reading.example and not self.commas_likely:
            return "."
        raise BadCell(column.name, reading.example, "order" if column.kind == "date" else "decimal")
