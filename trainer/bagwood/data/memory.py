"""Data that a Python caller holds: NumPy, pandas, Dask and xarray."""

import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.data import arrays
from bagwood.data.dataset import ChunkedMatrix, Dataset, Examples
from bagwood.data.limits import check_width
from bagwood.data.raster.extra import require_geo
from bagwood.data.schema import Column, NumberColumns, Schema, made_up_names
from bagwood.errors import BagwoodError
from bagwood.sparse import Rows, SparseRows, is_scipy
from bagwood.tasks import TASKS


def dataset_from(
    X: Any, y: Any, *, task: str, sample_weight: Any = None, groups: Any = None, name: str = "array"
) -> Dataset:
    """Makes a data set of what was passed to `fit`. Every column is kept, but for geometries.

    Parameters
    ----------
    X : array, DataFrame, sparse matrix, Dask collection or xarray object
        Of an xarray object, only the pixels that have a label and some data are kept.
    y, sample_weight, groups : array-like
        One value for each row or pixel. Beside a table, `y` may have a column for each of several
        targets. Beside a scene, it may be a GeoDataFrame.
    task : str
        The name of a task in `bagwood.tasks`.
    name : str
        What the run calls the data.
    """
    if task not in TASKS:
        raise BagwoodError(f"The task is {' or '.join(TASKS)}, not {task!r}.")
    if y is None:
        raise BagwoodError("Training requires y to be passed, but the target y is None.")
    if hasattr(y, "data_vars"):
        raise BagwoodError(
            "y is an xarray Dataset, and a cube takes one target. Give one of its variables, or "
            "give X and several targets as tables."
        )
    if has_geometry(y):
        return _under_shapes(X, y, task, sample_weight, groups, name)
    if has_geometry(X) and hasattr(X, "columns"):  # Where a sample lies is no measurement of it.
        X = X.loc[:, [dtype.name != "geometry" for dtype in X.dtypes]]
    given = getattr(y, "name", None)
    target = given if isinstance(given, str) and not _is(y, "dask") else "y"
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
    encoded, targets = arrays.encode_targets(beside.pop("y"), n_rows, task, target)
    beside = {what: arrays.one_per_row(values, n_rows, what) for what, values in beside.items()}
    weights = None if sample_weight is None else arrays.encode_weights(beside["sample_weight"])
    groups = None if groups is None else arrays.encode_groups(beside["groups"])
    rows = Examples(matrix, encoded, weights, groups)
    return Dataset(name, Schema.of(columns, targets, named=named), rows)


def matrix_for(schema: Schema, X: Any, whole: bool = False) -> Rows:
    """Encodes rows to predict as the (row, column) matrix that the trees take.

    A large sparse `X` gives `SparseRows`.

    Parameters
    ----------
    schema : Schema
        The model's schema.
    X : array, DataFrame, sparse matrix, Dask collection or xarray object
        Columns are matched by name, or by position if either side has no names.
    whole : bool
        Whether `X` is all of the user's table rather than a chunk. It may then have another
        date order or decimal mark than training had, which draws a warning.
    """
    names = None
    if _is(X, "xarray"):
        from bagwood.data.raster.cubes import flatten

        flat = flatten(X.compute(), trained=schema.names)
        X, names = flat.table, flat.names if flat.named else None
    X = _table(X.compute() if _is(X, "dask") else X)
    if isinstance(X, np.ndarray | SparseRows) and names is None:
        if X.shape[1] != len(schema.columns):
            raise BagwoodError(
                f"X has {X.shape[1]} features, but Bagwood is expecting {len(schema.columns)} "
                "features as input. Without names, columns are matched by position."
            )
        if X.dtype.kind in "iuf" and schema.all_numbers and not schema.missing:
            return X

    from bagwood.data.encode.matching import encode_frame

    matrix, lines = encode_frame(schema, X, names, whole)
    for line in lines:
        warnings.warn(line, stacklevel=5)
    return matrix


