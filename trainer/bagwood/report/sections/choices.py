"""What an automatic forest chose, in plain words."""

from typing import Any

from bagwood.report.inputs import ReportInputs
from bagwood.report.plots.rounds import RECIPE_NAMES, plot_rounds
from bagwood.report.sections.base import Section
from bagwood.report.summary import figure
from bagwood.report.table import ReportTable

_LEAST_SKILL = 0.005


def section(inputs: ReportInputs) -> Section | None:
    if not (choices := inputs.model.run.choices):
        return None
    recipes, by_class = choices["recipes"], bool(inputs.schema.n_classes)
    method = (
        "It grew two kinds of tree, in chains where each tree corrects those before it. Each kind "
        f"had {choices['bags']} chains, and each chain left out a different part of the rows. "
        "Those rows decided how long the chains are, and how much each kind counts."
    )
    table = ReportTable(
        "The weights need not add up to 1. Their sum makes the answers bolder or more careful.",
        ["Kind of tree", "Levels", "Trees in a chain", "Weight"],
        [
            [RECIPE_NAMES[r["cuts"]], str(r["depth"]), str(r["chain_length"]), f"{r['weight']:.2f}"]
            for r in recipes
        ],
    )
    loss, base = choices["oob_loss"], choices["base_loss"]
    guess = "the classes' shares" if by_class else "the mean"
    result = (
        f"On new rows, expect {'a log loss' if by_class else 'an RMS error'} of about "
        f"{figure(loss)}, against {figure(base)} for always answering with {guess}. Each row was "
        "scored with choices that were made without it, so the choosing does not flatter that."
    )
    no_skill = "It found next to nothing in these columns that predicts the target."
    return Section(
        "What it chose",
        [method, " ".join(_outcomes(choices)), [table, plot_rounds(inputs)], result],
        cautions=[no_skill] * (loss > base * (1 - _LEAST_SKILL)),
    )


def _outcomes(choices: dict[str, Any]) -> list[str]:
    lines = []
    for recipe in choices["recipes"]:
        name, length = RECIPE_NAMES[recipe["cuts"]].lower(), recipe["chain_length"]
        if not length or not recipe["weight"]:
            lines.append(f"Trees with {name} did not help, and are left out.")
        elif recipe["still_gaining"]:
            lines.append(f"Chains with {name} were still gaining at the limit of {length} trees.")
        else:
            lines.append(f"Chains with {name} stopped gaining after {length} trees.")
    if weight := choices["additive_weight"]:
        lines.append(
            "The chains with random cuts start from a smooth curve for each column, and those "
            f"curves have a weight of {weight:.2f}."
        )
    return lines
