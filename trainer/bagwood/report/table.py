"""Tables and scores that are already formatted, for a page or for the terminal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

_PHONE_CHARACTERS = 56
_CELL_GAP = 2


class Noted(NamedTuple):
    """A cell with a fainter second line, such as a score above its interval."""

    text: str
    note: str


class Measure(NamedTuple):
    """One score of a model on some rows."""

    name: str
    meaning: str
    value: str
    interval: str = ""
    baseline: str = ""
    """The score of an answer that ignores the columns."""
    leads: bool = False
    """Whether it is one of the few at the top of the page."""


@dataclass(frozen=True)
class ReportTable:
    caption: str
    header: list[str]
    rows: Sequence[Sequence[str | Noted]]
    numeric: range = range(1, 99)
    """The columns that are set flush right."""

    @property
    def fits_phone(self) -> bool:
        """Whether the columns fit side by side on a phone, once their words are wrapped."""
        width = 0
        for place, cells in enumerate(zip(self.header, *self.rows, strict=True)):
            texts = (cell.text if isinstance(cell, Noted) else cell for cell in cells)
            longest = max((len(word) for text in texts for word in text.split()), default=0)
            width += _CELL_GAP + (longest if place in self.numeric else 12)
        return width <= _PHONE_CHARACTERS
