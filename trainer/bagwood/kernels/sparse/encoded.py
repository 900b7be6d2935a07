"""A sparse training table as codes. Its codebook is the very one that its dense copy would get."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.errors import BagwoodError
from bagwood.kernels.encode.codebook import encode_table
from bagwood.kernels.encode.encoded import MAX_VALUES, Codebook
from bagwood.sparse import SparseRows

_TILE_CELLS = 2**21
_DECODED_ENTRIES = 2**18


@dataclass(frozen=True, eq=False)
class SparseEncoded:
    """The codes of the non-zero cells, feature by feature. It takes the place of an `Encoded`."""

    codebook: Codebook
    starts: NDArray[np.int64]
    """Feature `j` owns the entries from `starts[j]` to `starts[j + 1]`."""
    rows: NDArray[np.int32]
    """Each entry's row. They ascend within a feature."""
    codes: NDArray[np.uint16]
    zero_codes: NDArray[np.uint16]
    """For each feature, the code of all the cells that are not listed."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Each worker makes its own `by_row`, which is quicker than receiving it."""
        return SparseEncoded, (self.codebook, self.starts, self.rows, self.codes, self.zero_codes)

    @property
    def n_rows(self) -> int:
        return self.codebook.n_rows

    @property
    def n_features(self) -> int:
        return self.codebook.n_features

    @property
    def nbytes(self) -> int:
        arrays = self.codebook, self.starts, self.rows, self.codes, self.zero_codes
        return sum(each.nbytes for each in arrays)

    @property
    def by_row_bytes(self) -> int:
        return self.rows.nbytes + self.codes.nbytes + 12 * self.n_rows

    @cached_property
    def by_row(self) -> Any:
        """The same codes as a SciPy `csr_array`."""
        from scipy import sparse

        # With 64-bit starts, SciPy would widen the rows and the columns too.
        starts = self.starts.astype(np.int32 if len(self.rows) < 2**31 else np.int64)
        shape = self.n_rows, self.n_features
        return sparse.csc_array((self.codes, self.rows, starts), shape).tocsr()

    def decoded(self, rows: NDArray[np.uint32]) -> SparseRows:
        """Returns values for these rows, which every tree sends the way of their raw values."""
        codes, book = self.by_row[rows], self.codebook
        return SparseRows(codes).with_values(book.decoded[book.starts[codes.indices] + codes.data])

    def decoded_tiles(self, rows: NDArray[np.uint32]) -> Iterator[SparseRows]:
        """As `decoded`, a few rows at a time. There is always at least one tile."""
        n_entries = len(rows) * len(self.codes) // self.n_rows
        return map(self.decoded, np.array_split(rows, n_entries // _DECODED_ENTRIES + 1))


def encode_sparse(X: SparseRows, n_levels: NDArray[np.int64], threads: int = 1) -> SparseEncoded:
    """Encodes a table in time and memory that follow its non-zero cells.

    A column's codes depend only on which values it holds. So columns of like length are closed up
    into short dense tiles, in which a few zeros remain, and the dense encoder does the work.
    """
    if place := X.first_infinity():
        raise BagwoodError(
            f"Column {place[1]} holds infinity; "
            "replace it with a finite number, or with NaN if it is missing."
        )
    csc, n_rows = X.csr.tocsc(), len(X)
    starts, codes = csc.indptr.astype(np.int64), np.empty(csc.nnz, np.uint16)
    lengths, books = np.diff(starts), []
    for features, height in _tiles(lengths, n_rows):
        entries = _runs(starts[features], lengths[features])
        tops = np.arange(len(features)) * height
        cells = _runs(tops, lengths[features])
        if height == n_rows:
            cells = tops.repeat(lengths[features]) + csc.indices[entries]
        tile = np.zeros((len(features), height), X.dtype)
        tile.ravel()[cells] = csc.data[entries]
        table = encode_table(tile.T, n_levels[features], threads)
        coded = np.empty(tile.shape, np.uint16)
        coded[table.codebook.is_wide], coded[~table.codebook.is_wide] = table.wide, table.narrow
        codes[entries] = coded.ravel()[cells]
        books.append((features, table.codebook))
    book = _joined(books, n_levels, n_rows)
    zero_codes = np.add.reduceat(book.decoded < 0, book.starts[:-1], dtype=np.uint16)
    return SparseEncoded(book, starts, csc.indices.astype(np.int32, copy=False), codes, zero_codes)


def _tiles(lengths: NDArray[np.int64], n_rows: int) -> Iterator[tuple[NDArray[np.int64], int]]:
    """Groups of features, each with a height that has room for their entries and one zero.

    A column that may have more values than codes keeps all its rows, since their places decide
    which values get a code.
    """
    steps = 1 << np.maximum(np.frexp(lengths)[1] - 3, 0).astype(np.int64)
    heights = (lengths // steps + 1) * steps
    heights[heights > min(MAX_VALUES, n_rows)] = n_rows
    for height in np.unique(heights).tolist():
        features, width = np.flatnonzero(heights == height), max(_TILE_CELLS // height, 1)
        for first in range(0, len(features), width):
            yield features[first : first + width], height


def _runs(firsts: NDArray[np.int64], lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """The `length` integers from each `first` on, end to end."""
    return np.repeat(firsts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def _joined(
    books: list[tuple[NDArray[np.int64], Codebook]], n_levels: NDArray[np.int64], n_rows: int
) -> Codebook:
    """One codebook from those of groups of features."""
    sizes = np.empty(len(n_levels), np.int64)
    has_missing, quantised = np.empty((2, len(n_levels)), bool)
    for features, book in books:
        sizes[features] = np.diff(book.starts)
        has_missing[features], quantised[features] = book.has_missing, book.quantised
    starts = np.concatenate([[0], np.cumsum(sizes)])
    decoded = np.empty(starts[-1])
    for features, book in books:
        decoded[_runs(starts[features], sizes[features])] = book.decoded
    return Codebook(decoded, starts, n_levels, has_missing, quantised, n_rows)
