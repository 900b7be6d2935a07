"""A cube's map: lazy in Python, or written to zarr or NetCDF a window at a time."""

import itertools
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from bagwood.data.io.output import check_output, replacing
from bagwood.data.raster.grid import windows
from bagwood.data.schema import Schema
from bagwood.errors import BagwoodError
from bagwood.predict.bands import Bands, Cube, find_bands, is_one_pixel
from bagwood.predict.lazy import over_blocks
from bagwood.predict.model import Model
from bagwood.predict.outputs import Output, row_shape
from bagwood.predict.pixels import map_block
from bagwood.predict.tables import Outputs
from bagwood.tasks import task_for

Slices = tuple[slice, ...]


def lazy_map(model: Model, cube: Cube, output: Output) -> xr.DataArray:
    """One output as a lazy map. A table of samples that is not in chunks is computed at once."""
    schema, task = model.manifest.schema, model.manifest.task
    if is_one_pixel(schema, cube):
        return lazy_map(model, cube.expand_dims("pixel"), output).isel(pixel=0)
    if (bands := find_bands(schema, cube)).guess:
        warnings.warn(bands.guess, stacklevel=4)
    legend = _with_gap(schema.labels) if bands.may_have_gaps or schema.missing else schema.labels
    dtype = gapless = np.dtype(np.float64)
    if output == "prediction":
        none = np.empty(0, task.dtype)
        dtype, gapless = (task.labelled(none, labels).dtype for labels in (legend, schema.labels))
    function = partial(map_block, bands.to_columns, legend)
    values = over_blocks(function, model, bands.layers, output, dtype)
    result = bands.on_grid(values, output, schema)
    if len(bands.dims) == 1 and not dask.is_dask_collection(cube):
        result.load()
        if dtype != gapless and result.notnull().all():
            return result.astype(gapless)
    if dtype.kind == "f" and gapless.kind in "biu":
        stored = _stored_legend(schema)
        result.encoding.update(_with_no_data(stored[-1]))
    elif dtype.kind in "iu" and schema.classes:
        result.encoding["fill_value"] = _unused(schema.labels)
    return result


def _with_no_data(gap: Any) -> dict[str, Any]:
    """GDAL takes a zarr array's own fill value for NoData, and by default that is 0."""
    return {"dtype": gap.dtype, "_FillValue": gap, "fill_value": gap}


def _unused(labels: NDArray[Any]) -> Any:
    limits = np.iinfo(labels.dtype)
    return next((gap for gap in (limits.min, limits.max) if gap not in labels), 0)


def _with_gap(labels: NDArray[Any]) -> NDArray[Any]:
    """The labels and then, for the index -1, a value that xarray takes for null."""
    if labels.dtype.kind in "mM":
        return np.append(labels, np.array("NaT", labels.dtype))
    if labels.dtype.kind in "biuf":
        for dtype in (np.float32, np.float64):
            if labels.astype(dtype).tolist() == labels.tolist():
                return np.append(labels, np.nan).astype(dtype)
    return np.array([*labels.tolist(), np.nan], object)


def _stored_legend(schema: Schema) -> NDArray[Any]:
    """As `_with_gap`, for a file. Whole numbers stay, and other labels become their indices."""
    whole = all(isinstance(label, int | float) and label % 1 == 0 for label in schema.classes)
    values = list(map(int, schema.classes if whole else range(schema.n_classes)))
    if max(map(abs, values), default=0) >= 2**53:  # xarray reads masked integers as floats.
        values = list(range(schema.n_classes))
    values.append(min([*values[:1], 0]) - 1)
    return np.array(values, np.min_scalar_type(min(values[-1], -max(values) - 1)))


def pixel_windows(bands: Bands, most_pixels: int) -> Iterator[tuple[Slices, list[Any]]]:
    """Each window's place in the map, and its part of each layer. A chunk is read once."""
    chunks = bands.layers[0].chunks[:-1]
    starts = [np.cumsum([0, *sizes]).tolist() for sizes in chunks]
    for index in itertools.product(*(range(len(sizes)) for sizes in chunks)):
        blocks = dask.compute(*(layer.blocks[index] for layer in bands.layers), scheduler="sync")
        corner = [along[at] for along, at in zip(starts, index, strict=True)]
        for inner in windows(blocks[0].shape[:-1], [1] * len(index), most_pixels):
            place = (slice(c + s.start, c + s.stop) for c, s in zip(corner, inner, strict=True))
            yield tuple(place), [block[inner] for block in blocks]


