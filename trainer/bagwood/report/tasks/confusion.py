"""A classifier's confusion matrix: how often each class is taken for each other."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from numpy.typing import NDArray

from bagwood.errors import BagwoodError
from bagwood.learners.text.words import counted
from bagwood.predict.model import Model
from bagwood.report.drawing.canvas import BLUE, EDGE, FAINT, OTHER, RED, Picture, draw_image, tint
from bagwood.report.drawing.text import SIZE, percent, shortened_apart, widest
from bagwood.report.inputs import SIDES, ReportInputs

_MOST_CLASSES = 26


@dataclass(frozen=True)
class ConfusionCounts:
    """How many rows had each pair of true and predicted class. Pairs may repeat."""

    truth: NDArray[Any]
    prediction: NDArray[Any]
    rows: NDArray[Any]

    @property
    def right(self) -> NDArray[np.bool_]:
        return self.truth == self.prediction

    def count(self, by: NDArray[Any], size: int, only: Any = True) -> NDArray[np.int64]:
        return np.bincount(by, self.rows * only, size).astype(np.int64)

    def by_class(self, n_classes: int) -> list[NDArray[np.int64]]:
        """For each class: the rows that were right, that are of it, and that were taken for it."""
        ways = (self.truth, self.right), (self.truth, True), (self.prediction, True)
        return [self.count(by, n_classes, only)[:n_classes] for by, only in ways]


def training_confusion(model: Model) -> ConfusionCounts | None:
    """Read the counts from the leaves, if a lone tree saw each training row once, unweighted."""
    manifest = model.manifest
    sampling = manifest.settings.sampling
    reweighted = sampling.class_weight or "weights" in manifest.fingerprints
    if model.n_trees > 1 or sampling.leaves_rows_out or reweighted:
        return None
    tree = model.tree(0)
    weights, mixed = tree["leaf_weight"].astype(np.float64), tree["mixed_leaf"]
    pure = np.setdiff1d(np.arange(len(weights)), mixed)
    found = ConfusionCounts(
        np.concatenate([tree["leaf_value"][pure], tree["mixed_class"]]),
        tree["leaf_value"][np.concatenate([pure, mixed])],
        np.rint(np.concatenate([weights[pure], weights[mixed] * tree["mixed_share"]])),
    )
    return found if found.rows.sum() == manifest.n_rows else None


def confusion_of(inputs: ReportInputs, side: str | None) -> tuple[str, ConfusionCounts]:
    """Count the rows of a side, and return them with the side that was chosen."""
    wanted = side == "training" or not (side or inputs.given or inputs.scored_sides)
    if wanted and (found := training_confusion(inputs.model)):
        return "training", found
    scores = inputs.scores[side := inputs.side(side)]
    truth, prediction = scores.truth[scores.scored], scores.tally.prediction[scores.scored]
    return side, ConfusionCounts(truth, prediction, np.ones(len(truth)))


def confusion_table(
    found: ConfusionCounts, classes: tuple[Any, ...]
) -> tuple[NDArray[np.int64], NDArray[np.int64], list[Any]]:
    """Return the counts as (true, predicted), the right answers in each row, and the labels.

    If there are many classes, those in the most errors are kept and the rest are pooled. A last
    row, which has no column, counts the classes that training never saw.
    """
    count = len(classes)
    place, labels = np.arange(count + 1), list(classes)
    if count > _MOST_CLASSES:
        errors = sum(
            found.count(by, count + 1, ~found.right) for by in (found.truth, found.prediction)
        )
        kept = np.sort(np.argsort(-np.asarray(errors)[:count], kind="stable")[: _MOST_CLASSES - 1])
        place = np.append(np.full(count, len(kept)), len(kept) + 1)
        place[kept] = np.arange(len(kept))
        labels = [*(classes[label] for label in kept), f"({count - len(kept):,} others)"]
    columns = len(labels)
    if (found.truth == count).any():
        labels.append("(new)")
    cells = found.count(
        place[found.truth] * columns + place[found.prediction], len(labels) * columns
    )
    right = found.count(place[found.truth], len(labels), found.right)
    return cells.reshape(-1, columns), right, labels


def plot_confusion(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    side: str | None = None,
    target: str | int | None = None,
) -> Picture:
    """Draw a classifier's confusion matrix, with the recall of each class.

    If there are more than 26 classes, those involved in the fewest errors are pooled.

    Parameters
    ----------
    model : estimator, str or path
        A fitted Bagwood estimator, or the address of a run.
    X : array-like or DataFrame, optional
        The rows to draw. By default, the run's own test or out-of-bag rows are used.
    y : array-like, optional
        The true targets of `X`. A model that was saved or pickled keeps no targets, so it needs
        both `X` and `y`.
    side : {"test", "oob", "training"}, optional
        Which of the run's own rows to use when `X` is not given. The default is the first of these
        that the run has. Only a lone tree has scores for its training rows.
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
    >>> from bagwood.report import plot_confusion
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    >>> figure = plot_confusion(model)
    """
    inputs = ReportInputs.of(model, X, y, target=target)
    if inputs.task.family != "classification":
        raise BagwoodError("A regression has no confusion matrix; use plot_predictions.")
    side, found = confusion_of(inputs, side)
    counts, right, labels = confusion_table(found, inputs.schema.classes)
    n_true, n_predicted = counts.shape
    size = SIZE if n_true <= 12 else SIZE - 1.5
    names = shortened_apart(labels, 1.7, size)
    wide = max(3.2 / max(n_predicted, 4), widest([f"{counts.max():,}"], size) + 0.08, 0.24)
    tall = max(3.4 / max(n_true, 5), 0.22)
    upright = widest(names[:n_predicted], size) <= wide - 0.06
    left = EDGE + 0.3 + widest(names, size)
    bottom = 0.36 + (0.16 if upright else widest(names[:n_predicted], size))
    width, height = wide * n_predicted, tall * n_true
    total = int(counts.sum())
    note = f"{counted(total - int(right.sum()), 'error')}. Shade: the share of the true class."
    if inputs.schema.n_classes > _MOST_CLASSES:
        note += " The classes in the most errors are shown, and the others pooled."
    title = f"Confusion on {total:,} {SIDES[side]} rows"
    picture = Picture(left + width + 0.65, bottom + height + 0.12, title, note)

    totals = counts.sum(axis=1)
    shares = counts / np.maximum(totals, 1)[:, None]
    diagonal = np.eye(n_true, n_predicted, dtype=bool)
    hues = np.where(diagonal[..., None], to_rgb(BLUE), to_rgb(RED))
    if inputs.schema.n_classes > _MOST_CLASSES:  # That cell holds right and wrong answers alike.
        hues[n_predicted - 1, -1] = to_rgb(OTHER)
    # The root keeps a rare error visible beside a full diagonal.
    colours = tint(hues, np.where(diagonal, 0.55, 0.8) * np.sqrt(shares))
    draw_image(picture.image_axes(), colours, (left, left + width, bottom, bottom + height))
    picture.boxes([(left, bottom, width, height)], "none", edgecolors=FAINT, linewidths=0.7)
    xs = left + wide * (np.arange(n_predicted) + 0.5)
    ys = bottom + height - tall * (np.arange(n_true) + 0.5)
    for row, column in np.argwhere(counts):
        picture.write(xs[column], ys[row], f"{counts[row, column]:,}", ha="center", size=size)
    for row, name in enumerate(names):
        picture.write(left - 0.06, ys[row], name, ha="right", size=size)
        if totals[row]:
            recall = percent(right[row] / totals[row])
            picture.write(left + width + 0.52, ys[row], recall, ha="right", size=size, color=FAINT)
    # A turned name hangs from its end, which is right even if a browser's font is not ours.
    turned = {"rotation": 90, "rotation_mode": "anchor", "ha": "right"}
    turn = {"va": "top", "ha": "center"} if upright else turned
    for x, name in zip(xs, names, strict=False):
        picture.write(x, bottom - 0.06, name, size=size, **turn)
    picture.write(left + width + 0.52, bottom + height + 0.08, "Recall", ha="right", color=FAINT)
    picture.write(left + width / 2, 0.14, "Predicted class", ha="center")
    picture.write(EDGE, bottom + height / 2, "True class", rotation=90, va="center")
    return picture
