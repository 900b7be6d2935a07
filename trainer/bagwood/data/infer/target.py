"""Reads a file's target as numbers, and decides the task if the user named none."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bagwood.data.arrays import encode_target
from bagwood.data.encode.advice import FOR_NEW_FILES, explained
from bagwood.data.encode.encoder import Encoder, encode_cells
from bagwood.data.encode.new_styles import styled
from bagwood.data.infer.column_types import InferredColumn, SpellingRules, category, infer_column
from bagwood.data.infer.summary import ColumnSummary
from bagwood.data.limits import check_classes
from bagwood.data.names import CLASS_NAMES, counted, fold, listed
from bagwood.data.parse.cells import BadCell, as_text, flags, is_date, is_number, plain
from bagwood.data.parse.levels import ABSENT, UNSEEN, level_codes
from bagwood.data.parse.missing import MissingMarks
from bagwood.data.parse.numbers import read_numbers
from bagwood.data.parse.styles import parse
from bagwood.data.raster.pixels import without_empty_pixels
from bagwood.data.schema import Column, Schema
from bagwood.data.source import TableSource
from bagwood.errors import BagwoodError

Chunks = Sequence[pa.Array]
"""One column's cells, batch by batch."""
FEW_CLASSES = 20

_PLAIN_NUMBER = r"^\s*[-+]?[\d.,]+([eE][-+]\d+)?\s*$"


@dataclass(frozen=True)
class Target:
    """A training file's target, encoded."""

    column: Column
    note: str
    """How its cells were read, if that needs saying."""
    y: NDArray[Any]
    """For the rows that have a target."""
    present: NDArray[np.bool_]
    gaps: str
    """A note on the words that were taken for a missing target."""
    classes: tuple[Any, ...]
    class_dtype: str
    task: str
    """In words, with the reason."""


def infer_target(
    name: str, chunks: Chunks, summary: ColumnSummary, task: str | None, how: SpellingRules
) -> tuple[InferredColumn, NDArray[np.bool_]]:
    """The target's type, and which rows have one. That is known before its decimal mark is."""
    inferred = _infer_column(name, summary, task, how)
    check_classes(len(inferred.column.levels), name)
    style = "," if inferred.parsed and inferred.parsed.style == "," else "."
    values = [encode_cells(inferred.column._replace(style=style), cells) for cells in chunks]
    return inferred, ~np.isnan(np.concatenate(values))


def _infer_column(
    name: str, summary: ColumnSummary, task: str | None, how: SpellingRules
) -> InferredColumn:
    try:
        inferred = infer_column(name, summary, how)
    except BadCell:
        if task != "classification":
            raise
        return infer_column(name, summary, how, categorical=True)
    kind = inferred.column.kind
    if task == "regression" and kind != "number":
        numbers = read_numbers(summary.texts)
        if numbers.bad.all():
            raise BagwoodError(f"Regression needs numbers, and the target {name!r} has none.")
        return InferredColumn(Column(name), "", numbers, summary.texts)
    if kind == "date" and task is None:
        raise BagwoodError(
            f"The target {name!r} holds dates. Turn them into numbers for regression, "
            "or give --task classification."
        )
    # Codes such as 007, or of more digits than a float holds, must come back as they were.
    pattern = r"^\s*(0\d+|\d{16,})\s*$"
    codes = task != "regression" and flags(pc.match_substring_regex(summary.texts, pattern)).any()
    few = len(summary.texts) <= FEW_CLASSES or fold(name) in CLASS_NAMES
    worded = not is_number(summary.kind) or (few and pa.types.is_integer(summary.kind))
    if kind == "date" or (codes and (task or worded)):
        return infer_column(name, summary, how, categorical=True)
    return inferred


def as_written(column: Column, summary: ColumnSummary, how: SpellingRules) -> Column | None:
    """The column as categories, if reading its classes as numbers would change them.

    That holds for 5%, for 08:00, for 1.10 beside 1.1, and for NA where it is no missing value.
    """
    if column.kind != "number" or is_number(summary.kind):
        return None
    values = encode_cells(column, summary.texts)
    known = ~np.isnan(values)
    if not how.usual_marks:
        known = flags(pc.not_equal(pc.utf8_trim_whitespace(summary.texts), ""))
    texts = summary.texts.filter(known)
    fractional = values % 1 > 0
    spellings = {text.strip() for text in summary.texts.filter(fractional).to_pylist()}
    merged = len(set(values[fractional])) < len(spellings)
    if not merged and flags(pc.match_substring_regex(texts, _PLAIN_NUMBER)).all():
        return None
    return category(column.name, ColumnSummary(texts, summary.counts[known], summary.kind), how)[0]


