"""Checks and encodes the targets, weights and groups that a Python caller gives as arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.data.limits import check_classes
from bagwood.data.names import distinct_names
from bagwood.data.schema import TargetColumn
from bagwood.errors import BagwoodError

EncodedTarget = tuple[NDArray[Any], tuple[Any, ...], str]
"""`Examples.y`, `Schema.classes` and `Schema.class_dtype`."""


def one_per_row(values: Any, n_rows: int, what: str) -> NDArray[Any]:
    """Checks that there is one value for each row. The result is masked if any value is."""
    if hasattr(values, "__dask_graph__") and hasattr(values, "compute"):
        values = values.compute()
    array: NDArray[Any] = values if np.ma.is_masked(values) else np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.shape != (n_rows,):
        raise BagwoodError(
            f"{what} has the shape {array.shape}, but X has {n_rows:,} rows. Give one value a row."
        )
    return array


def unmasked(values: NDArray[Any]) -> NDArray[Any]:
    """Turns a masked array into a plain one, with NaN, NaT or None under the mask."""
    if not np.ma.is_masked(values):
        return np.asarray(values)
    kind, mask = values.dtype.kind, np.ma.getmaskarray(values)
    dtype = np.result_type(values.dtype, np.float32) if kind in "biufc" else object
    filled = np.asarray(values).astype(values.dtype if kind in "mM" else dtype)
    filled[mask] = np.nan if kind in "biufc" else None
    return filled


def for_scoring(values: Any, what: str) -> Any:
    """Prepares a target or weights for scikit-learn's metrics, which would ignore a mask."""
    if np.ma.isMaskedArray(getattr(values, "_meta", None)):
        values = values.compute()
    return _complete(values, what) if np.ma.isMaskedArray(values) else values


def absent(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Which values are masked, NaN, NaT or None."""
    if np.ma.isMaskedArray(values):
        return np.ma.getmaskarray(values) | absent(np.asarray(values))
    if values.dtype.kind in "fmM":
        return np.isnan(values)
    if values.dtype.kind != "O":
        return np.zeros(values.shape, bool)
    import pandas as pd

    return np.asarray(pd.isna(values))


def absent_or_empty(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Which values are absent, or are empty text."""
    gaps = absent(values)
    if values.dtype.kind in "OUT":
        gaps = gaps | (np.where(gaps, "", values) == "")
    return gaps


def encode_targets(
    y: Any, n_rows: int, task: str, name: str
) -> tuple[NDArray[Any], list[TargetColumn]]:
    """Encodes a Python caller's `y`, which is one target of that name or a table of several."""
    if hasattr(y, "tocsr"):
        raise BagwoodError("A sparse multilabel-indicator for y is not supported. Use y.toarray().")
    y = y.compute() if hasattr(y, "__dask_graph__") else y
    y = y.to_pandas() if hasattr(y, "columns") and hasattr(y, "to_pandas") else y
    try:
        y = y if hasattr(y, "iloc") or np.ma.is_masked(y) else np.asarray(y)
    except ValueError:
        raise BagwoodError("The rows of y differ in length. Give them all every target.") from None
    if y.ndim != 2 or y.shape[1] < 2 or len(y) != n_rows:
        encoded, labels, dtype = encode_target(one_per_row(y, n_rows, "y"), task, name)
        return encoded, [TargetColumn(name, labels, dtype)]
    given = list(getattr(y, "columns", ()))
    made_up = [f"y{number}" for number in range(1, y.shape[1] + 1)]
    names = distinct_names(given) if set(map(type, given)) == {str} else made_up
    columns, targets = [], []
    for index, own in enumerate(names):
        values = one_per_row(getattr(y, "iloc", y)[:, index], n_rows, "y")
        try:
            encoded, labels, dtype = encode_target(values, task, own)
        except BagwoodError as error:
            raise BagwoodError(f"{error} This is about the target {own!r}.") from None
        columns.append(encoded)
        targets.append(TargetColumn(own, labels, dtype))
    return np.column_stack(columns), targets


def encode_target(y: NDArray[Any], task: str, name: str) -> EncodedTarget:
    """Encodes the target of a file or of a Python caller. Each task has its line here."""
    if task == "classification":
        return encode_labels(y, name)
    return encode_quantities(y, "y"), (), "object"


def encode_labels(y: NDArray[Any], target: str) -> EncodedTarget:
    """Each label's index, the classes in a form that JSON can hold, and the labels' dtype."""
    y = _complete(y, "y")
    if y.dtype.kind == "f" and np.isinf(y).any():
        raise BagwoodError("Input y contains infinity, which is no class.")
    labels, codes = _distinct(y)
    check_classes(len(labels), target)
    try:
        order = np.argsort(labels)
    except TypeError:
        message = "The labels in y are of mixed types. Convert them to one type."
        raise BagwoodError(message) from None
    labels = labels[order]
    kind = labels.dtype.kind
    storable = labels.astype(np.int64 if kind in "mM" else str) if kind in "mMS" else labels
    classes = tuple(v.item() if isinstance(v, np.generic) else v for v in storable.tolist())
    if odd := [label for label in classes if not isinstance(label, str | int | float)]:
        raise BagwoodError(
            f"Unknown label type: {type(odd[0]).__name__}. Give the labels as text or numbers."
        )
    dtype = "T" if kind == "T" else str(labels.dtype)
    return np.argsort(order).astype(np.int32)[codes], classes, dtype


def encode_quantities(values: NDArray[Any], what: str) -> NDArray[np.float64]:
    values = _complete(values, what)
    try:
        if values.dtype.kind in "cmM":
            raise TypeError(f"it is {values.dtype}")
        numbers = np.ascontiguousarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise BagwoodError(f"{what} must hold real numbers: {error}.") from None
    if not (finite := np.isfinite(numbers)).all():
        raise BagwoodError(
            f"Input {what} contains infinity or NaN, first in row {np.argmin(finite)}. Correct it."
        )
    return numbers


def encode_weights(values: NDArray[Any]) -> NDArray[np.float64]:
    weights = encode_quantities(values, "sample_weight")
    if (weights < 0).any():
        raise BagwoodError(f"sample_weight is negative in row {np.argmax(weights < 0)}.")
    if not weights.any():
        raise BagwoodError("Every sample weight is zero. Some must be positive.")
    return weights


def encode_groups(values: NDArray[Any]) -> NDArray[np.int32]:
    """Numbers the groups from 0 in order of appearance."""
    _, codes = _distinct(_complete(values, "groups"))
    _, firsts = np.unique(codes, return_index=True)
    return np.argsort(np.argsort(firsts)).astype(np.int32)[codes]


def _distinct(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    if values.dtype.kind != "O":
        labels = np.unique(values)
        return labels, np.searchsorted(labels, values)
    import pandas as pd  # Hashing is far quicker than sorting Python objects.

    codes, labels = pd.factorize(values)
    return np.asarray(labels, object), codes


def _complete(values: NDArray[Any], what: str) -> NDArray[Any]:
    if (gaps := absent(values)).any():
        raise BagwoodError(
            f"Input {what} contains NaN or another missing value, first in row "
            f"{np.argmax(gaps)}. Leave those rows out, or fill them in."
        )
    return np.asarray(values)
