"""Reads a file to predict as a stream of matrices."""

import os
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa

from bagwood.data.encode.advice import FOR_NEW_FILES
from bagwood.data.encode.encoder import Encoder, UnseenLevels
from bagwood.data.encode.matching import match_columns
from bagwood.data.encode.new_styles import styled_batches
from bagwood.data.io.failures import reporting_errors
from bagwood.data.io.opening import open_new_data
from bagwood.data.names import find_listed
from bagwood.data.options import ReadOptions
from bagwood.data.schema import Schema
from bagwood.errors import BagwoodError
from bagwood.sparse import Rows


def stream_table(
    data: str | os.PathLike[str],
    schema: Schema,
    *,
    carry: Sequence[str] = (),
    batch_rows: int = 65_536,
    tell: Callable[[str], object] = str,
    **given: Any,
) -> Iterator[tuple[Rows, pa.Table]]:
    """Reads every row of a file as numbers, in order and in bounded memory.

    A missing column, or a bad cell in the first rows, is reported by this call itself.

    Parameters
    ----------
    data : str or path
        A file, a folder, a glob, a URL or the name of a public data set.
    schema : Schema
        The model's schema.
    carry : sequence of str
        Columns to hand back beside each matrix, as they were written.
    batch_rows : int
        The most rows in one matrix.
    tell : callable
        Is given each line that the user should see.
    **given
        The fields of `ReadOptions`. `missing` adds to the model's marks.
    """
    if batch_rows < 1:
        raise BagwoodError(f"A batch needs at least one row, not {batch_rows}.")
    source = open_new_data(os.fspath(data), schema, ReadOptions(**given))

    def pieces() -> Iterator[tuple[Rows, pa.Table]]:
        with reporting_errors(source.name):
            positions, _ = match_columns(schema, source)
            carried = find_listed(carry, source.names, "--id")
            planned = Encoder.plan(source, schema.columns, positions, FOR_NEW_FILES)
            unseen = UnseenLevels(planned)
            for encoder, batch in styled_batches(planned, source, [*positions, *carried], tell):
                X = encoder.encode(batch)
                unseen.add(batch)
                beside = pa.table({source.names[p]: batch.column(p) for p in carried})
                for start in range(0, len(X), batch_rows):
                    yield X[start : start + batch_rows], beside[start : start + batch_rows]
        for line in unseen.warnings():
            tell(f"Warning: {line}")

    stream = pieces()
    if (first := next(stream, None)) is None:
        raise BagwoodError(f"{source.name} has no data rows.")
    return chain([first], stream)
