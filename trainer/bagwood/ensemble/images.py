"""Rows that are grey images: features of local shape, and distorted copies to learn from."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.ensemble.settings import ImageSettings
from bagwood.errors import BagwoodError
from bagwood.kernels.image.copies import distort
from bagwood.kernels.image.filters import Images, to_bytes
from bagwood.kernels.image.shape import ShapeFeatures
from bagwood.kernels.image.warp import Maps, unchanged, warp
from bagwood.learners.contract import Sample
from bagwood.sparse import Rows

# By default, as many copies as keep the table within these limits, and at least one.
_USUAL_COPIES, _USUAL_ROWS, _USUAL_BYTES = 31, 150_000, 2**28
_MOST_ROWS = 2**31 - 1
_BATCH_IMAGES, _BATCH_PIXELS = 64, 2**19

_shape_features = lru_cache(maxsize=8)(ShapeFeatures)


@dataclass(frozen=True)
class ImageTransform(ImageSettings):
    """Pixels are in reading order. NaN is background, and greys beyond the range are clipped.

    `fitted` settles the number of copies and the range of greys from the training images.
    """

    low: float = 0.0
    high: float = 1.0
    background: float = 0.0

    def fitted(self, X: NDArray[Any]) -> "ImageTransform":
        self._check_columns(X)
        copies = self.copies
        if copies is None:
            rows = min(_USUAL_ROWS, _USUAL_BYTES // self.n_features)
            copies = min(max(rows // max(len(X), 1) - 1, 1), _USUAL_COPIES)
        if (1 + copies) * len(X) > _MOST_ROWS:
            raise BagwoodError(
                f"{copies:,} copies of {len(X):,} images make more than {_MOST_ROWS:,} rows; "
                "ask for fewer copies."
            )
        low, high = _grey_range(X)
        border = np.ones((self.height, self.width), bool)
        border[1:-1, 1:-1] = False
        greys = X[:, border.ravel()]
        greys = greys[np.isfinite(greys)]
        background = min(max(_quantile(greys, 0.5), low), high) if greys.size else low
        return replace(self, copies=copies, low=low, high=high, background=background)

    @property
    def n_features(self) -> int:
        return len(self._shapes.names) if self.shape_features else self.height * self.width

    @property
    def rows_per_image(self) -> int:
        return 1 + (self.copies or 0)

    def feature_names(self, pixel_names: Sequence[str]) -> list[str]:
        return list(self._shapes.names if self.shape_features else pixel_names)

    def pixel_map(self, per_feature_values: NDArray[Any]) -> NDArray[np.float64]:
        """(height, width), with the same sum."""
        values = np.asarray(per_feature_values, np.float64)
        if self.shape_features:
            return self._shapes.spread(values)
        return values.reshape(self.height, self.width)

    def describe(self, X: Rows, threads: int = 1) -> NDArray[Any]:
        """(image, feature): bytes, or `X` itself if there are no shape features and no copies."""
        return self._table(np.asarray(X), 1, np.uint64(0), threads)

    def expand(self, X: NDArray[Any], seed: np.uint64, threads: int = 1) -> NDArray[Any]:
        """Row `c * len(X) + i` is copy `c` of image `i`, and copy 0 is `describe(X)`."""
        return self._table(X, self.rows_per_image, np.uint64(seed), threads)

    def widen(self, sample: Sample, n_images: int, seed: np.uint64) -> Sample:
        """Every copy of the drawn images, and no copy of any other."""
        times = self.rows_per_image
        rows = (np.arange(times, dtype=np.uint32)[:, None] * int(n_images) + sample.rows).ravel()
        weights = None if sample.weights is None else np.tile(sample.weights, times)
        return Sample(rows, np.tile(sample.counts, times), weights)

    def _table(self, X: NDArray[Any], times: int, seed: np.uint64, threads: int) -> NDArray[Any]:
        self._check_columns(X)
        if not self.shape_features and self.copies == 0:
            return X
        table = np.empty((times, len(X), self.n_features), np.uint8)
        size = min(max(_BATCH_PIXELS // X.shape[1], 1), _BATCH_IMAGES)

        def fill(first: int) -> None:
            rows = slice(first, first + size)
            images = self._batch(X[rows])
            table[0, rows] = self._features(images, None).T
            for copy in range(1, times):
                changed = distort(images, self._floor, seed, copy * len(X) + first)
                table[copy, rows] = self._features(*changed).T

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(fill, range(0, len(X), size)))
        return table.reshape(-1, self.n_features)

    def _batch(self, rows: NDArray[Any]) -> Images:
        greys = rows.astype(np.float64).clip(self.low, self.high)
        ink = np.nan_to_num((greys - self.background) / self._full_ink, copy=False)
        images = np.ascontiguousarray(ink.T, np.float32).reshape(self.height, self.width, -1)
        return self._shapes.shrunk(images) if self.shape_features else images

    def _features(self, images: Images, maps: Maps | None) -> NDArray[np.uint8]:
        if self.shape_features:
            return self._shapes.of(images, unchanged(images.shape[2]) if maps is None else maps)
        if maps is not None:
            images = warp(images, maps, (self.height, self.width))
        return to_bytes(images, self._floor)

    @property
    def _full_ink(self) -> float:
        """From the background to the far end of the range; negative for dark on light."""
        return max(self.high - self.background, self.low - self.background, key=abs) or 1.0

    @property
    def _floor(self) -> float:
        """The ink at the near end of the range: 0, or less if the background is a middle grey."""
        return min((end - self.background) / self._full_ink for end in (self.low, self.high))

    @property
    def _shapes(self) -> ShapeFeatures:
        return _shape_features(self.height, self.width, self._floor)

    def _check_columns(self, X: NDArray[Any]) -> None:
        pixels = self.height * self.width
        if X.shape[1] != pixels:
            raise BagwoodError(
                f"An image of {self.height}x{self.width} has {pixels:,} pixels, but the rows have "
                f"{X.shape[1]:,} columns. Give the shape of one grey image, and no other columns."
            )


def _grey_range(X: NDArray[Any]) -> tuple[float, float]:
    """The extremes, but at most one span beyond what 99% of the images stay within.

    A stuck pixel would otherwise squeeze every real grey into a few of the 256 levels.
    """
    lows, highs = np.empty((2, len(X)))
    size = max(_BATCH_PIXELS // X.shape[1], 1)
    for first in range(0, len(X), size):
        rows = slice(first, first + size)
        greys = X[rows].astype(np.float64)
        known = np.isfinite(greys)
        lows[rows] = greys.min(axis=1, where=known, initial=np.inf)
        highs[rows] = greys.max(axis=1, where=known, initial=-np.inf)
    seen = lows <= highs
    if not seen.any():
        raise BagwoodError("Every pixel of the training images is missing.")
    lows, highs = lows[seen], highs[seen]
    low, high = _quantile(lows, 0.01), _quantile(highs, 0.99)
    span = high - low or np.inf
    return max(_quantile(lows, 0), low - span), min(_quantile(highs, 1), high + span)


def _quantile(values: NDArray[Any], share: float) -> float:
    """One of the values, and never -0.0, so that the stored settings are the same everywhere."""
    rank = round(share * (len(values) - 1))
    return float(np.partition(values, rank)[rank]) + 0.0
