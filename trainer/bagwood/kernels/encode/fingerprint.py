"""A hash of a table's values that is the same for any dtype and any chunking."""

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.jit import kernel
from bagwood.kernels.rng import mix


@kernel
def hash_cells(values: NDArray[np.float64], first_cell: int) -> np.uint64:
    """Hashes a run of cells. The hashes of chunks add up, modulo 2**64, to that of the table."""
    total = np.uint64(0)
    for i in range(len(values)):
        word = np.float64(values[i]).view(np.uint64)
        if values[i] == 0:
            word = np.uint64(0)
        elif np.isnan(values[i]):
            word = np.uint64(0x7FF8000000000000)
        total += mix(word + np.uint64(first_cell + i + 1) * np.uint64(0x9E3779B97F4A7C15))
    return total
