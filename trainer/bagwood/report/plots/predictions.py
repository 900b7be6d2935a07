"""A regression's predictions against the truth."""

from typing import Any

import numpy as np

from bagwood.errors import BagwoodError
from bagwood.report.plots.canvas import BLUE, INK, Picture, margin_for, mark
from bagwood.report.plots.lettering import fitted, padded, ticks, widest
from bagwood.report.subject import SIDES, Subject

_SIDE, _BOTTOM = 3.7, 0.5
_MOST_POINTS = 1500


def plot_predictions(
    model: Any, X: Any = None, y: Any = None, *, side: str | None = None
) -> Picture:
    """Of `X` and `y`, or else of the run's "test" or "oob" rows."""
    subject = Subject.of(model, X, y)
    if subject.schema.n_classes:
        raise BagwoodError("plot_predictions is for regression; use plot_confusion.")
    scores = subject.scores[side := subject.side(side)]
    rows = np.flatnonzero(scores.scored)
    shown = np.random.default_rng(0).permutation(rows)[:_MOST_POINTS]
    truth, prediction = scores.truth[shown], scores.tally.prediction[shown]
    ends = padded(min(truth.min(), prediction.min()), max(truth.max(), prediction.max()))
    marks = ticks(*ends)
    marks = ticks(*ends, int(np.clip(_SIDE / (widest(marks[1]) + 0.25), 2, 6)))
    left = margin_for(marks[1])
    note = "On the line, a prediction is exact."
    if len(shown) < len(rows):
        note += f" A random {len(shown):,} are shown."
    width = left + _SIDE + 0.1 + widest(marks[1]) / 2
    title = f"Predictions on {len(rows):,} {SIDES[side]} rows"
    picture = Picture(width, _BOTTOM + _SIDE, title, note)
    axes = picture.panel(left, _BOTTOM, _SIDE, _SIDE)
    axes.plot(prediction, truth, "o", color=BLUE, markersize=3.5, alpha=0.45, markeredgewidth=0)
    axes.plot(ends, ends, color=INK, linewidth=0.8)
    axes.set(xlim=ends, ylim=ends)
    target = fitted(subject.schema.target, 2.6)
    mark(axes.xaxis, f"Predicted {target}", marks)
    mark(axes.yaxis, f"True {target}", marks)
    return picture
