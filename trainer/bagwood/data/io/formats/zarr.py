"""zarr stores: as xarray writes them, or bare arrays whose first axis is the rows."""

from dataclasses import replace

import xarray as xr
import zarr

from bagwood.data.io.formats.zarr_array import StoredArray
from bagwood.data.io.location import FileLocation, storage_options
from bagwood.data.names import listed
from bagwood.data.options import ReadOptions
from bagwood.data.raster.cf import AS_STORED, decoding_of, has_default_zero
from bagwood.data.raster.variables import xarray_source
from bagwood.data.source import TableSource
from bagwood.errors import BagwoodError


def open_arrays(location: FileLocation) -> xr.Dataset:
    arrays = _members(location)
    if "" not in arrays and all(map(_dimension_names, arrays.values())):
        dataset = xr.open_dataset(
            location.url,
            engine="zarr",
            # Consolidated metadata goes stale, but a web server cannot list the arrays.
            consolidated=location.url.startswith(("http://", "https://")),
            storage_options=storage_options(location.url) or None,
            **AS_STORED,
        )
        for name, variable in dataset.variables.items():
            if has_default_zero(variable):
                del variable.attrs["_FillValue"]
            array = arrays[str(name)]
            if array.metadata.zarr_format == 2 and "_FillValue" in array.attrs:
                # xarray overwrites the attribute with the array's own fill value.
                variable.attrs.setdefault("missing_value", array.attrs["_FillValue"])
        return dataset
    import dask.array

    variables = {}
    for name, array in arrays.items():
        dims = _dimension_names(array) or ["sample", *(f"{name}_{n}" for n in range(1, array.ndim))]
        if array.ndim:
            data, encoding = dask.array.from_zarr(array), {"dtype": array.dtype, "shards": None}
            variables[name or "values"] = xr.Variable(dims, data, dict(array.attrs), encoding)
    return xr.Dataset(variables)


def open_source(location: FileLocation, options: ReadOptions) -> TableSource:
    members, arrays = _members(location), open_arrays(location)
    stored = {name or "values": StoredArray(location.url, name) for name in members}
    source = xarray_source(location.name, arrays, options, stored)
    zeroed = [
        name
        for name, array in members.items()
        if array.metadata.zarr_format == 2
        and array.fill_value == 0
        and array.dtype.kind in "iuf"
        and name in arrays.data_vars
        and not decoding_of(arrays[name]).no_data
    ]
    note = (
        f"Zeros are values in {listed(zeroed)}, although the fill value is 0 "
        "(an attribute nodata=0 makes them gaps)."
    )
    return replace(source, portable=True, notes=source.notes + [note] * bool(zeroed))


def _members(location: FileLocation) -> dict[str, zarr.Array]:
    on_the_web = location.url.startswith(("http://", "https://"))
    options = storage_options(location.url) or None
    root = zarr.open(location.url, mode="r", storage_options=options)
    if isinstance(root, zarr.Array):
        return {"": root}
    arrays = dict(zarr.open_group(root.store, mode="r", use_consolidated=on_the_web).arrays())
    if not arrays:
        raise BagwoodError(f"{location.name} holds no arrays at its top. Name a group inside it.")
    return dict(sorted(arrays.items()))


def _dimension_names(array: zarr.Array) -> list[str]:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    if isinstance(names, list | tuple) and all(names):
        return list(names)
    return [""] * (not array.ndim)
