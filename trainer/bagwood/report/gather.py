"""Chooses a run's exhibits from the data that it was trained on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.data.dataset import Dataset
from bagwood.report.plots.disputed import most_disputed
from bagwood.report.plots.projection import fit_plane, points_of, sample_of, take
from bagwood.report.plots.rules import has_pixel_rules, matching_images
from bagwood.report.subject import Subject
from bagwood.store.picture_data import Exhibits, Gaps, Images, Plane, Points

_MOST_POINTS = 400
_POSITIONS = 250
"""Along each axis. It is as fine as the picture, and too coarse to work a row's values out."""
_SHADES = 24
_GIVES_ROWS_AWAY = 0.99
"""If two components hold this share of the variance, a point on their plane is all but the row."""


def gather_exhibits(subject: Subject, dataset: Dataset) -> Exhibits:
    X, truth = sample_of(dataset.train)
    plane = fit_plane(X, dataset.schema, bool(subject.image_shape))
    gaps = np.flatnonzero(np.isnan(X).any(axis=0))
    return Exhibits(
        plane,
        _points(plane, X, truth) if plane else None,
        _disputed(subject, dataset),
        matching_images(subject.model, X) if has_pixel_rules(subject) else None,
        Gaps(gaps) if len(gaps) else None,
    )


def _points(plane: Plane, X: NDArray[Any], truth: NDArray[Any]) -> Points | None:
    if plane.explained.sum() >= _GIVES_ROWS_AWAY:
        return None
    points = points_of(plane, X, truth, _MOST_POINTS)
    step = np.ptp(plane.bounds, axis=1) / _POSITIONS
    position = np.round(points.position / step) * step
    # Neither a point's place in the list nor its exact target may tell which row it is.
    order, truth = np.lexsort(position.T), points.truth
    if truth.dtype.kind == "f":
        low, high = np.quantile(truth, [0.02, 0.98])
        shade = (high - low) / _SHADES or 1
        truth = low + np.round((truth.clip(low, high) - low) / shade) * shade
    return Points(position[order], truth[order])


def _disputed(subject: Subject, dataset: Dataset) -> Images | None:
    if not (subject.image_shape and subject.schema.n_classes and subject.disputed_side):
        return None
    scores = subject.scores[subject.disputed_side]
    rows = scores.rows[most_disputed(scores)]
    table = dataset.test if subject.disputed_side == "test" else dataset.train
    assert table is not None
    return Images(rows, take(table.X, rows).astype(np.float32))
