"""xarray objects that are given to an estimator, as rows of samples or labelled pixels."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from bagwood.data.arrays import absent, absent_or_empty, one_per_row
from bagwood.data.limits import CHUNK_BYTES
from bagwood.data.options import ReadOptions
from bagwood.data.raster import variables
from bagwood.data.raster.cf import decoded, decoding_of
from bagwood.data.raster.descriptions import described
from bagwood.errors import BagwoodError


@dataclass(frozen=True)
class FlatCube:
    """An xarray object as a table with a row for each pixel."""

    table: Any
    """An array, NumPy's or Dask's, or a DataFrame where some variable is not numeric."""
    names: list[str]
    named: bool
    template: xr.DataArray
    """Has the samples' dimensions and coordinates."""


def on_grid(template: xr.DataArray, values: Any, what: str) -> NDArray[Any]:
    """Flattens a map of labels, weights or groups in the order of the template's pixels."""
    if not isinstance(values, xr.DataArray):
        is_map = np.ndim(values) > 1 and np.shape(values) == template.shape
        return one_per_row(np.reshape(values, -1) if is_map else values, template.size, what)
    try:
        if set(values.dims) != set(template.dims):
            raise ValueError(values.dims)
        both = [dim for dim in values.dims if dim in values.indexes and dim in template.indexes]
        moved = {d: template[d] for d in both if not values.indexes[d].equals(template.indexes[d])}
        values, _ = xr.align(values.sel(moved), template, join="exact")
    except (KeyError, ValueError):
        raise BagwoodError(
            f"{what} is not on the grid of X: their dimensions or coordinates differ. "
            "Align it first, as with reindex_like."
        ) from None
    return values.transpose(*template.dims).values.reshape(-1)


def as_map(values: Any) -> Any:
    """Decodes a map of labels, weights or groups, and drops a dimension of one band."""
    if not isinstance(values, xr.DataArray):
        return values
    band = variables.band_dimension(values)
    lone = band is not None and values.sizes[band] == 1 and values.ndim > 1
    values = values.isel({band: 0}, drop=True) if lone else values
    values = variables.in_numpy_types(values.to_dataset(name="values"))["values"].rename(
        values.name
    )
    decoding = decoding_of(values)
    if values.dtype.kind in "iu" and not (decoding.is_packed or decoding.time):
        # Classes stay integers, so `has_label` finds their gaps.
        return values.copy(deep=False, data=decoding.numbers(values.data))
    return decoded(values)


def scored_pixels(
    prediction: xr.DataArray, y: Any, sample_weight: Any
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any] | None]:
    """The truth, the predictions and the weights of the pixels that have the first two."""
    y, predicted = as_map(y), prediction.values.reshape(-1)
    truth = on_grid(prediction, y, "y")
    keep = has_label(y, truth) & ~absent(predicted)
    if sample_weight is not None:
        sample_weight = on_grid(prediction, as_map(sample_weight), "sample_weight")[keep]
    return truth[keep], predicted[keep], sample_weight


def flatten(X: xr.DataArray | xr.Dataset, y: Any = None, trained: Sequence[str] = ()) -> FlatCube:
    arrays = variables.in_numpy_types(
        X.to_dataset(name="values") if isinstance(X, xr.DataArray) else X
    )
    if isinstance(X, xr.Dataset) and isinstance(y, xr.DataArray) and y.name in X.data_vars:
        arrays = _without_labels(arrays, y)
    arrays = described(arrays, trained)
    if not arrays.data_vars:
        raise BagwoodError("X has no variable to learn from.")
    dims = variables.sample_dimensions(arrays)
    if isinstance(y, xr.DataArray) and y.ndim and set(y.dims) <= set(arrays.dims):
        largest = max(arrays.data_vars.values(), key=lambda array: array.ndim)
        dims = tuple(sorted(y.dims, key=lambda dim: (*largest.dims, dim).index(dim)))
    layout = variables.xarray_source("X", arrays, ReadOptions(), dims=dims)
    fitting = list(variables.column_variables(arrays, dims).values())
    blocks = [_rows(array, dims) for array in fitting]
    if len(blocks) == 1:
        table = blocks[0]
    elif all(block.dtype.kind in "iuf" for block in blocks):
        table = np.concatenate(blocks, axis=1)
    else:
        table = pd.DataFrame(dict(enumerate(c for block in blocks for c in np.asarray(block).T)))
    template = fitting[0].isel({d: 0 for d in fitting[0].dims if d not in dims}, drop=True)
    return FlatCube(table, layout.names, layout.named, template.transpose(*dims))


def _without_labels(arrays: xr.Dataset, y: xr.DataArray) -> xr.Dataset:
    """Drops the variable of y's name from X, unless their values differ, which is refused."""
    same = (as_map(arrays[y.name]) == y) | y.isnull()
    if same.ndim != y.ndim or not same.all():
        raise BagwoodError(
            f"y is named {y.name!r}, like a variable of X with other values. If that variable "
            "gives the answers away, drop it from X; if it is a feature, use y.rename('label')."
        )
    return arrays.drop_vars([y.name])


def has_label(y: Any, values: NDArray[Any]) -> NDArray[np.bool_]:
    present = ~absent_or_empty(values)
    if isinstance(y, xr.DataArray) and values.dtype.kind in "iu":
        present &= ~decoding_of(y).gaps(values)
    return present


def _rows(array: xr.DataArray, dims: tuple[Hashable, ...]) -> Any:
    data = array.transpose(*dims, ...).data
    if array.chunks is not None and len(dims) > 1:  # Whole scan lines keep the rows in order.
        lines = data.chunks[0] if data.dtype.hasobject else "auto"  # Objects have no known size.
        data = data.rechunk(
            {0: lines, **dict.fromkeys(range(1, data.ndim), -1)}, block_size_limit=CHUNK_BYTES
        )
    data = decoding_of(array).lazily(data)
    return data.reshape(-1, data.shape[-1] if data.ndim > len(dims) else 1)
