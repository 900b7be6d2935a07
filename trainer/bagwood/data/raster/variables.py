"""xarray objects as tables: a row for each sample or pixel, a column for each variable or band."""

from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from bagwood.data.limits import check_width
from bagwood.data.names import TARGET_NAMES, distinct_names, find_name, listed
from bagwood.data.options import ReadOptions
from bagwood.data.raster.cf import decoding_of
from bagwood.data.raster.grid import GridPart, Layer, windows
from bagwood.data.schema import made_up_names
from bagwood.data.source import TableSource
from bagwood.errors import BagwoodError

BAND_NAMES = ("band", "feature", "variable", "column", "channel", "wavelength")


def band_dimension(array: xr.DataArray) -> Hashable | None:
    """The dimension that is named like bands, or else the only one that is labelled with text."""
    for dim in array.dims:
        if str(dim).lower().removesuffix("s") in BAND_NAMES:
            return dim
    worded = [d for d in array.dims if d in array.coords and array[d].dtype.kind in "OSUT"]
    return worded[0] if len(worded) == 1 and array.ndim > 2 else None


def sample_dimensions(arrays: xr.Dataset, label: Hashable | None = None) -> tuple[Hashable, ...]:
    """The dimensions that the rows run along, in the order of the largest variable."""
    largest = max(arrays.data_vars.values(), key=lambda array: (array.ndim, array.size))
    if label is not None:
        return tuple(sorted(arrays[label].dims, key=lambda d: (*largest.dims, d).index(d)))
    band = band_dimension(largest)
    if band is None:
        shapes = Counter(frozenset(array.dims) for array in arrays.data_vars.values())
        others = [dim for dim in largest.dims if frozenset(largest.dims) - {dim} in shapes]
        if shapes[frozenset(largest.dims)] == 1 and largest.ndim > 1:
            band = others[-1] if others else largest.dims[-1] if largest.ndim == 2 else None
    return tuple(dim for dim in largest.dims if dim != band) or largest.dims


def band_names(array: xr.DataArray, band: Hashable) -> list[str] | None:
    if band not in array.coords:
        return None
    labels = array[band].values.tolist()
    return [label.decode() if isinstance(label, bytes) else str(label) for label in labels]


def in_numpy_types(arrays: xr.Dataset) -> xr.Dataset:
    """A Dataset that was made from a frame may hold pandas' nullable types."""
    arrays = arrays.copy()
    for key, array in list(arrays.data_vars.items()):
        if not isinstance(array.dtype, np.dtype):
            dtype = float if array.dtype.kind in "iuf" else object
            arrays[key] = array.variable.copy(data=array.data.to_numpy(dtype, na_value=np.nan))
    return arrays


def column_variables(arrays: xr.Dataset, dims: tuple[Hashable, ...]) -> dict[str, xr.DataArray]:
    """The variables that give columns, in the order of the table: those with bands come first."""
    ranked = sorted(arrays.data_vars.items(), key=lambda item: -item[1].ndim)
    return {str(key): a for key, a in ranked if set(dims) <= set(a.dims) and a.ndim < len(dims) + 2}


def xarray_source(
    name: str,
    arrays: xr.Dataset,
    options: ReadOptions,
    stored: Mapping[str, Any] | None = None,
    dims: tuple[Hashable, ...] | None = None,
) -> TableSource:
    """Presents a Dataset as a table. `stored` offers a lighter way to read each variable."""
    if not any(array.ndim for array in arrays.data_vars.values()):
        raise BagwoodError(f"{name} holds no arrays of data.")
    label = None if dims else _label(arrays, options.target)
    if label is not None and label in arrays.coords and label not in arrays.dims:
        arrays = arrays.reset_coords([label])
    dims = dims or sample_dimensions(arrays, label)
    fitting = column_variables(arrays, dims)
    unfit = [str(key) for key, a in arrays.data_vars.items() if a.ndim and str(key) not in fitting]
    if not set(fitting) - {label} and unfit:
        raise BagwoodError(
            f"{name}: {listed(unfit)} must have the dimensions {listed(dims)} and at most one "
            "more, for the bands. Select or stack the others."
        )
    # Stores list their variables in no fixed order.
    keys = sorted(fitting, key=lambda key: (-fitting[key].ndim, key if stored else ""))
    names, named = _column_names({key: fitting[key] for key in keys}, dims, label)
    check_width(len(names))
    layers = tuple(_layer(fitting[key], dims, (stored or {}).get(key)) for key in keys)
    dtypes = [layer.dtype for layer in layers for _ in range(layer.width)]
    row_bytes = len(names) * max(8 if dtype is None else dtype.itemsize for dtype in set(dtypes))
    chunks = fitting[keys[0]].encoding.get("preferred_chunks", {})
    parts, first = [], 0
    for window in windows(
        [arrays.sizes[dim] for dim in dims],
        [chunks.get(dim, 1) for dim in dims],
        max(1, options.chunk_bytes // row_bytes),
    ):
        parts.append(GridPart(f"{name}, row", layers, window, first))
        first += parts[-1].n_rows
    return TableSource(
        name=name,
        names=names,
        named=named,
        ordered=not stored or len(set(keys) - {label}) < 2,
        parts=parts,
        dtypes={position: dtype for position, dtype in enumerate(dtypes) if dtype is not None},
        block_width=layers[0].width if layers[0].dtype is not None else 0,
        is_map=len(dims) > 1,
        label=None if label is None else str(label),
        notes=[f"Left out {listed(unfit)}: other dimensions than the samples'."] if unfit else [],
    )


def _label(arrays: xr.Dataset, wanted: str | None) -> Hashable | None:
    """The variable that is the target. None if that is a band, or unknown."""
    keys = [key for key, array in arrays.variables.items() if array.ndim and key not in arrays.dims]
    if wanted is not None:
        try:
            return keys[find_name(wanted, [str(key) for key in keys], "--target")]
        except BagwoodError:
            return None
    most = max(array.ndim for array in arrays.data_vars.values())
    flatter = [key for key, array in arrays.data_vars.items() if 0 < array.ndim == most - 1]
    likely = [key for key in flatter if str(key).lower() in TARGET_NAMES] or flatter
    return likely[0] if len(likely) == 1 and str(likely[0]).lower() in TARGET_NAMES else None


def _column_names(
    variables: Mapping[str, xr.DataArray], dims: tuple[Hashable, ...], label: Hashable | None
) -> tuple[list[str], bool]:
    banded = [key for key, array in variables.items() if array.ndim > len(dims)]
    names, named = [], True
    for key, array in variables.items():
        if key not in banded:
            names.append(key)
            continue
        (band,) = set(array.dims) - set(dims)
        bands = band_names(array, band)
        if bands is None and set(variables) <= {key, label}:
            named = False
        bands = bands or made_up_names(array.sizes[band])
        names += bands if len(banded) == 1 else [f"{key}.{name}" for name in bands]
    return distinct_names(names), named


def _layer(array: xr.DataArray, dims: tuple[Hashable, ...], stored: Any) -> Layer:
    bands = [dim for dim in array.dims if dim not in dims]
    axes = tuple(array.dims.index(dim) for dim in (*dims, *bands))
    width = array.sizes[bands[0]] if bands else 1
    numeric = array.dtype.kind in "iuf"
    return Layer(stored if stored and numeric else array.variable, axes, width, decoding_of(array))
