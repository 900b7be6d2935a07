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

_MOST_CODES = 2**16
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
    """They do not if most values differ, since training holds each distinct one, at times twice."""
    n_rows, n_columns = table.shape
    most_codes = min(n_rows, _MOST_CODES)
    if size > 2 * 8 * n_columns * most_codes:
        return True
    n_values = _likely_distinct(table.loaders[int(np.diff(table.starts).argmax())](), n_rows)
    return bool(size > 2 * 8 * np.minimum(n_values, most_codes).sum())


def _likely_distinct(chunk: NDArray[Any], n_rows: int) -> NDArray[np.float64]:
    """For each column of the whole table. The fewer its values, the more of a chunk's repeat."""
    ordered = np.sort(chunk, axis=0)
    n_present = np.count_nonzero(ordered == ordered, axis=0)
    n_repeats = np.count_nonzero(ordered[1:] == ordered[:-1], axis=0)
    return np.minimum(n_present**2 / (2 * n_repeats + 2), n_rows * n_present / max(len(chunk), 1))