def read_target(
    inferred: InferredColumn, chunks: Chunks, task: str | None, marks: MissingMarks
) -> Target:
    """Encodes the target. Without a `task`, its values choose classification or regression."""
    column, note = inferred.column, inferred.note
    values = np.concatenate([encode_cells(column, cells) for cells in chunks])
    values = values if column.levels else marks.blank_values(values)
    present = ~np.isnan(values)
    if not present.any():
        raise BagwoodError(f"The target {column.name!r} has no values (--missing sets the marks).")
    values, gaps = values[present], _gaps(chunks, present)
    if np.isinf(values).any():
        raise BagwoodError(
            f"The target {column.name!r} is infinite in data row "
            f"{np.flatnonzero(present)[np.isinf(values)][0] + 1}. Correct or empty that cell."
        )
    distinct = np.unique(values)
    whole = not (distinct % 1).any() and np.abs(distinct).max() < 2**63
    if task:
        reason = "as asked"
    elif column.levels:
        task, reason = "classification", "as it holds words"
    elif not whole:
        task, reason = "regression", "as it holds fractions"
    elif fold(column.name) in CLASS_NAMES:
        task, reason = "classification", "as its name says"
    else:
        few = len(distinct) <= min(FEW_CLASSES, max(2, len(values) // 2))
        task = "classification" if few else "regression"
        reason = f"as it holds {counted(len(distinct), 'different whole number')}"
    if task == "regression":
        return Target(column, note, values, present, gaps, (), "object", f"regression, {reason}")
    labels: NDArray[Any] = distinct.astype(np.int64) if whole else distinct
    if column.levels:
        labels = np.array(column.levels, object)[labels]
        kinds = {plain(cells[:0]).type for cells in chunks}
        if all(map(pa.types.is_boolean, kinds)):
            labels = labels == "true"
        elif all(map(pa.types.is_integer, kinds)):
            numbers = list(map(int, labels))
            labels = np.array(numbers, np.int64 if max(numbers) < 2**63 else np.uint64)
    codes, classes, class_dtype = encode_target(labels, task, column.name)
    y = codes[np.searchsorted(distinct, values)]
    words = f"classification into {counted(len(labels), 'class', 'classes')}, {reason}"
    return Target(column, note, y, present, gaps, classes, class_dtype, words)


def _encode_test_target(
    schema: Schema, column: Column, cells: pa.Array, marks: MissingMarks
) -> NDArray[Any]:
    """A test set's targets, as `Examples.y` describes them."""
    if not schema.classes:
        values = marks.blank_values(encode_cells(column, cells))
        return np.where(np.isinf(values), np.nan, values)
    levels = tuple(as_text(pa.array(schema.labels)).to_pylist())
    cells = plain(cells)
    if column.kind == "number" and not (is_number(cells.type) or is_date(cells.type)):
        values, bad = parse(column, text := as_text(cells), column.style)
        # A word is a class that training never saw.
        cells = pc.if_else(bad, text, as_text(pa.array(values, from_pandas=True)))
    codes = level_codes(cells, levels)
    return np.select([codes == ABSENT, codes == UNSEEN], [-1, len(levels)], codes).astype(np.int32)


def _gaps(chunks: Chunks, present: NDArray[np.bool_]) -> str:
    """Says which words were taken for a missing target, since one may be a class."""
    if present.all():
        return ""
    cells = pa.concat_arrays([as_text(chunk) for chunk in chunks]).filter(~present)
    words = [text for text in cells.drop_null().unique().to_pylist() if text.strip()]
    if not words:
        return ""
    return (
        f"Taken for a missing target: {listed(words)}. --missing sets the marks; "
        'with --missing "" only an empty cell is one.'
    )


def read_test_target(
    source: TableSource, schema: Schema, target: Column, positions: Sequence[int], at: int | None
) -> NDArray[Any] | None:
    """The test rows' values of one target, or None if no row has one."""
    if at is None:
        return None
    if not target.levels and at not in source.dtypes:
        # Read with the features, so that their decimal marks count as evidence for the target's.
        whole = Encoder.plan(source, [*schema.columns, target], [*positions, at], FOR_NEW_FILES)
        target = styled(whole, source).non_numeric[len(positions)]
    with explained(source, FOR_NEW_FILES, at):
        chunks, _ = without_empty_pixels(source, positions, at)
        y = np.concatenate([_encode_test_target(schema, target, c, source.marks) for c in chunks])
    return None if (y < 0 if schema.classes else np.isnan(y)).all() else y
