"""Gathers all that a report needs of the training data, while that is at hand."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bagwood.data.dataset import Dataset, Examples
from bagwood.ensemble.scores import Scores
from bagwood.explain.shapley import why_no_shapley_values
from bagwood.predict.model import Model
from bagwood.report.drawing.projection import (
    FEWEST_ROWS,
    fit_plane,
    points_of,
    sample_of,
    take_rows,
)
from bagwood.report.inputs import ReportInputs
from bagwood.report.plots.disputed import most_disputed
from bagwood.report.plots.rules import has_pixel_rules, matching_images
from bagwood.report.summaries.effects import column_effects
from bagwood.report.summaries.profiles import column_profiles
from bagwood.report.tasks import view_of
from bagwood.sparse import SparseRows
from bagwood.store import picture_data as kept
from bagwood.tasks.base import Task

_MOST_POINTS = 400
_LEAST_CELLS_PER_COLUMN = 10
_POSITIONS = 250
"""Positions are rounded to this many steps, which is too coarse to work out a row's values."""
_GIVES_ROWS_AWAY = 0.99
"""If two components hold this share of the variance, a point on their plane is all but the row."""


def inputs_after_training(model: Model, scores: dict[str, Scores], data: Dataset) -> ReportInputs:
    """Prepare a report's inputs while the data that the model was trained on is still at hand."""
    inputs = ReportInputs(model)
    inputs.scores = scores
    add_picture_data(inputs, data.train, {"oob": data.train, "test": data.test})
    return inputs


def add_picture_data(
    inputs: ReportInputs, rows: Examples, sides: Mapping[str, Examples | None]
) -> None:
    """Summarise `rows` for each target that the page describes. `sides` are the scored tables."""
    (X, truth), views = sample_of(rows), inputs.targets_in_full
    gaps = np.flatnonzero(np.isnan(X).any(axis=0))
    for view in views:
        view.picture_data = kept.PictureData(
            disputed=_disputed(view, sides),
            gaps=kept.IncompleteColumns(gaps) if len(gaps) else None,
            effects=_effects(view, X, 1 / len(views)),
        )
    first, truth = views[0], inputs.task.of_target(0, "truth", truth)
    # In a nearly empty sample, a column's mean is one cell, and a component is one row.
    is_filled = np.count_nonzero(X) >= _LEAST_CELLS_PER_COLUMN * X.shape[1]
    enough = not isinstance(rows.X, SparseRows) or (is_filled and len(X) >= FEWEST_ROWS)
    plane = fit_plane(X, inputs.schema, bool(inputs.image_shape)) if enough else None
    columns = None if inputs.image_shape else first.leading_columns
    first.picture_data = replace(
        first.picture_data,
        plane=plane,
        points=_points(first.task, plane, X, truth) if plane else None,
        matches=matching_images(first.model, X) if has_pixel_rules(first) else None,
        profiles=None if columns is None else column_profiles(inputs.schema, columns, rows.X, X),
    )


def _effects(view: ReportInputs, X: Any, share: float) -> kept.ColumnEffects | None:
    if view.image_shape or why_no_shapley_values(view.model):
        return None
    return column_effects(view.model, X, view.positive_class, share)


def _points(task: Task, plane: kept.PcaPlane, X: Any, truth: Any) -> kept.PlanePoints | None:
    known = task.is_known(truth)
    if plane.explained.sum() >= _GIVES_ROWS_AWAY or not known.any():
        return None
    points = points_of(plane, X[known], truth[known], _MOST_POINTS)
    step = np.ptp(plane.bounds, axis=1) / _POSITIONS
    position = np.round(points.position / step) * step
    # Neither a point's place in the list nor its exact target may tell which row it is.
    order, rounded = np.lexsort(position.T), view_of(task).round_targets(points.truth)
    return kept.PlanePoints(position[order], rounded[order])


def _disputed(
    inputs: ReportInputs, sides: Mapping[str, Examples | None]
) -> kept.ExampleImages | None:
    if not (inputs.image_shape and view_of(inputs.task).shows_images and inputs.disputed_side):
        return None
    scores = inputs.scores[inputs.disputed_side]
    rows = scores.rows[most_disputed(scores)]
    if not (table := sides.get(inputs.disputed_side)):
        return None
    return kept.ExampleImages(rows, take_rows(table.X, rows).astype(np.float32))
