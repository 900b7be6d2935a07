"""NumPy arrays and pandas frames as sources, and their columns as a schema."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bagwood.data.advice import FOR_ARRAYS, explain
from bagwood.data.answers import unmasked
from bagwood.data.categories import Spelling
from bagwood.data.cells import BadCell, as_text
from bagwood.data.encoder import check_flat
from bagwood.data.names import distinct_names
from bagwood.data.schema import Column, NumberColumns, Schema, made_up_names
from bagwood.data.source import Batch, HeldPart, Source
from bagwood.data.styles import Styles
from bagwood.data.survey import check_levels, settle, survey
from bagwood.data.tally import Tally
from bagwood.errors import BagwoodError


class CellTypeError(BagwoodError, TypeError):
    """scikit-learn's conventions ask for a TypeError here."""


def to_arrow(values: Any, quantity: bool = False) -> pa.Array:
    """One column of any dtype. Values of mixed types become text.

    In a `quantity`, a float among text is written so that no decimal mark can misread it.
    """
    if getattr(values.dtype, "kind", "") == "c":
        raise BagwoodError("Complex data not supported. Give the two parts as two columns.")
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.to_timestamp()
    elif isinstance(values.dtype, pd.SparseDtype):
        values = values.to_numpy()
    elif isinstance(values.dtype, pd.CategoricalDtype):
        levels = to_arrow(values.cat.categories.to_series())
        codes = values.cat.codes.to_numpy()
        indices = pa.array(codes, mask=codes < 0)
        return pa.DictionaryArray.from_arrays(indices, as_text(levels), ordered=values.cat.ordered)
    elif isinstance(values.dtype, pd.IntervalDtype) or values.dtype.kind == "T":
        values = values.astype(object)
    try:
        cells = pa.array(values, from_pandas=True)
        # Arrow takes the first value's type, which would cut the times from later ones.
        cut = pa.types.is_date(cells.type) and any(isinstance(v, datetime) for v in values)
        if not (cut or isinstance(cells.type, pa.BaseExtensionType)):
            return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    for value in values:
        if isinstance(value, dict | list | set | np.ndarray):
            raise CellTypeError(
                f"A cell holds a {type(value).__name__}, but each argument must be a string or a "
                "real number, a date or a missing value."
            )
    absent = np.asarray(pd.isna(values))
    return pa.array([_text(value, quantity) for value in values], pa.string(), mask=absent)


def _text(value: Any, quantity: bool) -> str:
    if not isinstance(value, float | np.floating):
        return str(value)
    if value.is_integer():
        return str(int(value))
    return f"{value:.17e}" if quantity else str(value)


def frame_names(frame: pd.DataFrame) -> tuple[list[str], bool]:
    """The names, and whether they are real ones. pandas' own 0, 1, 2 and so on are not."""
    labels = frame.columns.tolist()
    if labels == list(range(len(labels))):
        return made_up_names(len(labels)), False
    return distinct_names(map(str, labels)), True


def numeric_dtypes(dtypes: Iterable[Any]) -> dict[int, np.dtype[Any]]:
    found = {}
    for position, dtype in enumerate(dtypes):
        if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
            found[position] = np.dtype(np.float32) if dtype == np.float16 else dtype
        elif getattr(dtype, "kind", "O") in "iuf":  # A nullable type.
            found[position] = np.dtype(np.float64)
    return found


class _LazyColumns(dict[int, pa.Array]):
    """Converts a column when it is asked for, so that those not needed may hold anything."""

    def __init__(self, get: Callable[[int], Any], width: int) -> None:
        self._get, self._width = get, width
        self.quantities: set[int] = set()

    def __contains__(self, position: object) -> bool:
        return position in range(self._width)

    def __missing__(self, position: int) -> pa.Array:
        return self.setdefault(position, to_arrow(self._get(position), position in self.quantities))


def frame_source(X: Any, first_row: int = 0) -> Source:
    """`X` is a DataFrame or a two-dimensional array."""
    n_rows, width = X.shape
    if isinstance(X, pd.DataFrame):
        (names, named), dtypes = frame_names(X), numeric_dtypes(X.dtypes)
        columns = _LazyColumns(lambda position: X.iloc[:, position], width)
        plain = width == len(dtypes) and all(isinstance(d, np.dtype) for d in set(X.dtypes))
        block = X.to_numpy() if plain else None
    else:
        X = unmasked(X)
        names, named, dtypes = made_up_names(width), False, numeric_dtypes([X.dtype] * width)
        columns = _LazyColumns(lambda position: np.ascontiguousarray(X[:, position]), width)
        block = X if dtypes else None
    batch = Batch(columns, "Row", first_row + np.arange(n_rows), block)
    source = Source(name="X", names=names, named=named, parts=[HeldPart(batch)], dtypes=dtypes)
    source.head, source.typed_text = batch, True
    return source


def new_frame_source(X: Any, schema: Schema) -> Source:
    """Rows to predict. pandas' own labels are names after all, if they changed places."""
    source = frame_source(X)
    if isinstance(X, pd.DataFrame) and source.named != schema.named:
        numbers = list(map(str, range(len(source.names))))
        if schema.named and set(schema.names) <= set(numbers):
            source.names, source.named = numbers, True
        elif len(numbers) == len(schema.names) and source.named and {*source.names} == {*numbers}:
            source.names = [schema.names[int(name)] for name in source.names]
    return source


def expect_quantities(source: Source, positions: Iterable[int]) -> None:
    """Says which columns of a frame source hold numbers, before any is read."""
    columns = source.head.columns
    assert isinstance(columns, _LazyColumns)
    columns.quantities.update(positions)


def tally_columns(source: Source) -> dict[int, Tally]:
    """For the columns that are not stored as numbers."""
    tallies = {}
    for position in (p for p in range(len(source.names)) if p not in source.dtypes):
        chunks = [batch.column(position) for batch in source.batches([position])]
        for cells in chunks:
            check_flat(source.names[position], cells)
        tallies[position] = Tally.of(chunks)
    return tallies


def understand(
    names: Sequence[str], tallies: dict[int, Tally], source: Source | None = None
) -> Sequence[Column]:
    """Every column is kept. `source` serves to say in which row a bad cell is."""
    if not tallies:
        return NumberColumns(names)
    columns = list(NumberColumns(names))
    try:
        how = Spelling(typed=True)
        findings = settle({p: survey(names[p], t, how) for p, t in tallies.items()}, Styles())
    except BadCell as cell:
        position = names.index(cell.column)
        batches = source.batches([position]) if source else ()
        raise explain(cell, position, batches, FOR_ARRAYS) from None
    for position, finding in findings.items():
        check_levels(finding.column, tallies[position])
        columns[position] = finding.column
    return tuple(columns)
