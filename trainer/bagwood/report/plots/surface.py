"""A model's answers over the first two principal components."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, to_rgb
from numpy.typing import NDArray

from bagwood.errors import BagwoodError
from bagwood.report.plots import canvas
from bagwood.report.plots.canvas import (
    BLUE,
    INK,
    MARKERS,
    OTHER,
    RED,
    Picture,
    Style,
    mark,
    show,
    tint,
)
from bagwood.report.plots.lettering import counted, fitted, padded, ticks, widest, width_of
from bagwood.report.plots.projection import fit_plane, points_of, sample_of
from bagwood.report.plots.surface_grid import Landscape, steps_for, survey
from bagwood.report.subject import Subject
from bagwood.store.picture_data import Plane, Points

_SIDE, _LEFT, _BOTTOM = 3.5, 0.7, 0.5
_KEY = _LEFT + _SIDE + 0.15
_STRONGEST, _PALEST = 0.45, 0.15
_MOST_POINTS = 600
_HALF: Style = {"color": INK, "linewidth": 0.9}


def plot_surface(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    limits: tuple[float, float] | None = None,
    trees: int | None = None,
    image_shape: tuple[int, int] | None = None,
    title: str = "Decision surface",
) -> Picture:
    """Asks the model about a grid on the plane of `X`, or of the run's training rows.

    `limits` bounds both axes. `trees` uses only the first so many.
    """
    subject = Subject.of(model, X, y, image_shape)
    plane, points = _plane_and_points(subject)
    if limits and not limits[0] < limits[1]:
        raise BagwoodError(f"limits are a low and a high value, such as (-5, 5), not {limits}.")
    bounds = np.array([limits, limits], float) if limits else plane.bounds
    part, schema = subject.first(trees), subject.schema
    land = survey(part, plane, bounds, steps_for(part))
    note = f"The model's answer with all other components at zero. {subject.about(part)}"
    if len(points.truth):
        rows = counted(len(points.truth), "row" if subject.given else "training row")
        note += f" Points: {rows}, by their true {'class' if schema.n_classes else 'value'}."
    if not schema.n_classes:
        picture, axes = _values(land, points, schema.target, title, note)
    else:
        picture, axes = _classes(land, points, schema.classes, title, note)
    axes.set(xlim=bounds[0], ylim=bounds[1])
    axes.spines[:].set_visible(True)
    for place, axis in enumerate((axes.xaxis, axes.yaxis)):
        words = f"Principal component {place + 1} ({plane.explained[place]:.1%} of variance)"
        mark(axis, words, ticks(*bounds[place]))
    return picture


def _plane_and_points(subject: Subject) -> tuple[Plane, Points]:
    if subject.given:
        X, truth = sample_of(subject.given)
        plane = fit_plane(X, subject.schema, bool(subject.image_shape))
        if plane is None:
            raise BagwoodError("A surface needs rows that vary in at least two directions.")
        points = points_of(plane, X, truth, _MOST_POINTS)
    elif plane := subject.exhibits.plane:
        points = subject.exhibits.points or Points(np.empty((0, 2)), np.empty(0, np.int32))
    else:
        raise BagwoodError("This model keeps no principal components; pass X and y.")
    known = ~np.isnan(points.truth)
    return plane, Points(points.position[known], points.truth[known])


def _paint(picture: Picture, land: Landscape, colours: NDArray[Any]) -> Axes:
    axes = picture.panel(_LEFT, _BOTTOM, _SIDE, _SIDE)
    dx, dy = (land.xs[1] - land.xs[0]) / 2, (land.ys[1] - land.ys[0]) / 2
    extent = land.xs[0] - dx, land.xs[-1] + dx, land.ys[0] - dy, land.ys[-1] + dy
    show(axes, colours[::-1], extent)
    return axes


def _values(
    land: Landscape, points: Points, target: str, title: str, note: str
) -> tuple[Picture, Axes]:
    low, high = padded(land.answer.min(), land.answer.max(), 0)
    if len(points.truth):  # A few extreme rows should not wash out the surface.
        usual = np.quantile(points.truth, [0.02, 0.98])
        low, high = min(low, usual[0]), max(high, usual[1])
    picture = Picture(_KEY + canvas.scale_bar_width(low, high), _BOTTOM + _SIDE, title, note)
    colours = colormaps["viridis"]
    axes = _paint(picture, land, colours((land.answer - low) / (high - low)))
    fills = colours((points.truth - low) / (high - low))
    across, up = points.position.T
    axes.scatter(across, up, s=16, c=fills, edgecolors="white", linewidths=0.5)
    picture.scale_bar((_KEY, _BOTTOM, 0.14, _SIDE), colours, low, high, fitted(target, _SIDE))
    return picture, axes


def _classes(
    land: Landscape, points: Points, classes: tuple[Any, ...], title: str, note: str
) -> tuple[Picture, Axes]:
    count = len(classes)
    area = np.bincount(land.answer.ravel(), minlength=count)
    by_area = np.lexsort((-np.bincount(points.truth, minlength=count)[:count], -area))
    coloured = np.sort(by_area[: canvas.MOST_COLOURS]).tolist()
    size = 6.0 if len(points.truth) <= 150 else 4.4
    edge: Style = {"markeredgecolor": "white", "markeredgewidth": 0.4, "linestyle": "none"}
    groups = [
        (fitted(classes[label], 1.8), points.truth == label, {"color": colour, "marker": marker})
        for label, colour, marker in zip(
            coloured, canvas.palette(len(coloured)), MARKERS, strict=False
        )
    ]
    rest = ~np.isin(points.truth, coloured)
    if count > len(coloured) or rest.any():
        groups.append(("other", rest, {"color": "#888888", "marker": "."}))
    entries = [(name, {**style, **edge, "markersize": 7}) for name, _, style in groups]
    entries.append(("p = 0.5", _HALF))
    width = _KEY + max(0.41 + widest(name for name, _ in entries), 1.0)
    if count != 2:
        note += " Colour: the likeliest class, paler where it is less likely."
    picture = Picture(width, _BOTTOM + _SIDE, title, note)

    if count == 2:
        ends: list[Any] = [tint(RED, _STRONGEST), (1, 1, 1), tint(BLUE, _STRONGEST)]
        colours = LinearSegmentedColormap.from_list("probability", ends)
        second = np.where(land.answer == 1, land.share, 1 - land.share)
        axes = _paint(picture, land, colours(second))
        label = f"Probability of {fitted(classes[1], 1.6)}"
        picture.scale_bar((_KEY + 0.05, _BOTTOM, 0.14, _SIDE - 0.95), colours, 0, 1, label)
        lines = land.contours(second, 0.5)
    else:
        hues = np.tile(to_rgb(OTHER), (count, 1))
        hues[coloured] = [to_rgb(colour) for colour in canvas.palette(len(coloured))]
        fills = tint(hues[land.answer], _PALEST + (_STRONGEST - _PALEST) * land.share)
        axes = _paint(picture, land, land.outlined(fills))
        _name_regions(picture, land, {k: classes[k] for k in by_area[:40].tolist() if area[k]})
        lines = land.half_contours()
    axes.add_collection(LineCollection(lines, zorder=3, **_HALF))
    for _, members, style in reversed(groups):
        axes.plot(*points.position[members].T, markersize=size, **style, **edge)
    picture.key(_KEY, _BOTTOM + _SIDE, entries)
    return picture, axes


def _name_regions(picture: Picture, land: Landscape, labels: dict[int, Any]) -> None:
    """Largest first, leaving out a name that would touch another or the frame."""
    taken: list[tuple[float, float, float]] = []
    plate = {"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 1.5}
    for label, name in labels.items():
        x, y, depth = land.heartland(label)
        text = fitted(name, 1.0)
        across = float(np.interp(x, land.xs[[0, -1]], (0, _SIDE)))
        up = float(np.interp(y, land.ys[[0, -1]], (0, _SIDE)))
        half = width_of(text) / 2 + 0.05
        if (
            depth * _SIDE / len(land.xs) >= 0.06
            and half <= across <= _SIDE - half
            and all(abs(across - a) > half + h or abs(up - u) > 0.2 for a, u, h in taken)
        ):
            taken.append((across, up, half))
            picture.write(_LEFT + across, _BOTTOM + up, text, ha="center", bbox=plate)
