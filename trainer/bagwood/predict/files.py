"""Predicts from a file into a file. The driver reads and writes, and tasks do the voting."""

from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bagwood.data.io.opening import open_cube
from bagwood.data.io.output import TableWriter, table_writer
from bagwood.data.io.scenes import Paths, listed_paths, scene_name
from bagwood.data.names import counted, find_names, listed
from bagwood.data.parse.missing import MissingMarks
from bagwood.data.stream import stream_table
from bagwood.errors import BagwoodError
from bagwood.predict.model import Model
from bagwood.predict.outputs import Output, interval_bounds
from bagwood.predict.tables import Outputs, SharedModel, predict_rows, room_for_trees, trees_fit
from bagwood.store.map_summary import MapSummary
from bagwood.store.stored import open_run
from bagwood.tasks.base import Task
from bagwood_cluster.tasks import Batch, Runner, TaskCall

Tag = TypeVar("Tag")
Write = Callable[[Runner], str]

_TASK_ROWS = 2**14
_STREAMING_TASK_ROWS = 2**16
"""More, since every task reads the whole of a forest that is too large to keep."""
_SMALL_FOREST_BYTES = 2**26
_TASK_CELLS = 2**21
_TASKS_PER_THREAD = 4
ON_REQUEST = {"shares": "--probabilities", "margin": "--margin", "spread": "--spread"}
"""The outputs that a GeoTIFF lacks unless these options ask for them."""


