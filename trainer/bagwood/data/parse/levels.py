"""The levels of a category, and which of them a cell is."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bagwood.data.names import fold, tidy
from bagwood.data.parse.cells import MISSING, as_text, is_own_text, listed_texts, plain
from bagwood.data.parse.dates import certain_days
from bagwood.data.schema import Column

UNSEEN = -1
ABSENT = -2

_FLOAT_SPELLING = re.compile(r"-?((0|[1-9]\d*)\.0+|[1-9](\.\d+)?e\+\d\d)")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")


def spelling(text: str | None, marks: Container[str] = MISSING) -> str | None:
    """A cell's tidied text, or None if it is missing. 7.0 is spelled 7."""
    if text is None or (text := tidy(text)) in marks:
        return None
    if _FLOAT_SPELLING.fullmatch(text) and (number := Decimal(text)) == int(number):
        return str(int(number))
    return text


def find_levels(
    texts: Iterable[str], counts: Iterable[int], marks: Container[str] = MISSING, merge: bool = True
) -> tuple[tuple[str, ...], list[str]]:
    """The sorted levels, and the spellings that were merged into another."""
    variants: dict[str, Counter[str]] = defaultdict(Counter)
    for text, count in zip(texts, counts, strict=True):
        if (level := spelling(text, marks)) is not None:
            # NA is found only as it is spelled, since it is otherwise a mark.
            variants[f"\0{level}" if level in MISSING else _word(level)][level] += count
    groups = list(variants.values())
    if not merge or _case_is_meant([group for group in groups if len(group) > 1]):
        return sorted_levels(level for group in groups for level in group), []
    ranked = [sorted(group, key=lambda level: (-group[level], level)) for group in groups]
    merged = sorted_levels(level for _, *rest in ranked for level in rest)
    return sorted_levels(best for best, *_ in ranked), list(merged)


def sorted_levels(levels: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(levels, key=lambda level: (_word(level), level)))


def _case_is_meant(clashes: list[Counter[str]]) -> bool:
    """Whether spellings differ on purpose, as the genotypes AA, Aa and aa do."""

    def second_is_common(group: Counter[str]) -> bool:
        return group.most_common(2)[1][1] >= max(2, 0.05 * group.total())

    short = all(len(level) <= 2 for group in clashes for level in group)
    return short and any(map(second_is_common, clashes))


def codes_of(column: Column, cells: pa.Array) -> NDArray[np.int32]:
    """Each cell's level. Letter case counts if the type was categorical in training and now."""
    any_case = not (column.declared and pa.types.is_dictionary(cells.type))
    return level_codes(cells, column.levels, any_case=any_case)


def level_codes(
    cells: pa.Array, levels: tuple[str, ...], remember: bool = True, any_case: bool = True
) -> NDArray[np.int32]:
    """Each cell's index among the levels, or UNSEEN or ABSENT."""
    values, places = _coded(cells)
    tables = (_lookup_tables if remember else _lookup_tables.__wrapped__)(levels)

    def code(text: str | None) -> int:
        if text in tables[0]:
            return tables[0][text]
        if (level := spelling(text)) is None:
            return tables[0].get(text and tidy(text), ABSENT)
        for key, table in zip(_KEYS, tables, strict=True):
            if (any_case or key is not _word) and (index := table.get(key(level))) is not None:
                return index
        return UNSEEN

    return np.array([*map(code, listed_texts(values)), ABSENT], np.int32).take(places)


def exact_levels(levels: tuple[str, ...]) -> Mapping[Hashable, int]:
    """Each level's index by its very spelling."""
    return _lookup_tables(levels)[0]


def _coded(cells: pa.Array) -> tuple[pa.Array, NDArray[Any]]:
    """Some values, and each cell's place among them. A null is among them, or after them."""
    if not pa.types.is_dictionary(cells.type) or len(cells.dictionary) > len(cells):
        cells = plain(cells)
        cells = cells if is_own_text(cells.type) else as_text(cells)
        cells = cells.dictionary_encode(null_encoding="encode")
    places = cells.indices
    if places.null_count:
        places = places.cast(pa.int32()).fill_null(len(cells.dictionary))
    return cells.dictionary, places.to_numpy()


def _word(level: str) -> str:
    """The level without letter case or a final full stop."""
    folded = fold(level)
    return folded[:-1] if folded.endswith(".") and folded[-2:-1].isalpha() else folded


def _value(level: str) -> Hashable:
    """The number or date that a level spells, so that 7 finds "007" and 1 finds "true"."""
    if _NUMBER.fullmatch(number := level.replace(",", ".")):
        return Decimal(number)
    if (days := certain_days(level)) is not None:
        return "days", days
    return {"false": 0, "true": 1}.get(level.lower(), level)


_KEYS: Sequence[Callable[[str], Hashable]] = (str, _word, _value)


@lru_cache(maxsize=256)
def _lookup_tables(levels: tuple[str, ...]) -> list[dict[Hashable, int]]:
    """A table of the levels for each of `_KEYS`. A key that fits several levels picks none."""
    tables: list[dict[Hashable, int]] = []
    for key in _KEYS:
        tables.append(table := {})
        for index, match in enumerate(map(key, levels)):
            table[match] = UNSEEN if match in table else index
    return tables
