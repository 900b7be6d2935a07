"""Which hundred years a date column's two-digit years stand for. Training decides it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bagwood.data.cells import BadCell
from bagwood.data.dates import parse_dates
from bagwood.data.schema import FIRST_YEAR, Column

_FAR_FUTURE = 2040
"""A two-digit year that would come after this may well be of the century before."""


def with_century(column: Column, texts: pa.Array) -> tuple[Column, str]:
    """The column with the hundred years around its dates, and a note if its years are short."""
    dates = pc.replace_substring_regex(texts, r"[ ,]+\d\d?:.*|T\d.*", "").unique()
    years, later = (_years(dates, column.style, year) for year in (FIRST_YEAR, FIRST_YEAR + 100))
    if np.isnan(years).all():
        return column, ""
    if (short := later > years).any():
        if (start := _first_of_run(np.unique(years[short]))) is None:
            example = dates[int(np.argmax(np.where(short, years, 0)))].as_py()
            raise BadCell(
                column.name, texts.filter(pc.starts_with(texts, example))[0].as_py(), "year"
            )
        years[short & (years >= start + 100)] -= 100
    low, high = int(np.nanmin(years)), int(np.nanmax(years))
    first = (low + high + 1) // 2 - 50 if high - low < 100 else min(high - 89, FIRST_YEAR)
    if not short.any():
        return column._replace(first_year=max(first, 1)), ""
    low, high = int(years[short].min()), int(years[short].max())
    note = f"The two-digit years of {column.name!r} are read as {low} to {high}."
    return column._replace(first_year=min(max(first, high - 99), low)), note


def _years(dates: pa.Array, order: str, first_year: int) -> NDArray[np.float64]:
    days, _ = parse_dates(dates, order or "dmy", first_year)
    years = np.floor(np.nan_to_num(days)).astype("datetime64[D]").astype("datetime64[Y]")
    return np.where(np.isnan(days), np.nan, years.astype(np.int64) + 1970)


def _first_of_run(years: NDArray[np.float64]) -> int | None:
    """Two-digit years lie on a circle, and start after its widest gap. None if none stands out."""
    if years[0] > _FAR_FUTURE:
        return int(years[0]) - 100
    if years[-1] <= _FAR_FUTURE:
        return int(years[0])
    gaps = np.diff(years, prepend=years[-1] - 100)
    second, widest = np.argsort(gaps)[-2:]
    if gaps[widest] <= max(1.5 * gaps[second], 3):
        return None
    return int(years[widest]) - 100 * bool(widest)
