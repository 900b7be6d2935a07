"""A matplotlib figure that is laid out in inches, and the colours and axes that pictures share.

Placing measured text directly is several times quicker than matplotlib's layout engines.
"""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PolyCollection
from matplotlib.colors import Colormap, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import Affine2D
from numpy.typing import NDArray

from bagwood.report.drawing.text import FONT, LINE, SIZE, ticks, widest, width_of, wrapped

INK, FAINT, RULE, PALE, PAPER = "#1a1a1a", "#595959", "#d9d9d9", "#f2f3f5", "#ffffff"
BLUE, RED, ORANGE = "#0072b2", "#d55e00", "#e69f00"
"""From Okabe and Ito's palette for colour-blind readers."""
_OKABE_ITO = (RED, BLUE, "#009e73", ORANGE, "#cc79a7", "#56b4e9")
_TOL_MUTED = (
    *("#cc6677", "#332288", "#ddcc77", "#117733", "#88ccee"),
    *("#882255", "#44aa99", "#999933", "#aa4499", "#555555"),
)
MOST_COLOURS = len(_TOL_MUTED)
OTHER = "#bbbbbb"
DARK = {
    PAPER: "#16181c",
    PALE: "#24272d",
    RULE: "#3b3f46",
    OTHER: "#6b7078",
    FAINT: "#a9adb4",
    INK: "#e9eaec",
    BLUE: "#3d9be0",
    "#332288": "#8f7fe8",
    "#117733": "#3fa963",
    "#882255": "#c2558b",
    "#555555": "#999999",
}
"""What a page shows in place of these colours under a dark theme."""
MARKERS = "o^sDvP<X>*"
EDGE = 0.1
THIRD_PAGE, HALF_PAGE, WHOLE_PAGE = 3.65, 5.4, 11.0
Style = dict[str, Any]
Ticks = tuple[Sequence[float], Sequence[str]]
_PLAIN: Style = {"parse_math": False, "usetex": False, "family": FONT, "color": INK}


def palette(count: int) -> Sequence[str]:
    """Up to ten colours. No picture relies on them alone: a shape or a word goes with each."""
    return (_OKABE_ITO if count <= len(_OKABE_ITO) else _TOL_MUTED)[:count]


def tint(colour: Any, strength: Any) -> NDArray[np.float64]:
    """Make a colour translucent, to suit light and dark paper. A strength of 1 is solid."""
    rgb = np.asarray(to_rgb(colour) if isinstance(colour, str) else colour)
    alpha = np.asarray(strength, float)[..., None]
    return np.concatenate([np.broadcast_to(rgb, (*alpha.shape[:-1], 3)), alpha], axis=-1)


