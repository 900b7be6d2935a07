"""A whole model as ONNX. docs/guides/serving.md describes its input, outputs and metadata."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto
from scipy.sparse import csr_array, vstack

from bagwood.data.parse.missing import MissingMarks
from bagwood.data.schema import Column, Schema
from bagwood.errors import BagwoodError
from bagwood.export.graph import Graph
from bagwood.export.tree_operator import shifted_levels, tree_operator
from bagwood.predict.model import Model
from bagwood.tasks.summed import class_scores
from bagwood.trees import TreeBlock

_DESCRIPTION = (
    "X has the columns that the metadata's `columns` list, with NaN for a missing value. A date is "
    "its days since 1970-01-01. Text is its position among the column's `levels`, whatever its "
    "padding and letter case, and NaN if it is not there. Each entry of the metadata is JSON."
)


def onnx_model(model: Model) -> ModelProto:
    _check_exportable(model)
    manifest = model.manifest
    schema, graph = manifest.schema, Graph(len(manifest.schema.columns))
    rows = shifted_levels(graph, _without_marks(graph, schema), schema.n_levels > 0)
    means = (_answers_of_scores if manifest.task.adds_scores else _mean_of_trees)(
        graph, model, rows
    )
    if schema.n_classes:
        _add_labels(graph, schema, means)
        graph.output("probabilities", means, np.float64, (schema.n_classes,))
    elif schema.targets:
        graph.output("prediction", means, np.float64, (len(schema.targets),))
    else:
        graph.output("prediction", graph.apply("Squeeze", means, np.array([1])), np.float64)
    return graph.model(manifest.settings.method, _DESCRIPTION, _metadata(model))


def _check_exportable(model: Model) -> None:
    manifest = model.manifest
    image, schema = manifest.settings.image, manifest.schema
    if "threshold" not in manifest.layout.fields:
        what = f"{manifest.settings.learner.title} cannot be exported to ONNX, which has no rules"
    elif image and (image.shape_features or image.copies):
        what = (
            "A model of images (image_shape, or --image) cannot be exported to ONNX, since its "
            "trees read features that Bagwood computes from the pixels"
        )
    elif schema.task != schema.family:
        what = f"A model of the task {schema.task} cannot be exported to ONNX"
    else:
        return
    raise BagwoodError(f"{what}. `bagwood export RUN --out model.zarr` takes any model.")


def _mean_of_trees(graph: Graph, model: Model, rows: str) -> str:
    task = model.manifest.task

    def answers(trees: TreeBlock) -> csr_array:
        """A tree at a time, since a block's leaves and classes may be too many to hold densely."""
        return vstack([csr_array(task.leaf_answers(TreeBlock.of([tree]))) for tree in trees], "csr")

    blocks = ((trees, answers(trees)) for trees in model.blocks())
    sums = graph.add(tree_operator(blocks, task.n_classes or task.n_targets, rows, "sums"))
    return graph.apply("Div", sums, np.array(float(model.n_trees)))


def _answers_of_scores(graph: Graph, model: Model, rows: str) -> str:
    """The automatic forest's sum, or its softmax. The score that is for intervals is left out."""
    task = model.manifest.task
    width = task.n_classes or 1

    def scores(trees: TreeBlock) -> csr_array:
        each = task.leaf_answers(trees)
        return csr_array(class_scores(each, width) if task.n_classes else each[:, :1])

    blocks = ((trees, scores(trees)) for trees in model.blocks())
    sums = graph.add(tree_operator(blocks, width, rows, "sums"))
    return graph.apply("Softmax", sums, axis=1) if task.n_classes else sums


def _add_labels(graph: Graph, schema: Schema, shares: str) -> None:
    """Each target has an output of its own, since their labels may be of different types."""
    first = 0
    for number, target in enumerate(schema.per_target):
        labels, bounds = _portable(target.labels), np.c_[[first, first + target.n_classes, 1]]
        winners = graph.apply("ArgMax", graph.apply("Slice", shares, *bounds), axis=1, keepdims=0)
        name = f"prediction_{number}" if schema.targets else "prediction"
        graph.output(name, graph.apply("Gather", labels, winners), labels.dtype)
        first += target.n_classes


def _without_marks(graph: Graph, schema: Schema) -> str:
    """The input, with NaN for the numbers and dates that the user named as marks of a gap."""
    rows, marks = graph.input, MissingMarks(schema.missing)
    for kind, values in {"number": marks.numbers, "date": np.array(marks.days)}.items():
        for mark in np.unique(values):
            per_column = np.array([mark if c.kind == kind else np.nan for c in schema.columns])
            marked = graph.apply("Equal", rows, per_column)
            rows = graph.apply("Where", marked, np.array(np.nan), rows)
    return rows


def _portable(labels: NDArray[Any]) -> NDArray[Any]:
    """Numbers and booleans as they are, and other labels as text."""
    plain = np.array(labels.tolist()) if labels.dtype == object else labels
    if plain.dtype.kind in "biuf" and plain.tolist() == labels.tolist():
        return plain
    return np.array([*map(str, labels.astype(str) if labels.dtype.kind == "S" else labels)], object)


def _metadata(model: Model) -> dict[str, Any]:
    schema, settings = model.manifest.schema, model.manifest.settings
    metadata: dict[str, Any] = {
        "columns": [_described(column) for column in schema.columns],
        "missing": schema.missing,
        "target": schema.target_names if schema.targets else schema.target,
        "trees": model.n_trees,
    }
    if schema.n_classes:
        labels = [_portable(target.labels).tolist() for target in schema.per_target]
        metadata |= {"labels": labels if schema.targets else labels[0], "voting": settings.voting}
    return metadata


def _described(column: Column) -> dict[str, Any]:
    more = {"levels": column.levels, "unit": column.unit}
    return {"name": column.name, "kind": column.kind} | {k: v for k, v in more.items() if v}
