"""A classifier's probabilities: how well they rank the rows, and whether they come true."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.errors import BagwoodError
from bagwood.report.drawing.canvas import BLUE, OTHER, Picture, Style, palette
from bagwood.report.drawing.chart import DOTTED, Scale, chart
from bagwood.report.drawing.text import quoted, shortened_apart
from bagwood.report.inputs import SIDES, ReportInputs
from bagwood.report.intervals import proportion_among
from bagwood.report.metrics import ClassRanks, Probabilities, Ranking, equal_bins

_MOST_NAMED, _WORST_NAMED, _MOST_CURVES = 6, 3, 30
_DASHES = ("-", "--", "-.", (0, (1, 1)), (0, (5, 1)), (0, (3, 1, 1, 1, 1, 1)))
_GREY: Style = {"color": OTHER, "linewidth": 0.7}
_CURVE_STEPS = 400
_MOST_BINS, _LEAST_ROWS = 10, 10
Curve = tuple[NDArray[np.float64], NDArray[np.float64]]


def plot_roc(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    side: str | None = None,
    target: str | int | None = None,
) -> Picture:
    """Draw a classifier's ROC curve: its recall against its false alarms, at every threshold.

    Of two classes, the rarer is the positive one. With more, each class is set against the rest.
    Beyond six classes, the three with the least area are named, and at most 30 are drawn.

    Parameters
    ----------
    model : estimator, str or path
        A fitted Bagwood estimator, or the address of a run.
    X : array-like or DataFrame, optional
        The rows to draw. By default, the run's own test or out-of-bag rows are used.
    y : array-like, optional
        The true targets of `X`. A model that was saved or pickled needs both `X` and `y`.
    side : {"test", "oob"}, optional
        Which of the run's own rows to use when `X` is not given. The default is the test rows if
        there are any, and otherwise the out-of-bag rows.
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
    >>> from bagwood.report import plot_roc
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    >>> figure = plot_roc(model)
    """
    inputs = ReportInputs.of(model, X, y, target=target)
    found, rows = _probabilities(inputs, side)
    ranks = _ranks(found)

    def curve(ranking: Ranking) -> Curve:
        return np.append(0, ranking.false_alarms), np.append(0, ranking.recall)

    note = f"On {rows}. The nearer the top left, the better."
    scales = _share("False alarms (false positive rate)"), _share("Recall (true positive rate)")
    return _curves(inputs, found, ranks.aucs, "AUC", curve, (0, 1), "ROC curve", note, *scales)


def plot_precision_recall(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    side: str | None = None,
    target: str | int | None = None,
) -> Picture:
    """Draw a classifier's precision against its recall, at every threshold.

    The classes are chosen as in `plot_roc`. The legend gives each one's average precision.

    Parameters
    ----------
    model : estimator, str or path
        A fitted Bagwood estimator, or the address of a run.
    X : array-like or DataFrame, optional
        The rows to draw. By default, the run's own test or out-of-bag rows are used.
    y : array-like, optional
        The true targets of `X`. A model that was saved or pickled needs both `X` and `y`.
    side : {"test", "oob"}, optional
        Which of the run's own rows to use when `X` is not given. The default is the test rows if
        there are any, and otherwise the out-of-bag rows.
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
    >>> from bagwood.report import plot_precision_recall
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    >>> figure = plot_precision_recall(model)
    """
    inputs = ReportInputs.of(model, X, y, target=target)
    found, rows = _probabilities(inputs, side)
    areas = _ranks(found).precisions

    def steps(ranking: Ranking) -> Curve:
        return np.append(0, ranking.recall).repeat(2)[1:-1], ranking.precision.repeat(2)

    chance = None if found.positive is None else (found.claims[1].mean(),) * 2
    note = f"On {rows}. AP is the average precision, the area under a curve."
    scales = _share("Recall"), _share("Precision")
    return _curves(inputs, found, areas, "AP", steps, chance, "Precision and recall", note, *scales)


def plot_calibration(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    side: str | None = None,
    target: str | int | None = None,
) -> Picture:
    """Draw how often a classifier's probabilities come true.

    The rows are put into at most ten bins of about equal size. Of two classes, the probability is
    that of the rarer. With more, it is that of the predicted class.

    Parameters
    ----------
    model : estimator, str or path
        A fitted Bagwood estimator, or the address of a run.
    X : array-like or DataFrame, optional
        The rows to draw. By default, the run's own test or out-of-bag rows are used.
    y : array-like, optional
        The true targets of `X`. A model that was saved or pickled needs both `X` and `y`.
    side : {"test", "oob"}, optional
        Which of the run's own rows to use when `X` is not given. The default is the test rows if
        there are any, and otherwise the out-of-bag rows.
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
    >>> from bagwood.report import plot_calibration
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    >>> figure = plot_calibration(model)
    """
    inputs = ReportInputs.of(model, X, y, target=target)
    found, rows = _probabilities(inputs, side)
    claimed, happened = found.claims
    bins = equal_bins(claimed, _MOST_BINS, _LEAST_ROWS)
    counts = np.bincount(bins)
    means = np.bincount(bins, claimed) / counts
    groups = inputs.groups(inputs.side(side))
    by_bin = [proportion_among(happened, groups, bins == each) for each in range(len(counts))]
    shares, low, high = np.array(by_bin).T
    top = min(1.0, 1.1 * max(means.max(), high.max()))
    labels = "Probability of its answer", "Share that were right"
    if found.positive is not None:
        name = quoted(inputs.schema.classes[found.positive], 1.2)
        labels = f"Probability of {name}", f"Share that were {name}"
    style: Style = {"color": BLUE, "marker": "o", "markersize": 4}
    legend = [("A bin of rows, with its 95% interval", style), ("Perfect calibration", DOTTED)]
    note = f"On {rows}. Below the dotted line, the probabilities are too high."
    across, up = (_share(label, top) for label in labels)
    picture, axes = chart("Calibration", note, across, up, legend)
    axes.plot(means, shares, **style)
    axes.vlines(means, low, high, BLUE, linewidth=0.9)
    axes.plot((0, 1), (0, 1), **DOTTED)
    return picture


def _probabilities(inputs: ReportInputs, side: str | None) -> tuple[Probabilities, str]:
    """The probabilities on a side, and its rows in words."""
    if inputs.task.family != "classification":
        raise BagwoodError("A regression has no probabilities; use plot_residuals.")
    if (side := inputs.side(side)) not in inputs.probabilities:
        raise BagwoodError("One tree's vote is no probability; use plot_confusion.")
    found = inputs.probabilities[side]
    return found, f"{len(found.truth):,} {SIDES[side]} rows"


def _ranks(found: Probabilities) -> ClassRanks:
    if not found.ranks:
        raise BagwoodError(
            "A curve needs rows of at least two classes. With over 50 classes, it also needs the "
            "rows times the classes to be under 67 million."
        )
    return found.ranks


def _share(label: str, top: float = 1.0) -> Scale:
    return Scale(label, -0.015 * top, 1.015 * top)


def _curves(
    inputs: ReportInputs,
    found: Probabilities,
    areas: dict[int, float],
    area_name: str,
    curve: Callable[[Ranking], Curve],
    chance: tuple[float, float] | None,
    title: str,
    note: str,
    *scales: Scale,
) -> Picture:
    worst = sorted(areas, key=areas.__getitem__)[:_MOST_CURVES]
    named = list(areas) if len(areas) <= _MOST_NAMED else worst[:_WORST_NAMED]
    colours = palette(len(named)) if len(named) > 1 else [BLUE]
    styles: dict[int, Style] = {
        label: {"color": colour, "linestyle": dashes, "linewidth": 1.6, "zorder": 3}
        for label, colour, dashes in zip(named, colours, _DASHES, strict=False)
    }
    names = shortened_apart(inputs.schema.classes, 2.2)
    legend = [(f"{names[k]}: {area_name} {areas[k]:.3f}", style) for k, style in styles.items()]
    if others := len(worst) - len(named):
        legend.append((f"The {'next' if len(worst) < len(areas) else 'other'} {others}", _GREY))
    legend += [("Chance", DOTTED)] * bool(chance)
    picture, axes = chart(title, note, scales[0], scales[1], legend)
    for label in worst:
        axes.plot(*_thinned(*curve(found.ranking(label))), **styles.get(label, _GREY))
    if chance:
        axes.plot((0, 1), chance, **DOTTED)
    return picture


def _thinned(xs: NDArray[np.float64], ys: NDArray[np.float64]) -> Curve:
    """Drop the points that are too close to both their neighbours to be seen."""
    cells = np.floor(np.column_stack([xs, ys]) * _CURVE_STEPS)
    moves = np.diff(cells, axis=0).any(axis=1)
    kept = np.append(True, moves) | np.append(moves, True)
    return xs[kept], ys[kept]
