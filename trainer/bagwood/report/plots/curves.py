"""Error against the number of trees, and against the size of one pruned tree."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.ensemble.scores import Scores
from bagwood.errors import BagwoodError
from bagwood.kernels.predict import tally as sums
from bagwood.learners.cart.nodes import cp_table
from bagwood.report.drawing import canvas
from bagwood.report.drawing.canvas import BLUE, RED, Picture, Style
from bagwood.report.drawing.chart import DOTTED, Scale, chart
from bagwood.report.drawing.text import padded, shortened, ticks
from bagwood.report.inputs import SIDES, ReportInputs, model_of
from bagwood.report.plots.rounds import plot_rounds
from bagwood.report.tasks import view_of

_HEIGHT = 2.9
_MOST_POINTS = 300
_STYLES: tuple[Style, ...] = ({"color": BLUE, "linestyle": "-"}, {"color": RED, "linestyle": "--"})


def _errors_of(scores: Scores) -> tuple[NDArray[np.float64], float]:
    """Return the error of the first 1, 2, ... trees together, and that of single trees."""
    losses = scores.losses
    with np.errstate(invalid="ignore", divide="ignore"):
        forest = losses[:, sums.FOREST_LOSS] / losses[:, sums.FOREST_ROWS]
        single = losses[:, sums.TREE_LOSS].sum() / losses[:, sums.TREE_ROWS].sum()
    error_from_loss = view_of(scores.task).error_from_loss
    return error_from_loss(forest), error_from_loss(single)


def plot_error_curve(
    model: Any, X: Any = None, y: Any = None, *, target: str | int | None = None
) -> Picture:
    """Draw the error against the number of trees.

    The error is the percentage of wrong classes, or the root mean squared error of a regression. A
    dotted line shows the error of single trees. For an automatic forest, it draws the loss of
    each kind of chain.

    Parameters
    ----------
    model : estimator, str or path
        A fitted Bagwood estimator, or the address of a run.
    X : array-like or DataFrame, optional
        The rows to score. By default, the run's test rows and out-of-bag rows each get a curve.
    y : array-like, optional
        The true targets of `X`.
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
    >>> from bagwood.report import plot_error_curve
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    >>> figure = plot_error_curve(model)
    """
    inputs = ReportInputs.of(model, X, y, target=target)
    if inputs.task.adds_scores and X is None:
        return plot_rounds(inputs)
    if inputs.task.adds_scores:
        raise BagwoodError("An automatic forest's curves are out of bag, so leave out X and y.")
    sides = inputs.curve_sides or [inputs.side(None)]  # With no sides, this raises the error.
    first, n_trees, view = sides[0], inputs.model.n_trees, view_of(inputs.task)
    counts = np.unique(np.geomspace(1, n_trees, _MOST_POINTS).round().astype(int))
    errors = {side: _errors_of(inputs.scores[side]) for side in sides}
    single = errors[first][1]
    top = max(single, *(np.nanmax(curve) for curve, _ in errors.values()))
    label = view.error_label.format(target=shortened(inputs.schema.target, 1.6))
    styles = dict(zip(sides, _STYLES, strict=False))
    entries = [(f"{SIDES[side].capitalize()} rows", style) for side, style in styles.items()]
    entries.append((f"Single trees, {SIDES[first]} rows", DOTTED))
    note = "An out-of-bag row hears from only the trees that did not draw it." * ("oob" in errors)
    steps = (1, 2, 5) if n_trees <= 200 else (1,)
    marks = [mark for power in range(10) for step in steps if (mark := step * 10**power) <= n_trees]
    labelled = marks, [f"{count:,}" for count in marks]
    x = Scale("Trees (logarithmic scale)", 0.95, max(n_trees, 2) * 1.05, marks=labelled)
    y = _error_scale(label, top, view.error_unit)
    picture, axes = chart("Error as trees are added", note, x, y, entries, _HEIGHT)
    for side, (curve, _) in errors.items():
        axes.plot(counts, curve[counts - 1], marker="o" * (n_trees == 1), **styles[side])
    axes.axhline(single, **DOTTED)
    axes.set_xscale("log")
    axes.minorticks_off()
    canvas.label_axis(axes.xaxis, x.label, labelled)
    return picture


def plot_cp(model: Any, index: int = 0) -> Picture:
    """Draw a CART tree's training and cross-validated error against its number of leaves.

    The values are those of the tree's cp table, relative to the error of the root alone.

    Parameters
    ----------
    model : estimator, str or path
        A fitted Bagwood estimator, or the address of a run.
    index : int, default=0
        Which tree, counting from 0.

    Returns
    -------
    matplotlib.figure.Figure
        Save it with ``savefig``. A notebook shows it as the value of a cell.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from bagwood import CartClassifier
    >>> from bagwood.report import plot_cp
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = CartClassifier(random_state=0).fit(X, y)
    >>> figure = plot_cp(model)
    """
    model = model_of(model)
    if model.manifest.settings.learner.name != "cart":
        raise BagwoodError("Only a CART tree has a cp table.")
    _, splits, error, xerror, xstd = np.array(cp_table(model.tree(index))).T
    leaves, validated = splits + 1, np.isfinite(xerror).all()
    entries = [("Training", _STYLES[1])]
    if validated:
        entries += [("Cross-validated, ± 1 standard error", _STYLES[0])]
        entries += [("Lowest, plus 1 standard error", DOTTED)]
    top = np.nanmax([1, *error, *(xerror + xstd)])
    most = max(leaves[-1], 2)
    whole = [int(size) for size in ticks(1, most)[0] if size == int(size)]
    x = Scale("Leaves", *padded(1, most), marks=(whole, [f"{size:,}" for size in whole]))
    y = _error_scale("Error, relative to the root's", top)
    picture, axes = chart("Error as the tree grows", "", x, y, entries, _HEIGHT, 0)
    marker: Style = {"marker": "o" * (len(leaves) <= 40), "markersize": 3.5}
    axes.plot(leaves, error, **marker, **_STYLES[1])
    if validated:
        axes.errorbar(leaves, xerror, xstd, elinewidth=0.8, **marker, **_STYLES[0])
        axes.axhline((xerror + xstd)[xerror.argmin()], **DOTTED)
    return picture


def _error_scale(label: str, highest: float, unit: str = "") -> Scale:
    return Scale(label, 0, 1.06 * highest or 1.0, unit)
