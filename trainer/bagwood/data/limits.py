"""How large a table may be."""

from bagwood.errors import BagwoodError
from bagwood_cluster.machine import memory_limit

MAX_COLUMNS = 1_000_000
MAX_LINE_BYTES = 64 << 20
"""Room for the most columns, at 64 characters each."""
MAX_CLASSES = 10_000
MAX_LEVELS = 65_000
"""The kernel's own limit, repeated here so that reading a table does not import Numba."""

CHUNK_BYTES = 16 << 20
"""The most that one chunk of a table on disk takes as numbers."""
GATHER_BYTES = 64 << 20
"""A table that can be read in chunks is gathered in memory only up to this size."""


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise BagwoodError(
            f"There are {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Check that the rows are the samples, or leave some columns out."
        )


def check_dense(name: str, n_rows: int, n_columns: int, cell_bytes: int) -> None:
    """A small sparse file can stand for a huge table."""
    if (size := n_rows * n_columns * cell_bytes) > memory_limit() // 2:
        raise BagwoodError(
            f"{name} would take {size / 1e9:,.1f} GB as the dense table that the trees need, at "
            f"{n_rows:,} rows of {n_columns:,} columns. Keep fewer of either."
        )


def check_classes(n_classes: int, target: str) -> None:
    if n_classes > MAX_CLASSES:
        raise BagwoodError(
            f"The target {target!r} has more than {MAX_CLASSES:,} classes, which is the limit. "
            "If it is a quantity, use regression; otherwise merge the rare classes."
        )
