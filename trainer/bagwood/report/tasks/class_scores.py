"""A classifier's scores, overall and by class, and what they come to in words."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.learners.cart.nodes import cp_table
from bagwood.learners.text.words import counted
from bagwood.predict.model import Model
from bagwood.report.drawing.text import percent, quoted
from bagwood.report.inputs import SIDES, ReportInputs
from bagwood.report.intervals import (
    Estimate,
    Groups,
    positive_estimate,
    proportion,
    proportion_among,
    share_estimate,
)
from bagwood.report.metrics import Probabilities
from bagwood.report.table import Measure, Noted, ReportTable
from bagwood.report.tasks.confusion import confusion_of, training_confusion

VALIDATED = "cross-validated"
_MOST_CLASSES = 50


def class_measures(inputs: ReportInputs) -> dict[str, list[Measure]]:
    by_side, model = {}, inputs.model
    for side in inputs.curve_sides:
        scores, commonest = inputs.scores[side], None
        if side in inputs.scored_sides:
            commonest = np.bincount(scores.truth[scores.scored]).max() / scores.n_scored
        accuracy = proportion(round(scores.score * scores.n_scored), scores.n_scored)
        if (groups := inputs.groups(side)) is not None:
            accuracy = proportion_among(confusion_of(inputs, side)[1].right, groups)
        by_side[side] = [_measure("Accuracy", "Right answers", accuracy, ".2%", commonest, True)]
        if found := inputs.probabilities.get(side):
            by_side[side] += _probability_measures(found, groups)
        if model.n_trees > 1 and not inputs.task.adds_scores:
            single = f"{scores.single_tree_score:.2%}"
            by_side[side].append(Measure("Single trees", "Accuracy of one tree alone", single))
    if leaves := training_confusion(model):
        count = model.manifest.n_rows
        commonest = leaves.count(leaves.truth, 1).max() / count
        accuracies = {"training": Estimate(leaves.rows[leaves.right].sum() / count)}
        if (errors := cross_validated_errors(model)) is not None:
            accuracies = {VALIDATED: proportion(count - errors, count), **accuracies}
        for side, accuracy in accuracies.items():
            by_side[side] = [
                _measure("Accuracy", "Right answers", accuracy, ".2%", commonest, True)
            ]
    return by_side


def _probability_measures(found: Probabilities, groups: Groups) -> list[Measure]:
    shares, two = found.counts[found.counts > 0] / len(found.truth), found.positive is not None
    balanced = share_estimate(found.balanced_accuracy(), groups)
    meaning = "Mean recall of the classes"
    measures = [_measure("Balanced accuracy", meaning, balanced, ".2%", 1 / len(shares), not two)]
    if ranks := found.ranks:
        over = "" if two else ", class by class"
        auc = share_estimate(ranks.auc, groups)
        precision = share_estimate(ranks.average_precision, groups)
        chance = found.counts[list(ranks.aucs)].mean() / len(found.truth)
        meanings = f"Area under the ROC curve{over}", f"Over all levels of recall{over}"
        measures += [
            _measure("AUC", meanings[0], auc, ".3f", 0.5, True),
            _measure("Average precision", meanings[1], precision, ".3f", chance, two),
        ]
    log_loss = positive_estimate(found.log_loss(), groups)
    brier = positive_estimate(found.brier_score(), groups)
    entropy, gini = abs(float(shares @ np.log(shares))), float(1 - shares @ shares) / (1 + two)
    return [
        *measures,
        _measure(
            "Log loss", "Surprise at the truth; lower is better", log_loss, ".3f", entropy, True
        ),
        _measure("Brier score", "Squared error; lower is better", brier, ".4f", gini),
    ]


def _measure(
    name: str, meaning: str, found: Estimate, form: str, chance: float | None, leads: bool = False
) -> Measure:
    coarse = form.replace(".2%", ".1%")
    interval = f"{found.low:{coarse}} to {found.high:{coarse}}" if math.isfinite(found.low) else ""
    baseline = "" if chance is None else f"{chance:{form}}"
    return Measure(name, meaning, f"{found.value:{form}}", interval, baseline, leads)


def cross_validated_errors(model: Model) -> int | None:
    """Read a lone CART tree's errors from its row of the cp table. Other models give None."""
    found = model.manifest.settings.learner.name == "cart" and training_confusion(model)
    if not found:
        return None
    tree, at_root = model.tree(0), found.rows.sum() - found.count(found.truth, 1).max()
    own = [row.xerror for row in cp_table(tree) if row.splits == len(tree["threshold"])]
    return round(own[0] * at_root) if own and math.isfinite(own[0]) else None


def class_table(inputs: ReportInputs) -> ReportTable | None:
    classes = inputs.schema.classes
    if not inputs.scored_sides:
        return None
    side, found = confusion_of(inputs, None)
    hits, true, predicted = found.by_class(len(classes))
    order, caption = np.arange(len(classes)), f"On {SIDES[side]} rows, with 95% intervals."
    if len(classes) > _MOST_CLASSES:
        order = np.argsort(hits - true, kind="stable")[:_MOST_CLASSES]
        caption += f" The {_MOST_CLASSES} classes with the most errors."

    groups = inputs.groups(side)

    def cell(label: int, total: int, among: NDArray[Any]) -> str | Noted:
        if not (total and true[label]):  # With no row of its own, a class is only taken wrongly.
            return ""
        value, low, high = proportion(hits[label], total)
        if groups is not None:
            _, low, high = proportion_among(found.right, groups, among == label)
        return Noted(percent(value, 1), f"{100 * low:.0f} to {100 * high:.0f}")

    header = ["Class", "Rows", "Recall", "Precision"]
    rows = [
        [
            str(classes[k]),
            f"{true[k]:,}",
            cell(k, true[k], found.truth),
            cell(k, predicted[k], found.prediction),
        ]
        for k in order.tolist()
    ]
    probabilities = inputs.probabilities.get(side)
    if len(classes) > 2 and probabilities and (ranks := probabilities.ranks):
        header.append("AUC")
        for row, k in zip(rows, order.tolist(), strict=True):
            row.append(f"{ranks.aucs[k]:.3f}" if k in ranks.aucs else "")
    return ReportTable(caption, header, rows)


def class_findings(inputs: ReportInputs) -> list[str]:
    classes, (_, found) = inputs.schema.classes, confusion_of(inputs, None)
    hits, true, predicted = found.by_class(len(classes))
    if (label := inputs.positive_class) is not None:
        name, rows = quoted(classes[label]), counted(int(true[label]), "row")
        if not true[label]:
            return []
        if not predicted[label]:
            return [f"It never answers {name}, so it finds none of the {rows} of that class."]
        return [
            f"It finds {percent(hits[label] / true[label])} of the {rows} that are {name}. When it "
            f"answers {name}, it is right {percent(hits[label] / predicted[label])} of the time."
        ]
    wrong = ~found.right & (found.truth < len(classes))
    if not wrong.any():
        return []
    cells = found.truth[wrong].astype(np.int64) * len(classes) + found.prediction[wrong]
    pairs, counts = np.unique(cells, return_counts=True)
    truth, answer = divmod(int(pairs[counts.argmax()]), len(classes))
    hardest = int(np.where(true > 0, hits / np.maximum(true, 1), np.inf).argmin())
    return [
        f"The hardest class is {quoted(classes[hardest])}: it finds "
        f"{percent(hits[hardest] / true[hardest])} of its {counted(int(true[hardest]), 'row')}. "
        f"The commonest error is to take {quoted(classes[truth])} for {quoted(classes[answer])}, "
        f"on {counted(int(counts.max()), 'row')}."
    ]
