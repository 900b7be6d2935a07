"""The geometry of a decision surface: a model's answers on a grid over the principal plane."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from contourpy import contour_generator
from numpy.typing import NDArray

from bagwood.predict.model import Model
from bagwood.report.plots.projection import restore
from bagwood.report.subject import features_of, spans
from bagwood.store.picture_data import Plane
from bagwood.tasks.classification import Classification, leaf_shares
from bagwood.trees import TreeBlock

_TILE_CELLS = 2**21
_FEWEST_STEPS, _MOST_STEPS = 40, 300


@dataclass(frozen=True)
class Landscape:
    xs: NDArray[np.float64]
    ys: NDArray[np.float64]
    answer: NDArray[Any]
    """(y, x): the likeliest class, or the predicted value."""
    share: NDArray[np.float64]
    """(y, x): that class's probability; 1 in regression."""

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
        """The cells' colours, enlarged, with a fine white line wherever the class changes."""
        zoom = -(-_MOST_STEPS // len(self.xs))
        answer, colours = (a.repeat(zoom, 0).repeat(zoom, 1) for a in (self.answer, colours))
        colours[1:][answer[1:] != answer[:-1]] = 1
        colours[:, 1:][answer[:, 1:] != answer[:, :-1]] = 1
        return colours

    def contours(self, heights: NDArray[Any], level: float) -> list[Any]:
        return list(contour_generator(self.xs, self.ys, heights, line_type="Separate").lines(level))

    def heartland(self, label: int) -> tuple[float, float, int]:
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


def survey(model: Model, plane: Plane, bounds: NDArray[Any], steps: int) -> Landscape:
    schema = model.manifest.schema
    xs, ys = (np.linspace(low, high, steps) for low, high in bounds)
    positions = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    widest = max(len(plane.column), model.manifest.n_features, schema.n_classes)
    alone = TreeBlock.of([model.tree(0)]) if model.n_trees == 1 and schema.n_classes else None
    router = alone and model.manifest.settings.learner.router(alone)
    answers, shares = [], []
    for span in spans(len(positions), _TILE_CELLS // widest):
        rows = restore(plane, positions[span], len(schema.columns))
        if not schema.n_classes:
            answers.append(model.tally(rows).prediction)
            shares.append(np.ones(len(rows)))
            continue
        if alone and router:  # One tree's vote is all or nothing, and its leaves say more.
            tally = Classification(schema.n_classes, soft=True).tally(len(rows))
            tally.add_leaves(router.leaves(features_of(model, rows)), leaf_shares(alone))
            by_class = tally.shares
        else:
            by_class = model.tally(rows).shares
        answers.append(by_class.argmax(axis=1))
        shares.append(by_class.max(axis=1))
    answer, share = (np.concatenate(parts).reshape(steps, steps) for parts in (answers, shares))
    return Landscape(xs, ys, answer, share.astype(np.float64))


def steps_for(model: Model) -> int:
    """Cells along each side of the grid: fewer where a row is costly to make and route."""
    manifest = model.manifest
    cost = manifest.n_features * (2 if manifest.settings.image else 1) + min(model.n_trees, 200)
    return int(np.clip(np.sqrt(2**22 / cost), _FEWEST_STEPS, _MOST_STEPS))
