"""Gathers a small picture of a map, and each class's area, while the map is written."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.data.raster.georeference import Georeference
from bagwood.predict.geotiff.legend import Legend
from bagwood.store.map_summary import MapSummary

_PICTURE_SIDE = 900


class MapSummariser:
    def __init__(self, grid: Georeference, legend: Legend | None) -> None:
        self._grid, self._legend, self._on_earth = grid, legend, grid.is_on_earth
        self._step = -(-max(grid.shape) // _PICTURE_SIDE)
        self._picture = np.empty([-(-size // self._step) for size in grid.shape], np.float32)
        count = len(legend.names) if legend else 1
        self._pixels, self._areas = np.zeros(count, np.int64), np.zeros(count)
        self._total = 0.0

    def add(self, place: Sequence[slice], prediction: NDArray[Any]) -> None:
        """A window's predictions: class indices with -1 for no data, or numbers with NaN."""
        step = self._step
        small = tuple(slice(-(-span.start // step), -(-span.stop // step)) for span in place)
        thinned = prediction[tuple(slice(-span.start % step, None, step) for span in place)]
        self._picture[small] = np.where(thinned < 0, np.nan, thinned) if self._legend else thinned
        bins = (prediction + 1 if self._legend else ~np.isnan(prediction)).ravel()
        counts = np.bincount(bins, minlength=len(self._pixels) + 1)[1:]
        self._pixels += counts
        areas = self._grid.pixel_areas(*place) if self._on_earth else 1.0
        if isinstance(areas, float):
            self._areas += counts * areas
        else:
            self._areas += np.bincount(bins, areas.ravel(), len(self._pixels) + 1)[1:]
        if not self._legend:
            self._total += np.nansum(prediction * areas)

    def summary(self, scene: str, name: str, n_trees: int) -> MapSummary:
        grid, legend = self._grid, self._legend
        height, width = np.nan_to_num(grid.pixel_metres()) if self._on_earth else (1, 1)
        upside_down = self._on_earth and grid.transform.e > 0
        return MapSummary(
            scene=scene,
            name=name,
            n_trees=n_trees,
            shape=np.array(grid.shape),
            pixel_aspect=float(height / width) if height and width else 1.0,
            picture=self._picture[::-1] if upside_down else self._picture,
            pixels=self._pixels,
            areas=self._areas if self._on_earth else self._areas[:0],
            mean=self._total / self._areas[0] if not legend and self._areas[0] else np.nan,
            codes=legend.codes[:-1] if legend else np.empty(0, int),
            colours=legend.colours if legend else np.empty((0, 3), np.uint8),
        )
