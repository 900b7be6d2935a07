"""zarr stores: as xarray writes them, or bare arrays whose first axis is the rows."""

from dataclasses import replace

import xarray as xr
import zarr

from trainer.data.grid import StoredArray
from trainer.data.labelled import labelled_source
from trainer.data.location import Location
from trainer.data.source import ReadOptions, Source
from trainer.errors import BagwoodError


def open_arrays(location: Location, decode: bool) -> xr.Dataset:
    arrays = _members(location)
    if "" not in arrays and all(map(_dimension_names, arrays.values())):
        return xr.open_dataset(
            location.url,
            engine="zarr",
            # Consolidated metadata goes stale, but a web server cannot list the arrays.
            consolidated=location.url.startswith(("http://", "https://")),
            mask_and_scale=decode,
            decode_coords="all",
            cache=False,
        )
    import dask.array

    variables = {}
    for name, array in arrays.items():
        dims = _dimension_names(array) or ["sample", *(f"{name}_{n}" for n in range(1, array.ndim))]
        if array.ndim:
            variables[name or "values"] = (dims, dask.array.from_zarr(array), dict(array.attrs))
    return xr.Dataset(variables)


def open_source(location: Location, options: ReadOptions) -> Source:
    stored = {
        name or "values": StoredArray(location.url, name)
        for name, array in _members(location).items()
    }
    source = labelled_source(location.name, open_arrays(location, decode=False), options, stored)
    return replace(source, portable=True)


def _members(location: Location) -> dict[str, zarr.Array]:
    on_the_web = location.url.startswith(("http://", "https://"))
    root = zarr.open(location.url, mode="r")
    if isinstance(root, zarr.Array):
        return {"": root}
    arrays = dict(zarr.open_group(location.url, mode="r", use_consolidated=on_the_web).arrays())
    if not arrays:
        raise BagwoodError(f"{location.name} holds no arrays at its top. Name a group inside it.")
    return dict(sorted(arrays.items()))


def _dimension_names(array: zarr.Array) -> list[str]:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    return (
        list(names) if isinstance(names, list | tuple) and all(names) else [""] * (not array.ndim)
    )
