"""The words and tables of a run's report."""

import math
from collections import Counter

import numpy as np

from bagwood.ensemble.scores import Scores
from bagwood.learners.cart.nodes import cp_table
from bagwood.report.html.markup import Table
from bagwood.report.intervals import Estimate, proportion, regression_scores
from bagwood.report.plots.confusion import Outcomes, outcomes_of, training_outcomes
from bagwood.report.plots.lettering import counted, fitted, number
from bagwood.report.subject import SIDES, Subject

_MOST_CLASSES = 50
_ONE = {"cart": "One CART tree", "obstree": "One OBSTree"}
_MANY = {
    "bagging": "{} bagged trees",
    "forest": "A random forest of {} trees",
    "cart": "{} bagged CART trees",
    "obstree": "{} bagged OBSTrees",
}


def title_of(subject: Subject) -> str:
    manifest, trees = subject.model.manifest, subject.model.n_trees
    method = manifest.settings.method
    model = _MANY.get(method, "{} trees") if trees > 1 else _ONE.get(method, "One tree")
    return f"{model.format(f'{trees:,}')} on {manifest.dataset}"


def about(subject: Subject) -> dict[str, str]:
    model, schema = subject.model, subject.schema
    manifest, settings = model.manifest, model.manifest.header["settings"]
    kinds = Counter(column.kind for column in schema.columns)
    words = {"number": "numeric", "date": "date", "category": "categorical", "ordered": "ordinal"}
    columns = " and ".join(counted(count, f"{words[kind]} column") for kind, count in kinds.items())
    if shape := subject.image_shape:
        columns = f"images of {shape[0]} by {shape[1]} pixels"
    rows = counted(manifest.n_rows, "training row")
    if tested := manifest.side_rows["test"]:
        rows += f" and {counted(tested, 'test row')}"
    given = [part for part in ("weights", "groups") if part in manifest.fingerprints]
    task = f"{counted(schema.n_classes, 'class')}" if schema.n_classes else "a quantity"
    vote = {"majority": "majority vote", "soft": "mean leaf probability"}[settings["voting"]]
    trees = f"{model.n_trees:,}" + f" (the first of {model.run.trees:,})" * (
        model.n_trees < model.run.trees
    )
    if model.n_trees > 1:
        trees += f", combined by {vote if schema.n_classes else 'their mean'}"
    lines = {
        "Data": f"{rows}; {columns}" + (f"; with row {' and '.join(given)}" if given else ""),
        "Target": f"{schema.target}, {task}",
        "Trees": f"{trees}; seed {settings['seed']}",
    }
    for name, part in {"Learner": "learner", "Sampling": "sampling", "Images": "image"}.items():
        if chosen := settings[part]:
            lines[name] = ", ".join(
                f"{key} = {value:g}" if isinstance(value, float) else f"{key} = {value}"
                for key, value in chosen.items()
                if value is not None
            ).removeprefix("name = ")
    return lines


def share_text(found: Estimate) -> tuple[str, str]:
    return f"{found.value:.2%}", f"{found.low:.1%} to {found.high:.1%}"


def score_table(subject: Subject) -> Table | None:
    sides = subject.scored_sides
    if not subject.schema.n_classes:
        rows = [row for side in sides for row in _regression_rows(side, subject.scores[side])]
        header = ["Rows", "Measure", "Count", "Value", "95% interval", "Single trees"]
        caption = "Intervals are by the delta method over the rows."
        return Table(caption, header, rows, range(2, 6)) if rows else None
    sides += ["training"] * bool(training_outcomes(subject.model))
    header = ["Rows", "Count", "Errors", "Accuracy", "95% interval", "Commonest class"]
    header += ["Single trees"] * (subject.model.n_trees > 1)
    rows = []
    for side in sides:
        found = outcomes_of(subject, side)[1]
        count, right = int(found.rows.sum()), int(found.rows[found.right].sum())
        accuracy, interval = share_text(proportion(right, count))
        commonest = found.count(found.truth, 1).max() / count
        row = [SIDES[side].capitalize(), f"{count:,}", f"{count - right:,}", accuracy]
        row += ["none" if side == "training" else interval, f"{commonest:.2%}"]
        if subject.model.n_trees > 1:
            row.append(f"{subject.scores[side].single_tree_score:.2%}")
        rows.append(row)
    if (errors := _cross_validated(subject)) is not None:
        count = subject.model.manifest.n_rows
        cells = f"{count:,}", f"{errors:,}", *share_text(proportion(count - errors, count))
        rows.insert(-1, ["Cross-validated", *cells, rows[-1][-1]])
    caption = (
        "Intervals are Wilson's, over the rows; they leave out the chance in training. "
        "“Commonest class” is the accuracy of always answering with it."
    )
    return Table(caption, header, rows) if rows else None


