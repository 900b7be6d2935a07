"""A run's scores, as plain facts and as text for the terminal."""

import math
from collections.abc import Sequence
from typing import Any

from bagwood.ensemble.scores import Scores
from bagwood.learners.text.words import aligned, counted, printable
from bagwood.store.run import Run
from bagwood.tasks.base import Task

SIDE_WORDS = {"test": "test", "oob": "out-of-bag"}


def facts(run: Run, n_trees: int, scores: dict[str, Scores]) -> dict[str, Any]:
    """Collect a run's scores in a form that is ready for JSON. An undefined score is None."""
    manifest, task = run.manifest, run.manifest.task
    found: dict[str, Any] = {"dataset": manifest.dataset, "method": manifest.settings.method}
    found |= {"trees": n_trees, "voting": manifest.settings.voting if task.has_voting else None}
    found |= _score_facts(task, manifest.schema.classes, scores)
    for index, target in enumerate(manifest.schema.targets):
        own = {side: scored.of_target(index) for side, scored in scores.items()}
        by_name = found.setdefault("targets", {})
        by_name[target.name] = _score_facts(task.per_target[index], target.classes, own)
    if run.choices:
        found |= {name: run.choices[name] for name in ("oob_loss", "base_loss")}
    return found | {"run": run.name}


def _score_facts(task: Task, classes: Sequence[Any], scores: dict[str, Scores]) -> dict[str, Any]:
    found, metric = dict[str, Any](), task.metric_key
    for side in SIDE_WORDS:
        scored = scores.get(side)
        found |= {
            f"{side}_{metric}": scored and _number(scored.score),
            f"{side}_single_tree_{metric}": scored and _number(scored.single_tree_score),
            f"{side}_rows": scored.n_scored if scored else 0,
        }
    usable = {side: scores[side] for side in SIDE_WORDS if side in scores}
    usable = {side: scored for side, scored in usable.items() if scored.scored.any()}
    return found | task.summary_facts(usable, classes)


def text(run: Run, found: dict[str, Any]) -> str:
    task, trees = run.manifest.task, found["trees"]
    lines = {"Trained": f"{found['method']}, {counted(trees, 'tree')}, on {found['dataset']}"}
    if "converged" in found:
        why = "Stopped" if found["converged"] else "Stopped at the limit"
        lines[why] = f"more trees would lower the loss by about {found['possible_gain']:.2%}"
    if found["voting"] == "soft" and trees > 1:
        lines["Voting"] = "soft, the mean of the leaves' probabilities, not the majority vote"
    by_target = {printable(name): own for name, own in found.get("targets", {}).items()}
    scored = {task.score_words: found}
    scored |= {f"{task.metric} of {name}": own for name, own in by_target.items()}
    for side, words in SIDE_WORDS.items():
        for name, own in scored.items():
            if own[f"{side}_rows"]:
                lines[f"{words.capitalize()} {name}"] = _score(own, side, task.metric_key, trees)
    if "oob_loss" in found:
        guess = "the classes' shares" if task.n_classes else "the mean"
        lines[f"Out-of-bag {'log loss' if task.n_classes else 'RMS error'}"] = (
            f"{figure(found['oob_loss'])} ({figure(found['base_loss'])} for {guess} alone)"
        )
    for name, own in {"": found, **by_target}.items():
        if unscored := own.get("oob_unscored_classes"):
            more = f" and {len(unscored) - 5:,} more" * (len(unscored) > 5)
            title = "Not scored" + f" in {name}" * bool(name)
            lines[title] = f"{', '.join(unscored[:5])}{more}: no row was out of bag"
    if trees == run.finished < run.trees:
        lines["Unfinished"] = f"an extension to {run.trees:,} trees; the same command carries on"
    if "seconds" in found:
        lines["Time"] = f"{found['seconds']:.1f} s, {found['trees_grown']:,} grown now"
    lines["Run"] = found["run"]
    if "report" in found:
        lines["Report"] = found["report"]
    table = _confusion(**found["confusion"]) + "\n\n" if "confusion" in found else ""
    return f"\n{table}{labelled_lines(lines)}"


def _score(found: dict[str, Any], side: str, key: str, trees: int) -> str:
    if (score := found[f"{side}_{key}"]) is None:
        return "undefined, since the target does not vary"
    line = f"{score:.4f} on {found[f'{side}_rows']:,} rows"
    single = found[f"{side}_single_tree_{key}"]
    return line if trees == 1 or single is None else f"{line} (mean single tree {single:.4f})"


def figure(value: float) -> str:
    """Four significant digits, with no exponent for a price or a count."""
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"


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
