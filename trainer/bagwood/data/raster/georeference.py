"""Where on the ground a cube's pixels lie, and how large they are."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyproj
import xarray as xr
from affine import Affine
from numpy.typing import NDArray
from rioxarray.exceptions import RioXarrayError

from bagwood.errors import BagwoodError

_SAME_PLACE = 0.01
"""In pixels. Programs round a grid's corners differently."""
_TRUE_TO_AREA = 0.01
"""A projection that distorts areas less than this, as UTM does, is taken at its word."""
_MEASURED_PIXELS = 129, 33
_AXES = ("y", "x"), ("lat", "lon"), ("latitude", "longitude")


@dataclass(frozen=True)
class Georeference:
    shape: tuple[int, int]
    """Rows and columns."""
    transform: Affine
    """From a column and a row to coordinates."""
    crs: Any
    """rasterio's, or None."""
    dims: tuple[Hashable, Hashable] = ("y", "x")

    @classmethod
    def of_file(cls, file: Any) -> "Georeference":
        return cls(file.shape, file.transform, file.crs or None)

    @classmethod
    def of_cube(cls, cube: xr.DataArray | xr.Dataset, name: str) -> "Georeference":
        if isinstance(cube, xr.Dataset):
            largest = max(cube.data_vars, key=lambda key: cube[key].ndim)
            cube = cube.set_coords([key for key in cube.data_vars if not cube[key].ndim])
            cube = cube[largest].assign_attrs({**cube.attrs, **cube[largest].attrs})
        rio = cube.copy(deep=False).rio
        try:
            for y, x in (pair for pair in _AXES if set(pair) <= set(cube.dims)):
                rio.set_spatial_dims(x, y)
            dims = rio.y_dim, rio.x_dim
        except RioXarrayError:
            raise BagwoodError(f"{name} needs dimensions that are called y and x.") from None
        # The stored transform is exact, but a cube that was cut or thinned has outgrown it.
        mapping = cube.coords.get(rio.grid_mapping)
        stored = "" if mapping is None else mapping.attrs.get("GeoTransform", "")
        candidates = [Affine.from_gdal(*map(float, stored.split()))] if stored else []
        with warnings.catch_warnings(action="ignore"):
            candidates += [rio.transform(), rio.transform(recalc=min(rio.shape) > 1)]
        for transform in candidates:
            found = cls(rio.shape, transform, rio.crs or None, dims)
            if found._has_centres(cube):
                return found
        if not found._centres():
            raise BagwoodError(
                f"{name} is rotated, and was cut or thinned, so its transform no longer fits it. "
                "Give the whole scene."
            )
        raise BagwoodError(f"The pixels of {name} are not evenly spaced. Resample it first.")

    def _has_centres(self, cube: xr.DataArray) -> bool:
        centres, steps = self._centres(), (self.transform.e, self.transform.a)
        if not centres and {"xc", "yc"} <= {*cube.coords}:  # rioxarray's, for a rotated grid.
            ends = cube.isel({dim: [0, -1] for dim in self.dims}).transpose(..., *self.dims)
            wanted = np.meshgrid(*([0.5, size - 0.5] for size in self.shape[::-1]))
            found = self.to_pixels(ends["xc"].values, ends["yc"].values)
            return np.allclose(found, wanted, 0, _SAME_PLACE)
        return all(
            np.allclose(cube[dim], centres[axis], 2e-7, abs(step) * _SAME_PLACE)
            if cube[dim].dtype == np.float32
            else np.allclose(cube[dim], centres[axis], 0, abs(step) * _SAME_PLACE)
            for dim, axis, step in zip(self.dims, "yx", steps, strict=True)
            if dim in cube.coords and centres
        )

    def _centres(self) -> dict[str, Any]:
        """A rotated grid has no coordinate for a whole row or column."""
        (a, b, c, d, e, f), (rows, columns) = self.transform[:6], map(np.arange, self.shape)
        return {} if b or d else {"y": rows * e + (f + e / 2), "x": columns * a + (c + a / 2)}

    def placed(self, array: xr.DataArray) -> xr.DataArray:
        """An array along y and x, with the coordinates that rioxarray would give it."""
        array = array.assign_coords(self._centres()).rio.write_transform(self.transform)
        if self.crs:
            array.rio.write_crs(self.crs, inplace=True).rio.write_coordinate_system(inplace=True)
        return array

    def difference(self, other: "Georeference") -> str:
        """How two grids differ, in words, or "" if they have the same pixels."""
        if self.shape != other.shape:
            sizes = (f"{each.shape[1]:,} x {each.shape[0]:,}" for each in (self, other))
            return "{} pixels against {}".format(*sizes)
        if bool(self.crs) != bool(other.crs):
            return "only one has a CRS"
        x, y = _apply(self.transform, *self._corners)
        if self.crs != other.crs:  # Perhaps one CRS that is spelled in two ways.
            to_other = pyproj.Transformer.from_crs(self.proj_crs, other.proj_crs, always_xy=True)
            x, y = to_other.transform(x, y)
        if np.allclose(other.to_pixels(x, y), self._corners, 0, _SAME_PLACE):
            return ""
        if self.crs != other.crs:
            return f"the CRS {self.proj_crs.name!r} against {other.proj_crs.name!r}"
        return f"{extent_words(self.bounds)} against {extent_words(other.bounds)}"

    @cached_property
    def proj_crs(self) -> pyproj.CRS:
        return pyproj.CRS(self.crs.to_wkt(version="WKT2_2019"))

    @property
    def _corners(self) -> NDArray[Any]:
        return np.array([[0, 1, 0, 1], [0, 0, 1, 1]]) * np.array(self.shape)[::-1, None]

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        x, y = _apply(self.transform, *self._corners)
        return x.min(), y.min(), x.max(), y.max()

    def to_pixels(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Columns and rows, with fractions."""
        with np.errstate(invalid="ignore"):
            return _apply(~self.transform, x, y)

    @property
    def is_on_earth(self) -> bool:
        return bool(self.crs) and self.proj_crs.get_geod() is not None

    def pixel_metres(self) -> tuple[float, float]:
        """The height and the width on the ground of the pixel in the middle."""
        row, column = np.array(self.shape) / 2
        lon, lat = self._degrees(column + np.array([0, 0, 1]), row + np.array([1, 0, 0]))
        height, width = self._ellipsoid.line_lengths(lon, lat)
        return height, width

    def pixel_areas(self, rows: slice, columns: slice) -> float | NDArray[np.float64]:
        """In square metres: one number for all pixels, or else one for each in the window."""
        if isinstance(areas := self._measured_areas, float):
            return areas
        shares = []
        for span, size, count in zip((rows, columns), self.shape, areas.shape, strict=True):
            places = np.arange(span.start, span.stop) * (count - 1) / max(1, size - 1)
            shares.append((1 - np.abs(places[:, None] - np.arange(count))).clip(0))
        return shares[0] @ areas @ shares[1].T

    @cached_property
    def _measured_areas(self) -> float | NDArray[np.float64]:
        """The areas on the ellipsoid of some evenly spaced pixels, or the one that they share."""
        spaced = zip(self.shape, _MEASURED_PIXELS, strict=True)
        rows, columns = (np.linspace(0, size - 1, min(size, most)) for size, most in spaced)
        corners = np.broadcast_arrays(
            np.add.outer(columns, [0, 1, 1, 0]), np.add.outer(rows, [0, 0, 1, 1])[:, None]
        )
        outlines = (each.reshape(-1, 4) for each in self._degrees(*corners))
        signed = [area for area, _ in map(self._ellipsoid.polygon_area_perimeter, *outlines)]
        areas = np.nan_to_num(np.abs(signed)).reshape(len(rows), len(columns))
        if self.crs.is_projected:
            nominal = abs(self.transform.determinant) * self.crs.linear_units_factor[1] ** 2
            if np.allclose(areas, nominal, _TRUE_TO_AREA, 0):
                return float(nominal)
        return areas

    @cached_property
    def _ellipsoid(self) -> Any:
        return self.proj_crs.get_geod()

    def _degrees(self, columns: Any, rows: Any) -> tuple[Any, Any]:
        plain = pyproj.CRS(proj="longlat", a=self._ellipsoid.a, b=self._ellipsoid.b)
        to_degrees = pyproj.Transformer.from_crs(self.proj_crs, plain, always_xy=True)
        lon, lat = to_degrees.transform(*_apply(self.transform, columns, rows))
        return lon, np.clip(lat, -90, 90)  # A world grid's pixels may be centred on the poles.


def _apply(transform: Affine, x: Any, y: Any) -> tuple[Any, Any]:
    a, b, c, d, e, f = transform[:6]
    return c + a * x + b * y, f + d * x + e * y


def extent_words(bounds: Any) -> str:
    return "x {0:.8g} to {2:.8g} and y {1:.8g} to {3:.8g}".format(*bounds)
