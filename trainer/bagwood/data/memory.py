"""Data that a Python caller holds: NumPy, pandas, Dask and xarray."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bagwood.data import arrays
from bagwood.data.dataset import ChunkedMatrix, Dataset, Examples
from bagwood.data.limits import check_width
from bagwood.data.schema import Column, NumberColumns, Schema, made_up_names
from bagwood.errors import BagwoodError

if TYPE_CHECKING:
    from bagwood.data.encode.encoder import Encoder
    from bagwood.data.source import TableSource


def dataset_from(
    X: Any, y: Any, *, task: str, sample_weight: Any = None, groups: Any = None, name: str = "array"
) -> Dataset:
    """Every column is kept. Of an xarray object, only the samples with a label and data are."""
    if task not in ("classification", "regression"):
        raise BagwoodError(f"The task is classification or regression, not {task!r}.")
    if y is None:
        raise BagwoodError("Training requires y to be passed, but the target y is None.")
    target = (
        given if isinstance(given := getattr(y, "name", None), str) and not _is(y, "dask") else "y"
    )
    beside = {"y": y, "sample_weight": sample_weight, "groups": groups}
    beside = {what: values for what, values in beside.items() if values is not None}
    if _is(X, "xarray"):
        matrix, columns, named, beside = _labelled_samples(X, beside)
    else:
        matrix, columns, named = _features(_table(X))
    n_rows = matrix.shape[0]
    if not n_rows:
        raise BagwoodError(
            f"Found array with 0 sample(s) (shape={matrix.shape}) while a minimum of 1 is required."
        )
    flat_values = {
        what: arrays.one_per_row(values, n_rows, what) for what, values in beside.items()
    }
    encoded: NDArray[Any]
    if task == "classification":
        encoded, classes, class_dtype = arrays.encode_labels(flat_values["y"], target)
    else:
        encoded, classes, class_dtype = (
            arrays.encode_quantities(flat_values["y"], "y"),
            (),
            "object",
        )
    rows = Examples(
        matrix,
        encoded,
        None if sample_weight is None else arrays.encode_weights(flat_values["sample_weight"]),
        None if groups is None else arrays.encode_groups(flat_values["groups"]),
    )
    return Dataset(name, Schema(columns, target, classes, class_dtype, named), rows)


def matrix_for(schema: Schema, X: Any, whole: bool = False) -> NDArray[Any]:
    """Rows to predict. Columns are matched by name, or by position if either side has none.

    A `whole` table, unlike a chunk of one, is judged as a file is, and may draw warnings.
    """
    X, names = _new_table(schema, X)
    plain = isinstance(X, np.ndarray) and names is None and X.dtype.kind in "iuf"
    if plain and schema.all_numbers and not schema.missing:
        return np.asarray(X)

    from bagwood.data.encode.encoder import UnseenLevels
    from bagwood.data.encode.new_styles import LEAST_WHOLE_ROWS, for_file, for_rows
    from bagwood.data.parse.styles import StyleOptions

    encoder, source = _new_rows(schema, X, names)
    lines: list[str] = []
    if whole and len(source.head) >= LEAST_WHOLE_ROWS:
        matrix = for_file(encoder, source, StyleOptions(), lines.append).encode(source.head)
    else:
        matrix = for_rows(encoder, source.head).encode(source.head)
    if (
        whole and encoder.non_numeric and np.isnan(matrix[:1]).any()
    ):  # Else each column has a level.
        (unseen := UnseenLevels(encoder)).add(source.head)
        lines += unseen.warnings()
    for line in lines:
        warnings.warn(line, stacklevel=5)
    return matrix


def unseen_levels(schema: Schema, X: Any) -> list[str]:
    """A warning for each column of rows to predict in which no level is known."""
    if schema.all_numbers or not any(column.levels for column in schema.columns):
        return []

    from bagwood.data.encode.encoder import UnseenLevels

    encoder, source = _new_rows(schema, *_new_table(schema, X))
    (unseen := UnseenLevels(encoder)).add(source.head)
    return unseen.warnings()


def _new_table(schema: Schema, X: Any) -> tuple[Any, list[str] | None]:
    """The table, and the names of an xarray object's columns."""
    names = None
    if _is(X, "xarray"):
        from bagwood.data.raster.cubes import flatten

        flat = flatten(X.compute())
        X, names = flat.table, flat.names if flat.named else None
    X = _table(X.compute() if _is(X, "dask") else X)
    if isinstance(X, np.ndarray) and names is None and X.shape[1] != len(schema.columns):
        raise BagwoodError(
            f"X has {X.shape[1]} features, but Bagwood is expecting {len(schema.columns)} "
            "features as input. Without names, columns are matched by position."
        )
    return X, names


