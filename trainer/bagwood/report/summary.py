"""A run's scores, as plain facts and as text for the terminal."""

import math
from typing import Any

import numpy as np

from bagwood.ensemble.scores import Scores
from bagwood.store.run import Run

SIDE_WORDS = {"test": "test", "oob": "out-of-bag"}
_MOST_CLASSES_SHOWN = 26


def facts(run: Run, n_trees: int, scores: dict[str, Scores]) -> dict[str, Any]:
    """Ready for JSON. A score that cannot be had is None."""
    manifest, schema = run.manifest, run.manifest.schema
    metric = manifest.task.metric_key
    found: dict[str, Any] = {"dataset": manifest.dataset, "method": manifest.settings.method}
    found |= {"trees": n_trees, "voting": manifest.settings.voting if schema.n_classes else None}
    for side in SIDE_WORDS:
        scored = scores.get(side)
        found |= {
            f"{side}_{metric}": scored and _number(scored.score),
            f"{side}_single_tree_{metric}": scored and _number(scored.single_tree_score),
            f"{side}_rows": scored.n_scored if scored else 0,
        }
    sides = [side for side in SIDE_WORDS if side in scores and scores[side].scored.any()]
    if schema.n_classes and "oob" in sides:
        oob = scores["oob"]
        unscored = np.setdiff1d(np.arange(schema.n_classes), oob.truth[oob.scored])
        found["oob_unscored_classes"] = [str(schema.classes[index]) for index in unscored]
    shown = sides[0] if sides else None
    if shown and 0 < schema.n_classes <= _MOST_CLASSES_SHOWN:
        counts = scores[shown].confusion.tolist()
        labels = [str(label) for label in schema.classes]
        found["confusion"] = {"side": shown, "classes": labels, "counts": counts}
    return {**found, "run": run.name}


def text(run: Run, found: dict[str, Any]) -> str:
    metric = run.manifest.task.metric
    key, trees = run.manifest.task.metric_key, found["trees"]
    lines = {
        "Trained": f"{found['method']}, {trees:,} tree{'s' * (trees > 1)}, on {found['dataset']}"
    }
    if found["voting"] == "soft" and trees > 1:
        lines["Voting"] = "soft, the mean of the leaves' probabilities, not the majority vote"
    for side, words in SIDE_WORDS.items():
        if (score := found[f"{side}_{key}"]) is not None:
            line = f"{score:.4f} on {found[f'{side}_rows']:,} rows"
            if trees > 1:
                line += f" (mean single tree {found[f'{side}_single_tree_{key}']:.4f})"
            lines[f"{words.capitalize()} {metric}"] = line
        elif found[f"{side}_rows"]:
            lines[f"{words.capitalize()} {metric}"] = "undefined, since the target does not vary"
    if unscored := found.get("oob_unscored_classes"):
        more = f" and {len(unscored) - 5:,} more" * (len(unscored) > 5)
        lines["Not scored"] = f"{', '.join(unscored[:5])}{more}: no row was out of bag"
    if trees == run.finished < run.trees:
        lines["Unfinished"] = f"an extension to {run.trees:,} trees; the same command carries on"
    if "seconds" in found:
        lines["Time"] = f"{found['seconds']:.1f} s, {found['trees_grown']:,} grown now"
    lines["Run"] = found["run"]
    if "report" in found:
        lines["Report"] = found["report"]
    table = _confusion(**found["confusion"]) + "\n\n" if "confusion" in found else ""
    return f"\n{table}{aligned(lines)}"


def aligned(lines: dict[str, str]) -> str:
    width = max(map(len, lines)) + 2
    return "\n".join(f"{name:<{width}}{printable(value)}" for name, value in lines.items())


def printable(text: str) -> str:
    """A label cannot move the cursor or recolour the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _confusion(side: str, classes: list[str], counts: list[list[int]]) -> str:
    names = [printable(name) for name in classes]
    rows = [["", *names]]
    rows += [[name, *map(str, row)] for name, row in zip([*names, "(new)"], counts, strict=False)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.rjust, row, widths)) for row in rows)
    return "\n".join(
        [f"Confusion on {SIDE_WORDS[side]} rows (true down, predicted across)", *lines]
    )


def _number(value: float) -> float | None:
    return value if math.isfinite(value) else None
