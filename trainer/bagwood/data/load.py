"""From what the user typed to a data set."""

import os
from collections.abc import Sequence
from dataclasses import replace

from bagwood.data.dataset import Dataset
from bagwood.data.limits import GATHER_BYTES
from bagwood.data.named import NAMED
from bagwood.data.names import counted
from bagwood.errors import BagwoodError
from bagwood.tasks import TASKS


def load_dataset(
    data: str | os.PathLike[str],
    *,
    test: str | os.PathLike[str] | None = None,
    target: str | None = None,
    task: str | None = None,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    categorical: Sequence[str] = (),
    weight: str | None = None,
    group: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    missing: Sequence[str] = (),
    gather_bytes: int = GATHER_BYTES,
    chunk_bytes: int | None = None,
) -> Dataset:
    """`data` and `test` are each a path, folder, glob, URL or name. See docs/files.md.

    Parquet, zarr or NetCDF of more than `gather_bytes` as numbers is left where it is, as a
    ChunkedMatrix with chunks of at most `chunk_bytes`.
    """
    data = os.fspath(data)
    named = NAMED[data]() if data in NAMED else None
    if named and not (test or drop or categorical or weight or group or missing):
        same_target = (target or named.schema.target).lower() == named.schema.target.lower()
        if same_target and task in (None, "classification"):
            return named

    # These bring in the table libraries, which a named data set does without.
    from bagwood.data.infer.roles import ColumnOptions
    from bagwood.data.io.failures import reporting_errors
    from bagwood.data.io.location import display_name
    from bagwood.data.io.opening import open_new_data, open_source
    from bagwood.data.io.totals import without_totals
    from bagwood.data.parse.missing import MissingMarks
    from bagwood.data.parse.styles import StyleOptions
    from bagwood.data.source import ReadOptions
    from bagwood.data.training import held_out_rows, training_set

    if task is not None and task not in TASKS:
        raise BagwoodError(f"--task is classification or regression, not {task!r}.")
    styles = StyleOptions(decimal, date_order)
    request = ColumnOptions(
        target, task, drop, keep, categorical, weight, group, styles, gather_bytes
    )
    options = ReadOptions(header, sheet, encoding, target, chunk_bytes)
    with reporting_errors(display_name(data)):
        source = without_totals(open_source(data, options).loaded())
        source.marks = MissingMarks.of(missing)
        dataset, target_column = training_set(source, request)
    schema = dataset.schema
    if named and schema.columns == named.schema.columns:
        dataset = replace(dataset, image_shape=named.image_shape)
    if test is None and not (named and named.test):
        return dataset

    test = os.fspath(test or data)
    options = replace(options, sheet=None)
    remarks: list[str] = []
    with reporting_errors(display_name(test)):
        source = without_totals(open_new_data(test, schema, options).loaded())
        source.marks = MissingMarks.of(missing)
        rows = held_out_rows(source, schema, target_column, request, remarks.append)
    note = f"{source.name}: {counted(rows.X.shape[0], 'row')} to test on"
    if rows.y is None:
        note += f", not scored, since {schema.target!r} is not given"
    elif schema.classes and (novel := int((rows.y == schema.n_classes).sum())):
        note += f", {novel:,} of a class that training lacks"
    return replace(dataset, test=rows, notes=(*dataset.notes, f"{note}.", *remarks))
