"""Scenes that GDAL reads: a GeoTIFF, a COG or a VRT, or one file for each band."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import rasterio
import xarray as xr
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window
from xarray.core import indexing

from bagwood.data.io.location import FileLocation
from bagwood.data.raster.cf import decoding_of
from bagwood.data.raster.decoding import Decoding
from bagwood.data.raster.descriptions import names_in_files
from bagwood.data.raster.georeference import Georeference
from bagwood.errors import BagwoodError

_CHUNK_BYTES = 2**25
_CHUNK_SIDE = 1024


@contextmanager
def opened(location: FileLocation) -> Iterator[Any]:
    """rasterio's dataset. A remote file is read in ranges, with the same keys as any other."""

    def remote(path: str, mode: str = "rb") -> IO[bytes]:
        if path != "remote":  # GDAL looks for files beside it.
            raise FileNotFoundError(path)
        return location.open(read_ahead=False)

    path, opener = (location.url, None) if location.is_local else ("remote", remote)
    try:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            file = rasterio.open(path, opener=opener)
        with file:
            yield file
    except RasterioError as error:
        cause = str(error.__cause__ or error).partition("\n")[0][:200]
        raise BagwoodError(
            f"{location.name} cannot be read ({cause}). Check that it is whole."
        ) from error


@dataclass(frozen=True)
class Band:
    """One band of a file, and what its stored numbers mean."""

    location: FileLocation
    number: int
    description: str
    dtype: np.dtype[Any]
    attrs: dict[str, float]
    """Its NoData, scale and offset, under the names that the CF conventions have for them."""
    masked: bool
    alpha: int | None
    """The number of the band that says which pixels are transparent."""

    @property
    def decoding(self) -> Decoding:
        return decoding_of(xr.Variable((), np.zeros((), self.dtype), self.attrs))

    def values(self, file: Any, window: Window) -> NDArray[Any]:
        """Unpacked, as floats with NaN for no data."""
        values = self.decoding(file.read(self.number, window=window))
        values = values.astype(np.result_type(values.dtype, np.float32), copy=False)
        if self.masked:
            values[file.read_masks(self.number, window=window) == 0] = np.nan
        if self.alpha:
            values[file.read(self.alpha, window=window) == 0] = np.nan
        return values


def bands_of(location: FileLocation, file: Any) -> list[Band]:
    """All but an alpha band. GDAL calls any fourth band of bytes alpha, so a description wins."""
    if not file.count or any("complex" in dtype for dtype in file.dtypes):
        raise BagwoodError(f"{location.name} has no bands of real numbers.")
    names = [(name or "").strip() for name in file.descriptions]
    last_is_alpha = file.colorinterp[-1] == ColorInterp.alpha and names[-1].lower() in ("", "alpha")
    alpha = file.count if last_is_alpha and file.count > 1 else None
    bands = []
    about = zip(file.nodatavals, file.scales, file.offsets, file.mask_flag_enums, strict=True)
    for at, (no_data, scale, offset, flags) in enumerate(about):
        attrs = {"scale_factor": scale, "add_offset": offset} if (scale, offset) != (1, 0) else {}
        if no_data is not None and not np.isnan(no_data):
            attrs["_FillValue"] = no_data
        dtype = np.dtype(file.dtypes[at])
        masked = not {MaskFlags.all_valid, MaskFlags.alpha} & {*flags}
        if list(flags) == [MaskFlags.nodata]:
            # Programs round a float's NoData, such as -3.402823e38, and GDAL's mask allows for it.
            masked = dtype.kind == "f" and "_FillValue" in attrs
        bands.append(Band(location, at + 1, names[at], dtype, attrs, masked, alpha))
    return bands[:-1] if alpha else bands


