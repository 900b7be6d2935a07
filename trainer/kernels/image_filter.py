"""Filters over a batch of images, which `image_warp` describes."""

import numpy as np
from numpy.typing import NDArray

from trainer.kernels.jit import kernel

Planes = NDArray[np.float32]
"""(plane, row, column, image)."""

DIRECTIONS = ("e", "se", "s", "sw", "w", "nw", "n", "ne")


@kernel
def _combine(weights: NDArray[np.float32], lines: NDArray[np.float32]) -> NDArray[np.float32]:
    """`weights @ lines`, summed in a fixed order, which BLAS does not promise."""
    out = np.zeros((lines.shape[0], weights.shape[0], lines.shape[2]), np.float32)
    for plane in range(lines.shape[0]):
        for target in range(weights.shape[0]):
            for source in range(weights.shape[1]):
                weight = weights[target, source]
                if weight != 0:
                    for at in range(lines.shape[2]):
                        out[plane, target, at] += weight * lines[plane, source, at]
    return out


def pool(planes: Planes, down: NDArray[np.float32], across: NDArray[np.float32]) -> Planes:
    """Weighted sums over rows and then columns; the weights are (cell, pixel)."""
    n_planes, height, width, count = planes.shape
    rows = _combine(down, planes.reshape(n_planes, height, -1))
    cells = _combine(across, rows.reshape(-1, width, count))
    return cells.reshape(n_planes, len(down), len(across), count)


def bells(n_cells: int, n_pixels: int, reach: float) -> NDArray[np.float32]:
    """Weights of evenly spread cells. Each falls to zero `reach` cells away, as (1 - d²)³."""
    centres = (np.arange(n_cells) + 0.5) / n_cells
    distance = ((np.arange(n_pixels) + 0.5) / n_pixels - centres[:, None]) * (n_cells / reach)
    weights = np.maximum(1 - distance * distance, 0)
    weights = weights * weights * weights
    return (weights / weights.cumsum(axis=1)[:, -1].max()).astype(np.float32)


@kernel
def edges(images: NDArray[np.float32]) -> Planes:
    """The Sobel gradient, split between the two nearest of the eight `DIRECTIONS`."""
    height, width, count = images.shape
    framed = np.zeros((height + 2, width + 2, count), np.float32)
    for row in range(height):
        for column in range(width):
            for image in range(count):
                framed[row + 1, column + 1, image] = images[row, column, image]
    out = np.empty((8, height, width, count), np.float32)
    slope = np.empty((2, count), np.float32)
    zero, quarter, half = np.float32(0), np.float32(0.25), np.float32(0.5)
    root_two = np.float32(1.4142135)
    for r in range(height):
        for c in range(width):
            for i in range(count):
                falling = framed[r + 2, c + 2, i] - framed[r, c, i]
                rising = framed[r, c + 2, i] - framed[r + 2, c, i]
                east = framed[r + 1, c + 2, i] - framed[r + 1, c, i]
                south = framed[r + 2, c + 1, i] - framed[r, c + 1, i]
                slope[0, i] = half * east + quarter * (falling + rising)
                slope[1, i] = half * south + quarter * (falling - rising)
            for turn in range(4):
                axis = turn & 1
                along_sign = np.float32(1 if turn < 2 else -1)
                aside_sign = np.float32(1 if turn in (0, 3) else -1)
                for i in range(count):
                    along, aside = along_sign * slope[axis, i], aside_sign * slope[1 - axis, i]
                    out[2 * turn, r, c, i] = max(along - abs(aside), zero)
                    out[2 * turn + 1, r, c, i] = root_two * max(min(along, aside), zero)
    return out