def _new_rows(schema: Schema, X: Any, names: list[str] | None) -> "tuple[Encoder, TableSource]":
    from bagwood.data.encode.advice import FOR_ARRAYS
    from bagwood.data.encode.encoder import Encoder
    from bagwood.data.encode.matching import match_columns
    from bagwood.data.io.frames import expect_quantities, new_frame_source
    from bagwood.data.parse.missing import MissingMarks

    source = new_frame_source(X, schema)
    source.marks = MissingMarks.of(schema.missing)
    if names is not None:
        source.names, source.named = names, True
    positions, _ = match_columns(schema, source)
    encoder = Encoder.plan(source, schema.columns, positions, FOR_ARRAYS)
    expect_quantities(
        source, (positions[i] for i, c in encoder.non_numeric.items() if not c.levels)
    )
    return encoder, source


def _is(value: Any, package: str) -> bool:
    """Asks without importing the package."""
    return any(kind.__module__.partition(".")[0] == package for kind in type(value).__mro__)


def _table(X: Any) -> Any:
    """A DataFrame, a Dask collection, or an array of a dtype that the kernels or Arrow take."""
    if _is(X, "scipy"):
        raise BagwoodError("Sparse data is not supported. Convert X with X.toarray().")
    if not (_is(X, "pandas") or _is(X, "dask")):
        X = X.to_pandas() if hasattr(X, "to_pandas") else _array(X)
    if X.ndim != 2:
        raise BagwoodError(
            f"Expected 2D array, got {X.ndim}D array instead. "
            "Reshape your data to have a row for each sample and a column for each feature."
        )
    width = X.shape[1] if not hasattr(X, "columns") else len(X.columns)
    if width == 0:
        raise BagwoodError(
            f"Found array with 0 feature(s) (shape={X.shape}) while a minimum of 1 is required."
        )
    check_width(width)
    return X


def _array(X: Any) -> NDArray[Any]:
    try:
        if isinstance(X, list | tuple) and any(map(np.ma.isMaskedArray, X)):
            X = np.ma.stack(X)
        array = arrays.unmasked(X) if np.ma.isMaskedArray(X) else np.asarray(X)
    except ValueError:
        raise BagwoodError("The rows of X differ in length. Give them all every column.") from None
    kind, size = array.dtype.kind, array.dtype.itemsize
    if kind == "U" and not isinstance(X, np.ndarray):  # Leave the numbers in a mixed list be.
        return np.asarray(X, object)
    if kind == "b":
        return array.view(np.uint8)
    if kind == "f" and size not in (4, 8):
        return array.astype(np.float32 if size < 4 else np.float64)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _features(
    X: Any, names: list[str] | None = None
) -> tuple[NDArray[Any] | ChunkedMatrix, Sequence[Column], bool]:
    if isinstance(X, np.ndarray) and X.dtype.kind in "iuf":
        return X, NumberColumns(names or made_up_names(X.shape[1])), False
    if _is(X, "dask"):
        from bagwood.data.lazy import chunked

        matrix, columns, named = chunked(X)
        if names:
            columns = tuple(c._replace(name=n) for c, n in zip(columns, names, strict=True))
        return matrix, columns, named

    from bagwood.data.encode.advice import FOR_ARRAYS
    from bagwood.data.encode.encoder import Encoder
    from bagwood.data.infer.column_types import infer_columns, summarise_columns
    from bagwood.data.io.frames import frame_source

    source = frame_source(X)
    columns = infer_columns(names or source.names, summarise_columns(source), source)
    encoder = Encoder.plan(source, columns, range(len(columns)), FOR_ARRAYS)
    return encoder.encode(source.head), columns, source.named


def _labelled_samples(
    X: Any, beside: dict[str, Any]
) -> tuple[NDArray[Any] | ChunkedMatrix, Sequence[Column], bool, dict[str, Any]]:
    from bagwood.data.raster.cubes import as_map, flatten, has_label
    from bagwood.data.raster.pixels import empty_rows, left_out

    beside = {what: as_map(values) for what, values in beside.items()}
    flat = flatten(X, beside["y"])
    table, n_rows = _table(flat.table), flat.template.size
    flat_values = {
        what: arrays.one_per_row(flat.per_row(values, what), n_rows, what)
        for what, values in beside.items()
    }
    keep = has_label(beside["y"], flat_values["y"])
    if not keep.any():
        raise BagwoodError("y is no-data everywhere, so there is nothing to learn from.")
    empty = empty_rows(table, keep)
    keep = keep & ~empty
    for note in left_out(int(empty.sum()), bool(keep.any())):
        warnings.warn(note, stacklevel=5)
    gathered = not _is(table, "dask")
    matrix, columns, _ = _features(
        table[keep] if gathered and not keep.all() else table, flat.names
    )
    if isinstance(matrix, ChunkedMatrix) and not keep.all():
        from bagwood.data.lazy import keep_rows

        matrix = keep_rows(matrix, keep)
    return matrix, columns, flat.named, {what: values[keep] for what, values in flat_values.items()}
