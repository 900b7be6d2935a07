"""Redraws a batch of images through smooth maps.

A map is (axis, term, term, image). For each point of the new image it gives the place to read in
the old one, as a weighted sum of products of a term down and a term across. The terms are 1, the
coordinate, and any number of bumps. Coordinates run from -0.5 to 0.5 along either side.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.image.filters import Channels, Images, bells, centres, frame, pool
from bagwood.kernels.jit import kernel

Maps = NDArray[np.float32]


def unchanged(count: int, n_bumps: int = 0) -> Maps:
    """Returns `count` maps that leave an image as it is."""
    maps = np.zeros((2, 2 + n_bumps, 2 + n_bumps, count), np.float32)
    maps[0, 1, 0] = maps[1, 0, 1] = 1
    return maps


def warp(images: Images, maps: Maps, shape: tuple[int, int]) -> Images:
    """Redraws each image through its map, at the size `shape`."""
    down, across = (_terms(side, maps.shape[1] - 2) for side in shape)
    return _resample(images, pool(maps, down, across))


@lru_cache(maxsize=64)
def _terms(side: int, n_bumps: int) -> NDArray[np.float32]:
    """(pixel, term)."""
    terms = np.empty((side, 2 + n_bumps), np.float32)
    terms[:, 0], terms[:, 1] = 1, centres(side)
    if n_bumps:
        bumps = bells(n_bumps, side, 1.8)
        # Random multiples of these move every pixel equally far, on average.
        terms[:, 2:] = (bumps / np.sqrt((bumps * bumps).cumsum(axis=0)[-1])).T
    return terms


@kernel
def _resample(images: Images, places: Channels) -> Images:
    """Reads each image at its `places` (axis, row, column, image), between pixels bilinearly."""
    height, width, count = images.shape
    cells = frame(images).reshape(-1)
    right, down = np.uint64(count), np.uint64((width + 3) * count)
    zero, one = np.float32(0), np.float32(1)
    tall, wide = np.float32(height), np.float32(width)
    middle_y, middle_x = np.float32((height + 1) / 2), np.float32((width + 1) / 2)
    out = np.empty_like(places[0])
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            for image in range(count):
                y = min(max(places[0, row, column, image] * tall + middle_y, zero), tall + one)
                x = min(max(places[1, row, column, image] * wide + middle_x, zero), wide + one)
                top, left = np.int32(y), np.int32(x)
                y, x = y - np.float32(top), x - np.float32(left)
                at = np.uint64(top) * down + np.uint64(left) * right + np.uint64(image)
                above = cells[at] + x * (cells[at + right] - cells[at])
                below = cells[at + down] + x * (cells[at + down + right] - cells[at + down])
                out[row, column, image] = above + y * (below - above)
    return out