class MapFile:
    """A map that appears whole or not at all."""

    def __init__(self, path: str, inputs: list[str]) -> None:
        self._name = path = os.path.expanduser(path).rstrip("/")
        self._is_zarr = path.lower().endswith(".zarr")
        if not self._is_zarr and not path.lower().endswith((".nc", ".nc4")):
            raise BagwoodError(
                "A cube gives a map, so end the name of --out in .tif, .zarr or .nc."
            )
        if self._is_zarr and os.path.lexists(path):  # Replacing a folder could delete anything.
            raise BagwoodError(f"{path} already exists. Remove it, or choose another output.")
        self._path = check_output(path, inputs)

    def write(
        self,
        schema: Schema,
        bands: Bands,
        wanted: Sequence[Output],
        most: int,
        parts: Iterator[tuple[Slices, Outputs]],
    ) -> None:
        """Writes the outputs of each window, none of which has more than `most` pixels."""
        task, legend = task_for(schema.task, schema.n_classes), _stored_legend(schema)
        template = _template(schema, bands, wanted, most)
        with replacing(self._path, self._name) as draft, self._created(draft, template) as arrays:
            for window, outputs in parts:
                outputs["prediction"] = task.labelled(outputs["prediction"], legend)
                for name, values in outputs.items():
                    if values.ndim > len(window):
                        values = np.moveaxis(values, -1, 0)
                    arrays[name][..., *window] = values.astype(arrays[name].dtype)

    @contextmanager
    def _created(self, path: Path, template: xr.Dataset) -> Iterator[Any]:
        """xarray writes the coordinates and attributes; the values go straight into the arrays."""
        if self._is_zarr:
            import zarr

            _for_gdal(template).to_zarr(
                path, mode="w-", consolidated=False, compute=False, zarr_format=2
            )
            group = zarr.open_group(path, mode="r+")
            yield {name: group[str(name)] for name in template.data_vars}
            return
        import h5netcdf

        for array in template.data_vars.values():
            array.encoding.update(zlib=True, complevel=1, chunksizes=array.data.chunksize)
        holders: list[Any] = [template, *template.variables.values()]
        for holder in holders:
            holder.attrs = {key: _netcdf_value(value) for key, value in holder.attrs.items()}
        with h5netcdf.File(path, "w") as file:
            store = xr.backends.H5NetCDFStore(file, mode="w")
            template.dump_to_store(store)
            yield file.variables


def _for_gdal(template: xr.Dataset) -> xr.Dataset:
    """GDAL up to 3.10 reads only zarr's format 2, with zlib and with text of a fixed width."""
    if "class" in template.coords and template["class"].dtype == object:
        template = template.assign_coords({"class": template["class"].astype(str)})
    for variable in template.variables.values():
        variable.encoding["compressors"] = [{"id": "zlib", "level": 1}]
    systems = [
        each.attrs["crs_wkt"] for each in template.coords.values() if "crs_wkt" in each.attrs
    ]
    for array in template.data_vars.values() if systems else ():
        array.attrs["_CRS"] = {"wkt": systems[0]}
    return template


def _netcdf_value(value: Any) -> Any:
    """An attribute of a zarr store can be any JSON, and one of NetCDF cannot."""
    plain = isinstance(value, str) or (np.ndim(value) < 2 and np.asarray(value).dtype.kind in "iuf")
    return value if plain else str(value)


def _template(
    schema: Schema, bands: Bands, wanted: Sequence[Output], most_pixels: int
) -> xr.Dataset:
    task = task_for(schema.task, schema.n_classes)
    shape, block = bands.layers[0].shape[:-1], bands.layers[0].chunksize[:-1]
    if 0 in shape:
        raise BagwoodError("The cube has no pixels.")
    chunks = tuple(span.stop for span in next(windows(block, [1] * len(block), most_pixels)))
    dtype = np.float64 if task.dtype == "float64" else np.float32
    arrays = {}
    for output in wanted:
        row = row_shape(task, output)
        values = da.empty(shape + row, dtype=dtype, chunks=chunks + row)
        # GDAL reads the last two dimensions as rows and columns, and any others as bands.
        arrays[str(output)] = bands.on_grid(values, output, schema).transpose(..., *bands.dims)
    attributes = {key: value for key, value in bands.attrs.items() if key != "grid_mapping"}
    template = xr.Dataset(arrays, attrs=attributes)
    if schema.classes:  # The CF conventions' legend.
        legend, prediction = _stored_legend(schema), template.variables["prediction"]
        prediction.encoding.update(_with_no_data(legend[-1]))
        meanings = (re.sub(r"\s+", "_", str(label)) or "_" for label in schema.labels)
        prediction.attrs.update(flag_values=legend[:-1], flag_meanings=" ".join(meanings))
        if schema.labels.dtype.kind in "OSUT":
            template = template.assign_coords({"class": schema.labels.astype(str).astype(object)})
    for key, coordinate in list(template.coords.items()):
        # The input's chunks and codecs may not suit the output's format.
        kept = {k: v for k, v in coordinate.encoding.items() if k in ("units", "calendar")}
        template.variables[key].load().encoding = kept
    return template
