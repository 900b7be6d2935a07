"""The marks of missing values that the user named, in place of the usual ones."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bagwood.data.parse.cells import as_floats, as_text, flags, is_date, is_number
from bagwood.data.parse.dates import certain_days, typed_days
from bagwood.data.parse.numbers import agreed_values, parse_numbers


@dataclass(frozen=True)
class MissingMarks:
    """The values of `--missing`. Without any it is false, and changes nothing."""

    texts: tuple[str, ...]

    @classmethod
    def of(cls, texts: Iterable[str]) -> "MissingMarks":
        return cls(tuple(sorted({text.strip() for text in texts})))

    def __bool__(self) -> bool:
        return bool(self.texts)

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        """The marks that are numbers, also as float32 rounds them, since -9999.9 changes there."""
        values = _certain_numbers(pa.array(self.texts, pa.string()))
        with np.errstate(over="ignore"):
            rounded = values.astype(np.float32)
        return np.concatenate([values[~np.isnan(values)], rounded[np.isfinite(rounded)]])

    @cached_property
    def days(self) -> list[float]:
        words = (text for text in self.texts if not text.isdecimal())
        return [days for days in map(certain_days, words) if days is not None]

    def blank_cells(self, cells: pa.Array) -> pa.Array:
        """Replaces each mark by null."""
        if not self:
            return cells
        kept = pa.array(~self._are_marks(cells))
        if pa.types.is_dictionary(cells.type):
            indices = pc.if_else(kept, cells.indices, None)
            return pa.DictionaryArray.from_arrays(
                indices, cells.dictionary, ordered=cells.type.ordered
            )
        cells = as_text(cells) if pa.types.is_string_view(cells.type) else cells
        return pc.if_else(kept, cells, pa.scalar(None, cells.type))

    def blank_values(self, values: NDArray[Any], dates: bool = False) -> NDArray[Any]:
        """Replaces each mark by NaN."""
        if self and (marked := np.isin(values, self.days if dates else self.numbers)).any():
            return np.where(marked, np.float32(np.nan), values)
        return values

    def blank_array(self, values: NDArray[Any]) -> NDArray[Any]:
        """Masks the marks in an array of numbers or text."""
        marks: Any = self.numbers if values.dtype.kind in "iuf" else self.texts
        return np.ma.masked_where(np.isin(values, marks), values)

    def _are_marks(self, cells: pa.Array) -> NDArray[np.bool_]:
        if is_number(cells.type):
            return np.isin(as_floats(cells), self.numbers)
        if is_date(cells.type):
            return np.isin(typed_days(cells), self.days)
        coded = as_text(cells).dictionary_encode(null_encoding="encode")
        texts = pc.utf8_trim_whitespace(coded.dictionary)
        marked = flags(pc.is_in(texts, pa.array(self.texts, pa.string())))
        if len(self.numbers):
            marked = marked | np.isin(_certain_numbers(texts), self.numbers)
        return np.asarray(marked[coded.indices.to_numpy()])


def _certain_numbers(texts: pa.Array) -> NDArray[np.float64]:
    """NaN for 9,999 and the like, which are compared once their column's decimal mark is known."""
    point, comma = (parse_numbers(texts, mark)[0] for mark in ".,")
    return agreed_values(point, comma)
