"""Decides the column types of a DataFrame or an array. Every column is kept."""

from collections.abc import Mapping, Sequence

from bagwood.data.encode.advice import FOR_ARRAYS, explained
from bagwood.data.encode.encoder import Encoder
from bagwood.data.infer.column_types import SpellingRules, check_levels, choose_styles, infer_column
from bagwood.data.infer.summary import ColumnSummary
from bagwood.data.schema import Column, NumberColumns
from bagwood.data.source import TableSource


def summarise_columns(source: TableSource) -> dict[int, ColumnSummary]:
    """Summarises the columns that are not stored as numbers."""
    positions = (p for p in range(len(source.names)) if p not in source.dtypes)
    return {position: ColumnSummary.of(source.chunks(position)) for position in positions}


def infer_frame(
    source: TableSource, summaries: Mapping[int, ColumnSummary]
) -> tuple[Sequence[Column], Encoder]:
    """The columns and their encoder. The summaries may be of more rows than `source` has."""
    how, columns = SpellingRules(typed=True), NumberColumns(source.names)
    with explained(source, FOR_ARRAYS):
        inferred = {p: infer_column(source.names[p], each, how) for p, each in summaries.items()}
        choose_styles(list(inferred.values()), source)
    for position, summary in summaries.items():
        check_levels(inferred[position].column, summary)
    typed = (inferred[p].column if p in inferred else column for p, column in enumerate(columns))
    chosen = tuple(typed) if inferred else columns
    return chosen, Encoder.plan(source, chosen, range(len(chosen)), FOR_ARRAYS)
