"""Gathers a table's encoded rows in memory, or leaves a large one to be read in chunks."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.data.dataset import ChunkedMatrix
from bagwood.data.encode.encoder import Encoder
from bagwood.data.source import TableSource
from bagwood.sparse import Rows, SparseRows

_MOST_VALUES = 2**16
"""About the most that training holds of one column."""
_BYTES_PER_VALUE = 16
"""Eight in the codebook, and as many again while that is made."""
_MOST_TIMES_THE_LIMIT = 16


def matrix_of(source: TableSource, encoder: Encoder, gather_bytes: int) -> Rows | ChunkedMatrix:
    loaders: list[Any] = [partial(encoder.load, part) for part in source.parts]
    starts = np.cumsum([0, *(part.n_rows for part in source.parts)]).tolist()
    shape = starts[-1], len(encoder.positions)
    size = shape[0] * shape[1] * encoder.dtype.itemsize
    if source.portable and size > gather_bytes:
        chunked = ChunkedMatrix(loaders, starts, shape[1])
        if size > _MOST_TIMES_THE_LIMIT * gather_bytes or _chunks_save_memory(chunked, size):
            return chunked
    if len(loaders) == 1:
        return loaders[0]()
    if source.is_sparse and 0 not in source.marks.numbers:
        return SparseRows.stacked([loader() for loader in loaders])
    X = np.empty(shape, encoder.dtype)
    for loader, (start, stop) in zip(loaders, pairwise(starts), strict=True):
        X[start:stop] = loader()
    return X


def _chunks_save_memory(table: ChunkedMatrix, size: int) -> bool:
    """They do not if many values differ, since training holds each distinct one anyway."""
    n_rows, n_columns = table.shape
    most_values = min(n_rows, _MOST_VALUES)
    if size > _BYTES_PER_VALUE * n_columns * most_values:
        return True
    # Two that lie apart, since a table may list the same things again for each date.
    sample = np.concatenate([table.loaders[i]() for i in {0, len(table.loaders) // 2}])
    n_values = np.minimum(_likely_distinct(sample, n_rows), most_values).sum()
    return bool(size > _BYTES_PER_VALUE * n_values)


def _likely_distinct(sample: NDArray[Any], n_rows: int) -> NDArray[np.float64]:
    """For each column of the whole table. Among `k` values, `n` draws repeat about n²/2k times."""
    ordered = np.sort(sample, axis=0)
    n_present = np.count_nonzero(ordered == ordered, axis=0)
    n_repeats = np.count_nonzero(ordered[1:] == ordered[:-1], axis=0)
    return np.minimum(n_present**2 / (2 * n_repeats + 2), n_rows * n_present / max(len(sample), 1))
