"""Turns the stored numbers of an array into values. Files and xarray objects both go through it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Decoding:
    """Unpacks stored numbers, and marks those that mean no data."""

    dtype: np.dtype[Any]
    """Of the values."""
    view: np.dtype[Any] | None = None
    """The type that the stored bits really are, where a format lacks unsigned integers."""
    no_data: tuple[float, ...] = ()
    low: float = -math.inf
    high: float = math.inf
    scale: float = 1
    offset: float = 0
    masked_zero: float | None = None
    """The value to put back where xarray took a stored zero for a gap."""
    time: tuple[tuple[str, str], ...] = ()
    """The attributes that make the numbers dates or durations."""

    def __call__(self, stored: NDArray[Any]) -> NDArray[Any]:
        if stored.dtype.kind == "O" and self.dtype.kind == "M":
            return _from_cftime(stored)
        if stored.dtype.kind not in "iuf":
            return stored
        numbers = self.numbers(stored)
        if self.time:
            known = ~(self.gaps(numbers) | np.isnan(numbers))
            times = np.full(numbers.shape, "NaT", self.dtype)
            if known.any():
                times[known] = _times(self._unpacked(numbers[known]), dict(self.time))
            return times
        values = numbers.astype(self.dtype, copy=self.marks_gaps)
        if self.marks_gaps:
            values[self.gaps(numbers)] = np.nan
        return self._unpacked(values)

    @property
    def marks_gaps(self) -> bool:
        return bool(self.no_data) or self.low > -math.inf or self.high < math.inf

    @property
    def is_packed(self) -> bool:
        return (self.scale, self.offset) != (1, 0)

    def numbers(self, stored: NDArray[Any]) -> NDArray[Any]:
        if self.masked_zero is not None:
            return np.where(np.isnan(stored), self.masked_zero, stored)
        return stored if self.view is None else stored.astype(self.view)

    def gaps(self, numbers: NDArray[Any]) -> NDArray[np.bool_]:
        gaps = np.isin(numbers, np.array(self.no_data, numbers.dtype))
        if self.low > -math.inf:
            gaps |= numbers < self.low
        if self.high < math.inf:
            gaps |= numbers > self.high
        return gaps

    def lazily(self, stored: Any) -> Any:
        """Decodes a NumPy array at once, and a Dask array chunk by chunk."""
        if isinstance(stored, np.ndarray):
            return self(stored)
        if self == Decoding(stored.dtype):
            return stored
        return stored.map_blocks(self, meta=np.empty((0,) * stored.ndim, self.dtype))

    def _unpacked(self, values: NDArray[Any]) -> NDArray[Any]:
        return values * self.scale + self.offset if self.is_packed else values


def are_times(attributes: dict[str, str]) -> bool:
    """Units such as "months since 2000" have no exact meaning in most calendars."""
    try:
        return _times(np.zeros(1, int), attributes).dtype.kind in "mM"
    except (ValueError, TypeError):
        return False


def _times(numbers: NDArray[Any], attributes: dict[str, str]) -> NDArray[Any]:
    import xarray as xr

    stored = xr.Dataset({"times": ("cell", numbers, attributes)})
    try:
        coder = xr.coders.CFDatetimeCoder(use_cftime=False)
        return xr.decode_cf(stored, decode_times=coder)["times"].values
    except (ValueError, OverflowError):  # A model's calendar, or a year before 1678 or after 2261.
        import cftime

        distinct, places = np.unique(numbers, return_inverse=True)
        calendar = attributes.get("calendar", "standard")
        return _from_cftime(cftime.num2date(distinct, attributes["units"], calendar))[places]


def _from_cftime(moments: NDArray[Any]) -> NDArray[Any]:
    """A month that is longer than the real one is squeezed into it, which keeps the order."""

    def date(moment: Any) -> np.datetime64:
        if not hasattr(moment, "daysinmonth"):
            return np.datetime64("NaT", "us")
        month = np.datetime64(12 * (moment.year - 1970) + moment.month - 1, "M")
        days = ((month + 1).astype("M8[D]") - month.astype("M8[D]")).astype(int)
        seconds = ((24 * (moment.day - 1) + moment.hour) * 60 + moment.minute) * 60 + moment.second
        elapsed = (seconds * 10**6 + moment.microsecond) * min(1, days / moment.daysinmonth)
        return month + np.timedelta64(int(elapsed), "us")

    return np.array([date(moment) for moment in moments.flat], "M8[us]").reshape(moments.shape)
