"""The studies' pictures, each from the run with the first seed."""

from collections.abc import Iterator
from typing import Any

from bagwood.report.drawing.canvas import BLUE, EDGE, FAINT, RULE, Picture, Style, label_axis
from bagwood.report.drawing.text import ticks, widest
from bagwood.report.inputs import ReportInputs
from bagwood.report.plots.curves import plot_error_curve
from bagwood.report.plots.disputed import plot_disputed
from bagwood.report.plots.rules import plot_rules
from bagwood.report.plots.surface import plot_surface
from bagwood.report.plots.tree import plot_tree
from bagwood.report.summaries.gather import inputs_after_training
from bagwood.report.tasks.confusion import plot_confusion
from bagwood.studies.figures import IMAGE_CAVEAT, Facts
from bagwood.studies.schedule import StudyResults

Section = tuple[str, list[Picture]]
"""Pictures under one heading."""
_SOURCES: dict[str, Style] = {
    "quoted": {"marker": "s", "color": FAINT, "markerfacecolor": "white", "markersize": 5.5},
    "run here": {"marker": "o", "color": BLUE, "markersize": 6},
}


def _inputs(results: StudyResults, trial: str) -> ReportInputs:
    model, scores = results.models(trial)[0], results.trainings[trial][0].scores
    return inputs_after_training(model, scores, results.datasets[model.manifest.dataset])


def ensembles(results: StudyResults) -> Iterator[Section]:
    if "usps" not in results.datasets:
        return
    cart, bagging, forest = (_inputs(results, name) for name in ("cart", "bagging", "forest"))
    yield "One CART tree (V2 is the first pixel)", [plot_tree(cart), plot_confusion(cart)]
    yield "Two of the bagged trees", [plot_tree(bagging, index, 3) for index in (0, 1)]
    yield "How 20 bagged trees vote", [plot_error_curve(bagging), plot_disputed(bagging)]
    yield "The random forest", [plot_error_curve(forest), plot_confusion(forest)]


def obstree(results: StudyResults) -> Iterator[Section]:
    titles = {"toy-obstree": "OBSTree", "toy-cart": "An ordinary tree"}
    toys = [plot_tree(results.models(name)[0], title=title) for name, title in titles.items()]
    yield "The toy table, where class A is X1 and X2, and class B is X3 and X4", toys
    if "usps" in results.datasets:
        for kind, heading in (("plain", "OBSTree"), ("penalty", "OBSTree with the penalty")):
            inputs = _inputs(results, f"obstree-{kind}")
            confusions = [plot_confusion(inputs, side=side) for side in ("training", "test")]
            yield heading, [plot_rules(inputs, count=4), *confusions]


def myocarde(results: StudyResults) -> Iterator[Section]:
    if "myocarde" not in results.datasets:
        return
    trees = [
        plot_tree(results.models(f"myocarde-minsplit{rows}")[0], title=f"minsplit {rows}")
        for rows in (20, 10, 5)
    ]
    yield "Three trees", trees
    patients = results.datasets["myocarde"].train
    surfaces = [
        plot_surface(
            ReportInputs(results.models(f"myocarde-{name}")[0], patients),
            limits=(-5, 5),
            title=title,
        )
        for name, title in {
            "minsplit20": "One tree, minsplit 20",
            "minsplit5": "One tree, minsplit 5",
            "bagging": "Mean probability of 200 bagged trees",
            "forest": "Votes of a random forest of 500 trees",
        }.items()
    ]
    yield "Seven variables, seen in two dimensions", surfaces


def plot_error_table(rows: list[Facts]) -> Picture:
    names = [row["machine"] + " *" * (row["note"] == IMAGE_CAVEAT) for row in rows]
    left, wide, tall = EDGE + 0.15 + widest(names), 5.5, 0.24 * len(rows)
    note = f"* {IMAGE_CAVEAT}" if any(name.endswith("*") for name in names) else ""
    picture = Picture(left + wide + 0.3, tall + 1.0, "Test error on USPS", note)
    words = {"quoted": "Quoted from the study", "run here": "Run here: median and range over seeds"}
    picture.draw_legend(
        left, tall + 1.0, [(words[source], style) for source, style in _SOURCES.items()]
    )
    axes: Any = picture.panel(left, 0.5, wide, tall)
    for place, row in enumerate(rows):
        axes.plot([100 * row["low"], 100 * row["high"]], [place] * 2, color=BLUE, linewidth=1.5)
        axes.plot(100 * row["median"], place, **_SOURCES[row["source"]])
    highest = 105 * max(row["high"] for row in rows)
    axes.set(xlim=(0, highest), ylim=(len(rows) - 0.5, -0.5), axisbelow=True)
    axes.grid(color=RULE, linewidth=0.5)
    label_axis(axes.xaxis, "Error on the 2,007 test digits", ticks(0, highest, unit="%"))
    label_axis(axes.yaxis, "", (range(len(rows)), names))
    return picture
