"""Short names for a table's values, by which a run knows its own data."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.encode.fingerprint import hash_cells
from bagwood.kernels.sparse.fingerprint import hash_entries, hash_zeros
from bagwood.sparse import Rows, SparseRows

_TILE_CELLS = 2**17
_MOST_HASHED_ZEROS = 2**31
_HASHED_ZEROS_PER_ENTRY = 64


def fingerprint(X: Rows, threads: int = 1) -> str:
    if isinstance(X, SparseRows):
        return fingerprint_of(X.shape, _hash_sparse(X))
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


def _hash_sparse(X: SparseRows) -> int:
    """The hash of the dense copy, so that either resumes a run. A vast table's omits the zeros."""
    (n_rows, n_columns), n_entries, total = X.shape, 0, 0
    step = max(1, _TILE_CELLS * n_rows // (X.csr.nnz + 1))
    for first in range(0, n_rows, step):
        tile = X[first : first + step].csr.tocoo()
        cells = (first + tile.row.astype(np.int64)) * n_columns + tile.col
        total += int(hash_entries(tile.data.astype(np.float64), cells))
        n_entries += int(np.count_nonzero(tile.data))
    if n_rows * n_columns <= max(_MOST_HASHED_ZEROS, _HASHED_ZEROS_PER_ENTRY * n_entries):
        total += int(hash_zeros(n_rows * n_columns))
    return total


def fingerprint_of(shape: tuple[int, ...], total: int) -> str:
    return hashlib.sha256(f"{shape}:{total % 2**64}".encode()).hexdigest()[:16]
