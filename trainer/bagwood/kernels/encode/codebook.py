"""From raw rows to an encoded table, at once or chunk by chunk, with the same result.

Chunked: `summarise` each chunk, `merge` the summaries in any order, take `codebook_of` the
result, and `encode` each chunk.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.encode.codes import encode
from bagwood.kernels.encode.encoded import Codebook, Encoded
from bagwood.kernels.encode.summary import (
    ValueSummary,
    exact_gaps,
    merge,
    merge_all,
    summarise,
    summarise_groups,
)

__all__ = ["codebook_of", "encode", "encode_table", "merge", "merge_all", "summarise"]


def encode_table(X: NDArray[Any], n_levels: NDArray[np.int64], threads: int = 1) -> Encoded:
    """Encodes a whole table. `n_levels` is each category's count of levels, and 0 for a number."""
    groups = summarise_groups(X, 0, len(X), n_levels, threads)
    return encode(X, codebook_of(*groups), threads)


def codebook_of(*groups: ValueSummary) -> Codebook:
    """Gives a code to each value in the summary of a whole table, or in those of its columns."""
    per_column = ((g.sizes, g.n_levels, g.has_missing, g.overflowed) for g in groups)
    n_values, n_levels, has_missing, overflowed = map(np.concatenate, zip(*per_column, strict=True))
    starts = np.append(0, np.cumsum(np.where(n_levels == 0, n_values, n_levels) + 1))
    decoded, first = np.empty(starts[-1]), 0
    for group in groups:
        own = starts[first : first + len(group.sizes) + 1]
        _list_values(group, decoded[own[0] : own[-1]], own - own[0])
        first += len(group.sizes)
    return Codebook(decoded, starts, n_levels, has_missing, overflowed, groups[0].total_rows)


def _list_values(summary: ValueSummary, out: NDArray[np.float64], starts: NDArray[Any]) -> None:
    ordered = summary.n_levels == 0
    listed = ordered.repeat(np.diff(starts))
    listed[starts[1:] - 1], out[starts[1:] - 1] = False, np.nan
    out[listed] = summary.values if ordered.all() else summary.values[ordered.repeat(summary.sizes)]
    for column in np.flatnonzero(~ordered):  # A level stands for itself, if no row holds it too.
        out[starts[column] : starts[column + 1] - 1] = np.arange(summary.n_levels[column])
    for column in np.flatnonzero(summary.overflowed):
        _end_codes_midway(out[starts[column] : starts[column + 1] - 1])


def _end_codes_midway(values: NDArray[np.float64]) -> None:
    """Moves codes' values into the middle of gaps, since a quantised code's is its threshold."""
    gaps = exact_gaps(values)
    below, above = values[gaps], values[gaps + 1]
    middle = below / 2 + above / 2
    values[gaps] = np.where((below <= middle) & (middle < above), middle, below)
