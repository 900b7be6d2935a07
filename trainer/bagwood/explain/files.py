"""Explains a file into a file. It reads, shares out and writes the rows as prediction does."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from bagwood.data.io.opening import open_cube
from bagwood.data.io.output import TableWriter, table_writer
from bagwood.data.names import counted
from bagwood.data.stream import stream_table
from bagwood.errors import BagwoodError
from bagwood.explain.forest import output_names
from bagwood.explain.shapley import check_explainable, shapley_values
from bagwood.predict.files import Write, in_order, open_model, output_table
from bagwood.predict.model import Model
from bagwood.predict.tables import Outputs, predict_rows
from bagwood_cluster.tasks import Runner

_WRITTEN_CELLS = 2**20
_LEAST_TASK_ROWS = 256
_TASK_WORK = 2**31
"""A task's rows times the forest's stored bytes. This much takes some tenths of a second."""


@contextmanager
def explanation_into(
    out: str,
    run: str,
    data: str,
    n_trees: int | None = None,
    tell: Callable[[str], object] = str,
    target: str | None = None,
    **options: Any,
) -> Iterator[Write]:
    """As `prediction_into`. The table also has each row's base value and Shapley values."""
    model = open_model(run, n_trees, tell, target)
    check_explainable(model)
    if open_cube(data, model.manifest.schema.names) is not None:
        raise BagwoodError(f"explain takes tables, and {data} is a raster. Tabulate its pixels.")
    names = _column_names(model)
    with table_writer(out, inputs=[run, data]) as writer:
        rows = max(1, _WRITTEN_CELLS // len(names))
        pieces = stream_table(data, model.manifest.schema, batch_rows=rows, tell=tell, **options)
        yield lambda runner: _write_table(model, names, pieces, writer, runner)


def _column_names(model: Model) -> list[str]:
    stems = ["base_value", *(f"shapley_{name}" for name in model.manifest.schema.names)]
    endings = [f"_{name}" for name in output_names(model) or ()] or [""]
    names = [stem + ending for ending in endings for stem in stems]
    if len(set(names)) < len(names):
        raise BagwoodError(
            f"Two columns of the output would be named {Counter(names).most_common(1)[0][0]!r}. "
            "Use `explain` in Python, or train with other names."
        )
    return names


def _write_table(
    model: Model,
    names: list[str],
    pieces: Iterator[tuple[Any, pa.Table]],
    writer: TableWriter,
    runner: Runner,
) -> str:
    """A piece is several tasks: small ones keep all threads busy, but would bloat Parquet."""
    n_rows, step = 0, _task_rows(model)
    work = (
        ((number, carried), (X[first : first + step],))
        for number, (X, carried) in enumerate(pieces)
        for first in range(0, len(X), step)
    )
    with closing(in_order(model, runner, _explain_rows, work)) as results:
        for _, piece in groupby(results, lambda result: result[0][0]):
            tags, parts = zip(*piece, strict=True)
            outputs = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            explained = dict(zip(names, outputs.pop("explained").T, strict=True))
            writer.write(output_table(model, tags[0][1], outputs, explained))
            n_rows += len(outputs["prediction"])
    return counted(n_rows, "row")


def _task_rows(model: Model) -> int:
    run: Any = model.run
    size = sum(run.model_bytes(block) for block, _ in model.manifest.layout.blocks(model.n_trees))
    return _LEAST_TASK_ROWS * max(1, _TASK_WORK // (_LEAST_TASK_ROWS * max(1, size)))


def _explain_rows(model: Model, X: Any) -> Outputs:
    """The prediction's outputs, and a matrix whose columns are those of `_column_names`."""
    values, base = shapley_values(model, X)
    both = np.insert(values, 0, base, axis=1).reshape(len(X), X.shape[1] + 1, -1)
    explained = both.transpose(0, 2, 1).reshape(len(X), -1)
    return predict_rows(model, X, model.manifest.task.outputs) | {"explained": explained}
