"""The pixels that a raster of labels marks. A patch of one label stands for a polygon."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import Resampling
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from bagwood.data.io.formats.geotiff import Band, bands_of, opened
from bagwood.data.io.location import FileLocation
from bagwood.data.labels.labelled import LabelledPixels, components, task_of
from bagwood.data.names import find_name, listed
from bagwood.data.raster.georeference import Georeference, extent_words
from bagwood.errors import BagwoodError
from bagwood_cluster.machine import memory_limit

_STRIP_PIXELS = 2**22
_BYTES_PER_PIXEL = 400
"""About what a labelled pixel takes on its way to the trees, with ten bands."""
_BLOCKS_ACROSS = 10


def label_band(location: FileLocation, target: str | None) -> Band:
    with opened(location) as file:
        bands = bands_of(location, file)
    if len(bands) == 1:
        return bands[0]
    names = [band.description or str(band.number) for band in bands]
    if target is None:
        raise BagwoodError(
            f"{location.name} has the bands {listed(names)}. Name one with --target."
        )
    return bands[find_name(target, names, "--target")]


def pixels_in(
    band: Band, target: str, grid: Georeference, task: str | None, unlabelled: str | None
) -> LabelledPixels:
    """`unlabelled` is a value that means no label, beside the file's NoData, or "none"."""
    name, notes = band.location.name, []
    with opened(band.location) as file, ExitStack() as closing:
        own, source = Georeference.of_file(file), file
        declares_gaps = file.nodatavals[band.number - 1] is not None or band.masked or band.alpha
        # Labels that were painted over the scene may have its grid, but not say in which CRS.
        if difference := (own if own.crs else replace(own, crs=grid.crs)).difference(grid):
            if not (own.crs and grid.crs):
                raise BagwoodError(
                    f"{name} is not on the scene's grid ({difference}), and "
                    f"{'the scene' if own.crs else 'it'} has no CRS to place it by."
                )
            source = closing.enter_context(_warped(file, grid))
            band = replace(band, dtype=np.dtype(float), masked=False, alpha=None)
            notes.append(f"{name} is on another grid, so each pixel takes the label at its centre.")
        unsure = unlabelled is None and not declares_gaps
        places, labels = _labelled(band, source, _value(unlabelled), unsure)
    if not len(places):
        raise BagwoodError(
            f"{name} labels no pixel: it is all NoData, or its labels lie outside the scene. It "
            f"covers {extent_words(own.bounds)}, and the scene {extent_words(grid.bounds)}."
        )
    patches = _patches(places, labels, grid.shape[1])
    per_patch = labels[np.unique(patches, return_index=True)[1]]
    task = task or task_of(per_patch, target, len(places))
    found = LabelledPixels(grid, places, labels, patches, None, target, task, "patch", (*notes,))
    if task != "regression":
        return found
    # A quantity changes from pixel to pixel, so its patches do not hold neighbours together.
    side = -(-max(map(np.ptp, np.divmod(places, grid.shape[1]))) // _BLOCKS_ACROSS) or 1
    return found.in_blocks(side, side)


def _warped(file: Any, grid: Georeference) -> Any:
    return WarpedVRT(
        file,
        crs=grid.crs,
        transform=grid.transform,
        height=grid.shape[0],
        width=grid.shape[1],
        resampling=Resampling.nearest,
        tolerance=1e-6,
        dtype="float64",
        nodata=np.nan,
    )


def _value(unlabelled: str | None) -> float:
    try:
        return np.nan if unlabelled is None or unlabelled.lower() == "none" else float(unlabelled)
    except ValueError:
        raise BagwoodError(f"--unlabelled is a number or none, not {unlabelled!r}.") from None


def _strips(file: Any) -> Iterator[Window]:
    tile = file.block_shapes[0][0]
    step = tile * max(1, _STRIP_PIXELS // (file.width * tile))
    for top in range(0, file.height, step):
        yield Window(0, top, file.width, min(step, file.height - top))


def _labelled(band: Band, file: Any, unlabelled: float, unsure: bool) -> tuple[Any, Any]:
    """If `unsure` what marks a gap, it refuses labels that are mostly one value at either end."""
    places, labels, room = [], [], memory_limit() // _BYTES_PER_PIXEL
    for window in _strips(file):
        values = band.values(file, window).ravel()
        at = np.flatnonzero(~np.isnan(values) & (values != unlabelled))
        places.append(at + window.row_off * file.width)
        labels.append(values[at])
        if (room := room - len(at)) < 0:
            break
    every = np.concatenate(labels)
    for value in (0, every.min(), every.max()) if unsure and len(every) else ():
        likely_gap = value <= 0 or value in (255, 9999, 65535)
        if likely_gap and 2 * (count := np.count_nonzero(every == value)) > len(every):
            raise BagwoodError(
                f"{band.location.name} declares no NoData, and {count / len(every):.0%} of it is "
                f"{value:g}. Give --unlabelled {value:g} if those pixels have no label, or "
                "--unlabelled none if that is their label."
            )
    if room < 0:
        raise BagwoodError(
            f"{band.location.name} labels more than {memory_limit() // _BYTES_PER_PIXEL:,} "
            "pixels, which is all that fit in memory. Keep the labels of some smaller areas."
        )
    return np.concatenate(places), every


def _patches(places: NDArray[Any], labels: NDArray[Any], width: int) -> NDArray[Any]:
    """Numbers the patches of equal labels. Pixels that touch at a corner are in the same one."""
    columns, first, second = places % width, [], []
    for down, across in (0, 1), (1, -1), (1, 0), (1, 1):
        wanted = places + down * width + across
        found = np.searchsorted(places, wanted).clip(max=len(places) - 1)
        beside = (places[found] == wanted) & (columns[found] == columns + across)
        first.append(np.flatnonzero(beside & (labels[found] == labels)))
        second.append(found[first[-1]])
    return components(len(places), np.concatenate(first), np.concatenate(second))
