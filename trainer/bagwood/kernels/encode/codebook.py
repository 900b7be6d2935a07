"""From raw rows to an encoded table, at once or chunk by chunk, with the same result.

Chunked: `summarise` each chunk, `merge` the summaries in any order, take `codebook_of` the
result, and `encode` each chunk.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.encode.codes import encode
from bagwood.kernels.encode.encoded import Codebook, Encoded
from bagwood.kernels.encode.summary import ValueSummary, exact_gaps, merge, merge_all, summarise

__all__ = ["codebook_of", "encode", "encode_table", "merge", "merge_all", "summarise"]


def encode_table(X: NDArray[Any], n_levels: NDArray[np.int64], threads: int = 1) -> Encoded:
    """Encodes a whole table. `n_levels` is each category's count of levels, and 0 for a number."""
    return encode(X, codebook_of(summarise(X, 0, len(X), n_levels, threads)), threads)


def codebook_of(summary: ValueSummary) -> Codebook:
    """Gives a code to each value in the summary of a whole table."""
    ordered = summary.n_levels == 0
    sizes = np.where(ordered, summary.sizes, summary.n_levels) + 1
    starts = np.concatenate([[0], np.cumsum(sizes)])
    decoded = np.full(starts[-1], np.nan)
    listed = ordered.repeat(sizes)
    listed[starts[1:] - 1] = False
    decoded[listed] = (
        summary.values if ordered.all() else summary.values[ordered.repeat(summary.sizes)]
    )
    for column in np.flatnonzero(~ordered):  # A level stands for itself, if no row holds it too.
        decoded[starts[column] : starts[column + 1] - 1] = np.arange(summary.n_levels[column])
    for column in np.flatnonzero(summary.overflowed):
        _end_codes_midway(decoded[starts[column] : starts[column + 1] - 1])
    return Codebook(
        decoded,
        starts,
        summary.n_levels,
        summary.has_missing,
        summary.overflowed,
        summary.total_rows,
    )


def _end_codes_midway(values: NDArray[np.float64]) -> None:
    """Moves codes' values into the middle of gaps, since a quantised code's is its threshold."""
    gaps = exact_gaps(values)
    below, above = values[gaps], values[gaps + 1]
    middle = below / 2 + above / 2
    values[gaps] = np.where((below <= middle) & (middle < above), middle, below)
