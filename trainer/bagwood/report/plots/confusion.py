"""Which classes are taken for which."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from numpy.typing import NDArray

from bagwood.errors import BagwoodError
from bagwood.predict.model import Model
from bagwood.report.plots.canvas import BLUE, EDGE, FAINT, OTHER, RED, Picture, show, tint
from bagwood.report.plots.lettering import SIZE, counted, fitted, percent, widest
from bagwood.report.subject import SIDES, Subject

_MOST_CLASSES = 26


@dataclass(frozen=True)
class Outcomes:
    """How many rows had each pair of true and predicted class. Pairs may repeat."""

    truth: NDArray[Any]
    prediction: NDArray[Any]
    rows: NDArray[Any]

    @property
    def right(self) -> NDArray[np.bool_]:
        return self.truth == self.prediction

    def count(self, by: NDArray[Any], size: int, only: Any = True) -> NDArray[np.int64]:
        return np.bincount(by, self.rows * only, size).astype(np.int64)


def training_outcomes(model: Model) -> Outcomes | None:
    """Read off the leaves of a lone tree that saw each training row once, unweighted."""
    manifest = model.manifest
    sampling = manifest.settings.sampling
    reweighted = sampling.class_weight or "weights" in manifest.fingerprints
    if model.n_trees > 1 or sampling.leaves_rows_out or reweighted or not manifest.schema.n_classes:
        return None
    tree = model.tree(0)
    weights, mixed = tree["leaf_weight"].astype(np.float64), tree["mixed_leaf"]
    pure = np.setdiff1d(np.arange(len(weights)), mixed)
    found = Outcomes(
        np.concatenate([tree["leaf_value"][pure], tree["mixed_class"]]),
        tree["leaf_value"][np.concatenate([pure, mixed])],
        np.rint(np.concatenate([weights[pure], weights[mixed] * tree["mixed_share"]])),
    )
    return found if found.rows.sum() == manifest.n_rows else None


def outcomes_of(subject: Subject, side: str | None) -> tuple[str, Outcomes]:
    wanted = side == "training" or not (side or subject.given or subject.scored_sides)
    if wanted and (found := training_outcomes(subject.model)):
        return "training", found
    scores = subject.scores[side := subject.side(side)]
    scored = scores.scored
    return side, Outcomes(
        scores.truth[scored], scores.tally.prediction[scored], np.ones(scored.sum())
    )


def confusion_table(
    found: Outcomes, classes: tuple[Any, ...]
) -> tuple[NDArray[np.int64], NDArray[np.int64], list[Any]]:
    """Counts (true, predicted), those of each row that are right, and the labels.

    Of many classes, those in the most errors are kept and the rest pooled. A last row, with no
    column, holds the classes that training never saw.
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


def plot_confusion(model: Any, X: Any = None, y: Any = None, *, side: str | None = None) -> Picture:
    """Of `X` and `y`, or of the run's "test" or "oob" rows, or a lone tree's "training" rows."""
    subject = Subject.of(model, X, y)
    if not subject.schema.n_classes:
        raise BagwoodError("A regression has no confusion matrix; use plot_predictions.")
    side, found = outcomes_of(subject, side)
    counts, right, labels = confusion_table(found, subject.schema.classes)
    n_true, n_predicted = counts.shape
    size = SIZE if n_true <= 12 else SIZE - 1.5
    names = [fitted(label, 1.7, size) for label in labels]
    wide = max(3.6 / max(n_predicted, 4), widest([f"{counts.max():,}"], size) + 0.08, 0.24)
    tall = max(3.4 / max(n_true, 5), 0.22)
    upright = widest(names[:n_predicted], size) <= wide - 0.06
    left = EDGE + 0.3 + widest(names, size)
    bottom = 0.36 + (0.16 if upright else widest(names[:n_predicted], size))
    width, height = wide * n_predicted, tall * n_true
    total = int(counts.sum())
    note = f"{counted(total - int(right.sum()), 'error')}. Shade: the share of the true class."
    if subject.schema.n_classes > _MOST_CLASSES:
        note += " The classes in the most errors are shown, and the others pooled."
    title = f"Confusion on {total:,} {SIDES[side]} rows"
    picture = Picture(left + width + 0.65, bottom + height + 0.12, title, note)

    totals = counts.sum(axis=1)
    shares = counts / np.maximum(totals, 1)[:, None]
    diagonal = np.eye(n_true, n_predicted, dtype=bool)
    hues = np.where(diagonal[..., None], to_rgb(BLUE), to_rgb(RED))
    if subject.schema.n_classes > _MOST_CLASSES:  # That cell holds right and wrong answers alike.
        hues[n_predicted - 1, -1] = to_rgb(OTHER)
    # The root keeps a rare error visible beside a full diagonal.
    colours = tint(hues, np.where(diagonal, 0.55, 0.8) * np.sqrt(shares))
    show(picture.board(), colours, (left, left + width, bottom, bottom + height))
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
    turn = {"rotation": 0 if upright else 90, "va": "top", "ha": "center", "size": size}
    for x, name in zip(xs, names, strict=False):
        picture.write(x, bottom - 0.06, name, **turn)
    picture.write(left + width + 0.52, bottom + height + 0.08, "Recall", ha="right", color=FAINT)
    picture.write(left + width / 2, 0.14, "Predicted class", ha="center")
    picture.write(EDGE, bottom + height / 2, "True class", rotation=90, va="center")
    return picture
