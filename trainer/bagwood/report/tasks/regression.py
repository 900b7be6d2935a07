"""What a report shows of a model that predicts a quantity."""

import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from numpy.typing import NDArray

from bagwood.data.schema import Schema
from bagwood.ensemble.scores import Scores
from bagwood.errors import BagwoodError
from bagwood.kernels.predict import tally as sums
from bagwood.learners.text.words import counted
from bagwood.report.drawing import canvas
from bagwood.report.drawing.canvas import BLUE, EDGE, HALF_PAGE, INK, RED, RULE, Picture, label_axis
from bagwood.report.drawing.chart import Scale, chart
from bagwood.report.drawing.surface_grid import BOTTOM, LEGEND_LEFT, SIDE, SurfaceGrid
from bagwood.report.drawing.text import number, padded, shortened, ticks, ticks_across, widest
from bagwood.report.drawing.tree_layout import DrawnNode
from bagwood.report.inputs import SIDES, ReportInputs
from bagwood.report.intervals import Estimate, Groups, regression_scores
from bagwood.report.table import Measure
from bagwood.report.tasks.base import NodeAnswer, RowLabels, TaskView
from bagwood.report.tasks.residuals import has_enough_rows, plot_binned_truth
from bagwood.store.picture_data import PlanePoints
from bagwood.trees import Tree

_MEANINGS = {
    "R²": "Share of the variance explained",
    "RMS error": "Root of the mean squared error",
    "Mean absolute error": "Mean distance from the truth",
    "Single trees": "R² of one tree alone",
}
_TARGET_STEPS = 24
_MOST_POINTS = 1500


def plot_predictions(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    side: str | None = None,
    target: str | int | None = None,
) -> Picture:
    """Draw a regression's true targets against its predictions.

    If there are more than 1,500 rows, a random 1,500 are shown.

    Parameters
    ----------
    model : estimator, str or path
        A fitted Bagwood estimator, or the address of a run.
    X : array-like or DataFrame, optional
        The rows to draw. By default, the run's own test or out-of-bag rows are used.
    y : array-like, optional
        The true targets of `X`. A model that was saved or pickled keeps no targets, so it needs
        both `X` and `y`.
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
    >>> from bagwood.report import plot_predictions
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = RandomForestRegressor(oob_score=True, random_state=0).fit(X, y)
    >>> figure = plot_predictions(model)
    """
    inputs = ReportInputs.of(model, X, y, target=target)
    if inputs.task.family != "regression":
        raise BagwoodError("plot_predictions is for regression; use plot_confusion.")
    scores = inputs.scores[side := inputs.side(side)]
    rows = np.flatnonzero(scores.scored)
    shown = np.random.default_rng(0).permutation(rows)[:_MOST_POINTS]
    truth, prediction = scores.truth[shown], scores.tally.prediction[shown]
    ends = padded(min(truth.min(), prediction.min()), max(truth.max(), prediction.max()))
    note = f"On {len(rows):,} {SIDES[side]} rows. On the line, a prediction is exact."
    if len(shown) < len(rows):
        note += f" A random {len(shown):,} are shown."
    target = shortened(inputs.schema.target, 1.9)
    x, y = Scale(f"Predicted {target}", *ends), Scale(f"True {target}", *ends)
    picture, axes = chart("Predictions and true values", note, x, y, height=2.8)
    axes.plot(prediction, truth, "o", color=BLUE, markersize=3, alpha=0.45, markeredgewidth=0)
    axes.plot(ends, ends, color=INK, linewidth=0.8)
    return picture


def _measures(inputs: ReportInputs) -> dict[str, list[Measure]]:
    return {
        side: _measures_of(inputs.scores[side], inputs.groups(side)) for side in inputs.curve_sides
    }


def _measures_of(scores: Scores, groups: Groups) -> list[Measure]:
    truth, prediction = scores.truth[scores.scored], scores.tally.prediction[scores.scored]
    baselines = {"R²": 0.0}
    if len(truth):
        found = regression_scores(truth, prediction, groups)
        baselines["RMS error"] = truth.std()
        baselines["Mean absolute error"] = np.abs(truth - np.median(truth)).mean()
    else:  # A saved model keeps only the sums.
        squared = scores.losses[-1, sums.FOREST_LOSS] / scores.n_scored
        found = {"R²": Estimate(scores.score), "RMS error": Estimate(math.sqrt(squared))}
    if len(scores.losses) > 1:
        found["Single trees"] = Estimate(scores.single_tree_score)
    measures = []
    for name, (value, low, high) in found.items():
        if math.isfinite(value):
            step = value / 100 if name.endswith("error") else 1e-3
            interval = f"{number(low, step)} to {number(high, step)}" if math.isfinite(low) else ""
            baseline = number(baselines[name], step) if name in baselines else ""
            texts = _MEANINGS[name], number(value, step), interval, baseline
            measures.append(Measure(name, *texts, leads=name != "Single trees"))
    return measures


