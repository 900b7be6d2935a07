"""Resamples a batch of images.

A batch is float32 (row, column, image), with the background at 0. Loops over its last axis become
vector code with no sum reordered, so an image's result depends on neither its batch nor the CPU.
"""

import numpy as np
from numpy.typing import NDArray

from trainer.kernels.jit import kernel
from trainer.kernels.rng import mix, next_fraction

Batch = NDArray[np.float32]


@kernel
def draw_noise(seed: np.uint64, first: int, out: NDArray[np.float32]) -> None:
    """Fills (value, image) with numbers in [-1, 1], each image from a stream of its own."""
    state = np.empty(1, np.uint64)
    for image in range(out.shape[1]):
        state[0] = mix(seed + mix(np.uint64(first + image)))
        for value in range(out.shape[0]):
            out[value, image] = 2.0 * next_fraction(state) - 1.0


@kernel
def resample(images: Batch, places: NDArray[np.float32]) -> Batch:
    """Reads each image at its `places` (axis, row, column, image), between pixels bilinearly."""
    height, width, count = images.shape
    framed = np.zeros((height + 3, width + 3, count), np.float32)
    for row in range(height):
        for column in range(width):
            for image in range(count):
                framed[row + 1, column + 1, image] = images[row, column, image]
    cells = framed.reshape(-1)
    right, down = np.uint64(count), np.uint64((width + 3) * count)
    zero, one = np.float32(0), np.float32(1)
    out = np.empty(places.shape[1:], np.float32)
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            for image in range(count):
                y = min(max(places[0, row, column, image] + one, zero), np.float32(height + 1))
                x = min(max(places[1, row, column, image] + one, zero), np.float32(width + 1))
                top, left = np.int32(y), np.int32(x)
                y, x = y - np.float32(top), x - np.float32(left)
                at = np.uint64(top) * down + np.uint64(left) * right + np.uint64(image)
                above = cells[at] + x * (cells[at + right] - cells[at])
                below = cells[at + down] + x * (cells[at + down + right] - cells[at + down])
                out[row, column, image] = above + y * (below - above)
    return out
