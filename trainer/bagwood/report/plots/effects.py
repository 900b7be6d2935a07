"""Shapley values: how far the leading columns move the answer, and which way at which values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from numpy.typing import NDArray

from bagwood.data.schema import Column
from bagwood.report.drawing import canvas
from bagwood.report.drawing.canvas import BLUE, EDGE, FAINT, RED, Picture, Style
from bagwood.report.drawing.chart import DOTTED, Scale, chart
from bagwood.report.drawing.text import (
    as_cell,
    as_day,
    number,
    padded,
    quoted,
    shortened_apart,
    ticks_across,
    widest,
)
from bagwood.report.inputs import ReportInputs
from bagwood.store.picture_data import ColumnEffects

_WIDTH, _ROW, _BOTTOM, _HEIGHT = 4.6, 0.32, 0.5, 2.0
_LOW, _UNORDERED = "#2a8fd4", "#858585"
_LOW_TO_HIGH = LinearSegmentedColormap.from_list("value", [_LOW, "#c79fd0", RED])


@dataclass(frozen=True)
class BinnedColumn:
    """One column's part of the `ColumnEffects`."""

    column: Column
    size: float
    outputs: list[int]
    values: NDArray[np.float64]
    effects: NDArray[np.float64]

    @property
    def is_ordered(self) -> bool:
        return self.column.kind != "category"

    def labels(self) -> list[str]:
        """A level's name for each bin."""
        levels = self.column.levels
        return [
            "(missing)" if np.isnan(v) else "(others)" if np.isinf(v) else levels[int(v)]
            for v in self.values
        ]


def binned_columns(inputs: ReportInputs, found: ColumnEffects) -> list[BinnedColumn]:
    columns = []
    for column, size, outputs in zip(found.column, found.size, found.outputs, strict=True):
        own = found.bins[:, 0] == column
        parts = float(size), outputs.tolist(), found.bins[own, 1], found.effects[own]
        columns.append(BinnedColumn(inputs.schema.columns[column], *parts))
    return columns


def effect_words(inputs: ReportInputs, columns: list[BinnedColumn], inches: float = 8.0) -> str:
    """What the Shapley values are a part of."""
    schema = inputs.schema
    if schema.n_classes > 2:
        return "the probabilities"
    if schema.n_classes:
        return f"the probability of {quoted(schema.classes[columns[0].outputs[0]], inches)}"
    return f"the predicted {quoted(schema.target, inches)}"


def plot_shapley_summary(inputs: ReportInputs, columns: list[BinnedColumn]) -> Picture:
    names = shortened_apart((each.column.name for each in columns), 1.4)
    several = inputs.schema.n_classes > 2
    sizes = [number(each.size, columns[0].size / 100) for each in columns]
    left, right = EDGE + 0.1 + widest(names), _WIDTH - EDGE
    wide, tall = right - left - max(widest(sizes), 0.4) - 0.3, _ROW * max(len(columns), 3)
    note = "A dot is the mean effect in a bin of rows. Size is the mean absolute effect."
    if several:
        note = "How much probability a column moves between classes, on average."
    above = 0.2 if several else 0.4
    picture = Picture(_WIDTH, _BOTTOM + tall + above, "Shapley summary", note)
    axes = picture.panel(left, _BOTTOM, wide, tall)
    if several:
        ends, label = (0.0, 1.05 * columns[0].size), "Mean probability moved"
        axes.barh(range(len(columns)), [each.size for each in columns], 0.6, color=BLUE, zorder=2)
    else:
        means = np.concatenate([[0], *(each.effects[:, 0, 0] for each in columns)])
        ends = padded(means.min(), means.max())
        label = f"Effect on {effect_words(inputs, columns, 0.9)}"
        lines = np.repeat(range(len(columns)), [len(each.values) for each in columns])
        colours = np.concatenate([_colours(each) for each in columns])
        axes.scatter(means[1:], lines, 42, colours, alpha=0.85, linewidths=0, zorder=3)
        axes.axvline(0, **DOTTED)
        keys = {"Low value": _LOW, "High value": RED, "Category or missing": _UNORDERED}
        for place, (word, colour) in enumerate(keys.items()):
            key = word, {"marker": "o", "color": colour}
            picture.draw_legend(EDGE + 1.15 * place, _BOTTOM + tall + above, [key])
    axes.set(xlim=ends, ylim=(len(columns) - 0.5, -0.5), yticks=[])
    axes.hlines(range(len(columns)), *ends, canvas.RULE, linewidth=0.5, zorder=1)
    axes.spines["left"].set_visible(several)
    canvas.label_axis(axes.xaxis, label, ticks_across(*ends, wide))
    picture.write(right, _BOTTOM + tall + 0.08, "Size", ha="right", color=FAINT)
    for place, (name, size) in enumerate(zip(names, sizes, strict=True)):
        y = _BOTTOM + tall * (1 - (place + 0.5) / len(columns))
        picture.write(left - 0.08, y, name, ha="right")
        picture.write(right, y, size, ha="right", color=FAINT)
    return picture


