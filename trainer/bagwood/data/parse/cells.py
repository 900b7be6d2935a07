"""Arrow columns as text and as floats, and the marks that mean "missing"."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bagwood.errors import BagwoodError

MISSING = frozenset(
    {"", ".", "?", "NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "NaN", "nan", "NAN", "NaT"}
    | {"NULL", "Null", "null", "<NA>", "\\N"}
    | {"#N/A", "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
)
NO_QUANTITY = frozenset(mark.lower() for mark in MISSING) | {
    *("none", "nil", "missing", "-", "--", "..", "\N{EN DASH}", "\N{EM DASH}")
}
"""Missing among numbers and dates, in any letter case. Among words, "None" or "-" is a level."""


class BadCell(BagwoodError):
    """A cell that cannot be read. Whoever catches this knows where it is and what to advise."""

    def __init__(self, column: str, value: str, fault: str) -> None:
        super().__init__(column, value, fault)
        self.column, self.value, self.fault = column, value, fault


def is_number(kind: pa.DataType) -> bool:
    """Whether an Arrow type holds numbers. Durations and times of day do, as seconds."""
    stored = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    return bool(stored or is_timed(kind))


def is_timed(kind: pa.DataType) -> bool:
    return bool(pa.types.is_duration(kind) or pa.types.is_time(kind))


def is_date(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def is_own_text(kind: pa.DataType) -> bool:
    """Whether its values are equal just when their texts are, and so can be counted as they are."""
    return bool(pa.types.is_integer(kind) or pa.types.is_large_string(kind))


def plain(cells: pa.Array) -> pa.Array:
    """Replaces dictionary codes by their values."""
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def as_text(cells: pa.Array) -> pa.Array:
    cells = plain(cells)
    if pa.types.is_float16(cells.type):
        cells = cells.cast(pa.float32())
    return cells.cast(pa.string())


def listed_texts(cells: pa.Array) -> list[str | None]:
    """`as_text` as a Python list. It skips the cast of pandas' text, slow on a few values."""
    return list((cells if pa.types.is_large_string(cells.type) else as_text(cells)).to_pylist())


def distinct_texts(cells: pa.Array) -> tuple[pa.Array, NDArray[np.int64]]:
    """The different values as text, in order of appearance and without null, and their counts."""
    if pa.types.is_dictionary(cells.type) and len(cells.dictionary) < len(cells):
        texts = as_text(cells.dictionary)
        if len(texts.drop_null().unique()) == len(texts):  # Counting the codes is then enough.
            codes, counts = _counted(cells.indices)
            return texts.take(codes), counts
    values, counts = _counted(cells if is_own_text(cells.type) else as_text(cells))
    return as_text(values), counts


def _counted(cells: pa.Array) -> tuple[pa.Array, NDArray[np.int64]]:
    found = cells.value_counts()
    found = found.filter(found.field(0).is_valid()) if found.field(0).null_count else found
    return found.field(0), found.field(1).to_numpy()


def as_floats(cells: pa.Array) -> NDArray[np.float64]:
    """Typed numbers, with NaN for null. Durations and times of day are seconds."""
    kind = cells.type
    if is_timed(kind):
        ticks = cells.view(pa.int64() if kind.bit_width == 64 else pa.int32())
        return as_floats(ticks) / ticks_per_second(kind)
    if pa.types.is_decimal(kind):  # The direct cast is not correctly rounded.
        cells = cells.cast(pa.string())
    values = _view(cells.cast(pa.float64(), safe=False), np.float64)
    return np.where(flags(cells.is_null()), np.nan, values) if cells.null_count else values


def ticks_per_second(kind: pa.DataType) -> int:
    return {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[kind.unit]


def flags(truths: pa.Array) -> NDArray[np.bool_]:
    """Turns Arrow's booleans into NumPy's, with false for null."""
    return _view(pc.and_kleene(truths, truths.is_valid()).cast(pa.uint8()), np.bool_)


def quantity_text(cells: pa.Array) -> pa.Array:
    """Prepares text for parsing as numbers or dates: unpadded, in ASCII, and null where missing."""
    text = as_text(cells)
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "\N{MINUS SIGN}", "-")
    text = pc.ascii_trim(text, " \t\r\n\0")
    absent = pc.is_in(pc.ascii_lower(text), pa.array(list(NO_QUANTITY)))
    return pc.if_else(absent, pa.scalar(None, pa.string()), text)


def _view(cells: pa.Array, dtype: type) -> NDArray[Any]:
    """Arrow's own `to_numpy` imports pandas, which costs every worker time and memory."""
    if not len(cells):
        return np.empty(0, dtype)
    return np.frombuffer(cells.buffers()[1], dtype, cells.offset + len(cells))[cells.offset :]


def check_flat(name: str, cells: pa.Array) -> None:
    """Refuses a column of lists, records or bytes."""
    kind = cells.type
    if "binary" in str(kind) and not pa.types.is_nested(kind):
        try:
            as_text(cells)
        except pa.ArrowException:
            message = f"The column {name!r} holds bytes, not text. Leave it out."
            raise BagwoodError(message) from None
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        raise BagwoodError(
            f"The column {name!r} holds {kind}, not one value a row. Flatten it or leave it out."
        )
