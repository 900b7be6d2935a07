"""A model's answers over the first two principal components."""

from typing import Any

import numpy as np

from bagwood.errors import BagwoodError
from bagwood.learners.text.words import counted
from bagwood.report.drawing.canvas import Picture, label_axis
from bagwood.report.drawing.projection import fit_plane, points_of, sample_of
from bagwood.report.drawing.surface_grid import SurfaceGrid
from bagwood.report.drawing.text import ticks
from bagwood.report.inputs import ImageShape, ReportInputs
from bagwood.report.tasks import view_of
from bagwood.store.picture_data import PcaPlane, PlanePoints

_MOST_POINTS = 600


def plot_surface(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    limits: tuple[float, float] | None = None,
    trees: int | None = None,
    image_shape: ImageShape | None = None,
    title: str = "Decision surface",
    target: str | int | None = None,
) -> Picture:
    """Draw the model's predictions over the first two principal components of the rows.

    Each cell of a grid on the two components is mapped back to a row, with all other components at
    zero, and the model predicts that row. The surface is therefore one slice through the model, and
    a point on the wrong side of a boundary may still be predicted correctly.

    For a classifier, a line marks a probability of 0.5. A lone tree gives its leaves'
    probabilities, and an ensemble gives its votes. If there are more than ten classes, the ten with
    the largest regions get colours.

    Parameters
    ----------
    model : estimator, str or path
        A fitted Bagwood estimator, or the address of a run.
    X : array-like or DataFrame, optional
        The rows whose components are found. Only a run from ``bagwood train`` keeps its own
        components, so any other model needs `X`.
    y : array-like, optional
        The true targets of `X`, which colour the points.
    limits : (float, float), optional
        The lowest and highest value on both axes. By default the axes cover nearly all the rows.
    trees : int, optional
        Use only this many of the first trees. The picture says so.
    image_shape : (int, int), optional
        The height and width of an image, if the columns are its pixels and the model does not
        record that.
    title : str, default="Decision surface"
        The title.
    target : str or int, optional
        Which target, by name or number, if the model has several.

    Returns
    -------
    matplotlib.figure.Figure
        Save it with ``savefig``. A notebook shows it as the value of a cell.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from bagwood import RandomForestClassifier
    >>> from bagwood.report import plot_surface
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = RandomForestClassifier(random_state=0).fit(X, y)
    >>> figure = plot_surface(model, X, y)
    """
    inputs = ReportInputs.of(model, X, y, image_shape, target=target)
    plane, points = _plane_and_points(inputs)
    if limits and not limits[0] < limits[1]:
        raise BagwoodError(f"limits are a low and a high value, such as (-5, 5), not {limits}.")
    bounds = np.array([limits, limits], float) if limits else plane.bounds
    part, view = inputs.first_trees(trees), view_of(inputs.task)
    note = f"The model's answer with all other components at zero. {inputs.first_trees_note(part)}"
    if len(points.truth):
        rows = counted(len(points.truth), "row")
        note += f" Points: {rows}, by their true {view.truth_words}."
    picture, axes = view.draw_surface(SurfaceGrid(part, plane, bounds), points, title, note)
    axes.set(xlim=bounds[0], ylim=bounds[1])
    axes.spines[:].set_visible(True)
    for place, axis in enumerate((axes.xaxis, axes.yaxis)):
        words = f"Principal component {place + 1} ({plane.explained[place]:.1%} of variance)"
        label_axis(axis, words, ticks(*bounds[place]))
    return picture


def _plane_and_points(inputs: ReportInputs) -> tuple[PcaPlane, PlanePoints]:
    if inputs.given:
        X, truth = sample_of(inputs.given)
        plane = fit_plane(X, inputs.schema, bool(inputs.image_shape))
        if plane is None:
            raise BagwoodError("A surface needs rows that vary in at least two directions.")
        points = points_of(plane, X, truth, _MOST_POINTS)
    elif plane := inputs.picture_data.plane:
        points = inputs.picture_data.points or PlanePoints(np.empty((0, 2)), np.empty(0, np.int32))
    else:
        raise BagwoodError("This model keeps no principal components; pass X and y.")
    known = inputs.task.is_known(points.truth)
    return plane, PlanePoints(points.position[known], points.truth[known])
