"""The loops of an additive model, whose table has a line of scores for each column's bins."""

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.boost.answers import Floats
from bagwood.kernels.jit import kernel


@kernel
def sum_by_bin(bins: NDArray[np.uint32], values: Floats, sums: Floats) -> None:
    """Adds each row's `values` to the sums of all its `bins`, which are (row, column)."""
    for row in range(bins.shape[0]):
        for column in range(bins.shape[1]):
            at = bins[row, column]
            for k in range(values.shape[1]):
                sums[at, k] += values[row, k]


@kernel
def add_by_row(bins: NDArray[np.uint32], table: Floats, scores: Floats) -> None:
    """Adds to each row's scores those of all its bins."""
    for row in range(bins.shape[0]):
        for column in range(bins.shape[1]):
            at = bins[row, column]
            for k in range(table.shape[1]):
                scores[row, k] += table[at, k]


@kernel
def smooth(
    starts: NDArray[np.int64],
    shares: Floats,
    line: Floats,
    steps: Floats,
    own: Floats,
    sums: Floats,
    out: Floats,
) -> None:
    """Multiplies `sums` (bin, score) by the covariance that is expected of the table's lines.

    A column's curve is a multiple of `line`, plus a random walk whose `steps` have these variances,
    plus an effect of variance `own` in each bin. Its mean is zero under the rows' `shares`, which
    have the shape of `sums`.
    """
    for column in range(len(starts) - 1):
        first, end = starts[column], starts[column + 1]
        for k in range(sums.shape[1]):
            total = slope = centre = walk = mean = 0.0
            for at in range(first, end):
                total += sums[at, k]
                slope += line[at] * sums[at, k]
                centre += line[at] * shares[at, k]
            slope -= centre * total
            beyond = 0.0  # The centred sums from this bin on.
            for at in range(first, end):
                centred = sums[at, k] - shares[at, k] * total
                walk += steps[at] * beyond
                beyond -= centred
                out[at, k] = slope * line[at] + walk + own[at] * centred
                mean += shares[at, k] * out[at, k]
            for at in range(first, end):
                out[at, k] -= mean
