"""Short names for a table's values, by which a run knows its own data."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.encode.fingerprint import hash_cells
from bagwood_cluster.tasks import Batch, TaskCall
from bagwood_cluster.threads import ThreadRunner

_TILE_CELLS = 2**17


def fingerprint(X: NDArray[Any], threads: int = 1) -> str:
    step = -(-len(X) // threads) or 1
    parts = [
        Batch(TaskCall("hash", row, _hash_part, (row, step))) for row in range(0, len(X), step)
    ]
    runner = ThreadRunner(threads)
    with runner.share(X) as shared:
        return fingerprint_of(X.shape, sum(total for _, total in runner.run(shared, parts)))


def _hash_part(X: NDArray[Any], first_row: int, n_rows: int) -> int:
    return hash_rows(X[first_row : first_row + n_rows], first_row)


def hash_rows(X: NDArray[Any], first_row: int) -> int:
    """Widens a tile at a time, never the table."""
    n_columns, total = X[:1].size, 0
    step = max(1, _TILE_CELLS // max(1, n_columns))
    for row in range(0, len(X), step):
        tile = np.require(X[row : row + step], np.float64, ("C", "W")).reshape(-1)
        total += int(hash_cells(tile, (first_row + row) * n_columns))
    return total


def fingerprint_of(shape: tuple[int, ...], total: int) -> str:
    return hashlib.sha256(f"{shape}:{total % 2**64}".encode()).hexdigest()[:16]
