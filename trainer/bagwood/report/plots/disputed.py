"""The rows on which the trees disagree most, with their votes."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.ensemble.scores import Scores
from bagwood.errors import BagwoodError
from bagwood.report.drawing.canvas import Picture, greys
from bagwood.report.drawing.projection import take_rows
from bagwood.report.drawing.text import shortened, shortened_apart
from bagwood.report.inputs import SIDES, ImageShape, ReportInputs, check_positive
from bagwood.report.tasks import view_of
from bagwood.report.tasks.base import RowLabels
from bagwood.store.provenance import read_places

SHOWN = 8


def most_disputed(scores: Scores, count: int = SHOWN) -> NDArray[np.int64]:
    """Find the most disputed rows, and return their places among the scored rows."""
    voted = np.flatnonzero(scores.tally.voters)
    return voted[view_of(scores.task).dispute_order(scores.tally, voted)[:count]]


def plot_disputed(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    count: int = SHOWN,
    side: str | None = None,
    image_shape: ImageShape | None = None,
    target: str | int | None = None,
) -> Picture:
    """Draw the rows on which the trees disagree most.

    For a classifier, these are the rows with the smallest margin between the two leading classes,
    and their votes are shown. For a regression, they are the rows with the widest spread of
    predictions. The model must have at least two trees.

    If ``bagwood train`` read the rows from a file, each is named by its line or row there. Other
    rows are numbered from 0.

    Parameters
    ----------
    model : estimator, str or path
        A fitted Bagwood estimator, or the address of a run.
    X : array-like or DataFrame, optional
        The rows to draw. By default, the run's own test or out-of-bag rows are used.
    y : array-like, optional
        The true targets of `X`.
    count : int, default=8
        How many rows to draw.
    side : {"test", "oob"}, optional
        Which of the run's own rows to use when `X` is not given. The default is the test rows if
        there are any, and otherwise the out-of-bag rows.
    image_shape : (int, int), optional
        The height and width of an image, if the columns are its pixels and the model does not
        record that.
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
    >>> from bagwood.report import plot_disputed
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    >>> figure = plot_disputed(model, count=5)
    """
    inputs = ReportInputs.of(model, X, y, image_shape, target=target)
    if inputs.model.n_trees < 2:
        raise BagwoodError("One tree cannot disagree with itself; plot_disputed needs several.")
    check_positive("count", count)
    side = inputs.side(side, with_truth=False)
    return _draw(inputs, side, inputs.scores[side], count)


def plot_disputed_without_truth(inputs: ReportInputs, side: str) -> Picture:
    """As a report has it: where to find each row and what the trees say, but not its target."""
    scores = inputs.scores[side]
    unknown = inputs.task.unknown_targets(len(scores.truth))
    return _draw(inputs, side, replace(scores, truth=unknown), SHOWN)


def _draw(inputs: ReportInputs, side: str, scores: Scores, count: int) -> Picture:
    places, view = most_disputed(scores, count), view_of(inputs.task)
    images = _images(inputs, side, scores.rows[places]) if view.shows_images else None
    title = f"The most disputed {SIDES[side]} rows"
    names, note = _row_names(inputs, side, scores.rows[places])
    return view.draw_disputed(inputs, scores, places, images, RowLabels(title, note, names))


def _row_names(inputs: ReportInputs, side: str, rows: NDArray[Any]) -> tuple[list[str], str]:
    """Name some rows so that the user can find them, and say how they are counted."""
    store = inputs.store if side != "given" else None
    if not store or not (places := read_places(store, side)):
        passed_over = ", leaving out any header, empty row or row with no target" * bool(store)
        return [f"row {row}" for row in rows], f"Rows count from 0{passed_over}."
    origins, numbers = places.of(rows)
    files, _, units = zip(*(origin.rpartition(", ") for origin in origins), strict=True)
    names = [f"{unit} {number}" for unit, number in zip(units, numbers, strict=True)]
    if len(known := sorted({*files})) == 1:
        return names, f"The numbers are those of {shortened(known[0], 4)}, counting from 1."
    short = dict(zip(known, shortened_apart(known, 1.2), strict=True))
    names = [f"{short[file]}, {name}" for file, name in zip(files, names, strict=True)]
    return names, "Each file's numbers count from 1."


def _images(inputs: ReportInputs, side: str, rows: NDArray[Any]) -> NDArray[Any] | None:
    if not inputs.image_shape:
        return None
    if inputs.given:
        return greys(take_rows(inputs.given.X, rows), inputs.image_shape)
    kept = inputs.picture_data.disputed
    if not kept or side != inputs.disputed_side:
        return None
    places = {row: place for place, row in enumerate(kept.key.tolist())}
    if not places.keys() >= {*rows.tolist()}:  # They were kept for another number of trees.
        return None
    return greys(kept.pixels[[places[row] for row in rows]], inputs.image_shape)
