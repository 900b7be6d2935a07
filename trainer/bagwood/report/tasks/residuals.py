"""A regression's residuals, summarised in bins."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from bagwood.errors import BagwoodError
from bagwood.report.drawing.canvas import BLUE, Picture, Style
from bagwood.report.drawing.chart import DOTTED, Scale, chart
from bagwood.report.drawing.text import padded, shortened
from bagwood.report.inputs import SIDES, ReportInputs
from bagwood.report.intervals import proportion_among
from bagwood.report.metrics import equal_bins

_MOST_BINS, _MOST_COVER_BINS, _LEAST_ROWS, _MOST_BARS = 15, 8, 20, 41
_FEWEST_ROWS = 10
_MEDIAN: Style = {"color": BLUE, "marker": "o", "markersize": 3.5}
_BANDS: list[tuple[str, Style]] = [
    ("Median", _MEDIAN),
    ("Middle 50% of the rows", {"color": BLUE, "alpha": 0.45, "linewidth": 7}),
    ("Middle 90%", {"color": BLUE, "alpha": 0.2, "linewidth": 7}),
]


def plot_residuals(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    side: str | None = None,
    target: str | int | None = None,
) -> Picture:
    """Draw a regression's residuals against its predictions.

    A residual is the true value less the prediction. The rows are put into at most 15 bins of about
    equal size, and each bin shows its median residual, and the middle 50% and 90% of them.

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
    >>> from sklearn.datasets import load_diabetes
    >>> from bagwood import RandomForestRegressor
    >>> from bagwood.report import plot_residuals
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = RandomForestRegressor(oob_score=True, random_state=0).fit(X, y)
    >>> figure = plot_residuals(model)
    """
    inputs = ReportInputs.of(model, X, y, target=target)
    prediction, residual, rows = _residuals(inputs, side)
    centres, spreads = _binned(prediction, residual)
    picture, axes = chart(
        "Residuals by prediction",
        f"On {rows}, in bins. Above zero, the predictions are too low.",
        _prediction_scale(inputs, centres),
        Scale("Residual", *padded(min(0, spreads.min()), max(0, spreads.max()))),
        _BANDS,
    )
    _draw_bands(axes, centres, spreads)
    axes.axhline(0, **DOTTED)
    return picture


def has_enough_rows(inputs: ReportInputs) -> bool:
    """Whether bins of the scored rows would give none of them away."""
    sides = inputs.scored_sides
    return bool(sides) and inputs.scores[sides[0]].scored.sum() >= _FEWEST_ROWS


def plot_binned_truth(inputs: ReportInputs) -> Picture:
    """What a report has in place of `plot_predictions`, whose points are single rows."""
    prediction, residual, rows = _residuals(inputs, None)
    centres, spreads = _binned(prediction, prediction + residual)
    ends = padded(min(centres[0], spreads.min()), max(centres[-1], spreads.max()))
    target = shortened(inputs.schema.target, 1.9)
    x, y = Scale(f"Predicted {target}", *ends), Scale(f"True {target}", *ends)
    note = f"On {rows}, in bins. On the dotted line, a prediction is exact."
    picture, axes = chart("Predictions and true values", note, x, y, _BANDS)
    _draw_bands(axes, centres, spreads)
    axes.plot(ends, ends, **DOTTED)
    return picture


def _binned(prediction: NDArray[Any], values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each bin's mean prediction, and five quantiles of its values as (level, bin)."""
    bins = equal_bins(prediction, _MOST_BINS, _LEAST_ROWS)
    centres = np.bincount(bins, prediction) / np.bincount(bins)
    levels = [0.05, 0.25, 0.5, 0.75, 0.95]
    return centres, np.array([np.quantile(values[bins == k], levels) for k in np.unique(bins)]).T


def _draw_bands(axes: Axes, centres: NDArray[Any], spreads: NDArray[Any]) -> None:
    axes.plot(centres, spreads[2], **_MEDIAN)
    for (low, high), alpha in ((spreads[[0, 4]], 0.2), (spreads[[1, 3]], 0.3)):
        width = 7 * (len(centres) == 1)
        axes.fill_between(centres, low, high, color=BLUE, alpha=alpha, linewidth=width)


def plot_residual_counts(inputs: ReportInputs) -> Picture:
    _, residual, rows = _residuals(inputs, None)
    reach = float(np.quantile(np.abs(residual), 0.99, method="higher"))
    reach = reach or float(np.abs(residual).max()) or 1.0
    n_bars = min(_MOST_BARS, int(np.sqrt(len(residual)))) | 1
    counts, edges = np.histogram(residual.clip(-reach, reach), n_bars, (-reach, reach))
    note = f"On {rows}."
    note += " The outer bars include the residuals beyond them." * bool(abs(residual).max() > reach)
    x, y = Scale("Residual", *padded(-reach, reach)), 100 * counts / len(residual)
    picture, axes = chart("Size of the residuals", note, x, Scale("Rows", 0, 1.06 * y.max(), "%"))
    axes.stairs(y, edges, fill=True, color=BLUE, alpha=0.75)
    axes.axvline(0, **DOTTED)
    return picture


def plot_cover(inputs: ReportInputs, side: str, held: NDArray[np.bool_], level: float) -> Picture:
    """`held` says of each scored row whether its interval of that level holds its true value."""
    prediction, _, rows = _residuals(inputs, side)
    bins = equal_bins(prediction, _MOST_COVER_BINS, 2 * _LEAST_ROWS)
    centres, groups = np.bincount(bins, prediction) / np.bincount(bins), inputs.groups(side)
    by_bin = [proportion_among(held, groups, bins == each) for each in range(len(centres))]
    cover, low, high = 100 * np.array(by_bin).T
    style: Style = {"color": BLUE, "marker": "o", "markersize": 4}
    picture, axes = chart(
        f"Cover of the {level:.0%} intervals",
        f"On {rows}. The cover should hold for low and high predictions alike.",
        _prediction_scale(inputs, centres),
        Scale("Rows covered", max(0, min(low.min() - 2, 100 * level - 20)), 101, "%"),
        [("A bin of rows, with its 95% interval", style), ("What was asked for", DOTTED)],
    )
    axes.plot(centres, cover, **style)
    axes.vlines(centres, low, high, BLUE, linewidth=0.9)
    axes.axhline(100 * level, **DOTTED)
    return picture


def _prediction_scale(inputs: ReportInputs, centres: NDArray[Any]) -> Scale:
    return Scale(f"Predicted {shortened(inputs.schema.target, 2)}", *padded(*centres[[0, -1]]))


def _residuals(inputs: ReportInputs, side: str | None) -> tuple[NDArray[Any], NDArray[Any], str]:
    """The predictions and the residuals on a side, and its rows in words."""
    if inputs.task.family != "regression":
        raise BagwoodError("plot_residuals is for regression; use plot_calibration.")
    scores = inputs.scores[side := inputs.side(side)]
    prediction = scores.tally.prediction[scores.scored]
    rows = f"{len(prediction):,} {SIDES[side]} rows"
    return prediction, scores.truth[scores.scored] - prediction, rows