class _Pixels(xr.backends.BackendArray):
    """Reads windows of (band, y, x). It holds no file open, so GDAL keeps no tile in memory.

    Bands that are stored alike stay as stored, which is less to send to workers.
    """

    def __init__(self, bands: Sequence[Band], shape: tuple[int, int]) -> None:
        self._bands, self.shape, first = bands, (len(bands), *shape), bands[0]
        self._as_stored = all(
            (band.dtype, band.attrs) == (first.dtype, first.attrs)
            and not (band.masked or band.alpha)
            for band in bands
        )
        unpacked = np.result_type(np.float32, *(band.decoding.dtype for band in bands))
        self.dtype, self.attrs = (first.dtype, first.attrs) if self._as_stored else (unpacked, {})

    def __getitem__(self, key: Any) -> Any:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        chosen = [np.arange(size)[part] for size, part in zip(self.shape, key, strict=True)]
        numbers, rows, columns = map(np.atleast_1d, chosen)
        shape = tuple(len(each) for each in chosen if each.ndim)
        if 0 in shape:
            return np.empty(shape, self.dtype)
        window = Window.from_slices((rows[0], rows[-1] + 1), (columns[0], columns[-1] + 1))
        out = np.empty((len(numbers), window.height, window.width), self.dtype)
        bands = [self._bands[number] for number in numbers]
        for location in dict.fromkeys(band.location for band in bands):
            own = [at for at, band in enumerate(bands) if band.location == location]
            with opened(location) as file:
                if self._as_stored:
                    out[own] = file.read([bands[at].number for at in own], window=window)
                else:
                    for at in own:
                        out[at] = bands[at].values(file, window)
        steps = (slice(None, None, getattr(part, "step", None)) for part in key[1:])
        return out[:, *steps].reshape(shape)


def open_scene(locations: Sequence[FileLocation], trained: Sequence[str] = ()) -> xr.Dataset:
    """The files' bands as one lazy array, laid out as rioxarray would have it.

    The Dataset's encoding has the `files` that GDAL reads, and `notes` for the user.
    """
    per_file, files, notes, grids, tiles = [], [], [], [], []
    for location in locations:
        with opened(location) as file:
            per_file.append(bands_of(location, file))
            grids.append(Georeference.of_file(file))
            tiles.append(file.block_shapes[0])
            files += _files_of(file) if location.is_local else []
        if alpha := per_file[-1][0].alpha:
            notes.append(f"Band {alpha} of {location.name} is marked as alpha, so it is the mask.")
        if difference := grids[0].difference(grids[-1]):
            raise BagwoodError(
                f"{locations[0].name} and {location.name} are on different grids: {difference}. "
                "Put bands on one grid with gdalwarp or gdalbuildvrt -separate, or join tiles "
                "with gdalbuildvrt."
            )
    bands = [band for own in per_file for band in own]
    pixels, names = _Pixels(bands, grids[0].shape), [band.description for band in bands]
    if len(locations) > 1:
        descriptions = [[band.description for band in own] for own in per_file]
        names = names_in_files([each.name for each in locations], descriptions, trained)
    is_named = any(names) and len(set(names)) >= min(2, len(names))
    attrs = {**pixels.attrs, **({"long_name": tuple(names)} if is_named else {})}
    lazy = xr.Variable(("band", "y", "x"), indexing.LazilyIndexedArray(pixels), attrs)
    array = grids[0].placed(xr.DataArray(lazy, {"band": np.arange(1, len(bands) + 1)}))
    array.encoding["preferred_chunks"] = dict(zip("yx", tiles[0], strict=True))
    scene = array.to_dataset(name="values")
    scene.encoding.update(files=files, notes=notes)
    return scene


def in_chunks(scene: xr.Dataset) -> xr.Dataset:
    """Chunks of whole tiles or strips where those fit, so that each is unpacked once."""
    array = scene["values"]
    height, width = array.encoding["preferred_chunks"].values()
    room = max(1, _CHUNK_BYTES // (len(array) * array.dtype.itemsize))
    width = min(array.shape[2], width * max(1, min(_CHUNK_SIDE, room // height) // width))
    most = max(1, min(max(height, _CHUNK_SIDE), 2 * room // width))
    rows = 1 << most.bit_length() - 1  # The tiles of the map are a power of two high too.
    rows = rows if rows % height == 0 or most < height else most - most % height
    chunked = scene.chunk({"band": -1, "y": rows, "x": width}, token=os.urandom(8).hex())
    chunked.encoding = scene.encoding
    return chunked


def _files_of(file: Any) -> list[str]:
    """With those that a VRT refers to, through any other VRTs."""
    files, waiting = dict.fromkeys(file.files), list(file.files[1:])
    while waiting:
        if (name := waiting.pop()).lower().endswith(".vrt") and os.path.isfile(name):
            with opened(FileLocation(name, os.path.basename(name))) as inner:
                waiting += (new := [each for each in inner.files if each not in files])
                files |= dict.fromkeys(new)
    return list(files)
