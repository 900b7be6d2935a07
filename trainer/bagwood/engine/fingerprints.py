"""Short names for a table's values, by which a run knows its own data."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.encode.fingerprint import hash_cells

_TILE_CELLS = 2**17


def fingerprint(X: NDArray[Any], threads: int = 1) -> str:
    step = -(-len(X) // threads) or 1
    with ThreadPoolExecutor(threads) as pool:
        hashes = pool.map(lambda row: hash_rows(X[row : row + step], row), range(0, len(X), step))
        return fingerprint_of(X.shape, sum(hashes))


def hash_rows(X: NDArray[Any], first_row: int) -> int:
    """Hashes rows as float64, converting a few at a time and never the whole table."""
    n_columns, total = X[:1].size, 0
    step = max(1, _TILE_CELLS // max(1, n_columns))
    for row in range(0, len(X), step):
        tile = np.require(X[row : row + step], np.float64, ("C", "W")).reshape(-1)
        total += int(hash_cells(tile, (first_row + row) * n_columns))
    return total


def fingerprint_of(shape: tuple[int, ...], total: int) -> str:
    return hashlib.sha256(f"{shape}:{total % 2**64}".encode()).hexdigest()[:16]
