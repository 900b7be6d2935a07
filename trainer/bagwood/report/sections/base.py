"""What a part of a report is made of. All its text is plain, and is escaped on the page."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bagwood.report.drawing.canvas import Picture
from bagwood.report.table import Measure, ReportTable


@dataclass(frozen=True)
class Listing:
    """Text in a fixed-width font."""

    lines: list[str]


@dataclass(frozen=True)
class Folded:
    """Blocks that a reader opens with a click. They are always printed."""

    summary: str
    blocks: "list[Block]"


Block = str | dict[str, str] | Sequence[Picture | ReportTable] | Listing | Folded
"""A paragraph, names with their values, pictures and tables side by side, or one of the above."""


@dataclass(frozen=True)
class Headline:
    """Up to four scores for the top of the page, and which rows they are of."""

    measures: list[Measure]
    note: str


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]
    findings: list[str] = field(default_factory=list)
    """A sentence or two for the top of the page."""
    cautions: list[str] = field(default_factory=list)
    """What a reader must know before trusting the scores. These go to the top too."""
    headline: Headline | None = None
