"""The features of local shape. Stored models depend on every number here, and a test pins them."""

import math

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.image import filters
from bagwood.kernels.image.filters import (
    DIRECTIONS,
    Channels,
    Images,
    centres,
    edges,
    pool,
    to_bytes,
)
from bagwood.kernels.image.warp import Maps, unchanged, warp

_CANVAS = 28
_MARGIN = 1.2
"""The canvas shows this many sides of the image, so that its outline and its copies fit."""
_UPRIGHT_SPAN = 4.4
"""The upright view shows this many standard deviations of the ink."""
_GROUPS = {
    # Channels, cells along a square's side, and how many cells away a pixel still counts.
    "upright": (tuple(f"upright_{way}" for way in DIRECTIONS), 10, 1.8),
    "edge": (tuple(f"edge_{way}" for way in DIRECTIONS), 6, 1.8),
    "ink": (("ink",), 8, 1.2),
}


class ShapeFeatures:
    """For images of one size, whose ink lies between `floor` and 1."""

    def __init__(self, height: int, width: int, floor: float) -> None:
        self._shape, self._floor = (height, width), floor
        self._canvas = self._grid(_CANVAS)
        self._grids = {group: self._grid(side) for group, (_, side, _) in _GROUPS.items()}
        self._cells = {
            group: [
                filters.bells(*pair, reach)
                for pair in zip(self._grids[group], self._canvas, strict=True)
            ]
            for group, (_, _, reach) in _GROUPS.items()
        }
        self._powers = [
            np.array([np.ones_like(at), at, at * at], np.float32)
            for at in map(centres, self._canvas)
        ]
        # A cell as wide as a pixel does not reach the next pixel.
        self._shrinking = [
            filters.bells(min(side, most), side, 1.3 if side > most else 1)
            for side, most in zip(self._shape, self._canvas, strict=True)
        ]
        self.names = [
            f"{channel}_r{row + 1}_c{column + 1}"
            for group, (channels, _, _) in _GROUPS.items()
            for channel in channels
            for row, column in np.ndindex(self._grids[group])
        ]

    def shrunk(self, images: Images) -> Images:
        """No larger than the canvas, which would otherwise skip pixels."""
        return pool(images[None], *self._shrinking)[0]

    def of(self, images: Images, maps: Maps) -> NDArray[np.uint8]:
        """(feature, image) of shrunk images, as `maps` redraws them."""
        framed = warp(images, _MARGIN * maps, self._canvas)
        upright = warp(framed, self._straightening(framed), self._canvas)
        return np.concatenate(
            [
                to_bytes(_even_contrast(pool(edges(upright), *self._cells["upright"]))),
                to_bytes(_even_contrast(pool(edges(framed), *self._cells["edge"]))),
                to_bytes(pool(framed[None], *self._cells["ink"]), self._floor),
            ]
        )

    def spread(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Shares each feature's value among the pixels around its cell. For drawing only."""
        picture = np.zeros(self._shape)
        for group, (channels, _, _) in _GROUPS.items():
            grid = self._grids[group]
            own, values = np.split(values, [len(channels) * math.prod(grid)])
            down, across = map(_shares, grid, self._shape)
            picture += down.T @ own.reshape(-1, *grid).sum(axis=0) @ across
        return picture

    def _grid(self, side: int) -> tuple[int, int]:
        """About `side` x `side` cells, in the image's proportions."""
        ratio = min(max(math.sqrt(self._shape[0] / self._shape[1]), 1 / side), side)
        return round(side * ratio), round(side / ratio)

    def _straightening(self, images: Images) -> Maps:
        """Centres the ink, takes out its slant, and brings it to a standard size."""
        sums = pool(np.abs(images)[None], *self._powers)[0]
        mean = sums / (sums[0, 0] + 1e-6)
        y, x = mean[1, 0], mean[0, 1]
        # The small terms keep a blank image or a single dot from being enlarged without limit.
        yy = mean[2, 0] - y * y + 1e-3
        slant = (mean[1, 1] - y * x) / yy
        xx = np.maximum(mean[0, 2] - x * x - slant * slant * yy, 0) + 1e-3
        tall, wide = np.sqrt(yy), np.sqrt(xx)
        # The shorter side is widened only half way, so that a 1 does not become a block.
        longer = np.maximum(tall, wide)
        tall, wide = (_UPRIGHT_SPAN * np.sqrt(side * longer) for side in (tall, wide))
        maps = unchanged(images.shape[2])
        maps[:, 0, 0] = y, x
        maps[0, 1, 0], maps[1, 1, 0], maps[1, 0, 1] = tall, slant * tall, wide
        return maps


def _even_contrast(strengths: Channels) -> Channels:
    """The root of each direction's share of its cell. A faint cell stays faint."""
    cells = filters.total(strengths)
    everywhere = filters.total(cells.reshape(-1, 1, 1, cells.shape[2]))
    faint = everywhere * (0.1 / (cells.shape[0] * cells.shape[1])) + 5e-5
    return np.sqrt(strengths / (cells + faint))


def _shares(n_cells: int, n_pixels: int) -> NDArray[np.float64]:
    distance = (centres(n_pixels) / _MARGIN - centres(n_cells)[:, None]) * n_cells
    closeness = -1.5 * distance**2
    weights = np.exp(closeness - closeness.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)
