"""The grid of a decision surface, whose cells are rows on the plane of two principal components."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from bagwood.predict.model import Model
from bagwood.report.drawing.canvas import Picture, draw_image
from bagwood.report.drawing.projection import restore
from bagwood.report.inputs import row_slices
from bagwood.store.picture_data import PcaPlane

SIDE, LEFT, BOTTOM = 3.5, 0.7, 0.5
"""The size and the place of the square surface in its picture, in inches."""
LEGEND_LEFT = LEFT + SIDE + 0.15
_FEWEST_STEPS, _MOST_STEPS = 40, 300
_TILE_CELLS = 2**21


class SurfaceGrid:
    """A square grid within `bounds`. It is coarser for a model that is slower to predict."""

    def __init__(self, model: Model, plane: PcaPlane, bounds: NDArray[Any]) -> None:
        self.model, self.plane, manifest = model, plane, model.manifest
        cost = manifest.n_features * (2 if manifest.settings.image else 1) + min(model.n_trees, 200)
        steps = int(np.clip(np.sqrt(2**22 / cost), _FEWEST_STEPS, _MOST_STEPS))
        self.xs, self.ys = (np.linspace(low, high, steps) for low, high in bounds)

    def evaluate(self, answer: Callable[[NDArray[Any]], NDArray[Any]]) -> NDArray[Any]:
        """Apply a function of raw rows to every cell. The first axes of the result are (y, x)."""
        plane, manifest, schema = self.plane, self.model.manifest, self.model.manifest.schema
        cells = np.stack(np.meshgrid(self.xs, self.ys), axis=-1).reshape(-1, 2)
        widest = max(len(plane.column), manifest.n_features, schema.n_classes)
        tiles = row_slices(len(cells), _TILE_CELLS // widest)
        parts = [answer(restore(plane, cells[tile], len(schema.columns))) for tile in tiles]
        return np.concatenate(parts).reshape(len(self.ys), len(self.xs), *parts[0].shape[1:])

    def paint(self, picture: Picture, colours: NDArray[Any]) -> Axes:
        """Draw the cells' colours on new axes."""
        axes, xs, ys = picture.panel(LEFT, BOTTOM, SIDE, SIDE), self.xs, self.ys
        dx, dy = (xs[1] - xs[0]) / 2, (ys[1] - ys[0]) / 2
        draw_image(axes, colours[::-1], (xs[0] - dx, xs[-1] + dx, ys[0] - dy, ys[-1] + dy))
        return axes
