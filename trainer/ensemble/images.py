"""Rows that are grey images: features of local shape, and distorted copies to learn from."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainer.errors import BagwoodError
from trainer.kernels.image_filter import DIRECTIONS, bells, edges, pool
from trainer.kernels.image_warp import Batch, draw_noise, resample
from trainer.learners.contract import Sample

_BATCH = 64


@dataclass(frozen=True)
class ImageLayer:
    height: int
    width: int
    shape_features: bool = True
    copies: int | None = None
    background: float = 0.0
    ink: float = 1.0

    def __post_init__(self) -> None:
        if min(self.height, self.width) < 1 or (self.copies or 0) < 0:
            raise BagwoodError("An image's sides are at least 1, and its copies at least 0.")

    def fitted(self, X: NDArray[Any]) -> "ImageLayer":
        if X.shape[1] != self.height * self.width:
            raise BagwoodError(
                f"An image of {self.height}x{self.width} has {self.height * self.width} pixels, "
                f"but the rows have {X.shape[1]} columns."
            )
        low, high = float(np.nanmin(X)), float(np.nanmax(X))
        middle = float(np.nanmedian(X[:, : self.width].astype(np.float64)))
        background, ink = (low, high) if middle - low <= high - middle else (high, low)
        copies = 7 if self.copies is None else self.copies
        return replace(self, copies=copies, background=background, ink=ink)

    @property
    def _grid(self) -> tuple[int, int]:
        if self.shape_features:
            return min(self.height, 8), min(self.width, 8)
        return self.height, self.width

    @property
    def n_features(self) -> int:
        return self._grid[0] * self._grid[1] * (9 if self.shape_features else 1)

    @property
    def rows_per_image(self) -> int:
        return 1 + (self.copies or 0)

    def feature_names(self, pixel_names: list[str]) -> list[str]:
        if not self.shape_features:
            return list(pixel_names)
        kinds = ["ink", *(f"edge_{name}" for name in DIRECTIONS)]
        return [f"{kind}_r{r}_c{c}" for kind in kinds for r, c in np.ndindex(self._grid)]

    def pixel_map(self, values: NDArray[Any]) -> NDArray[np.float64]:
        cells = np.reshape(values, (-1, *self._grid)).sum(axis=0, dtype=np.float64)
        if not self.shape_features:
            return cells
        down, across = (w / w.sum(axis=1, keepdims=True) for w in self._weights())
        return down.T @ cells @ across

    def describe(self, X: NDArray[Any], threads: int = 1) -> NDArray[np.uint8]:
        return replace(self, copies=0).expand(X, np.uint64(0), threads)

    def expand(self, X: NDArray[Any], seed: np.uint64, threads: int = 1) -> NDArray[np.uint8]:
        out = np.empty((self.rows_per_image, len(X), self.n_features), np.uint8)

        def fill(first: int) -> None:
            rows = np.asarray(X[first : first + _BATCH], np.float64)
            rows = np.nan_to_num((rows - self.background) / (self.ink - self.background or 1))
            images = np.ascontiguousarray(rows.clip(0, 1).T, np.float32)
            images = images.reshape(self.height, self.width, -1)
            for copy in range(len(out)):
                batch = self._distorted(images, seed, copy * len(X) + first) if copy else images
                out[copy, first : first + _BATCH] = self._features(batch).T

        with ThreadPoolExecutor(threads) as workers:
            list(workers.map(fill, range(0, len(X), _BATCH)))
        return out.reshape(-1, self.n_features)

    def widen(self, sample: Sample, n_images: int, seed: np.uint64) -> Sample:
        times = self.rows_per_image
        rows = (np.arange(times, dtype=np.uint32)[:, None] * n_images + sample.rows).ravel()
        weights = None if sample.weights is None else np.tile(sample.weights, times)
        return Sample(rows, np.tile(sample.counts, times), weights)

    def _weights(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        return bells(self._grid[0], self.height, 1.8), bells(self._grid[1], self.width, 1.8)

    def _distorted(self, images: Batch, seed: np.uint64, first: int) -> Batch:
        noise = np.empty((6, images.shape[2]), np.float32)
        draw_noise(seed, first, noise)
        y = np.arange(self.height, dtype=np.float32)[:, None, None]
        x = np.arange(self.width, dtype=np.float32)[:, None]
        tall, wide = self.height - 1, self.width - 1
        v, u = y / max(tall, 1) - 0.5, x / max(wide, 1) - 0.5
        down = y + tall * 0.15 * (0.4 * noise[0] + noise[1] * v + noise[2] * u)
        across = x + wide * 0.15 * (0.4 * noise[3] + noise[4] * v + noise[5] * u)
        return resample(images, np.stack([down, across]))

    def _features(self, images: Batch) -> NDArray[np.uint8]:
        if self.shape_features:
            planes = np.concatenate([images[None], edges(images)])
            images = np.sqrt(pool(planes, *self._weights()))
        return np.rint(images.clip(0, 1) * 255).astype(np.uint8).reshape(self.n_features, -1)
