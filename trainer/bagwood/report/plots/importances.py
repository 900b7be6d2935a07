"""Which features matter: bars for a table, a pixel map for images."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from numpy.typing import NDArray

from bagwood.ensemble.importance import Importances
from bagwood.report.drawing import canvas
from bagwood.report.drawing.canvas import BLUE, EDGE, FAINT, INK, RULE, Picture, label_axis
from bagwood.report.drawing.text import padded, shortened_apart, ticks_across, widest
from bagwood.report.inputs import ImageShape, ReportInputs
from bagwood.report.tasks import view_of

_MOST_BARS = 20
_BAR, _BARS_WIDE, _MAP, _BOTTOM = 0.21, 3.0, 3.4, 0.5
_IMPURITY = "Share of the fall in impurity (%)"


def plot_importances(
    model: Any, *, image_shape: ImageShape | None = None, trees: int | None = None
) -> Picture:
    """Draw the 20 most important features, or a map of the pixels' importance.

    Importance is measured by the fall in impurity. If the model was trained with permutation
    importance, that is drawn too.

    Parameters
    ----------
    model : estimator, str or path
        A fitted Bagwood estimator, or the address of a run.
    image_shape : (int, int), optional
        The height and width of an image, if the columns are its pixels and the model does not
        record that.
    trees : int, optional
        Use only this many of the first trees. The picture says so.

    Returns
    -------
    matplotlib.figure.Figure
        Save it with ``savefig``. A notebook shows it as the value of a cell.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from bagwood import RandomForestClassifier
    >>> from bagwood.report import plot_importances
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = RandomForestClassifier(random_state=0).fit(X, y)
    >>> figure = plot_importances(model)
    """
    inputs = ReportInputs.of(model, image_shape=image_shape, target=0)  # The targets share them.
    part, view = inputs.first_trees(trees), view_of(inputs.task)
    found = inputs.importances if part.n_trees == inputs.importance_trees else part.importances()
    note, unit = inputs.first_trees_note(part), view.permutation_scale
    measures = {_IMPURITY: 100 * found.impurity}
    if found.permutation is not None:
        loss = view.permutation_loss(part.manifest.algorithm)
        measures[f"Rise in {loss} when shuffled"] = unit * found.permutation
    if not inputs.image_shape:
        return _bars(measures, found, unit, part.feature_names, note)
    if layer := part.manifest.settings.image:
        measures = {label: layer.pixel_map(values) for label, values in measures.items()}
        note = f"A feature's importance is shared among the pixels that it reads. {note}"
    return _maps(measures, inputs.image_shape, note)


def _bars(
    measures: dict[str, NDArray[Any]], found: Importances, unit: int, names: list[str], note: str
) -> Picture:
    order = np.argsort(-list(measures.values())[-1], kind="stable")[:_MOST_BARS]
    labels = shortened_apart((names[feature] for feature in order), 1.9)
    if len(order) < len(names):
        note = f"The top {len(order)} of {len(names):,} features. {note}"
    if found.permutation is not None:
        note += " Whiskers: ± 2 standard errors over the trees, out of bag."
    else:
        note += " Impurity favours features with many distinct values."
    left, height = EDGE + 0.1 + widest(labels), _BAR * max(len(order), 4)
    width = left + len(measures) * (_BARS_WIDE + 0.35)
    picture = Picture(width, _BOTTOM + height, "Feature importance", note)
    places = np.arange(len(order))
    for column, (label, values) in enumerate(measures.items()):
        axes = picture.panel(left + column * (_BARS_WIDE + 0.35), _BOTTOM, _BARS_WIDE, height)
        values, reach = values[order], np.zeros(len(order))
        axes.barh(places, values, 0.7, color=BLUE, zorder=2)
        if column and found.permutation_error is not None:
            reach = 2 * unit * np.nan_to_num(found.permutation_error[order])
            axes.hlines(places, values - reach, values + reach, INK, linewidth=1, zorder=3)
        lowest = min(0, (values - reach).min())
        low, high = padded(lowest, max(0, (values + reach).max()))
        ends = (low if lowest else 0, high)
        axes.set(xlim=ends, ylim=(len(order) - 0.4, -0.6))
        axes.grid(axis="x", color=RULE, linewidth=0.5)
        axes.spines["left"].set_position(("data", 0))
        label_axis(axes.xaxis, label, ticks_across(*ends, _BARS_WIDE))
        axes.set_yticks([])
    for place, name in enumerate(labels):
        y = _BOTTOM + height * (1 - (place + 0.6) / (len(order) + 0.2))
        picture.write(left - 0.08, y, name, ha="right")
    return picture


def _maps(measures: dict[str, NDArray[Any]], shape: tuple[int, int], note: str) -> Picture:
    wide, tall = canvas.fit_in(shape, _MAP)
    wide, tall = max(wide, 1.0), max(tall, 0.6)
    ranges = [(min(0, values.min()), max(0, values.max()) or 1) for values in measures.values()]
    each = 0.65 + wide + 0.15 + max(canvas.scale_bar_width(*ends) for ends in ranges)
    picture = Picture(each * len(measures), _BOTTOM + _MAP, "Pixel importance", note)
    colours = colormaps["viridis"]
    for column, (label, values) in enumerate(measures.items()):
        left, (low, high) = 0.65 + each * column, ranges[column]
        axes = picture.panel(left, _BOTTOM + (_MAP - tall) / 2, wide, tall)
        heights = (values.reshape(shape) - low) / (high - low)
        canvas.draw_image(axes, colours(heights), (0.5, shape[1] + 0.5, shape[0] + 0.5, 0.5))
        axes.spines[:].set(visible=True, color=FAINT)
        for axis, words, size in ((axes.xaxis, "column", shape[1]), (axes.yaxis, "row", shape[0])):
            marks = sorted({1, size})
            label_axis(axis, f"Pixel {words}", (marks, list(map(str, marks))))
        picture.scale_bar((left + wide + 0.15, _BOTTOM, 0.14, _MAP), colours, low, high, label)
    return picture
