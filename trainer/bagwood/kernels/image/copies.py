"""Distorts a batch of images at random, to make extra copies for training."""

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.image.filters import Images, edges, total
from bagwood.kernels.image.warp import Maps, unchanged
from bagwood.kernels.jit import kernel
from bagwood.kernels.rng import mix, next_fraction

# The most that each can be, as a share of the side. A copy's own strength, from 0 to 1, scales all.
_SHIFT, _STRETCH, _SHEAR, _TURN, _BEND = 0.075, 0.225, 0.225, 0.3, 0.09
_THICKEN = 0.75
"""Ink added or removed, as a share of the gradient."""
_BUMPS = 3


def distort(images: Images, floor: float, seed: np.uint64, first: int) -> tuple[Images, Maps]:
    """The images with thicker or thinner strokes, and the maps to redraw them through.

    Image `i` gets distortion number `first + i` of the seed. Ink stays between `floor` and 1.
    """
    count = images.shape[2]
    noise = np.empty((9 + 2 * _BUMPS * _BUMPS, count), np.float32)
    _draw_noise(seed, first, noise)
    noise = noise[1:] * np.abs(noise[0])
    shift, stretch, shear, (turn, thicken) = noise[:8].reshape(4, 2, count)

    moves = np.zeros_like(maps := unchanged(count, _BUMPS))
    moves[:, 0, 0] = _SHIFT * shift
    moves[0, 1, 0], moves[1, 0, 1] = _STRETCH * stretch
    moves[0, 0, 1] = _SHEAR * shear[0] + _TURN * turn
    moves[1, 1, 0] = _SHEAR * shear[1] - _TURN * turn
    moves[:, 2:, 2:] = _BEND * noise[8:].reshape(2, _BUMPS, _BUMPS, count)
    if 1 in images.shape[:2]:  # A line of pixels can only move along itself.
        moves[images.shape.index(1)] = 0
    thickened = images + _THICKEN * thicken * total(edges(images))
    return thickened.clip(floor, 1), maps + moves


@kernel
def _draw_noise(seed: np.uint64, first: int, out: NDArray[np.float32]) -> None:
    """Fills (value, image) with numbers from -1 to 1, each image from a stream of its own."""
    state = np.empty(1, np.uint64)
    for image in range(out.shape[1]):
        state[0] = mix(seed + mix(np.uint64(first + image)))
        for value in range(out.shape[0]):
            out[value, image] = 2.0 * next_fraction(state) - 1.0