def _findings(inputs: ReportInputs) -> list[str]:
    scores = inputs.scores[inputs.scored_sides[0]]
    errors = np.abs(scores.truth - scores.tally.prediction)[scores.scored]
    half, most = np.quantile(errors, [0.5, 0.9])
    return [
        f"Half of the predictions are within {number(half, half / 100)} of the true value, and "
        f"nine in ten are within {number(most, most / 100)}."
    ] * (len(errors) >= 10)


def mean_below(tree: Tree, node: DrawnNode) -> float:
    weights, means = tree["leaf_weight"][node.leaves].astype(float), tree["leaf_value"][node.leaves]
    return float(means[0] + (means - means[0]) @ weights / (node.weight or 1))


def _node_answers(tree: Tree, nodes: list[DrawnNode], schema: Schema) -> list[NodeAnswer]:
    means = np.array([mean_below(tree, node) for node in nodes])
    lines = [["mean", number(mean, np.ptp(means) / 100)] for mean in means.tolist()]
    fills = canvas.tint(BLUE, 0.05 + 0.45 * (means - means.min()) / (np.ptp(means) or 1))
    return list(zip(lines, fills, strict=True))


def _draw_spreads(
    inputs: ReportInputs, scores: Scores, places: NDArray[Any], images: Any, labels: RowLabels
) -> Picture:
    mean, spread = scores.tally.prediction[places], scores.tally.spread[places]
    truth, voters = scores.truth[places], scores.tally.voters[places]
    names = [
        name if scores.task.adds_scores else f"{name} ({counted(int(count), 'tree')})"
        for name, count in zip(labels.names, voters, strict=True)
    ]
    known = scores.task.is_known(truth)
    reached = np.concatenate([mean - spread, mean + spread, truth[known]])
    ends = padded(reached.min(), reached.max())
    left, tall = EDGE + 0.12 + widest(names), 0.36 * max(len(places), 3)
    room = widest(ticks(*ends)[1])
    wide = HALF_PAGE - left - EDGE - room / 2
    picture = Picture(HALF_PAGE, 1.0 + tall, labels.title, labels.note)
    predicted: dict[str, Any] = {"color": BLUE, "marker": "o", "markersize": 5}
    actual: dict[str, Any] = {"color": RED, "marker": "D", "markersize": 5, "linestyle": "none"}
    words = "Mean of the trees ± their standard deviation"
    words = "Prediction ± its usual error" if scores.task.adds_scores else words
    entries = [(words, predicted), ("True value", actual)][: 1 + bool(known.any())]
    picture.draw_legend(EDGE, 1.0 + tall, entries)
    axes = picture.panel(left, 0.5, wide, tall)
    lines = np.arange(len(places))
    axes.errorbar(mean, lines, xerr=spread, linestyle="none", **predicted)
    axes.plot(truth, lines, zorder=3, **actual)
    axes.set(xlim=ends, ylim=(len(places) - 0.5, -0.5))
    axes.grid(axis="x", color=RULE, linewidth=0.5)
    label_axis(axes.xaxis, shortened(inputs.schema.target, wide), ticks_across(*ends, wide))
    label_axis(axes.yaxis, "", (lines.tolist(), names))
    return picture


def _draw_surface(
    grid: SurfaceGrid, points: PlanePoints, title: str, note: str
) -> tuple[Picture, Axes]:
    values = grid.evaluate(lambda rows: grid.model.tally(rows).prediction)
    low, high = values.min(), values.max()
    if len(points.truth):  # A few extreme rows should not wash out the surface.
        usual = np.quantile(points.truth, [0.02, 0.98])
        low, high = min(low, usual[0]), max(high, usual[1])
    low, high = padded(low, high, 0)
    picture = Picture(LEGEND_LEFT + canvas.scale_bar_width(low, high), BOTTOM + SIDE, title, note)
    colours = colormaps["viridis"]
    axes = grid.paint(picture, colours((values - low) / (high - low)))
    fills = colours((points.truth - low) / (high - low))
    across, up = points.position.T
    axes.scatter(across, up, s=16, c=fills, edgecolors="white", linewidths=0.5)
    target = shortened(grid.model.manifest.schema.target, SIDE)
    picture.scale_bar((LEGEND_LEFT, BOTTOM, 0.14, SIDE), colours, low, high, target)
    return picture, axes


def _round_targets(truth: NDArray[Any]) -> NDArray[Any]:
    low, high = np.quantile(truth, [0.02, 0.98])
    step = (high - low) / _TARGET_STEPS or 1
    return low + np.round((truth.clip(low, high) - low) / step) * step


VIEW = TaskView(
    target_words="a quantity",
    truth_words="value",
    node_words="the mean target",
    error_label="RMS error of {target}",
    error_unit="",
    error_from_loss=np.sqrt,
    permutation_loss=lambda version: "squared error",
    permutation_scale=1,
    shows_images=False,
    measures=_measures,
    findings=_findings,
    detail_table=lambda inputs: None,
    score_pictures=lambda inputs: [plot_binned_truth(inputs)] if has_enough_rows(inputs) else [],
    node_answers=_node_answers,
    dispute_order=lambda tally, rows: np.argsort(-tally.spread[rows], kind="stable"),
    draw_disputed=_draw_spreads,
    draw_surface=_draw_surface,
    round_targets=_round_targets,
)
