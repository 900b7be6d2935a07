"""Raw rows that are mostly zeros, and the rule for when they are better made dense.

SciPy is imported only once there is a sparse matrix, so that a dense fit does not pay for it.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bagwood.errors import BagwoodError
from bagwood_cluster.machine import memory_limit

SMALL_CELLS = 2**18
"""A table of this many cells is made dense however empty it is, which saves a compilation."""
FAIRLY_FULL = 0.1
"""The share of non-zero cells from which the dense kernel is the quicker one."""
_MEMORY_SHARE = 4


@dataclass(frozen=True, eq=False)
class SparseRows:
    """A sparse table that can be measured and sliced as an array is.

    `np.asarray` makes it dense, or refuses if there is no room. Code that walks a table in tiles,
    with `np.asarray(X[first:end])`, therefore works for both kinds.
    """

    csr: Any
    """A SciPy `csr_array` that lists no cell twice. It may share the caller's memory."""
    ndim = 2

    @classmethod
    def of(cls, X: Any) -> "SparseRows":
        """Takes any SciPy matrix of two dimensions and real values, and leaves it as it is."""
        from scipy import sparse

        try:
            if X.format in ("csr", "csc"):
                # Our own wrapper, since checking changes one, and its flags may be out of date.
                kind = sparse.csr_array if X.format == "csr" else sparse.csc_array
                X = kind((X.data, X.indices, X.indptr), shape=X.shape)
                X.check_format()
            else:
                X = sparse.coo_array(X)
        except ValueError as error:
            raise BagwoodError(f"X is not a sound sparse matrix: {error}.") from None
        csr = X.tocsr() if X.format != "coo" and X.has_canonical_format else _summed(X.tocoo())
        if not csr.data.all():
            csr = csr.copy()
            csr.eliminate_zeros()
        return cls(csr)

    @classmethod
    def stacked(cls, parts: Sequence["SparseRows"]) -> "SparseRows":
        from scipy import sparse

        return cls(sparse.vstack([part.csr for part in parts], "csr"))

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.csr.shape[0]), int(self.csr.shape[1])

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.csr.dtype)

    @property
    def nbytes(self) -> int:
        return int(self.csr.data.nbytes + self.csr.indices.nbytes + self.csr.indptr.nbytes)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        """Some rows, or some rows and columns. A single column is given as a dense array."""
        if isinstance(index, tuple) and isinstance(index[1], int | np.integer):
            return self.csr[index[0], index[1] : index[1] + 1].toarray()[:, 0]
        return SparseRows(self.csr[index])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        check_dense("The sparse table", *self.shape, np.dtype(dtype or self.dtype).itemsize)
        return np.asarray(self.csr.astype(dtype or self.dtype, copy=False).toarray())

    def with_values(self, values: NDArray[Any]) -> "SparseRows":
        """The same cells with other values, which are in the order of `csr.data`."""
        csr = self.csr
        return SparseRows(type(csr)((values, csr.indices, csr.indptr), shape=csr.shape))

    def first_infinity(self) -> tuple[int, int] | None:
        """Its row and column, if there is one."""
        if not (infinite := np.isinf(self.csr.data)).any():
            return None
        entry = infinite.argmax()
        return int(self.csr.indptr.searchsorted(entry, "right")) - 1, int(self.csr.indices[entry])

    def dense_if_quicker(self) -> "Rows":
        if stays_sparse(*self.shape, self.csr.nnz, self.dtype.itemsize):
            return self
        return np.asarray(self)


Rows = NDArray[Any] | SparseRows
"""(row, column) of any real dtype. NaN is missing, and a category is the index of its level."""


def is_scipy(X: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(X)


def contiguous(X: Rows) -> Rows:
    """Lays out dense rows as the routers read them, once for all trees."""
    return X if isinstance(X, SparseRows) else np.ascontiguousarray(X)


def stays_sparse(n_rows: int, n_columns: int, n_entries: int, cell_bytes: int) -> bool:
    """The trees are the same either way, so this only chooses what is quick and fits."""
    cells = n_rows * n_columns
    if cells <= SMALL_CELLS:
        return False
    return n_entries < FAIRLY_FULL * cells or cells * cell_bytes > memory_limit() // _MEMORY_SHARE


def check_dense(name: str, n_rows: int, n_columns: int, cell_bytes: int) -> None:
    """A small sparse matrix can stand for a huge table."""
    if (size := n_rows * n_columns * cell_bytes) > memory_limit() // 2:
        raise BagwoodError(
            f"{name} would take {size / 1e9:,.1f} GB as the dense table that is needed here, at "
            f"{n_rows:,} rows of {n_columns:,} columns. Keep fewer of either. A SciPy matrix or a "
            "LIBSVM file stays sparse in an ensemble of deep trees, unless 0 means missing."
        )


def _summed(coo: Any) -> Any:
    """Adds up repeated cells in the order that they are listed in, as `toarray` does.

    SciPy's own conversion sorts them into any order, which can change the last bit of a sum.
    """
    from scipy import sparse

    listed = sparse.csr_array(
        (coo.data, (coo.row, np.arange(coo.nnz))), (coo.shape[0], coo.nnz + 1)
    )
    csr = sparse.csr_array((listed.data, coo.col[listed.indices], listed.indptr), coo.shape)
    csr = csr.tocsc().tocsr()  # This sorts each row's cells, and keeps equal ones in order.
    csr.sum_duplicates()
    return csr
