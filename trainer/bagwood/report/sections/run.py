"""What was trained on what, and how."""

from collections import Counter

from bagwood.learners.text.words import counted
from bagwood.report.drawing.text import quoted
from bagwood.report.inputs import ReportInputs
from bagwood.report.sections.base import Section
from bagwood.report.tasks import view_of

_ONE = {"cart": "One CART tree", "obstree": "One OBSTree"}
_MANY = {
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
    kind = view_of(inputs.task).target_words.format(classes=counted(schema.n_classes, "class"))
    columns = counted(len(schema.columns), "pixel" if inputs.image_shape else "column")
    return f"It predicts {quoted(schema.target)} ({kind}) from {columns}, and learnt from {rows}."


def section(inputs: ReportInputs) -> Section:
    return Section("The run", [_settings(inputs)])


def _settings(inputs: ReportInputs) -> dict[str, str]:
    model, schema = inputs.model, inputs.schema
    manifest, settings = model.manifest, model.manifest.header["settings"]
    kinds = Counter(column.kind for column in schema.columns)
    words = {"number": "numeric", "date": "date", "category": "categorical", "ordered": "ordinal"}
    columns = " and ".join(counted(count, f"{words[kind]} column") for kind, count in kinds.items())
    if shape := inputs.image_shape:
        columns = f"images of {shape[0]} by {shape[1]} pixels"
    rows = counted(manifest.n_rows, "training row")
    if tested := manifest.side_rows["test"]:
        rows += f" and {counted(tested, 'test row')}"
    given = [part for part in ("weights", "groups") if part in manifest.fingerprints]
    task = view_of(inputs.task).target_words.format(classes=counted(schema.n_classes, "class"))
    vote = {"majority": "majority vote", "soft": "mean leaf probability"}[settings["voting"]]
    trees = f"{model.n_trees:,}"
    if model.n_trees < model.run.trees:
        trees += f" (the first of {model.run.trees:,})"
    if model.n_trees > 1:
        trees += f", combined by {vote if inputs.task.has_voting else 'their mean'}"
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
