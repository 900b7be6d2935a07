"""Which column of a file is the target, what task it sets, and its values as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bagwood.data.categories import Spelling, category
from bagwood.data.cells import BadCell, as_text, flags, is_date, is_number, plain
from bagwood.data.encoder import encode_cells
from bagwood.data.evidence import parse
from bagwood.data.levels import ABSENT, UNSEEN, level_codes
from bagwood.data.limits import check_classes
from bagwood.data.marks import Marks
from bagwood.data.names import counted, fold, listed
from bagwood.data.numbers import read_numbers
from bagwood.data.schema import Column, Schema
from bagwood.data.source import Source
from bagwood.data.survey import Finding, survey
from bagwood.data.tally import Tally
from bagwood.errors import BagwoodError

TASKS = ("classification", "regression")
CLASS_NAMES = ("class", "classes", "label", "labels")
TARGET_NAMES = (*CLASS_NAMES, "target", "outcome", "response", "y")
FEW_CLASSES = 20

_PLAIN_NUMBER = r"^\s*[-+]?[\d.,]+([eE][-+]\d+)?\s*$"


@dataclass(frozen=True)
class Target:
    y: NDArray[Any]
    """For the rows that have a target."""
    present: NDArray[np.bool_]
    classes: tuple[Any, ...]
    class_dtype: str
    task: str
    """In words, with the reason."""


def choose_target(source: Source, taken: set[int]) -> tuple[int, str]:
    """The target's position and the reason, where one column stands out."""
    free = [position for position in range(len(source.names)) if position not in taken]
    if source.label in source.names:
        return source.names.index(source.label), "the data's own label"
    folded = {fold(source.names[position]): position for position in free}
    if "x" in folded:
        folded.pop("y", None)  # A coordinate.
    if len(named := [folded[name] for name in TARGET_NAMES if name in folded]) == 1:
        return named[0], "chosen by its name"
    head = source.head.slice(0, 1000)
    worded = []
    for position in (p for p in free if p not in source.dtypes):
        cells = head.column(position)
        if pa.types.is_nested(cells.type):
            worded.append(position)
            continue
        cells = source.marks.blank_cells(cells) if source.marks else cells
        reading = read_numbers((tally := Tally.of([cells])).texts)
        if not reading.present.any():
            free.remove(position)
        elif 2 * tally.counts[reading.bad].sum() > tally.counts[reading.present].sum():
            worded.append(position)
    if free and not worded and not source.named:
        first, last = (len(head.column(p).unique()) for p in (free[0], free[-1]))
        if not last <= FEW_CLASSES < first:  # Otherwise the last looks more like the labels.
            return free[0], "the first column of a table with no header"
    if len(worded) == 1 and worded[0] in (free[0], free[-1]):
        cells = head.column(worded[0])
        if not pa.types.is_nested(cells.type):
            levels = survey("", Tally.of([cells]), Spelling.of(source)).column.levels
            if 0 < 2 * len(levels) <= len(head):
                return worded[0], "the only column of words"
    raise BagwoodError(
        f"Name the column to predict with --target. {source.name} has {listed(source.names, 100)}."
    )


def survey_target(name: str, tally: Tally, task: str | None, how: Spelling) -> Finding:
    finding = _survey_target(name, tally, task, how)
    check_classes(len(finding.column.levels), name)
    return finding


def _survey_target(name: str, tally: Tally, task: str | None, how: Spelling) -> Finding:
    try:
        finding = survey(name, tally, how)
    except BadCell:
        if task != "classification":
            raise
        return survey(name, tally, how, categorical=True)
    kind = finding.column.kind
    if task == "regression" and kind != "number":
        numbers = read_numbers(tally.texts)
        if numbers.bad.all():
            raise BagwoodError(f"Regression needs numbers, and the target {name!r} has none.")
        return Finding(Column(name), numbers)
    if kind == "date" and task is None:
        raise BagwoodError(
            f"The target {name!r} holds dates. Turn them into numbers for regression, "
            "or give --task classification."
        )
    # Codes such as 007, or of more digits than a float holds, must come back as they were.
    pattern = r"^\s*(0\d+|\d{16,})\s*$"
    codes = task != "regression" and flags(pc.match_substring_regex(tally.texts, pattern)).any()
    few = len(tally.texts) <= FEW_CLASSES or fold(name) in CLASS_NAMES
    worded = not is_number(tally.kind) or (few and pa.types.is_integer(tally.kind))
    if kind == "date" or (codes and (task or worded)):
        return survey(name, tally, how, categorical=True)
    return finding


def as_written(column: Column, tally: Tally, how: Spelling) -> Column | None:
    """Classes such as 5%, 08:00 or 1.10 beside 1.1 as words, since numbers would change them.

    So is NA beside 1 and 2, where the usual marks do not apply.
    """
    if column.kind != "number" or is_number(tally.kind):
        return None
    values = encode_cells(column, tally.texts)
    known = ~np.isnan(values)
    if not how.usual_marks:
        known = flags(pc.not_equal(pc.utf8_trim_whitespace(tally.texts), ""))
    texts = tally.texts.filter(known)
    fractional = values % 1 > 0
    spellings = {text.strip() for text in tally.texts.filter(fractional).to_pylist()}
    merged = len(set(values[fractional])) < len(spellings)
    if not merged and flags(pc.match_substring_regex(texts, _PLAIN_NUMBER)).all():
        return None
    return category(column.name, Tally(texts, tally.counts[known], tally.kind), how)[0]


def read_target(
    column: Column, chunks: Sequence[pa.Array], task: str | None, marks: Marks | None
) -> Target:
    values = np.concatenate([encode_cells(column, cells) for cells in chunks])
    values = marks.blank_values(values) if marks and not column.levels else values
    present = ~np.isnan(values)
    if not present.any():
        raise BagwoodError(f"The target {column.name!r} has no values (--missing sets the marks).")
    values = values[present]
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
        return Target(values, present, (), "object", f"regression, {reason}")
    check_classes(len(distinct), column.name)
    labels: NDArray[Any] = distinct.astype(np.int64) if whole else distinct
    if column.levels:
        labels = np.array(column.levels, object)[labels]
        kinds = {plain(cells[:0]).type for cells in chunks}
        if all(map(pa.types.is_boolean, kinds)):
            labels = labels == "true"
        elif all(map(pa.types.is_integer, kinds)):
            numbers = list(map(int, labels))
            labels = np.array(numbers, np.int64 if max(numbers) < 2**63 else np.uint64)
    order = np.argsort(labels)
    y = np.argsort(order).astype(np.int32)[np.searchsorted(distinct, values)]
    words = f"classification into {counted(len(labels), 'class', 'classes')}, {reason}"
    return Target(y, present, tuple(labels[order].tolist()), str(labels.dtype), words)


def known_answers(
    schema: Schema, column: Column, cells: pa.Array, marks: Marks | None
) -> NDArray[Any]:
    """A test set's targets, as `Rows.y` describes them."""
    if not schema.classes:
        values = encode_cells(column, cells)
        values = marks.blank_values(values) if marks else values
        return np.where(np.isinf(values), np.nan, values)
    levels = tuple(as_text(pa.array(schema.labels)).to_pylist())
    cells = plain(cells)
    if column.kind == "number" and not (is_number(cells.type) or is_date(cells.type)):
        values, bad = parse(column, text := as_text(cells), column.style)
        # A word is a class that training never saw.
        cells = pc.if_else(bad, text, as_text(pa.array(values, from_pandas=True)))
    codes = level_codes(cells, levels)
    return np.select([codes == ABSENT, codes == UNSEEN], [-1, len(levels)], codes).astype(np.int32)
