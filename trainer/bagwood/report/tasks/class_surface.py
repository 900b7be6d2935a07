"""A classifier's decision surface, with a coloured region for each class."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, to_rgb
from numpy.typing import NDArray

from bagwood.report.drawing import canvas
from bagwood.report.drawing.canvas import (
    BLUE,
    INK,
    MARKERS,
    OTHER,
    PAPER,
    RED,
    Picture,
    Style,
    tint,
)
from bagwood.report.drawing.surface_grid import BOTTOM, LEFT, LEGEND_LEFT, SIDE, SurfaceGrid
from bagwood.report.drawing.text import shortened_apart, widest, width_of
from bagwood.report.inputs import features_of
from bagwood.store.picture_data import PlanePoints
from bagwood.tasks.classification import Classification, leaf_shares
from bagwood.trees import TreeBlock

_STRONGEST, _PALEST = 0.45, 0.15
_OUTLINE_STEPS = 300
_HALF: Style = {"color": INK, "linewidth": 0.9}


@dataclass(frozen=True)
class ClassRegions:
    """The class that a model predicts in each cell of a grid."""

    xs: NDArray[np.float64]
    ys: NDArray[np.float64]
    answer: NDArray[Any]
    """The likeliest class, as (y, x)."""
    share: NDArray[np.float64]
    """That class's probability, as (y, x)."""

    def half_contours(self) -> list[NDArray[np.float64]]:
        """Lines of (x, y) on which some class has a probability of 0.5."""
        sure = self.share > 0.5
        others = np.minimum(1 - self.share, 0.5 - 1e-9)
        return [
            line
            for label in np.unique(self.answer[sure])
            for line in self.contours(np.where(self.answer == label, self.share, others), 0.5)
        ]

    def outlined(self, colours: NDArray[Any]) -> NDArray[Any]:
        """The cells' colours, enlarged, with a fine gap wherever the class changes."""
        zoom = -(-_OUTLINE_STEPS // len(self.xs))
        answer, colours = (a.repeat(zoom, 0).repeat(zoom, 1) for a in (self.answer, colours))
        colours[1:][answer[1:] != answer[:-1]] = 0
        colours[:, 1:][answer[:, 1:] != answer[:, :-1]] = 0
        return colours

    def contours(self, heights: NDArray[Any], level: float) -> list[Any]:
        return list(contour_generator(self.xs, self.ys, heights, line_type="Separate").lines(level))

    def innermost_point(self, label: int) -> tuple[float, float, int]:
        """The point deepest inside a class's region, and how many cells deep it is."""
        inside, depth = np.pad(self.answer == label, 1), 0
        while True:
            across = inside[:, :-2] & inside[:, 1:-1] & inside[:, 2:]
            core = np.pad(across[:-2] & across[1:-1] & across[2:], 1)
            if not core.any():
                break
            inside, depth = core, depth + 1
        cells = np.argwhere(inside) - 1
        row, column = cells[len(cells) // 2]
        return float(self.xs[column]), float(self.ys[row]), depth


def class_regions(grid: SurfaceGrid) -> ClassRegions:
    model, manifest = grid.model, grid.model.manifest
    alone = TreeBlock.of([model.tree(0)]) if model.n_trees == 1 else None
    router = alone and manifest.settings.learner.router(alone)

    def likeliest(rows: NDArray[Any]) -> NDArray[np.float64]:
        if alone and router:  # One tree's vote is all or nothing, and its leaves say more.
            tally = Classification(manifest.schema.n_classes, soft=True).tally(len(rows))
            tally.add_leaves(router.leaves(features_of(model, rows)), leaf_shares(alone))
        else:
            tally = model.tally(rows)
        shares = tally.shares
        return np.column_stack([shares.argmax(axis=1), shares.max(axis=1)])

    found = grid.evaluate(likeliest)
    return ClassRegions(grid.xs, grid.ys, found[..., 0].astype(np.int64), found[..., 1])


def draw_class_surface(
    grid: SurfaceGrid, points: PlanePoints, title: str, note: str
) -> tuple[Picture, Axes]:
    regions, classes = class_regions(grid), grid.model.manifest.schema.classes
    count, names = len(classes), shortened_apart(classes, 1.6)
    area = np.bincount(regions.answer.ravel(), minlength=count)
    by_area = np.lexsort((-np.bincount(points.truth, minlength=count)[:count], -area))
    coloured = np.sort(by_area[: canvas.MOST_COLOURS]).tolist()
    size = 6.0 if len(points.truth) <= 150 else 4.4
    edge: Style = {"markeredgecolor": PAPER, "markeredgewidth": 0.4, "linestyle": "none"}
    groups = [
        (names[label], points.truth == label, {"color": colour, "marker": marker})
        for label, colour, marker in zip(
            coloured, canvas.palette(len(coloured)), MARKERS, strict=False
        )
    ]
    rest = ~np.isin(points.truth, coloured)
    if count > len(coloured) or rest.any():
        groups.append(("other", rest, {"color": "#888888", "marker": "."}))
    entries = [(name, {**style, **edge, "markersize": 7}) for name, _, style in groups]
    entries.append(("p = 0.5", _HALF))
    width = LEGEND_LEFT + max(0.41 + widest(name for name, _ in entries), 1.0)
    if count != 2:
        note += " Colour: the likeliest class, fainter where it is less likely."
    picture = Picture(width, BOTTOM + SIDE, title, note)

    if count == 2:
        strengths = np.linspace(0, _STRONGEST, 128)
        colours = ListedColormap(
            np.concatenate([tint(RED, strengths[::-1]), tint(BLUE, strengths)])
        )
        second = np.where(regions.answer == 1, regions.share, 1 - regions.share)
        axes = grid.paint(picture, colours(second))
        label = f"Probability of {names[1]}"
        picture.scale_bar((LEGEND_LEFT + 0.05, BOTTOM, 0.14, SIDE - 0.95), colours, 0, 1, label)
        lines = regions.contours(second, 0.5)
    else:
        hues = np.tile(to_rgb(OTHER), (count, 1))
        hues[coloured] = [to_rgb(colour) for colour in canvas.palette(len(coloured))]
        fills = tint(hues[regions.answer], _PALEST + (_STRONGEST - _PALEST) * regions.share)
        axes = grid.paint(picture, regions.outlined(fills))
        plates = shortened_apart(classes, 1.0)
        _name_regions(picture, regions, {k: plates[k] for k in by_area[:40].tolist() if area[k]})
        lines = regions.half_contours()
    axes.add_collection(LineCollection(lines, zorder=3, **_HALF))
    for _, members, style in reversed(groups):
        axes.plot(*points.position[members].T, markersize=size, **style, **edge)
    picture.draw_legend(LEGEND_LEFT, BOTTOM + SIDE, entries)
    return picture, axes


def _name_regions(picture: Picture, regions: ClassRegions, labels: dict[int, str]) -> None:
    """Name the regions in the order given, except where a name would touch another or the frame."""
    taken: list[tuple[float, float, float]] = []
    plate = {"facecolor": PAPER, "alpha": 0.85, "linewidth": 0, "pad": 1.5}
    for label, text in labels.items():
        x, y, depth = regions.innermost_point(label)
        across = float(np.interp(x, regions.xs[[0, -1]], (0, SIDE)))
        up = float(np.interp(y, regions.ys[[0, -1]], (0, SIDE)))
        half = width_of(text) / 2 + 0.05
        if (
            depth * SIDE / len(regions.xs) >= 0.06
            and half <= across <= SIDE - half
            and all(abs(across - a) > half + h or abs(up - u) > 0.2 for a, u, h in taken)
        ):
            taken.append((across, up, half))
            picture.write(LEFT + across, BOTTOM + up, text, ha="center", bbox=plate)
