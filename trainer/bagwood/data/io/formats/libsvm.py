"""LIBSVM and SVMlight. The column of index 3 is called f3, and is 0 where a row leaves it out."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from bagwood.data.io.failures import reporting_errors
from bagwood.data.io.formats.streams import open_text
from bagwood.data.io.location import FileLocation
from bagwood.data.limits import check_width
from bagwood.data.options import ReadOptions
from bagwood.data.schema import made_up_names
from bagwood.data.source import CellBatch, TableSource
from bagwood.errors import BagwoodError
from bagwood.sparse import SparseRows, stays_sparse


class _NumberedLines(io.RawIOBase):
    """A file for scikit-learn to read, which keeps the number of each line that holds a row."""

    def __init__(self, text: IO[str]) -> None:
        self.text = text
        self.numbers: list[int] = []

    def __iter__(self) -> Iterator[bytes]:
        for number, line in enumerate(self.text, 1):
            if row := line.partition("#")[0].strip():
                self.numbers.append(number)
                yield row.encode()


@dataclass(frozen=True)
class _SparsePart:
    """Some rows of a file. The target is the last column."""

    origin: str
    X: Any
    y: NDArray[np.float64]
    lines: NDArray[np.int64]
    stays_sparse: bool = True

    @property
    def n_rows(self) -> int:
        return len(self.lines)

    def read(self, positions: Sequence[int]) -> CellBatch:
        width = self.X.shape[1]
        block = None
        if min(positions, default=width) < width:
            block = SparseRows(self.X) if self.stays_sparse else self.X.toarray()
        return CellBatch(
            {width: pa.array(self.y, from_pandas=True)}, self.origin, self.lines, block
        )


def open_files(name: str, locations: Sequence[FileLocation], options: ReadOptions) -> TableSource:
    """Together, since no file says how many columns the others have."""
    files = [_read(location, options.encoding) for location in locations]
    if not (filled := [file.X for file in files if file.X.nnz]) and not options.trained:
        raise BagwoodError(f"{name} has no index:value pairs to learn from.")
    least = min((int(X.indices.min()) for X in filled), default=1)
    most = max((int(X.indices.max()) for X in filled), default=0)
    trained = list(options.trained)
    if "target" in trained and options.target:  # The label is a feature, and some index the target.
        trained.append(options.target)
    indices, names = _columns(name, least, most, trained)
    dtype = np.result_type(np.uint8, *(_narrowest(X.data) for X in filled))
    n_rows, n_entries = sum(file.n_rows for file in files), sum(X.nnz for X in filled)
    is_sparse = stays_sparse(n_rows, len(names), n_entries, dtype.itemsize)
    step = n_rows if is_sparse else max(1, options.chunk_bytes // (dtype.itemsize * len(names)))
    parts = []
    for file in files:
        file.X.resize(file.n_rows, indices.stop)
        X = file.X[:, indices.start :].astype(dtype)
        for rows in (slice(start, start + step) for start in range(0, file.n_rows, step)):
            cells = X[rows], file.y[rows], file.lines[rows]
            parts.append(_SparsePart(file.origin, *cells, is_sparse))
    target = options.target if options.trained and options.target else "target"
    several = [f"Read {len(files):,} files in the order of their names."] * (len(files) > 1)
    return TableSource(
        name=name,
        names=[*names, "target" if target in names else target],
        parts=parts,
        dtypes={**dict.fromkeys(range(len(names)), dtype), len(names): np.dtype(np.float64)},
        block_width=len(names),
        is_sparse=is_sparse,
        label="target",
        notes=[*several, f"Read as LIBSVM, with the columns {names[0]} to {names[-1]}."],
    )


def _read(location: FileLocation, encoding: str | None) -> _SparsePart:
    with reporting_errors(location.name), open_text(location, encoding) as text:
        lines, origin = _NumberedLines(text), f"{location.name}, line"
        try:  # As "multilabel", a row may have no label.
            X, labels = load_svmlight_file(lines, zero_based=True, multilabel=True)
        except (ValueError, OverflowError) as error:
            if isinstance(error, UnicodeError | BagwoodError):
                raise
            raise BagwoodError(
                f"{origin} {lines.numbers[-1]} is not a number followed by index:value pairs "
                "with rising indices. Correct that line."
            ) from None
    for line, row in zip(lines.numbers, labels, strict=True):
        if len(row) > 1:
            raise BagwoodError(f"{origin} {line} has several labels, and a model predicts one.")
    y = np.array([row[0] if row else np.nan for row in labels])
    return _SparsePart(origin, sparse.csr_array(X), y, np.array(lines.numbers, np.int64))


def _columns(name: str, least: int, most: int, trained: Sequence[str]) -> tuple[range, list[str]]:
    """Indices that training lacked are ignored, as other columns of any new file are."""
    if trained and list(trained) == made_up_names(len(trained)):
        first = 0 if least == 0 else 1
        if most >= first + len(trained) or (first and most < len(trained)):
            raise BagwoodError(
                f"{name} has the indices {least} to {most}, which do not show how they match the "
                f"model's {len(trained):,} columns. Write the first or last one out, if only as 0."
            )
        return range(first, first + len(trained)), list(trained)
    known = [int(column[1:]) for column in trained if re.fullmatch(r"f\d{1,7}", column)]
    if known:
        first, last = min(known), max(known)
        if (least == 0 < first and most < last) or (first == 0 < least and most == last + 1):
            raise BagwoodError(
                f"{name} has the indices {least} to {most}, and training had {first} to {last}. "
                "One file counts from 0 and the other from 1. Write them alike."
            )
    else:
        first, last = min(least, 1), max(most, 1)
    check_width(last + 1 - first, is_sparse=True)
    return range(first, last + 1), [f"f{index}" for index in range(first, last + 1)]


def _narrowest(values: NDArray[np.float64]) -> type:
    with np.errstate(invalid="ignore", over="ignore"):
        exact = (d for d in (np.uint8, np.float32) if np.array_equal(values.astype(d), values))
        return next(exact, np.float64)
