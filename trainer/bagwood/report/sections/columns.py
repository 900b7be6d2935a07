"""The columns as they were understood, and those that were left out."""

import numpy as np
from numpy.typing import NDArray

from bagwood.data.schema import Column
from bagwood.learners.text.words import counted
from bagwood.report.drawing.text import as_cell, as_day, percent, quoted, shortened
from bagwood.report.inputs import ReportInputs
from bagwood.report.sections.base import Block, Folded, Section
from bagwood.report.table import ReportTable

_MOST_UNFOLDED, _FIRST_SHOWN = 20, 12
_KINDS = {"number": "Number", "date": "Date", "category": "Category", "ordered": "Ordered"}
_STYLES = {",": "decimal comma", "dmy": "day first", "mdy": "month first"}


def section(inputs: ReportInputs) -> Section | None:
    blocks = [*([] if inputs.image_shape else _learnt_from(inputs)), *_left_out(inputs)]
    return Section("The columns", blocks) if blocks else None


def _learnt_from(inputs: ReportInputs) -> list[Block]:
    schema, kept, listed = inputs.schema, inputs.picture_data.profiles, inputs.leading_columns
    intro = "These are the columns that it learnt from, with the most important first."
    if len(listed) < len(schema.columns):
        intro = f"These are the {len(listed)} most important of {len(schema.columns):,} columns."
    header, profiles = ["Column", "Read as", "Importance"], {}
    caption = "Importance is the share of the fall in impurity."
    if kept:
        header += ["Missing", "Usual values"]
        caption += " The usual values are the commonest level, or the median and the middle 80%."
        for column, missing, usual in zip(kept.column, kept.missing, kept.usual, strict=True):
            gaps = percent(missing, 1) if missing else "none"
            profiles[column] = [gaps, _usual(schema.columns[column], usual)]
        if kept.rows[0] != inputs.model.manifest.n_rows:
            intro += f" Their missing and usual values are those of {kept.rows[0]:,} rows."
    rows = [
        [
            shortened(schema.names[column], 12),
            _read_as(schema.columns[column]),
            percent(inputs.importances.impurity[column], 1),
            *profiles.get(column, ["", ""] * bool(kept)),
        ]
        for column in listed
    ]
    first = rows if len(rows) <= _MOST_UNFOLDED else rows[:_FIRST_SHOWN]
    blocks: list[Block] = [intro, [ReportTable(caption, header, first, range(2, 4))]]
    if rest := rows[len(first) :]:
        table = ReportTable("", header, rest, range(2, 4))
        blocks.append(Folded(f"The next {len(rest)} columns", [[table]]))
    return blocks


def _read_as(column: Column) -> str:
    details = [counted(len(column.levels), "level")] * bool(column.levels)
    if column.kind == "ordered" and column.levels:
        details.append(f"{quoted(column.levels[0], 2)} to {quoted(column.levels[-1], 2)}")
    if column.unit:
        details.append(f"in {column.unit}")
    details += filter(None, [_STYLES.get(column.style)])
    return ", ".join([_KINDS[column.kind], *details])


def _usual(column: Column, usual: NDArray[np.float64]) -> str:
    if np.isnan(usual[0]):
        return ""
    if column.levels:
        return f"{quoted(column.levels[int(usual[0])], 4)} in {percent(usual[1])}"
    shown = as_day if column.kind == "date" else as_cell
    low, middle, high = map(shown, usual)
    return f"{middle} in most rows" if low == high else f"{middle} ({low} to {high})"


def _left_out(inputs: ReportInputs) -> list[Block]:
    rows = []
    for each in inputs.provenance.left_out:
        names = ", ".join(quoted(name, 4) for name in each.first_names)
        more = each.count - len(each.first_names)
        rows.append([names + f" and {more:,} more" * bool(more), each.why])
    return [[ReportTable("", ["Left out", "Why"], rows, range(0))]] if rows else []
