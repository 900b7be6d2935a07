"""The pixels that polygons, lines and points label. They are those that gdal_rasterize marks."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import rasterio
import shapely
from affine import Affine
from numpy.typing import NDArray
from pyproj.exceptions import ProjError
from rasterio.features import rasterize

from bagwood.data.labels.labelled import LabelledPixels, components, task_of
from bagwood.data.names import counted, listed
from bagwood.data.parse.missing import MissingMarks
from bagwood.data.raster.georeference import Georeference, extent_words
from bagwood.errors import BagwoodError

_WINDOW_PIXELS = 2**24
_INTERIORS_MEET = "T********"


def pixels_under(
    frame: Any,
    target: str,
    grid: Georeference,
    names: tuple[str, str],
    task: str | None = None,
    marks: MissingMarks = MissingMarks(()),  # noqa: B008
    class_of: Callable[[str], str] = str,
) -> LabelledPixels:
    """`frame` is a GeoDataFrame, and `names` are those of the labels and of the scene.

    `class_of` is the same for all the spellings of one class.
    """
    geometries = _on_grid(frame, grid, *names)
    has_label = _has_label(frame[target], marks)
    is_drawn = ~(shapely.is_missing(geometries) | shapely.is_empty(geometries))
    usable = np.flatnonzero(has_label & is_drawn)
    if not len(usable):
        raise BagwoodError(f"No feature of {names[0]} has both a geometry and a {target!r}.")
    labels = frame[target].iloc[usable].infer_objects().to_numpy()
    parts, owners = _parts(geometries[usable])
    places, burnt = _burn(parts, grid)
    outside = ~np.isin(np.arange(len(usable)), owners[_meet_scene(parts, grid)])
    if not len(places):
        raise _no_pixels(frame.iloc[usable], geometries[usable], outside, grid, *names)

    hit = np.isin(np.arange(len(usable)), owners[burnt])
    task = task or task_of(labels[hit], target, len(places))
    spelled = [class_of(each) if isinstance(each, str) else each for each in labels.tolist()]
    codes = pd.factorize(np.array(spelled, object))[0]
    # Parts that touch without overlapping may share a pixel, which goes to the later one.
    earlier, later, shared = _overlaps(parts, places, burnt)
    differ = codes[owners[earlier]] != codes[owners[later]]
    is_point = shapely.get_dimensions(parts) == 0
    averaged = task == "regression" and labels.dtype.kind in "iuf"
    if (clash := differ & ~(averaged & is_point[earlier] & is_point[later])).any():
        pairs = owners[earlier[clash]], owners[later[clash]]
        raise _disagreement(frame.iloc[usable], labels, pairs, shared[clash], names[0])

    last = np.flatnonzero(np.append(np.diff(places) > 0, True))
    per_pixel = labels[owners[burnt[last]]]
    if differ.any():  # Several measurements in one pixel.
        starts, measured = np.append(0, last[:-1] + 1), labels[owners[burnt]].astype(float)
        means = np.add.reduceat(measured, starts) / (last + 1 - starts)
        per_pixel = np.where(np.isin(places[last], shared[differ]), means, per_pixel)

    # A class that was dissolved into one feature is scored part by part.
    alone = (np.bincount(codes)[codes] == 1) & (task != "regression")
    same = np.flatnonzero((np.diff(owners) == 0) & ~alone[owners[1:]])
    groups = components(len(parts), np.append(earlier, same), np.append(later, same + 1))
    noun = ("point", "line", "polygon")[shapely.get_dimensions(parts).max()]
    left_out = {
        f"with no {target!r}": np.flatnonzero(~has_label),
        "with no geometry": np.flatnonzero(has_label & ~is_drawn),
        "outside the scene": usable[outside & ~hit],
        "too small to cover the centre of a pixel": usable[~outside & ~hit],
    }
    notes = [
        f"Left out {counted(len(which), 'feature')} {why}: {listed(frame.index[which].tolist())}."
        for why, which in left_out.items()
        if len(which)
    ]
    if task != "regression" and len(lost := pd.unique(labels[~np.isin(codes, codes[hit])])):
        notes.append(f"No pixel has the label {listed(lost.tolist())}, so that is not learned.")
    final = burnt[last]
    found = places[last], per_pixel, groups[final], usable[owners[final]]
    return LabelledPixels(grid, *found, target, task, noun, tuple(notes))


def _on_grid(frame: Any, grid: Georeference, name: str, scene: str) -> NDArray[Any]:
    if not grid.crs:
        raise BagwoodError(
            f"{scene} has no CRS, so the labels cannot be placed on it. Give it one with "
            "gdal_edit -a_srs or rio.write_crs, or with gdalwarp if it has only control points."
        )
    if frame.crs is None or frame.crs.name.lower().startswith("undefined"):
        raise BagwoodError(
            f"{name} has no CRS, so it cannot be placed on the scene. Give it one with "
            "ogr2ogr -a_srs or set_crs. A Shapefile keeps its CRS in the .prj file beside it."
        )
    try:
        return np.asarray(frame.geometry.to_crs(grid.proj_crs))
    except ProjError:
        raise BagwoodError(
            f"The CRS of {name}, {frame.crs.name!r}, cannot be converted to that of {scene}, "
            f"{grid.proj_crs.name!r}. Check both."
        ) from None


def _has_label(labels: pd.Series, marks: MissingMarks) -> NDArray[np.bool_]:
    blank = labels.astype(str).str.strip().isin(["", *marks.texts]) | labels.isin(marks.numbers)
    return ~(labels.isna() | blank).to_numpy(bool)


def _parts(geometries: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Single points, lines and polygons, and the position of the geometry that each is from."""
    owners = np.arange(len(geometries))
    while (shapely.get_type_id(geometries) >= shapely.GeometryType.MULTIPOINT).any():
        geometries, index = shapely.get_parts(geometries, return_index=True)
        owners = owners[index]
    drawn = ~shapely.is_empty(geometries)
    return geometries[drawn], owners[drawn]


