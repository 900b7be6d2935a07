"""A run's scores, as plain facts and as text for the terminal."""

import math
from typing import Any

from bagwood.ensemble.scores import Scores
from bagwood.learners.text.words import aligned, counted, printable
from bagwood.store.run import Run

SIDE_WORDS = {"test": "test", "oob": "out-of-bag"}


def facts(run: Run, n_trees: int, scores: dict[str, Scores]) -> dict[str, Any]:
    """Collect a run's scores in a form that is ready for JSON. An undefined score is None."""
    manifest, task = run.manifest, run.manifest.task
    metric = task.metric_key
    found: dict[str, Any] = {"dataset": manifest.dataset, "method": manifest.settings.method}
    found |= {"trees": n_trees, "voting": manifest.settings.voting if task.has_voting else None}
    for side in SIDE_WORDS:
        scored = scores.get(side)
        found |= {
            f"{side}_{metric}": scored and _number(scored.score),
            f"{side}_single_tree_{metric}": scored and _number(scored.single_tree_score),
            f"{side}_rows": scored.n_scored if scored else 0,
        }
    usable = {side: scores[side] for side in SIDE_WORDS if side in scores}
    usable = {side: scored for side, scored in usable.items() if scored.scored.any()}
    return {**found, **task.summary_facts(usable, manifest.schema.classes), "run": run.name}


def text(run: Run, found: dict[str, Any]) -> str:
    metric = run.manifest.task.metric
    key, trees = run.manifest.task.metric_key, found["trees"]
    lines = {"Trained": f"{found['method']}, {counted(trees, 'tree')}, on {found['dataset']}"}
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
    return f"\n{table}{labelled_lines(lines)}"


def labelled_lines(lines: dict[str, str]) -> str:
    """Put each name and its value on a line, with the values aligned."""
    width = max(map(len, lines)) + 2
    return "\n".join(f"{name:<{width}}{printable(value)}" for name, value in lines.items())


def _confusion(side: str, classes: list[str], counts: list[list[int]]) -> str:
    names = [printable(name) for name in classes]
    rows = [["", *names]]
    rows += [[name, *map(str, row)] for name, row in zip([*names, "(new)"], counts, strict=False)]
    title = f"Confusion on {SIDE_WORDS[side]} rows (true down, predicted across)"
    return "\n".join([title, *aligned(rows)])


def _number(value: float) -> float | None:
    return value if math.isfinite(value) else None
