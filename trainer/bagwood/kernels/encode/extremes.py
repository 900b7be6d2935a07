"""Finds the few cells of a long column that may be extremes, which saves sorting it all."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.encode.tiles import tiles
from bagwood.kernels.jit import kernel

_N_RANGES = 4096
"""The ranges between powers of two: one for each sign and exponent of a float64."""


def possible_extremes(X: NDArray[Any], bounds: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Marks, as (column, row), the cells that are not strictly within their column's `bounds`.

    It also marks each that is the least or the greatest so far between two powers of two.
    """
    marks = np.empty(X.shape[::-1], bool)
    so_far = np.tile([np.inf, -np.inf], (X.shape[1], _N_RANGES, 1))
    for first, tile in tiles(X):
        _mark(tile, first, bounds, so_far, marks)
    return marks


@kernel
def _mark(
    tile: NDArray[np.float64],
    first: int,
    bounds: NDArray[np.float64],
    so_far: NDArray[np.float64],
    marks: NDArray[np.bool_],
) -> None:
    for column in range(tile.shape[0]):
        low, high = bounds[column, 0], bounds[column, 1]
        for row in range(tile.shape[1]):
            value = tile[column, row] + 0.0  # Makes -0.0 into 0.0.
            bits = np.float64(value).view(np.uint64)
            # A range holds its lower end, so a negative power of two is in that of smaller sizes.
            own = (bits - (bits >> np.uint64(63))) >> np.uint64(52)
            least, greatest = so_far[column, own, 0], so_far[column, own, 1]
            is_marked = not ((low < value) & (value < high))
            if (value < least) | (value > greatest):
                so_far[column, own, 0] = min(least, value)
                so_far[column, own, 1] = max(greatest, value)
                is_marked = True
            marks[column, np.uint64(first + row)] = is_marked
