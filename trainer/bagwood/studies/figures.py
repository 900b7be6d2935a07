"""Each published figure beside ours, ready for JSON."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import Any

import numpy as np

from bagwood.learners.obstree.rules import Feature, Rule, matches
from bagwood.predict.model import Model
from bagwood.report.drawing.projection import fit_plane
from bagwood.report.tasks.confusion import training_confusion
from bagwood.studies import published
from bagwood.studies.schedule import StudyResults
from bagwood.studies.toy import planted_rules_found

Facts = dict[str, Any]
IMAGE_CAVEAT = (
    "Uses image knowledge and extra, distorted copies of the training digits, which the table's "
    "other machines may not have had."
)
_RUN_HERE = {
    "image-forest": ("Image forest, {} trees", IMAGE_CAVEAT),
    "svm": ("SVM (scikit-learn)", "RBF kernel; C and gamma cross-validated on training rows."),
    "neural-net": ("Neural net (scikit-learn)", "256 hidden units; otherwise the defaults."),
    "large-forest": ("Random forest, {} trees", ""),
    "obstree-bagged": ("Bagged OBSTrees, {} trees", "Not tried in the study."),
    "bagging": ("Bagging, {} trees", ""),
    "obstree-penalty": ("OBSTree, penalty", ""),
    "obstree-plain": ("OBSTree", ""),
    "cart-pruned": ("CART, pruned", "minsplit 5; cp chosen by cross-validation."),
    "cart": ("CART, rpart's defaults", ""),
}


def spread(values: Sequence[float]) -> Facts:
    return {"median": median(values), "low": min(values), "high": max(values), "values": [*values]}


def figures(results: StudyResults) -> dict[str, Facts]:
    """Collect the figures by their keys. Each has a `form`, which is its number format."""
    rows = [*_usps(results)] if "usps" in results.datasets else []
    found = [planted_rules_found(model) for model in results.models("toy-obstree")]
    rows.append(_figure("toy_rules", "obstree", "Toy table: planted rules found", 2, found, "g"))
    if "myocarde" in results.datasets:
        rows += _myocarde(results)
    return {row.pop("key"): row for row in rows}


def _figure(
    key: str, study: str, label: str, theirs: float, ours: Sequence[float], form: str
) -> Facts:
    named = {"key": key, "study": study, "label": label, "form": form}
    return {**named, "published": theirs, **spread(ours)}


def _leaves(model: Model) -> int:
    return len(model.tree(0)["leaf_value"])


def _usps(results: StudyResults) -> Iterator[Facts]:
    for trial, label, theirs, form in (
        ("cart", "One CART tree", 0.7249626, ".7f"),
        ("bagging", "20 bagged trees", 0.8844, ".4f"),
        ("forest", "Random forest of 50 trees", 0.9407, ".4f"),
    ):
        scores = [training.scores["test"].score for training in results.trainings[trial]]
        yield _figure(f"{trial}_accuracy", "ensembles", f"{label}: accuracy", theirs, scores, form)
    for kind, label, (branches, training_errors, test_error) in (
        ("plain", "OBSTree", (163, 17, 0.1505)),
        ("penalty", "OBSTree, penalty", (150, 25, 0.1425)),
    ):
        models = results.models(f"obstree-{kind}")
        wrong = [int(o.rows[~o.right].sum()) for o in map(training_confusion, models) if o]
        for measure, theirs, ours, form in (
            ("branches", branches, [_leaves(model) - 1 for model in models], "g"),
            ("training errors", training_errors, wrong, "g"),
            ("test error", test_error, results.test_errors(f"obstree-{kind}"), ".2%"),
        ):
            key = f"obstree_{kind}_{measure.replace(' ', '_')}"
            yield _figure(key, "obstree", f"{label}: {measure}", theirs, ours, form)


def _myocarde(results: StudyResults) -> Iterator[Facts]:
    for rows, theirs in ((20, 3), (10, 3), (5, 5)):
        ours = [_leaves(model) for model in results.models(f"myocarde-minsplit{rows}")]
        label = f"MYOCARDE: rpart's leaves with minsplit {rows}"
        yield _figure(f"myocarde_leaves_{rows}", "myocarde", label, theirs, ours, "g")
    dataset = results.datasets["myocarde"]
    plane = fit_plane(np.asarray(dataset.train.X), dataset.schema)
    assert plane is not None
    for number, (share, explained) in enumerate(
        zip((0.5426, 0.1864), plane.explained, strict=True), 1
    ):
        key, label = f"myocarde_component_{number}", f"MYOCARDE: variance on component {number}"
        yield _figure(key, "myocarde", label, share, [float(explained)], ".2%")


def rule_counts(results: StudyResults) -> list[Facts]:
    """The training digits that each published rule matches."""
    if "usps" not in results.datasets:
        return []
    train, counts = results.datasets["usps"].train, []
    for name, present, absent, theirs in published.RULES:
        wanted, unwanted = (
            tuple(Feature(pixel - 1) for pixel in side) for side in (present, absent)
        )
        matched = np.asarray(train.y)[matches(Rule(wanted, unwanted), np.asarray(train.X))]
        digits, rows = np.unique(matched, return_counts=True)
        ours = dict(zip(digits.tolist(), rows.tolist(), strict=True))
        counts.append(
            {"rule": name, "present": present, "absent": absent, "published": theirs, "ours": ours}
        )
    return counts


def error_table(results: StudyResults) -> list[Facts]:
    """Test error on USPS, best first."""
    rows = [
        {"key": None, "machine": machine, "source": "quoted", "note": "", **spread([error])}
        for machine, error in published.TEST_ERRORS.items()
    ]
    for key, (machine, note) in _RUN_HERE.items() if "usps" in results.datasets else ():
        if key in results.trainings:
            machine = machine.format(results.trainings[key][0].n_trees)
        about = {"key": key, "machine": machine, "source": "run here", "note": note}
        rows.append({**about, **spread(results.test_errors(key))})
    return sorted(rows, key=lambda row: row["median"])
