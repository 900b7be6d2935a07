"""Filters over a batch of images.

A batch is float32 (row, column, image), with the background at 0. Loops over its last axis become
vector code with no sum reordered, so an image's result depends on neither its batch nor the CPU.
"""

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.jit import kernel, subroutine

Images = NDArray[np.float32]
Channels = NDArray[np.float32]
"""(channel, row, column, image)."""

DIRECTIONS = ("e", "se", "s", "sw", "w", "nw", "n", "ne")
"""Which way the ink increases."""


def centres(count: int) -> NDArray[np.float64]:
    """The middles of `count` equal parts of a side, which runs from -0.5 to 0.5."""
    return (np.arange(count) + 0.5) / count - 0.5


def bells(n_cells: int, n_pixels: int, reach: float) -> NDArray[np.float32]:
    """(cell, pixel) weights, each cell's summing to 1. They fall to zero `reach` cells away."""
    distance = (centres(n_pixels) - centres(n_cells)[:, None]) * (n_cells / reach)
    weights = np.maximum(1 - distance * distance, 0)
    weights = weights * weights * weights
    return (weights / weights.cumsum(axis=1)[:, -1:]).astype(np.float32)


@kernel
def _combine(weights: NDArray[np.float32], lines: NDArray[np.float32]) -> NDArray[np.float32]:
    """`weights @ lines`, summed in a fixed order, which BLAS does not promise."""
    out = np.zeros((lines.shape[0], weights.shape[0], lines.shape[2]), np.float32)
    for channel in range(lines.shape[0]):
        for target in range(weights.shape[0]):
            for source in range(weights.shape[1]):
                weight = weights[target, source]
                if weight != 0:
                    for at in range(lines.shape[2]):
                        out[channel, target, at] += weight * lines[channel, source, at]
    return out


def pool(channels: Channels, down: NDArray[np.float32], across: NDArray[np.float32]) -> Channels:
    """Weighted sums over rows and then columns; the weights are (cell, pixel)."""
    n_channels, height, width, count = channels.shape
    rows = _combine(down, channels.reshape(n_channels, height, -1))
    cells = _combine(across, rows.reshape(-1, width, count))
    return cells.reshape(n_channels, len(down), len(across), count)


def total(channels: Channels) -> Images:
    """Adds up the channels."""
    ones = np.ones((1, len(channels)), np.float32)
    return _combine(ones, channels.reshape(1, len(channels), -1)).reshape(channels.shape[1:])


@subroutine
def frame(images: Images) -> Images:
    """Adds a border of background: one pixel above and to the left, two on the other sides."""
    height, width, count = images.shape
    framed = np.zeros((height + 3, width + 3, count), np.float32)
    for row in range(height):
        for column in range(width):
            for image in range(count):
                framed[row + 1, column + 1, image] = images[row, column, image]
    return framed


@kernel
def edges(images: Images) -> Channels:
    """The Sobel gradient, split between the two nearest of the eight `DIRECTIONS`."""
    height, width, count = images.shape
    framed = frame(images)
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


def to_bytes(values: NDArray[np.float32], floor: float = 0.0) -> NDArray[np.uint8]:
    """Turns values between `floor` and 1 into bytes of shape (feature, image)."""
    levels = (values - floor) * (255 / (1 - floor))
    return np.rint(levels.clip(0, 255)).astype(np.uint8).reshape(-1, values.shape[-1])