@contextmanager
def prediction_into(
    out: str,
    run: str,
    data: Paths,
    n_trees: int | None = None,
    tell: Callable[[str], object] = str,
    interval: float | None = None,
    target: str | None = None,
    asked: Collection[str] = (),
    on_map: Callable[[Model, MapSummary], object] = lambda *_: None,
    **options: Any,
) -> Iterator[Write]:
    """Checks what it can before any cluster starts, and gives a function that does the work.

    That function takes a runner, writes `out`, and says what it wrote. `interval` is the coverage
    of the bounds to add, `target` picks one of several, and `options` are those of `stream_table`.
    A GeoTIFF has only the outputs that are `asked` for, and its summary goes to `on_map`.
    """
    model = open_model(run, n_trees, tell, target)
    schema, wanted = model.manifest.schema, list[Output](model.manifest.task.outputs)
    for name in set(asked) - set(wanted):
        raise BagwoodError(f"{ON_REQUEST[name]} does not apply to a model for {schema.family}.")
    if interval is not None:
        wanted += interval_bounds(model.calibration, interval)
    rows = _TASK_ROWS if trees_fit(model, _SMALL_FOREST_BYTES) else _STREAMING_TASK_ROWS
    rows = min(rows, _TASK_CELLS // (schema.n_classes or 1))
    if (cube := open_cube(data, schema.names)) is not None:
        from bagwood.predict.cubes import MapJob

        model.manifest.schema.check_one_target("A map", "Choose one with --target.")
        if options.get("carry"):
            raise BagwoodError("--id is for tables; a map keeps the cube's coordinates.")
        marks = MissingMarks.of([*schema.missing, *options.get("missing", ())])
        pixels = min(16 * rows, 4 * _TASK_CELLS // max(schema.n_classes, len(schema.columns)))
        job = MapJob.of(model, cube, scene_name(data), [run, *listed_paths(data)], pixels, marks)
        for line in filter(None, (*cube.encoding.get("notes", ()), job.bands.guess)):
            tell(line)
        if out.lower().endswith((".tif", ".tiff")):
            wanted = [each for each in wanted if each not in ON_REQUEST or each in asked]
            yield job.into_geotiff(out, wanted, tell, on_map)
        else:
            yield job.into_arrays(out, wanted)
        return
    (data,) = listed_paths(data)
    with table_writer(out, inputs=[run, data]) as writer:
        pieces = stream_table(data, schema, batch_rows=rows, tell=tell, **options)
        yield lambda runner: _write_table(model, wanted, pieces, writer, runner)


def open_model(
    run: str, n_trees: int | None, tell: Callable[[str], object], target: str | None
) -> Model:
    """The first trees of a stored run, for all its targets or for the one that is named."""
    model = Model(open_run(run), n_trees, kept_bytes=room_for_trees())
    if n_trees is None and model.n_trees < model.run.trees:
        tell(
            f"The extension to {model.run.trees:,} trees is unfinished, so the "
            f"{model.n_trees:,} that were last finished vote."
        )
    if target is None:
        return model
    return model.of_target(_place_of(target, model.manifest.schema.target_names))


def _place_of(target: str, names: list[str]) -> int:
    if (place := find_names([target], names)[0]) is None:
        raise BagwoodError(f"--target names {target!r}, and the model predicts {listed(names)}.")
    return place


def _write_table(
    model: Model,
    wanted: list[Output],
    pieces: Iterator[tuple[Any, pa.Table]],
    writer: TableWriter,
    runner: Runner,
) -> str:
    n_rows, work = 0, ((carried, (X, wanted)) for X, carried in pieces)
    with closing(in_order(model, runner, predict_rows, work)) as results:
        for carried, outputs in results:
            writer.write(output_table(model, carried, outputs))
            n_rows += len(outputs["prediction"])
    return counted(n_rows, "row")


def output_table(
    model: Model, carried: pa.Table, outputs: Outputs, more: Outputs | None = None
) -> pa.Table:
    """The `carried` columns, then those of the model's `outputs`, then any `more`."""
    schema, task, columns = model.manifest.schema, model.manifest.task, dict[str, Any]()
    for target, (own, part) in enumerate(zip(schema.per_target, task.per_target, strict=True)):
        prefix = f"{own.target}_" * bool(schema.targets)
        for name, values in _columns(own.labels, part, task.arrays_of_target(target, outputs)):
            if prefix + name in columns:
                raise BagwoodError(f"Two targets have a column {prefix + name!r}. Use --target.")
            columns[prefix + name] = values
    columns |= more or {}
    if clashes := [name for name in carried.column_names if name in columns]:
        raise BagwoodError(
            f"--id cannot copy {clashes[0]!r}, since the output has its own column of that name. "
            "Rename it in the input."
        )
    return pa.table({name: carried[name] for name in carried.column_names} | columns)


def _columns(labels: NDArray[Any], task: Task, outputs: Outputs) -> Iterator[tuple[str, Any]]:
    """The names and values of one target's columns."""
    in_arrow_types = np.asarray(pa.array(labels.tolist() if labels.dtype.kind == "T" else labels))
    for name, values in outputs.items():
        if values.ndim == 2:
            yield from ((f"share_{c}", each) for c, each in zip(labels, values.T, strict=True))
        else:
            yield name, task.labelled(values, in_arrow_types) if name == "prediction" else values


def in_order(
    model: Model,
    runner: Runner,
    function: Callable[..., Outputs],
    work: Iterable[tuple[Tag, tuple[Any, ...]]],
) -> Generator[tuple[Tag, Outputs]]:
    """Runs a task for each set of arguments, in rounds, so that few results wait for a slow one."""
    capacity, numbered = runner.capacity(), enumerate(work)
    per_round, tags = _TASKS_PER_THREAD * capacity.threads, dict[int, Tag]()

    def one_round() -> Iterator[Batch]:
        for index, (tags[index], arguments) in islice(numbered, per_round):
            yield Batch(TaskCall("predict-rows", index, _run_task, (function, *arguments)))

    with runner.share(SharedModel(model, capacity.worker_memory)) as shared:
        while True:
            with closing(runner.run(shared, one_round())) as results:
                ended = {batch.final.index: outputs for batch, outputs in results}
            if not ended:
                return
            for index in sorted(ended):
                yield tags.pop(index), ended.pop(index)


def _run_task(shared: SharedModel, function: Callable[..., Outputs], *arguments: Any) -> Outputs:
    return function(shared.model, *arguments)
