"""A table whose cells are already formatted, for a page or for the terminal."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReportTable:
    caption: str
    header: list[str]
    rows: list[list[str]]
    numeric: range = range(1, 99)
    """The columns that are set flush right."""