def _extents(parts: NDArray[Any], grid: Georeference) -> NDArray[np.float64]:
    """Each part's least column and row, and its greatest. NaN where it has no place in the CRS."""
    bounds = shapely.bounds(parts)
    bounds[~np.isfinite(bounds).all(axis=1)] = np.nan
    corners = np.array(grid.to_pixels(bounds[:, [0, 0, 2, 2]], bounds[:, [1, 3, 1, 3]]))
    return np.concatenate([corners.min(axis=2), corners.max(axis=2)]).T


def _meet_scene(parts: NDArray[Any], grid: Georeference) -> Any:
    extents = _extents(parts, grid)
    return ((extents[:, :2] < grid.shape[::-1]) & (extents[:, 2:] >= 0)).all(axis=1)


def _burn(parts: NDArray[Any], grid: Georeference) -> tuple[NDArray[Any], NDArray[Any]]:
    """Every pair of a pixel's place and a part that marks it, in order of both."""
    extents, inside = np.floor(_extents(parts, grid)), _meet_scene(parts, grid)
    is_point = shapely.get_dimensions(parts) == 0
    points = np.flatnonzero(inside & is_point)
    places = [(extents[points, 1] * grid.shape[1] + extents[points, 0]).astype(np.int64)]
    burnt = [points]
    with rasterio.Env():
        for at in np.flatnonzero(inside & ~is_point):
            for marked in _marked(parts[at], extents[at], grid):
                places.append(marked)
                burnt.append(np.full(len(marked), at))
    pairs = np.concatenate(places), np.concatenate(burnt)
    order = np.lexsort(pairs[::-1])
    return pairs[0][order], pairs[1][order]


def _marked(part: Any, extent: NDArray[Any], grid: Georeference) -> Iterator[NDArray[np.int64]]:
    limits = grid.shape[::-1] * 2
    left, top, right, bottom = (extent + (-1, -1, 2, 2)).clip(0, limits).astype(int).tolist()  # noqa: RUF005
    step = max(1, _WINDOW_PIXELS // (right - left))
    a, b, c, d, e, f = grid.transform[:6]
    for first in range(top, bottom, step):
        window = Affine(a, b, c + a * left + b * first, d, e, f + d * left + e * first)
        shape = min(step, bottom - first), right - left
        rows, columns = rasterize([part], shape, transform=window, dtype="uint8").nonzero()
        yield (rows + first) * grid.shape[1] + columns + left


def _overlaps(parts: NDArray[Any], places: NDArray[Any], burnt: NDArray[Any]) -> tuple[Any, ...]:
    """Each two parts that overlap and follow each other on a pixel, and that pixel's place."""
    at = np.flatnonzero(np.diff(places) == 0)
    pairs, each = np.unique(burnt[at] * len(parts) + burnt[at + 1], return_inverse=True)
    first, second = (shapely.make_valid(parts[side]) for side in np.divmod(pairs, len(parts)))
    areas = (shapely.get_dimensions(first) == 2) & (shapely.get_dimensions(second) == 2)
    at = at[(~areas | shapely.relate_pattern(first, second, _INTERIORS_MEET))[each]]
    return burnt[at], burnt[at + 1], places[at]


def _no_pixels(
    frame: Any, geometries: Any, outside: Any, grid: Georeference, name: str, scene: str
) -> BagwoodError:
    if not outside.all():
        return BagwoodError(
            f"No polygon of {name} covers the centre of a pixel of {scene}. Draw larger ones, or "
            "give points."
        )
    bounds = shapely.total_bounds(geometries)
    there = f", which is {extent_words(bounds)} in the scene's" * bool(np.isfinite(bounds).all())
    return BagwoodError(
        f"All the labels of {name} lie outside {scene}. The scene covers "
        f"{extent_words(grid.bounds)}. The labels cover {extent_words(frame.total_bounds)} in "
        f"their CRS, {frame.crs.name!r}{there * (frame.crs != grid.proj_crs)}. Check both CRSs."
    )


def _disagreement(frame: Any, labels: Any, pairs: Any, places: Any, name: str) -> BagwoodError:
    distinct = np.unique(np.column_stack(pairs), axis=0)
    ids, values = frame.index.tolist(), labels.tolist()
    shown = "; ".join(
        f"{ids[a]!r} ({values[a]!r}) and {ids[b]!r} ({values[b]!r})" for a, b in distinct[:5]
    )
    more = f"; and {len(distinct) - 5:,} more pairs" * (len(distinct) > 5)
    return BagwoodError(
        f"Features of {name} overlap and disagree on {counted(len(np.unique(places)), 'pixel')}: "
        f"{shown}{more}. Redraw or remove one of each pair."
    )