def class_fill(label: int, class_weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Colour a node by its class, more strongly if it is purer, but pale enough to write on."""
    count = len(class_weights)
    hue = palette(count)[label] if count <= MOST_COLOURS else BLUE
    return tint(hue, 0.05 + 0.4 * class_weights[label] / (class_weights.sum() or 1))


class Picture(Figure):
    """A figure with a title above `width` by `height` inches, measured from the bottom left."""

    def __init__(
        self, width: float, height: float, title: str, note: str = "", note_lines: int = 0
    ) -> None:
        width = max(width, 1.15 * width_of(title, SIZE + 1) + 2 * EDGE, 3.6 if note else 0.0)
        notes = wrapped(" ".join(note.split()), width - 2 * EDGE, SIZE - 1) if note else []
        whole = height + 0.42 + LINE * max(len(notes), note_lines)
        super().__init__(figsize=(width, whole), facecolor=PAPER)
        self.set_layout_engine("none")
        self.title = title
        self._extent = np.array([width, whole])
        self.inches = Affine2D().scale(1 / width, 1 / whole) + self.transFigure
        self.write(EDGE, whole - 0.17, title, size=SIZE + 1, weight="bold")
        for place, line in enumerate(notes):
            self.write(EDGE, whole - 0.37 - LINE * place, line, size=SIZE - 1, color=FAINT)

    def _repr_png_(self) -> bytes:
        """Let a notebook show the figure without pyplot."""
        self.savefig(content := io.BytesIO(), format="png")
        return content.getvalue()

    def write(self, x: float, y: float, text: str, **style: Any) -> Text:
        plain = {**_PLAIN, "size": SIZE, "va": "center_baseline", "transform": self.inches}
        return self.text(x, y, text, **{**plain, "zorder": 5, **style})

    def line(self, xs: Sequence[float], ys: Sequence[float], **style: Any) -> None:
        self.add_artist(Line2D(xs, ys, transform=self.inches, **style))

    def boxes(self, boxes: Sequence[Sequence[float]], colours: Any, **style: Any) -> None:
        """Draw rectangles, each given by its left, bottom, width and height."""
        corners = [[(x, y), (x + w, y), (x + w, y + h), (x, y + h)] for x, y, w, h in boxes]
        style = {"linewidths": 0, "zorder": 3, "facecolors": colours, **style}
        self.add_artist(PolyCollection(corners, transform=self.inches, **style))

    def panel(self, left: float, bottom: float, width: float, height: float) -> Axes:
        box = np.array([left, bottom, width, height]) / np.tile(self._extent, 2)
        axes = self.add_axes(tuple(box), facecolor="none")
        for side, spine in axes.spines.items():
            spine.set(visible=side in ("left", "bottom"), color=FAINT, linewidth=0.7)
        return axes

    def image_axes(self) -> Axes:
        """Add invisible axes over the whole figure, in inches, on which to place images."""
        axes = self.add_axes((0, 0, 1, 1), xlim=(0, self._extent[0]), ylim=(0, self._extent[1]))
        axes.set_axis_off()
        axes.set_autoscale_on(False)
        return axes

    def draw_legend(self, x: float, top: float, entries: Sequence[tuple[str, Style]]) -> None:
        """Draw a legend below `top`. An entry is a label and the style of its line or marker."""
        for place, (label, style) in enumerate(entries):
            y = top - 0.1 - 0.2 * place
            xs = [x + 0.12] if "marker" in style else [x, x + 0.24]
            self.line(xs, [y] * len(xs), solid_capstyle="butt", **style)
            self.write(x + 0.31, y, label)

    def scale_bar(
        self, box: Sequence[float], colours: Colormap, low: float, high: float, label: str
    ) -> None:
        """Draw a colour scale. It needs `scale_bar_width` inches from the left of `box`."""
        axes = self.panel(*box)
        draw_image(axes, colours(np.linspace(1, 0, 64)[:, None]), (0, 1, low, high))
        axes.set_xticks([])
        axes.spines[:].set_visible(True)
        axes.yaxis.tick_right()
        axes.yaxis.set_label_position("right")
        label_axis(axes.yaxis, label, ticks(low, high, 5))


def scale_bar_width(low: float, high: float) -> float:
    return 0.55 + widest(ticks(low, high, 5)[1])


def margin_for(labels: Sequence[str]) -> float:
    """The room beside an axis for these tick labels and the axis's own."""
    return EDGE + 0.36 + widest(labels)


def label_axis(axis: Axis, label: str, marks: Ticks, **style: Any) -> None:
    axis.set_ticks(list(marks[0]), list(marks[1]), size=SIZE, **_PLAIN, **style)
    axis.set_tick_params(length=2.5, width=0.7, color=FAINT, pad=3)
    axis.set_label_text(label, size=SIZE, **_PLAIN)


def draw_image(axes: Axes, colours: NDArray[Any], extent: Sequence[float], **style: Any) -> None:
    """Draw colours of shape (row, column, channel) between left, right, bottom and top."""
    style = {"interpolation": "none", "aspect": "auto", "origin": "upper", **style}
    axes.imshow(np.clip(colours, 0, 1), extent=(*extent,), **style)  # type: ignore[arg-type]


def greys(pixels: NDArray[Any], shape: tuple[int, int]) -> NDArray[np.float64]:
    """Shade images as (image, row, column, channel), with the highest value black."""
    values = pixels.astype(np.float64)
    finite = values[np.isfinite(values)]
    low, span = (finite.min(), np.ptp(finite) or 1) if finite.size else (0, 1)
    ink = np.nan_to_num((values - low) / span, posinf=1, neginf=0)
    return (1 - ink).reshape(-1, *shape, 1).repeat(3, axis=-1)


def fit_in(shape: tuple[int, int], inches: float) -> tuple[float, float]:
    """The width and height of an image whose longer side is that long."""
    return inches * shape[1] / max(shape), inches * shape[0] / max(shape)