def has_geometry(frame: Any) -> bool:
    """Whether it is a GeoDataFrame, or another frame or series that holds GeoPandas' shapes."""
    if not _is(frame, "pandas") or not hasattr(frame, "dtypes"):
        return False
    return "geometry" in {
        dtype.name for dtype in (frame.dtypes if frame.ndim > 1 else [frame.dtype])
    }


def _under_shapes(X: Any, y: Any, task: str, weights: Any, groups: Any, name: str) -> Dataset:
    require_geo("A GeoDataFrame as y")
    from bagwood.data.labels.frames import labelled_sample
    from bagwood.data.labels.labelled import with_lone_classes

    X, y, weights, found = labelled_sample(X, y, task, weights, groups)
    dataset = dataset_from(X, y, task=task, sample_weight=weights, groups=found.groups, name=name)
    dataset, notes = with_lone_classes(dataset, found.group_noun)
    for note in notes:
        warnings.warn(note, stacklevel=5)
    return dataset


def _is(value: Any, package: str) -> bool:
    """Whether a value's class comes from a package. The package is not imported to find out."""
    return package in _packages(type(value))  # type: ignore[arg-type]


@lru_cache(maxsize=64)
def _packages(kind: type) -> set[str]:
    return {base.__module__.partition(".")[0] for base in kind.__mro__}


def _table(X: Any) -> Any:
    """A DataFrame, a Dask collection, or rows of a dtype that the kernels or Arrow take."""
    if not (_is(X, "pandas") or _is(X, "dask") or is_scipy(X) or isinstance(X, SparseRows)):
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
    check_width(width, is_scipy(X) or isinstance(X, SparseRows))
    return _sparse(X) if is_scipy(X) else X


def _sparse(X: Any) -> Rows:
    if X.dtype.kind == "c":
        raise BagwoodError("Complex data not supported. Give real numbers.")
    rows = SparseRows.of(X)
    return rows.with_values(_array(rows.csr.data)).dense_if_quicker()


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
) -> tuple[Rows | ChunkedMatrix, Sequence[Column], bool]:
    if isinstance(X, np.ndarray | SparseRows) and X.dtype.kind in "iuf":
        return X, NumberColumns(names or made_up_names(X.shape[1])), False
    if _is(X, "dask"):
        from bagwood.data.lazy import chunked

        matrix, columns, named = chunked(X)
        if names:
            columns = tuple(c._replace(name=n) for c, n in zip(columns, names, strict=True))
        return matrix, columns, named

    from bagwood.data.infer.frames import infer_frame, summarise_columns
    from bagwood.data.io.frames import frame_source

    source = frame_source(X)
    source.names = names or source.names
    columns, encoder = infer_frame(source, summarise_columns(source))
    return encoder.encode(source.head), columns, source.named


def _labelled_samples(
    X: Any, beside: dict[str, Any]
) -> tuple[Rows | ChunkedMatrix, Sequence[Column], bool, dict[str, Any]]:
    from bagwood.data.raster.cubes import as_map, flatten, has_label, on_grid
    from bagwood.data.raster.pixels import empty_rows, left_out

    beside = {what: as_map(values) for what, values in beside.items()}
    flat = flatten(X, beside["y"])
    table = _table(flat.table)
    per_row = {what: on_grid(flat.template, values, what) for what, values in beside.items()}
    keep = has_label(beside["y"], per_row["y"])
    if not keep.any():
        raise BagwoodError("y is no-data everywhere, so there is nothing to learn from.")
    empty = empty_rows(table, keep)
    keep = keep & ~empty
    for note in left_out(int(empty.sum()), bool(keep.any())):
        warnings.warn(note, stacklevel=5)
    rows = table if keep.all() or _is(table, "dask") else table[keep]
    matrix, columns, _ = _features(rows, flat.names)
    if isinstance(matrix, ChunkedMatrix) and not keep.all():
        from bagwood.data.lazy import keep_rows

        matrix = keep_rows(matrix, keep)
    return matrix, columns, flat.named, {what: values[keep] for what, values in per_row.items()}
