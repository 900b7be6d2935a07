"""What was trained on what, and how."""

from collections import Counter
from datetime import datetime

from bagwood.learners.text.words import counted
from bagwood.report.drawing.text import quoted
from bagwood.report.inputs import ReportInputs
from bagwood.report.sections.base import Block, Listing, Section
from bagwood.report.tasks import view_of

_ONE = {"auto": "An automatic forest", "cart": "One CART tree", "obstree": "One OBSTree"}
_MANY = {
    "auto": "An automatic forest of {} trees",
    "bagging": "{} bagged trees",
    "forest": "A random forest of {} trees",
    "extra": "{} extra trees",
    "cart": "{} bagged CART trees",
    "obstree": "{} bagged OBSTrees",
}


def title_of(inputs: ReportInputs) -> str:
    manifest, trees = inputs.model.manifest, inputs.model.n_trees
    method = manifest.settings.method
    model = _MANY.get(method, "{} trees") if trees > 1 else _ONE.get(method, "One tree")
    return f"{model.format(f'{trees:,}')} on {manifest.dataset}"


def subtitle_of(inputs: ReportInputs) -> str:
    schema, rows = inputs.schema, counted(inputs.model.manifest.n_rows, "row")
    columns = counted(len(schema.columns), "pixel" if inputs.image_shape else "column")
    return f"It predicts {_predicted(inputs)} from {columns}, and learnt from {rows}."


def _predicted(inputs: ReportInputs) -> str:
    schema = inputs.schema
    if schema.targets:
        return counted(len(schema.targets), "target")
    kind = view_of(inputs.task).target_words.format(classes=counted(schema.n_classes, "class"))
    return f"{quoted(schema.target)} ({kind})"


def section(inputs: ReportInputs) -> Section:
    blocks: list[Block] = []
    for command in inputs.provenance.commands:
        finished = datetime.fromisoformat(command.finished)
        versions = ", ".join(f"{name} {number}" for name, number in command.versions.items())
        blocks += [
            Listing([command.line]),
            f"This command grew {command.trees_grown:,} of the trees. It took "
            f"{_duration(command.seconds)}, until {finished:%Y-%m-%d %H:%M} UTC, with {versions}.",
        ]
    return Section("The run", [*blocks, _settings(inputs)])


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.1f} hours"


def _settings(inputs: ReportInputs) -> dict[str, str]:
    model, schema = inputs.model, inputs.schema
    manifest, settings = model.manifest, model.manifest.header["settings"]
    kinds = Counter(column.kind for column in schema.columns)
    words = {"number": "numeric", "date": "date", "category": "categorical", "ordered": "ordinal"}
    columns = ", ".join(counted(count, f"{words[kind]} column") for kind, count in kinds.items())
    if shape := inputs.image_shape:
        columns = f"images of {shape[0]} by {shape[1]} pixels"
    rows = counted(manifest.n_rows, "training row")
    if tested := manifest.side_rows["test"]:
        rows += f" and {counted(tested, 'test row')}"
    given = [part for part in ("weights", "groups") if part in manifest.fingerprints]
    vote = {"majority": "majority vote", "soft": "mean leaf probability"}[settings["voting"]]
    trees = f"{model.n_trees:,}"
    if model.n_trees < model.run.trees:
        trees += f" (the first of {model.run.trees:,})"
    if inputs.task.adds_scores:
        trees += ", added up"
    elif model.n_trees > 1:
        trees += f", combined by {vote if inputs.task.has_voting else 'their mean'}"
    lines = {
        "Data": f"{rows}; {columns}" + (f"; with row {' and '.join(given)}" if given else ""),
        "Trees": f"{trees}; seed {settings['seed']}",
    }
    if lacking := inputs.provenance.rows_without_target:
        lines["Left out"] = f"{counted(lacking, 'row')} with no target"
    for name, part in {"Learner": "learner", "Sampling": "sampling", "Images": "image"}.items():
        if (chosen := settings[part]) and not inputs.task.adds_scores:
            lines[name] = ", ".join(
                f"{key} = {value:g}" if isinstance(value, float) else f"{key} = {value}"
                for key, value in chosen.items()
                if value is not None
            ).removeprefix("name = ")
    if inputs.task.adds_scores and (weights := settings["sampling"]["class_weight"]):
        lines["Class weights"] = str(weights)
    return lines
