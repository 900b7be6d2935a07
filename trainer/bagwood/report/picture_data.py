"""Chooses the small part of the training data that a run keeps for its pictures."""

from typing import Any

import numpy as np

from bagwood.data.dataset import Dataset
from bagwood.ensemble.scores import Scores
from bagwood.predict.model import Model
from bagwood.report.drawing.projection import fit_plane, points_of, sample_of, take_rows
from bagwood.report.inputs import ReportInputs
from bagwood.report.plots.disputed import most_disputed
from bagwood.report.plots.rules import has_pixel_rules, matching_images
from bagwood.report.tasks import view_of
from bagwood.store import picture_data as kept
from bagwood.tasks.base import Task

_MOST_POINTS = 400
_POSITIONS = 250
"""Positions are rounded to this many steps, which is too coarse to work out a row's values."""
_GIVES_ROWS_AWAY = 0.99
"""If two components hold this share of the variance, a point on their plane is all but the row."""


def inputs_after_training(model: Model, scores: dict[str, Scores], data: Dataset) -> ReportInputs:
    """Prepare a report's inputs while the data that the model was trained on is still at hand."""
    inputs = ReportInputs(model)
    inputs.scores = scores
    X, truth = sample_of(data.train)
    plane = fit_plane(X, data.schema, bool(inputs.image_shape))
    gaps = np.flatnonzero(np.isnan(X).any(axis=0))
    inputs.picture_data = kept.PictureData(
        plane,
        _points(inputs.task, plane, X, truth) if plane else None,
        _disputed(inputs, data),
        matching_images(model, X) if has_pixel_rules(inputs) else None,
        kept.IncompleteColumns(gaps) if len(gaps) else None,
    )
    return inputs


def _points(task: Task, plane: kept.PcaPlane, X: Any, truth: Any) -> kept.PlanePoints | None:
    if plane.explained.sum() >= _GIVES_ROWS_AWAY:
        return None
    points = points_of(plane, X, truth, _MOST_POINTS)
    step = np.ptp(plane.bounds, axis=1) / _POSITIONS
    position = np.round(points.position / step) * step
    # Neither a point's place in the list nor its exact target may tell which row it is.
    order, rounded = np.lexsort(position.T), view_of(task).round_targets(points.truth)
    return kept.PlanePoints(position[order], rounded[order])


def _disputed(inputs: ReportInputs, dataset: Dataset) -> kept.ExampleImages | None:
    if not (inputs.image_shape and view_of(inputs.task).shows_images and inputs.disputed_side):
        return None
    scores = inputs.scores[inputs.disputed_side]
    rows = scores.rows[most_disputed(scores)]
    table = dataset.test if inputs.disputed_side == "test" else dataset.train
    assert table is not None
    return kept.ExampleImages(rows, take_rows(table.X, rows).astype(np.float32))
