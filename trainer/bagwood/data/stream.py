"""New data as a stream of numbers, for prediction."""

import os
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from bagwood.data.advice import FOR_NEW_FILES
from bagwood.data.encoder import Encoder
from bagwood.data.marks import Marks
from bagwood.data.matching import match_columns, open_new_data
from bagwood.data.names import find_listed
from bagwood.data.new_styles import for_each_batch
from bagwood.data.opening import open_cube, reading
from bagwood.data.schema import Schema
from bagwood.data.source import ReadOptions
from bagwood.data.styles import Styles
from bagwood.data.unseen import UnseenLevels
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
    table.marks = Marks.of(schema.missing, missing)
    styles = Styles(decimal, date_order, table.commas_likely)
    with reading(table.name):
        positions, _ = match_columns(schema, table)
    carried = find_listed(carry, table.names, "--id")

    def pieces() -> Iterator[tuple[NDArray[Any], pa.Table]]:
        planned = Encoder.plan(table, schema.columns, positions, FOR_NEW_FILES)
        unseen, wanted = UnseenLevels(planned), [*positions, *carried]
        with reading(table.name):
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
