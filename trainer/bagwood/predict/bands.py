"""Finds a model's columns among the bands of a cube, and what its map keeps of that cube."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from bagwood.data.encode.matching import match_columns
from bagwood.data.names import find_names, listed
from bagwood.data.options import ReadOptions
from bagwood.data.raster import cf, variables
from bagwood.data.raster.descriptions import described
from bagwood.data.schema import Schema
from bagwood.data.source import TableSource
from bagwood.errors import BagwoodError
from bagwood.predict.outputs import Output, last_axis
from bagwood.predict.pixels import BandsToColumns

Cube = xr.DataArray | xr.Dataset

_ABOUT_VALUES = {
    *cf.ATTRIBUTES,
    *("scales", "offsets", "units", "calendar", "dtype", "cell_methods"),
    *("long_name", "standard_name", "descriptions", "flag_values", "flag_meanings", "flag_masks"),
    *("actual_range", "coordinates"),
}
"""Attributes that are true of a band, and would be false of a prediction."""


@dataclass(frozen=True)
class Bands:
    """The bands of a cube that a model needs, and the grid that its map will have."""

    dims: tuple[Hashable, ...]
    """Of the samples."""
    layers: list[Any]
    """Dask arrays of (samples..., bands) in like chunks, with only the bands that are needed."""
    to_columns: BandsToColumns
    coords: xr.Coordinates
    attrs: dict[Any, Any]
    encoding: dict[str, Any]
    guess: str = ""
    """A sentence for the user, if only one side has names and so positions had to decide."""

    @property
    def may_have_gaps(self) -> bool:
        return any(decoding.dtype.kind not in "biu" for decoding in self.to_columns.decodings)

    def on_grid(self, values: Any, output: Output, schema: Schema) -> xr.DataArray:
        """`values` has the samples' axes, and then perhaps one of classes or quantiles."""
        dims, coords = self.dims, self.coords
        if values.ndim > len(dims):
            axis, labels = last_axis(schema, output)
            dims, coords = (*dims, axis), coords.assign({axis: labels})
        array = xr.DataArray(values, coords, dims, str(output), dict(self.attrs))
        array.encoding.update(self.encoding)
        return array


def is_one_pixel(schema: Schema, cube: Cube) -> bool:
    if isinstance(cube, xr.Dataset):
        return not any(array.ndim for array in cube.data_vars.values())
    return cube.ndim == 0 or (cube.ndim == 1 and schema.names != [cube.name])


def find_bands(schema: Schema, cube: Cube, name: str = "The cube") -> Bands:
    """Finds the model's columns without reading a pixel, and refuses a cube that lacks one."""
    arrays = _candidates(schema, cube)
    dims = _sample_dimensions(schema, arrays)
    layout = variables.xarray_source(name, arrays, ReadOptions(), dims=dims)
    guess = _check_order(schema, cube, layout)
    positions = np.array(match_columns(schema, layout)[0])
    fitting = [a.transpose(*dims, ...) for a in variables.column_variables(arrays, dims).values()]
    used, layers, first = [], [], 0
    for array in fitting:
        width = array.shape[-1] if array.ndim > len(dims) else 1
        own = np.sort(positions[(first <= positions) & (positions < first + width)]) - first
        first += width
        if len(own):
            used.append(array)
            layers.append(_layer(array, len(dims), own if len(own) < width else slice(None)))
    chunks = dict(enumerate(layers[0].chunks[:-1]))
    kept = {name: c for name, c in arrays.coords.items() if set(c.dims) <= set(dims)}
    return Bands(
        dims,
        [layer.rechunk(chunks) for layer in layers],
        BandsToColumns(tuple(map(cf.decoding_of, used)), np.argsort(np.argsort(positions))),
        arrays.drop_vars(set(arrays.coords) - set(kept)).coords,
        _shared_attributes(arrays, used),
        {key: value for key, value in used[0].encoding.items() if key == "grid_mapping"},
        guess,
    )