def _cross_validated(subject: Subject) -> int | None:
    """A lone CART tree's errors, from its row of the cp table."""
    model = subject.model
    found = training_outcomes(model)
    if not found or model.manifest.settings.learner.name != "cart":
        return None
    tree, at_root = model.tree(0), found.rows.sum() - found.count(found.truth, 1).max()
    own = [row.xerror for row in cp_table(tree) if row.splits == len(tree["threshold"])]
    return round(own[0] * at_root) if own and math.isfinite(own[0]) else None


def _regression_rows(side: str, scores: Scores) -> list[list[str]]:
    scored, rows = scores.scored, []
    found = regression_scores(scores.truth[scored], scores.tally.prediction[scored])
    for measure, (value, low, high) in found.items():
        step = 1e-3 if measure == "R²" else value / 100
        interval = f"{number(low, step)} to {number(high, step)}" if math.isfinite(low) else ""
        single = number(scores.single_tree_score, step) if measure == "R²" else ""
        words = [SIDES[side].capitalize(), measure, f"{scored.sum():,}"]
        rows.append([*words, number(value, step), interval, single])
    return rows


def class_table(subject: Subject) -> Table | None:
    classes = subject.schema.classes
    if not classes or not subject.scored_sides:
        return None
    side, found = outcomes_of(subject, None)
    hits, true, predicted = _by_class(found, len(classes))
    order, caption = np.arange(len(classes)), f"On {SIDES[side]} rows, with 95% intervals."
    if len(classes) > _MOST_CLASSES:
        order = np.argsort(hits - true, kind="stable")[:_MOST_CLASSES]
        caption += f" The {_MOST_CLASSES} classes with the most errors."

    def cell(label: int, total: int) -> str:
        if not total:
            return ""
        value, low, high = (100 * share for share in proportion(hits[label], total))
        return f"{value:.0f} ({low:.0f} to {high:.0f})"

    rows = [
        [fitted(classes[k], 2.5), f"{true[k]:,}", cell(k, true[k]), cell(k, predicted[k])]
        for k in order.tolist()
    ]
    header = ["Class", "Rows", "Recall (%)", "Precision (%)"]
    return Table(caption, header, rows)


def _by_class(found: Outcomes, count: int) -> list[np.ndarray]:
    ways = (found.truth, found.right), (found.truth, True), (found.prediction, True)
    return [found.count(by, count, only)[:count] for by, only in ways]


def cautions(subject: Subject) -> list[str]:
    manifest, lines = subject.model.manifest, []
    validated = _cross_validated(subject) is not None
    if validated and getattr(manifest.settings.learner, "prune", None):
        lines.append("Cross-validation also chose this tree's size, so its score is a little high.")
    if not (subject.scored_sides or validated):
        lines.append(
            "No held-out rows were scored, and accuracy on training rows flatters a model. Train "
            "with test rows, or with several trees for an out-of-bag score."
        )
    elif "groups" in manifest.fingerprints:
        lines.append("Rows of one group are not independent, so these intervals are too narrow.")
    if subject.scored_sides and "weights" in manifest.fingerprints:
        lines.append("The trees learnt from weighted rows; in these scores each row counts once.")
    if "oob" in subject.scored_sides:
        voters = subject.scores["oob"].tally.voters.mean()
        if voters < 10:
            lines.append(
                f"An out-of-bag row hears from only {voters:.1f} trees on average, so that score "
                "understates the whole ensemble's."
            )
    return lines
