"""Reads a raw table of any dtype and memory order as small feature-major tiles of float64."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from trainer.kernels.transpose import transpose

Result = TypeVar("Result")

_TILE_CELLS = 2**17
_CACHE_LINE = 64


def over_column_groups(
    work: Callable[[slice], Result], X: NDArray[Any], threads: int
) -> list[Result]:
    """Calls `work` on runs of columns, each wide enough to use the cache lines that it loads."""
    n_rows, n_columns = X.shape
    width = max(_CACHE_LINE // X.itemsize, _TILE_CELLS // max(n_rows, 1))
    if X.size < _TILE_CELLS:
        threads = 1
    n_groups = -(-n_columns // (width * threads)) * threads
    width = -(-n_columns // max(n_groups, 1)) or 1
    groups = [slice(at, min(at + width, n_columns)) for at in range(0, n_columns, width)]
    if threads == 1:
        return [work(group) for group in groups]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, groups))


def tiles(X: NDArray[Any]) -> Iterator[tuple[int, NDArray[np.float64]]]:
    """Each run of rows as (column, row), with its first row. The next tile overwrites it."""
    n_rows, n_columns = X.shape
    height = max(_TILE_CELLS // n_columns, 1)
    buffer = np.empty(min(height, n_rows) * n_columns)
    for top in range(0, n_rows, height):
        part = X[top : top + height]
        tile = buffer[: part.size].reshape(n_columns, len(part))
        transpose(part.view(np.uint8) if part.dtype == bool else part, tile)
        yield top, tile
