"""How large a table may be."""

from bagwood.errors import BagwoodError

MAX_COLUMNS = 1_000_000
MAX_LINE_BYTES = 64 << 20
"""Room for the most columns, at 64 characters each."""
MAX_SPARSE_COLUMNS = 5_000_000
MAX_CLASSES = 10_000
MAX_LEVELS = 65_000
"""The kernel's own limit, repeated here so that reading a table does not import Numba."""

CHUNK_BYTES = 16 << 20
"""The most that one chunk of a table on disk takes as numbers."""
GATHER_BYTES = 64 << 20
"""A larger table is read in chunks, if it can be, and if that saves memory."""


def check_width(n_columns: int, is_sparse: bool = False) -> None:
    if n_columns > (limit := MAX_SPARSE_COLUMNS if is_sparse else MAX_COLUMNS):
        raise BagwoodError(
            f"There are {n_columns:,} columns, and the limit is {limit:,}. "
            "Check that the rows are the samples, or leave some columns out."
        )


def check_classes(n_classes: int, target: str) -> None:
    if n_classes > MAX_CLASSES:
        raise BagwoodError(
            f"The target {target!r} has more than {MAX_CLASSES:,} classes, which is the limit. "
            "If it is a quantity, use regression; otherwise merge the rare classes."
        )
