"""A small chart. It fits a phone, and three fit across a page with their axes level."""

from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.axes import Axes

from bagwood.report.drawing.canvas import (
    EDGE,
    FAINT,
    RULE,
    THIRD_PAGE,
    Picture,
    Style,
    Ticks,
    label_axis,
    margin_for,
)
from bagwood.report.drawing.text import shortened, ticks, ticks_across, widest

DOTTED: Style = {"color": FAINT, "linestyle": ":", "linewidth": 1.2}
_BOTTOM, _ENTRY = 0.5, 0.2


class Scale(NamedTuple):
    """One axis of a chart."""

    label: str
    low: float
    high: float
    unit: str = ""
    marks: Ticks | None = None
    """By default, round values."""


def chart(
    title: str,
    note: str,
    x: Scale,
    y: Scale,
    legend: Sequence[tuple[str, Style]] = (),
    height: float = 2.5,
    note_lines: int = 2,
) -> tuple[Picture, Axes]:
    """Make a picture with empty axes, and the legend below them."""
    up = y.marks or ticks(y.low, y.high, 6, y.unit)
    left, bottom = (
        margin_for(up[1]) - 0.25 * (not y.label),
        _BOTTOM + _ENTRY * len(legend) + 0.05 * bool(legend),
    )
    overhang = max(0.2, widest(ticks(x.low, x.high)[1]) / 2)
    across = x.marks or ticks_across(x.low, x.high, THIRD_PAGE - left - overhang, x.unit)
    width = THIRD_PAGE - left - max(EDGE, widest(across[1]) / 2 + 0.02)
    picture = Picture(THIRD_PAGE, bottom + height, title, note, note_lines)
    picture.draw_legend(EDGE, _ENTRY * len(legend) + 0.03, legend)
    axes = picture.panel(left, bottom, width, height)
    axes.grid(axis="y", color=RULE, linewidth=0.5)
    label_axis(axes.xaxis, shortened(x.label, width), across)
    label_axis(axes.yaxis, shortened(y.label, height + 0.3), up)
    # Matplotlib would measure every tick's label again to place these.
    axes.xaxis.set_label_coords(left + width / 2, bottom - 0.27, picture.inches)
    axes.yaxis.set_label_coords(EDGE + 0.17, bottom + height / 2, picture.inches)
    axes.set(xlim=(x.low, x.high), ylim=(y.low, y.high), axisbelow=True)
    return picture, axes
