"""Dates and moments as days since 1970, in UTC where they carry an offset."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bagwood.data.parse.cells import BadCell, as_floats, flags, quantity_text, ticks_per_second
from bagwood.data.parse.numbers import UNSURE, ParseResult
from bagwood.data.schema import FIRST_YEAR, ORDERS, Column

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
_FIELD = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_GAP = r"(?:[-/]|[.,]? |\.)"
_MOMENT = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{_FIELD}{_GAP}{_FIELD}(?:{_GAP}{_FIELD})?"
    r"(?:(?:t|,? +)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?([ap]m)?"
    r" ?(?:z|utc|gmt)?(?:([-+])(\d\d):?(\d\d)?)?)?"
)
_ISO = re.compile(r"[0-2]\d{3}(\d{4}|-\d\d-\d\d|-?w\d\d(-?\d)?)([t ]\d\d.*)?")
_EPOCH = date(1970, 1, 1).toordinal()
_DAY = 86_400_000_000


_FAR_FUTURE = 2040
"""A two-digit year that would come after this may well be of the century before."""


def typed_days(cells: pa.Array) -> NDArray[np.float64]:
    """Converts Arrow's dates or timestamps."""
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("ms"))
    if cells.type.unit == "ns":
        cells = cells.cast(pa.timestamp("us", cells.type.tz), safe=False)
    return as_floats(cells.view(pa.int64())) * (10**6 // ticks_per_second(cells.type)) / _DAY


def parse_dates(
    cells: pa.Array, order: str, first_year: int = FIRST_YEAR
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The days, and which cells are neither a date nor missing."""
    text = quantity_text(cells)
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            pc.cast(text[:50], pa.timestamp("us", zone))
            return typed_days(text.cast(pa.timestamp("us", zone))), np.zeros(len(text), bool)
    coded = text.dictionary_encode(null_encoding="encode")
    distinct = [_days(value or "", order, first_year) for value in coded.dictionary.to_pylist()]
    days = np.array(distinct, np.float64)[coded.indices.to_numpy()]
    return days, np.isnan(days) & flags(text.is_valid())


def may_be_dates(texts: pa.Array) -> bool:
    """Whether any of the first texts is a date. This spares columns of words the parsing."""
    sample = [text for text in quantity_text(texts[:40]).to_pylist() if text]
    return any(not np.isnan(_days(text, order)) for text in sample for order in ORDERS)


def read_dates(texts: pa.Array) -> ParseResult:
    """Tries every order of day, month and year on a column's distinct texts."""
    readings = {order: parse_dates(texts, order) for order in ORDERS}
    fewest = min(bad.sum() for _, bad in readings.values())
    fits = {order: days for order, (days, bad) in readings.items() if bad.sum() == fewest}
    order, days = next(iter(fits.items()))
    bad = readings[order][1]
    present = bad | ~np.isnan(days)
    if len(fits) == len(ORDERS) and all(np.array_equal(days, d, True) for d in fits.values()):
        return ParseResult("", bad, present)
    # 16/11/07 could be in 2016, but the year comes first so seldom that it takes evidence.
    if len(fits) > 1 and "ymd" in fits and _span(fits["ymd"]) >= _span(days):
        del fits["ymd"]
    for other in fits.values():
        if len(differing := np.flatnonzero(present & ~bad & (other != days))):
            return ParseResult(UNSURE, bad, present, texts[differing[0]].as_py())
    return ParseResult(order if len(fits) == 1 else "", bad, present)


def certain_days(text: str) -> float | None:
    """The date as days, or None if it is no date or its day and month could be confused."""
    readings = {days for order in ("dmy", "mdy") if not np.isnan(days := _days(text, order))}
    return readings.pop() if len(readings) == 1 else None


def _span(days: NDArray[np.float64]) -> float:
    return float(np.nanmax(days) - np.nanmin(days))


def _iso_days(text: str) -> float:
    """The rest of ISO 8601, such as 20240131T0930 and 2024-W05."""
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        return np.nan
    since = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)
    return float(since // timedelta(microseconds=1)) / _DAY


def _days(text: str, order: str, first_year: int = FIRST_YEAR) -> float:
    if not (match := _MOMENT.fullmatch(text := text.lower())):
        return _iso_days(text) if _ISO.fullmatch(text) else np.nan
    *fields, hour, minute, second, fraction, half, sign, zone_hours, zone_minutes = match.groups()
    try:
        day = _calendar_day([field for field in fields if field], order, first_year, text)
    except (ValueError, KeyError):
        return np.nan
    hours, minutes, seconds = int(hour or 0), int(minute or 0), int(second or 0)
    if hours > (12 if half else 24) or minutes > 59 or seconds > 60:
        return np.nan
    if half:
        hours = hours % 12 + 12 * (half == "pm")
    if sign:
        minutes -= int(f"{sign}1") * (60 * int(zone_hours) + int(zone_minutes or 0))
    microseconds = (3600 * hours + 60 * minutes + seconds) * 10**6 + int(f"{fraction or 0:0<6}"[:6])
    return float((day.toordinal() - _EPOCH) * _DAY + microseconds) / _DAY


def _calendar_day(fields: list[str], order: str, first_year: int, text: str) -> date:
    year_first = len(fields[0]) == 4 and fields[0].isdigit()
    if len(fields) == 2:  # A month: 2024-01, 01/2024 or Jan 2024, but not 2024.01 or 1/2000.
        year, month = fields if year_first else fields[::-1]
        joined = "-" in text or ("/" in text and len(month) == 2)
        if not (re.fullmatch(r"[0-2]\d{3}", year) and (month.isalpha() or joined)):
            raise ValueError(fields)
        day = "1"
    else:
        if year_first:
            order = "ymd"
        elif fields[0].isalpha():
            order = "mdy"
        elif fields[1].isalpha() and (order != "ymd" or len(fields[2]) == 4):
            order = "dmy"
        year, month, day = (fields[order.index(part)] for part in "ymd")
    if len(year) not in (2, 4) or len(day) > 2:
        raise ValueError(fields)
    full_year = int(year) if len(year) == 4 else first_year + (int(year) - first_year) % 100
    return date(full_year, int(month) if month.isdigit() else _MONTHS[month], int(day))


def with_century(column: Column, texts: pa.Array) -> tuple[Column, str]:
    """Chooses the hundred years that the column's two-digit years stand for, with a note."""
    dates = pc.replace_substring_regex(texts, r"[ ,]+\d\d?:.*|T\d.*", "").unique()
    years, later = (_years(dates, column.style, year) for year in (FIRST_YEAR, FIRST_YEAR + 100))
    if np.isnan(years).all():
        return column, ""
    if (short := later > years).any():
        if (start := _first_of_run(np.unique(years[short]))) is None:
            example = dates[int(np.argmax(np.where(short, years, 0)))].as_py()
            cell = texts.filter(pc.starts_with(texts, example))[0].as_py()
            raise BadCell(column.name, cell, "year")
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
    """The first year after the widest gap in the century, or None if no gap stands out."""
    if years[0] > _FAR_FUTURE:
        return int(years[0]) - 100
    if years[-1] <= _FAR_FUTURE:
        return int(years[0])
    gaps = np.diff(years, prepend=years[-1] - 100)
    second, widest = np.argsort(gaps)[-2:]
    if gaps[widest] <= max(1.5 * gaps[second], 3):
        return None
    return int(years[widest]) - 100 * bool(widest)
