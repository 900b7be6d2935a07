"""New data as a stream of numbers, for prediction."""

import os
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from bagwood.data.encode.advice import FOR_NEW_FILES
from bagwood.data.encode.encoder import Encoder, UnseenLevels
from bagwood.data.encode.matching import match_columns
from bagwood.data.encode.new_styles import for_each_batch
from bagwood.data.io.failures import reporting_errors
from bagwood.data.io.opening import open_cube, open_new_data
from bagwood.data.names import find_listed
from bagwood.data.parse.missing import MissingMarks
from bagwood.data.parse.styles import StyleOptions
from bagwood.data.schema import Schema
from bagwood.data.source import ReadOptions
from bagwood.errors import BagwoodError

__all__ = ["open_cube", "stream_table"]


def stream_table(
    source: str | os.PathLike[str],
    schema: Schema,
    *,
    carry: Sequence[str] = (),
    batch_rows: int = 65_536,
    date_order: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    missing: Sequence[str] = (),
    tell: Callable[[str], object] = str,
) -> Iterator[tuple[NDArray[Any], pa.Table]]:
    """Every data row, in order and at most `batch_rows` at a time, with the `carry` columns.

    A missing column, or a bad cell in the first rows, is reported by this call itself.
    `missing` adds to the model's marks. `tell` is given each line that the user should see.
    """
    if batch_rows < 1:
        raise BagwoodError(f"A batch needs at least one row, not {batch_rows}.")
    options = ReadOptions(header, sheet, encoding)
    table = open_new_data(os.fspath(source), schema, options)
    table.marks = MissingMarks.of(schema.missing, missing)
    styles = StyleOptions(decimal, date_order, table.commas_likely)
    with reporting_errors(table.name):
        positions, _ = match_columns(schema, table)
    carried = find_listed(carry, table.names, "--id")

    def pieces() -> Iterator[tuple[NDArray[Any], pa.Table]]:
        planned = Encoder.plan(table, schema.columns, positions, FOR_NEW_FILES)
        unseen, wanted = UnseenLevels(planned), [*positions, *carried]
        with reporting_errors(table.name):
            for encoder, batch in for_each_batch(planned, table, wanted, styles, tell):
                X = encoder.encode(batch)
                unseen.add(batch)
                beside = pa.table({table.names[p]: batch.column(p) for p in carried})
                for start in range(0, len(X), batch_rows):
                    yield X[start : start + batch_rows], beside[start : start + batch_rows]
        for line in unseen.warnings():
            tell(f"Warning: {line}")

    stream = pieces()
    if (first := next(stream, None)) is None:
        raise BagwoodError(f"{table.name} has no data rows.")
    return chain([first], stream)
