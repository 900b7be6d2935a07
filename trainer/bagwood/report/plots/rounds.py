"""The out-of-bag loss of an automatic forest's chains as they grew."""

import numpy as np

from bagwood.report.drawing.canvas import BLUE, RED, Picture, Style
from bagwood.report.drawing.chart import DOTTED, Scale, chart
from bagwood.report.drawing.text import padded
from bagwood.report.inputs import ReportInputs

RECIPE_NAMES = {"best": "Best cuts", "random": "Random cuts"}
_STYLES: tuple[Style, ...] = ({"color": BLUE, "linestyle": "-"}, {"color": RED, "linestyle": "--"})


def plot_rounds(inputs: ReportInputs) -> Picture:
    choices = inputs.model.run.choices
    assert choices
    recipes, mixed = choices["recipes"], choices["oob_loss"]
    lengths = [np.arange(len(each["losses"])) * each["trees_per_round"] for each in recipes]
    losses = [mixed, *(loss for each in recipes for loss in each["losses"])]
    names = [RECIPE_NAMES[each["cuts"]] for each in recipes]
    ends = padded(min(losses), max(losses))
    picture, axes = chart(
        "Out-of-bag loss as the chains grew",
        "A dot marks the length that was kept.",
        Scale("Trees in a chain", *padded(0, max(each[-1] for each in lengths))),
        Scale("Log loss" if inputs.schema.n_classes else "RMS error", *ends),
        [*zip(names, _STYLES, strict=True), ("The two mixed", DOTTED)],
    )
    for recipe, grown, style in zip(recipes, lengths, _STYLES, strict=True):
        kept = [recipe["chain_length"] // recipe["trees_per_round"]]
        axes.plot(grown, recipe["losses"], marker="o", markevery=kept, **style)
    axes.axhline(mixed, **DOTTED)
    return picture