def _colours(binned: BinnedColumn) -> NDArray[np.float64]:
    colours = canvas.tint(_UNORDERED, np.ones(len(binned.values)))
    if binned.is_ordered:
        ranked = np.isfinite(binned.values)
        colours[ranked] = _LOW_TO_HIGH(np.linspace(0, 1, ranked.sum()))
    return colours


def plot_dependence(inputs: ReportInputs, binned: BinnedColumn, title: str, ends: Any) -> Picture:
    """Draw a column's effect against its value. `ends` are those of the effects' axis."""
    styles: list[Style] = [{"color": BLUE, "marker": "o", "markersize": 4}]
    legend = []
    if several := len(binned.outputs) > 1:
        # If there are enough colours, a class keeps its own in every picture.
        few = (count := inputs.schema.n_classes) <= canvas.MOST_COLOURS
        looks = binned.outputs if few else range(count := len(binned.outputs))
        colours = canvas.palette(count)
        styles = [
            {"color": colours[k], "marker": canvas.MARKERS[k], "markersize": 4} for k in looks
        ]
        classes = shortened_apart(inputs.schema.classes, 2.9)
        legend = [(classes[k], style) for k, style in zip(binned.outputs, styles, strict=True)]
    effect = Scale("Effect", *ends)
    if binned.column.levels:
        order = np.arange(len(binned.values))
        if not binned.is_ordered:
            order = np.argsort(-binned.effects[:, 0, 0], kind="stable")
        places = np.argsort(order).astype(float)
        marks = places.tolist(), shortened_apart(binned.labels(), 1.2)
        levels = Scale("", len(order) - 0.4, -0.6, marks=marks)
        picture, axes = chart(title, "", effect, levels, legend, _HEIGHT, 0)
        axes.axvline(0, **DOTTED)
        for (mean, low, high), style in zip(binned.effects.transpose(1, 2, 0), styles, strict=True):
            axes.plot(mean, places, linestyle="none", **style)
            if not several:
                axes.hlines(places, low, high, BLUE, linewidth=5, alpha=0.25)
        return picture
    places, across = _number_scale(binned)
    picture, axes = chart(title, "", across, effect, legend, _HEIGHT, 0)
    axes.axhline(0, **DOTTED)
    known = np.isfinite(binned.values)
    for (mean, low, high), style in zip(binned.effects.transpose(1, 2, 0), styles, strict=True):
        axes.plot(places[known], mean[known], linewidth=1.3, **style)
        axes.plot(places[~known], mean[~known], **style)
        if not several:
            axes.fill_between(places, low, high, known, color=BLUE, alpha=0.25, linewidth=0)
            alone = ~known | (known.sum() == 1)
            axes.vlines(places[alone], low[alone], high[alone], BLUE, linewidth=5, alpha=0.25)
    return picture


def _number_scale(binned: BinnedColumn) -> tuple[NDArray[np.float64], Scale]:
    """Where the bins go along the axis. The missing values stand apart, on the right."""
    known = binned.values[np.isfinite(binned.values)]
    low, high = padded(known[0], known[-1])
    has_gaps = len(known) < len(binned.values)
    marks, labels = ticks_across(low, high, 1.6 if has_gaps else 2.4)
    if binned.column.kind == "date":
        days = {as_day(mark): mark for mark in known[[0, -1]].tolist()}
        marks, labels = [*days.values()], [*days]
    elif len(known) <= 2:
        marks, labels = known.tolist(), [*map(as_cell, known)]
    elif 1000 <= high < 10_000:
        labels = [label.replace(",", "") for label in labels]  # They may be years.
    gap = high + (high - low) * 0.45
    if has_gaps:
        marks, labels, high = [*marks, gap], [*labels, "missing"], gap + (high - low) * 0.08
    scale = Scale("Value", low, high, marks=(marks, labels))
    return np.where(np.isfinite(binned.values), binned.values, gap), scale
