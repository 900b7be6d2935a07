"""A GeoDataFrame that is given as `y`, beside a cube."""

import warnings
from typing import Any

import numpy as np
import xarray as xr

from bagwood.data.arrays import encode_groups
from bagwood.data.labels.labelled import PIXEL, LabelledPixels
from bagwood.data.labels.shapes import pixels_under
from bagwood.data.names import listed
from bagwood.data.raster.cubes import as_map, on_grid
from bagwood.data.raster.descriptions import described
from bagwood.data.raster.georeference import Georeference
from bagwood.errors import BagwoodError


def labelled_sample(
    X: Any, frame: Any, task: str, sample_weight: Any = None, groups: Any = None
) -> tuple[xr.Dataset, xr.DataArray, Any, LabelledPixels]:
    """The labelled pixels of X, their labels and weights, and where and in which group they are."""
    if not isinstance(X, xr.DataArray | xr.Dataset):
        raise BagwoodError(
            "y has geometries, so X must be a scene, as rioxarray.open_rasterio gives. For a "
            "table of samples, give one column as y."
        )
    frame = frame.to_frame() if frame.ndim == 1 else frame
    fields = [name for name, dtype in frame.dtypes.items() if dtype.name != "geometry"]
    if len(fields) != 1:
        raise BagwoodError(
            f"y needs one column of labels beside its geometry, not {listed(fields) or 'none'}. "
            f"Select it, as in y[[{[*fields, 'cover'][0]!r}, {frame.geometry.name!r}]]."
        )
    grid, target = Georeference.of_cube(X, "X"), str(fields[0])
    found = pixels_under(frame.rename(columns={fields[0]: target}), target, grid, ("y", "X"), task)
    for note in found.notes:
        warnings.warn(note, stacklevel=6)
    if groups is not None:
        found = found.joined_by(
            encode_groups(_per_pixel(groups, X, frame, found, "groups")), "group"
        )
    if sample_weight is not None:
        sample_weight = _per_pixel(sample_weight, X, frame, found, "sample_weight")
    if isinstance(X, xr.DataArray):
        unnamed = "bands" if target == "values" else "values"
        X = X.to_dataset(name=X.name if X.ndim == 2 and X.name else unnamed)
    cube = X.drop_vars(target) if target in X.data_vars else X  # It would give the answers away.
    sample = found.sample(described(cube))
    return sample, xr.DataArray(found.labels, dims=PIXEL, name=target), sample_weight, found


def _per_pixel(values: Any, X: Any, frame: Any, found: LabelledPixels, what: str) -> Any:
    if isinstance(values, xr.DataArray) and values.ndim > 1:
        dims = found.grid.dims
        coords = {dim: X[dim].variable for dim in dims if dim in X.coords}
        template = xr.DataArray(np.broadcast_to(0, found.grid.shape), coords, dims)
        return on_grid(template, as_map(values), what)[found.places]
    if np.shape(values) != (len(frame),):
        raise BagwoodError(
            f"{what} has the shape {np.shape(values)}. Give one value for each of the "
            f"{len(frame):,} features of y, or a map on the grid of X."
        )
    return np.asarray(values)[found.shapes]
