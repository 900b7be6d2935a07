"""Error against the number of trees, and against the size of one pruned tree."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from bagwood.ensemble.scores import Scores
from bagwood.errors import BagwoodError
from bagwood.kernels.predict import tally as sums
from bagwood.report.plots.canvas import (
    BLUE,
    EDGE,
    FAINT,
    HALF_PAGE,
    RED,
    RULE,
    Picture,
    Style,
    margin_for,
    mark,
)
from bagwood.report.plots.lettering import fitted, ticks
from bagwood.report.subject import SIDES, Subject, model_of

_BOTTOM, _HEIGHT = 0.5, 2.7
_MOST_POINTS = 300
_STYLES: tuple[Style, ...] = ({"color": BLUE, "linestyle": "-"}, {"color": RED, "linestyle": "--"})
_DOTTED: Style = {"color": FAINT, "linestyle": ":", "linewidth": 1.2}


def errors_of(scores: Scores) -> tuple[NDArray[np.float64], float]:
    """Of the first 1, 2, ... trees, and of single trees: per cent wrong, or the RMS error."""
    losses = scores.losses
    with np.errstate(invalid="ignore", divide="ignore"):
        forest = losses[:, sums.FOREST_LOSS] / losses[:, sums.FOREST_ROWS]
        single = losses[:, sums.TREE_LOSS].sum() / losses[:, sums.TREE_ROWS].sum()
    if scores.task.n_classes:
        return 100 * forest, 100 * single
    return np.sqrt(forest), np.sqrt(single)


def plot_error_curve(model: Any, X: Any = None, y: Any = None) -> Picture:
    """Of `X` and `y`, or else of the run's test and out-of-bag rows."""
    subject = Subject.of(model, X, y)
    sides = subject.curve_sides or [subject.side(None)]  # Which words the refusal.
    first, n_trees, schema = sides[0], subject.model.n_trees, subject.schema
    counts = np.unique(np.geomspace(1, n_trees, _MOST_POINTS).round().astype(int))
    errors = {side: errors_of(subject.scores[side]) for side in sides}
    single = errors[first][1]
    highest = max(single, *(np.nanmax(curve) for curve, _ in errors.values()))
    label = "Error" if schema.n_classes else f"RMS error of {fitted(schema.target, 1.6)}"
    entries = [
        (f"{SIDES[s].capitalize()} rows", style) for s, style in zip(errors, _STYLES, strict=False)
    ]
    entries.append((f"Single trees, {SIDES[first]} rows", _DOTTED))
    note = "An out-of-bag row hears from only the trees that did not draw it." * ("oob" in errors)
    picture, axes = _chart(
        "Error as trees are added", note, label, highest, "%" * bool(schema.n_classes), entries
    )
    for (curve, _), style in zip(errors.values(), _STYLES, strict=False):
        axes.plot(counts, curve[counts - 1], marker="o" * (n_trees == 1), **style)
    axes.axhline(single, **_DOTTED)
    steps = (1, 2, 5) if n_trees <= 2000 else (1,)
    marks = [
        step * 10**power for power in range(10) for step in steps if step * 10**power <= n_trees
    ]
    axes.set_xscale("log")
    axes.minorticks_off()
    axes.set_xlim(0.95, max(n_trees, 2) * 1.05)
    mark(axes.xaxis, "Trees (logarithmic scale)", (marks, [f"{count:,}" for count in marks]))
    return picture


def plot_cp(model: Any, index: int = 0) -> Picture:
    """A CART tree's cp table: training and cross-validated error against its size."""
    from bagwood.learners.cart.nodes import cp_table

    model = model_of(model)
    if model.manifest.settings.learner.name != "cart":
        raise BagwoodError("Only a CART tree has a cp table.")
    _, splits, error, xerror, xstd = np.array(cp_table(model.tree(index))).T
    leaves, validated = splits + 1, np.isfinite(xerror).all()
    entries = [("Training", _STYLES[1])]
    if validated:
        entries += [("Cross-validated, ± 1 standard error", _STYLES[0])]
        entries += [("Lowest, plus 1 standard error", _DOTTED)]
    highest = np.nanmax([1, *error, *(xerror + xstd)])
    picture, axes = _chart(
        "Error as the tree grows", "", "Error, relative to the root's", highest, "", entries
    )
    marker: Style = {"marker": "o" * (len(leaves) <= 40), "markersize": 3.5}
    axes.plot(leaves, error, **marker, **_STYLES[1])
    if validated:
        axes.errorbar(leaves, xerror, xstd, elinewidth=0.8, **marker, **_STYLES[0])
        axes.axhline((xerror + xstd)[xerror.argmin()], **_DOTTED)
    whole = [int(size) for size in ticks(1, max(leaves[-1], 2), 8)[0] if size == int(size)]
    mark(axes.xaxis, "Leaves", (whole, [f"{size:,}" for size in whole]))
    return picture


def _chart(
    title: str, note: str, label: str, highest: float, unit: str, entries: list[Any]
) -> tuple[Picture, Axes]:
    """Axes from zero, below their key."""
    top = 1.06 * highest or 1.0
    marks = ticks(0, top, unit=unit)
    left, height = margin_for(marks[1]), _BOTTOM + _HEIGHT + 0.2 * len(entries) + 0.1
    picture = Picture(HALF_PAGE, height, title, note)
    picture.key(left, height, entries)
    axes = picture.panel(left, _BOTTOM, HALF_PAGE - left - EDGE - 0.2, _HEIGHT)
    axes.set_ylim(0, top)
    axes.grid(axis="y", color=RULE, linewidth=0.5)
    mark(axes.yaxis, label, marks)
    return picture, axes
