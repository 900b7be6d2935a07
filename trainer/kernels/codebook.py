"""From raw rows to an encoded table, at once or chunk by chunk, with the same result.

Chunked: `summarise` each chunk, `merge` the summaries in any order, take `codebook_of` the
result, and `encode` each chunk.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainer.kernels.encode import encode
from trainer.kernels.encoded import Codebook, Encoded
from trainer.kernels.summary import Summary, merge, summarise

__all__ = ["Summary", "codebook_of", "encode", "encode_table", "merge", "summarise"]


def encode_table(X: NDArray[Any], n_levels: NDArray[np.int64], threads: int = 1) -> Encoded:
    return encode(X, codebook_of(summarise(X, 0, len(X), n_levels, threads)), threads)


def codebook_of(summary: Summary) -> Codebook:
    ordered = summary.n_levels == 0
    sizes = np.where(ordered, summary.sizes, summary.n_levels) + 1
    starts = np.concatenate([[0], np.cumsum(sizes)])
    # A level stands for itself, whether or not any row holds it.
    decoded = np.arange(starts[-1], dtype=np.float64) - np.repeat(starts[:-1], sizes)
    listed = np.repeat(ordered, sizes)
    listed[starts[1:] - 1] = False
    decoded[listed] = summary.values[np.repeat(ordered, summary.sizes)]
    decoded[starts[1:] - 1] = np.nan
    return Codebook(
        decoded,
        starts,
        summary.n_levels,
        summary.has_missing,
        summary.overflowed,
        summary.total_rows,
    )
