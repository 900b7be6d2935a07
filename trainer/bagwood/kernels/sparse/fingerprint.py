"""The hash of `encode/fingerprint.py`, taken apart into that of zeros and what entries add."""

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.jit import inline, kernel
from bagwood.kernels.rng import mix


@inline
def _hash_cell(word: np.uint64, cell: int) -> np.uint64:
    return mix(word + np.uint64(cell + 1) * np.uint64(0x9E3779B97F4A7C15))


@kernel
def hash_zeros(n_cells: int) -> np.uint64:
    """Hashes a table that holds only zeros."""
    total = np.uint64(0)
    for cell in range(n_cells):
        total += _hash_cell(np.uint64(0), cell)
    return total


@kernel
def hash_entries(values: NDArray[np.float64], cells: NDArray[np.int64]) -> np.uint64:
    """Returns what these cells add to the hash, modulo 2**64, by not being zero."""
    bits = values.view(np.uint64)
    total = np.uint64(0)
    for i in range(len(values)):
        if values[i] != 0:
            word = np.uint64(0x7FF8000000000000) if np.isnan(values[i]) else bits[i]
            total += _hash_cell(word, cells[i]) - _hash_cell(np.uint64(0), cells[i])
    return total
