"""Counts a column's distinct values, from which its type is decided."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bagwood.data.limits import MAX_LEVELS
from bagwood.data.parse.cells import as_text, distinct_texts

MOST_VALUES = MAX_LEVELS + 100
"""With room for the marks of missing values."""
STEP = 1 << 16


@dataclass(frozen=True)
class ColumnSummary:
    """A column's distinct values as text, and how often each occurs."""

    texts: pa.Array
    """In order of appearance, without null."""
    counts: NDArray[np.int64]
    kind: pa.DataType
    """How the cells were stored; text, if that differs between chunks."""
    complete: bool = True
    """False if counting stopped early, because there are too many values to be levels."""
    nulls: int = 0
    orders: frozenset[tuple[str, ...]] = frozenset()
    """The levels of an ordered categorical type, used or not, as each chunk lists them."""

    @classmethod
    def of(cls, chunks: Iterable[pa.Array]) -> "ColumnSummary":
        return cls.merge(each for chunk in chunks for each in cls._count(chunk))

    @classmethod
    def merge(cls, summaries: Iterable["ColumnSummary"]) -> "ColumnSummary":
        total = cls(pa.array([], pa.string()), np.zeros(0, np.int64), pa.null())
        for summary in summaries:
            if len(total.texts) > MOST_VALUES or not total.complete:
                return replace(total, complete=False)
            nulls, orders = total.nulls + summary.nulls, total.orders | summary.orders
            if not len(total.texts):
                total = summary
            elif len(summary.texts):
                coded = pa.concat_arrays([total.texts, summary.texts]).dictionary_encode()
                counts = np.bincount(coded.indices, np.concatenate([total.counts, summary.counts]))
                alike = _family(total.kind) == _family(summary.kind)
                kind = total.kind if alike else pa.string()
                total = cls(coded.dictionary, counts.astype(np.int64), kind, summary.complete)
            total = replace(total, nulls=nulls, orders=orders)
        return total

    @classmethod
    def _count(cls, chunk: pa.Array) -> Iterator["ColumnSummary"]:
        ordered = pa.types.is_dictionary(chunk.type) and chunk.type.ordered
        levels = [as_text(chunk.dictionary).drop_null().to_pylist()] if ordered else []
        orders = frozenset(map(tuple, levels))
        for start in range(0, len(chunk), STEP):
            texts, counts = distinct_texts(cells := chunk[start : start + STEP])
            yield cls(texts, counts, chunk.type, nulls=len(cells) - counts.sum(), orders=orders)


def _family(kind: pa.DataType) -> object:
    return "number" if pa.types.is_integer(kind) or pa.types.is_floating(kind) else kind.id
