"""Decides which of a file's columns are learned from, and as what."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from bagwood.data.encode.advice import FOR_TRAINING_FILES, explain
from bagwood.data.infer.categories import SpellingRules
from bagwood.data.infer.column_types import InferredColumn, check_levels, infer_column
from bagwood.data.infer.identifiers import (
    counts_rows,
    is_identifier,
    is_named_like_id,
    may_count_rows,
)
from bagwood.data.infer.roles import Roles
from bagwood.data.infer.summary import ColumnSummary
from bagwood.data.names import counted, listed
from bagwood.data.parse.cells import BadCell, quantity_text
from bagwood.data.parse.styles import IN_WORDS
from bagwood.data.schema import Column
from bagwood.data.source import TableSource


@dataclass
class Features:
    columns: dict[int, InferredColumn] = field(default_factory=dict)
    """By position in the table."""
    identifiers: list[str] = field(default_factory=list)
    empty: list[str] = field(default_factory=list)

    def notes(self) -> Iterator[str]:
        columns = [inferred.column for inferred in self.columns.values()]
        kinds: Counter[str] = Counter(column.kind for column in columns)
        words = {"number": "of numbers", "category": "of categories", "date": "of dates"}
        words["ordered"] = "of ordered categories"
        brief = ", ".join(f"{kinds[kind]:,} {word}" for kind, word in words.items() if kinds[kind])
        yield f"Learning from {counted(len(columns), 'column')}: {brief} (--categorical overrides)."
        if kinds["category"]:
            yield f"Categories: {listed([c.name for c in columns if c.kind == 'category'])}."
        for column in (column for column in columns if column.kind == "date"):
            order = IN_WORDS.get(column.style)
            how = f", read {order} (--date-order overrides)" if order else ""
            yield f"Dates: {column.name!r}{how}."
        if any(column.style == "," for column in columns):
            yield "Numbers are read with a decimal comma (--decimal overrides)."
        yield from [inferred.note for inferred in self.columns.values() if inferred.note][:20]
        if self.identifiers:
            yield f"Left out as identifiers: {listed(self.identifiers, 20)} (--keep overrides)."
        if self.empty:
            yield f"Left out as empty: {listed(self.empty)}."


def find_features(source: TableSource, every_row: TableSource, roles: Roles) -> Features:
    """`source` has only the rows with a target. A row counter shows in `every_row`."""
    features, counters = Features(), {}
    head = every_row.head.slice(0, 100)
    for position in roles.features:
        name, categorical = source.names[position], position in roles.categorical
        kept, inferred = categorical or position in roles.keep, InferredColumn(Column(name))
        if position < source.block_width and not categorical:
            features.columns[position] = inferred
            continue
        row_names = source.has_row_names and position == 0
        suspect = not kept and (row_names or is_named_like_id(name))
        if position not in source.dtypes or categorical or suspect:
            summary = ColumnSummary.of(source.chunks(position))
            how = SpellingRules.of(source, categorical)
            try:
                inferred = infer_column(name, summary, how, categorical)
            except BadCell as cell:
                inferred = infer_column(name, summary, how, categorical=True)
                if not (suspect and is_identifier(inferred.column, summary, row_names)):
                    batches = source.batches([position])
                    raise explain(cell, position, batches, FOR_TRAINING_FILES) from None
            decimal = inferred.parsed.style if inferred.parsed else "."
            if not kept and is_identifier(inferred.column, summary, row_names, decimal):
                features.identifiers.append(name)
                continue
            if not kept and _is_empty(inferred, summary):
                features.empty.append(name)
                continue
            check_levels(inferred.column, summary)
        features.columns[position] = inferred
        if not kept and may_count_rows(name) and counts_rows([head.column(position)]):
            counters[position] = name
    for position, name in counters.items():
        # As the only column, a count is what the user means to learn from.
        if len(features.columns) > 1 and counts_rows(every_row.chunks(position)):
            del features.columns[position]
            features.identifiers.append(name)
    return features


def _is_empty(inferred: InferredColumn, summary: ColumnSummary) -> bool:
    if inferred.column.kind != "number" or inferred.parsed:
        return False
    return bool(quantity_text(summary.texts).null_count == len(summary.texts))