def _check_order(schema: Schema, cube: Cube, layout: TableSource) -> str:
    """Refuses to match by position where nobody chose the order, and otherwise says if it must."""
    names, lacking = layout.names, None in find_names(schema.names, layout.names)
    numbered = names == list(map(str, range(1, len(names) + 1)))
    if numbered and lacking and "spatial_ref" in cube.coords:
        layout.named = False  # These are the numbers that GDAL gives to bands with no description.
    if not (layout.named or schema.ordered):
        raise BagwoodError(
            f"{layout.name}'s bands have no names, and the model's came from a zarr store or from "
            f"files in no chosen order. Name or describe them as {listed(schema.names, 20)}."
        )
    by_position = lacking and not (layout.named and schema.named)
    if (by_position or numbered) and not cube.encoding.get("ordered", True):
        raise BagwoodError(
            f"The model's bands have no names, and the files of {layout.name} have no order. "
            "Give them one by one, in the order of the bands that it was trained on."
        )
    if not (by_position and "spatial_ref" in cube.coords):
        return ""
    if layout.named:
        return f"The model's bands have no names, so these go by position: {listed(names, 20)}."
    trained = listed(schema.names, 20)
    return f"The bands have no descriptions, so they are taken to be {trained}." * schema.named


def _candidates(schema: Schema, cube: Cube) -> xr.Dataset:
    """The variables that may hold bands. A scalar one, such as the CRS, becomes a coordinate."""
    if isinstance(cube, xr.DataArray):
        is_the_band = schema.names == [cube.name] and variables.band_dimension(cube) is None
        arrays = cube.to_dataset(name=cube.name if is_the_band else "values")
    else:
        arrays = cube.set_coords([key for key, array in cube.data_vars.items() if not array.ndim])
        if schema.target not in schema.names and schema.target in arrays.data_vars:
            arrays = arrays.drop_vars(schema.target)
    arrays = described(variables.in_numpy_types(arrays), schema.names)
    keys = list(arrays.data_vars)
    if not keys or not any(array.ndim for array in arrays.data_vars.values()):
        raise BagwoodError("The cube has no bands to predict from.")
    found = [at for at in find_names(schema.names, list(map(str, keys))) if at is not None]
    if len(found) == len(schema.names):
        # A layer that lacks a dimension, such as elevation beside a time series, is repeated.
        bands = sorted((keys[at] for at in found), key=lambda key: -arrays[key].ndim)
        arrays = arrays[bands]
        if any(arrays[key].dims != arrays[bands[0]].dims for key in bands):
            encodings = {key: arrays[key].encoding for key in bands}
            (arrays,) = xr.broadcast(arrays.chunk())
            for key, encoding in encodings.items():
                arrays.variables[key].encoding = encoding
    return arrays


def _sample_dimensions(schema: Schema, arrays: xr.Dataset) -> tuple[Hashable, ...]:
    largest = max(arrays.data_vars.values(), key=lambda array: array.ndim)
    if find_names([str(largest.name)], schema.names) != [None] and largest.name != "values":
        return largest.dims  # Each variable is a band.
    if len(arrays.data_vars) > 1:
        return variables.sample_dimensions(arrays)
    named = [
        dim
        for dim in largest.dims
        if None not in find_names(schema.names, variables.band_names(largest, dim) or [])
    ]
    band = named[0] if named else variables.band_dimension(largest)
    if band is None:
        sized = [dim for dim in largest.dims if largest.sizes[dim] == len(schema.names)]
        if len(sized) > 1 and largest.ndim > 2:
            raise BagwoodError(
                f"It is unclear which of the dimensions {sized} holds the bands. Call it 'band'."
            )
        if not sized:
            return variables.sample_dimensions(arrays)
        band = sized[-1]
    return tuple(dim for dim in largest.dims if dim != band)


def _layer(array: xr.DataArray, n_dims: int, bands: Any) -> Any:
    if array.ndim > n_dims:
        array = array.isel({array.dims[-1]: bands})
    if array.chunks is None:
        # Dask cannot judge the size of objects.
        size: Any = 512 if array.dtype.kind in "OT" else "auto"
        array = array.chunk({dim: size if dim in array.dims[:n_dims] else -1 for dim in array.dims})
    return array.data if array.ndim > n_dims else array.data[..., None]


def _shared_attributes(arrays: xr.Dataset, used: list[xr.DataArray]) -> dict[Any, Any]:
    common = {
        key: value
        for key, value in used[0].attrs.items()
        if all(key in other.attrs and np.array_equal(other.attrs[key], value) for other in used[1:])
    }
    return {k: v for k, v in {**arrays.attrs, **common}.items() if k not in _ABOUT_VALUES}
