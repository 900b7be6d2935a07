"""Reads a raw table of any dtype and memory order as small feature-major tiles."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bagwood.kernels.simd.transpose import transpose

Result = TypeVar("Result")

_TILE_BYTES = 2**20
_CACHE_LINE = 64


def over_column_groups(
    work: Callable[[slice], Result], X: NDArray[Any], threads: int
) -> list[Result]:
    """Calls `work` on runs of columns, each wide enough to use the cache lines that it loads."""
    n_rows, n_columns = X.shape
    cell_bytes = 1 if X.itemsize == 1 else 8
    width = max(_CACHE_LINE // X.itemsize, _TILE_BYTES // (cell_bytes * max(n_rows, 256)))
    if X.size * cell_bytes < _TILE_BYTES:
        threads = 1
    n_groups = -(-n_columns // (width * threads)) * threads
    width = -(-n_columns // max(n_groups, 1)) or 1
    groups = [slice(at, min(at + width, n_columns)) for at in range(0, n_columns, width)]
    if threads == 1:
        return [work(group) for group in groups]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, groups))


def tiles(X: NDArray[Any], dtype: DTypeLike = np.float64) -> Iterator[tuple[int, NDArray[Any]]]:
    """Each run of rows as (column, row), with its first row. The next tile overwrites it."""
    n_rows, n_columns = X.shape
    height = max(_TILE_BYTES // (np.dtype(dtype).itemsize * n_columns), 1)
    buffer = np.empty(min(height, n_rows) * n_columns, dtype)
    for top in range(0, n_rows, height):
        part = X[top : top + height]
        tile = buffer[: part.size].reshape(n_columns, len(part))
        transpose(part, tile)
        yield top, tile
