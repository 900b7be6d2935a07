"""What an array's attributes say about its numbers, under the CF and NetCDF conventions.

xarray applies some of them when it opens a file, and moves those to the array's `encoding`. The
others stay among the attributes, and still speak of the numbers as they were stored.
"""

import math
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr

from bagwood.data.raster.decoding import Decoding, are_times

NO_DATA = ("_FillValue", "missing_value", "nodata", "nodatavals")
PACKING = {"scale_factor": 1, "add_offset": 0}
ATTRIBUTES = (*NO_DATA, *PACKING, "_Unsigned", "valid_range", "valid_min", "valid_max")

NETCDF_FILLS = {
    "i2": -(2**15) + 1,
    "u2": 2**16 - 1,
    "i4": -(2**31) + 1,
    "u4": 2**32 - 1,
    "i8": -(2**63) + 2,
    "u8": 2**64 - 2,
    "f4": 9.969209968386869e36,
    "f8": 9.969209968386869e36,
}
"""What NetCDF leaves in unwritten cells where no `_FillValue` is given. Any byte is a value."""

AS_STORED: dict[str, Any] = {
    **dict.fromkeys(("mask_and_scale", "decode_times", "decode_timedelta", "cache"), False),
    "decode_coords": "all",
}
"""How to open a file. Coordinates go into a map as they are, so any calendar will do for them."""

Array = xr.DataArray | xr.Variable


def decoding_of(array: Array) -> Decoding:
    """How to turn an array's numbers into values, whether or not xarray has decoded it already."""
    if array.dtype.kind not in "iuf":
        return Decoding(np.dtype("M8[us]") if _holds_cftime(array) else array.dtype)
    by_band = (set(_numbers(array.attrs, key)) for key in ("scales", "offsets"))
    if array.dtype.kind != "f" and any(len(numbers) > 1 for numbers in by_band):
        warnings.warn(
            "The bands differ in scale or offset, which are not applied here. Open the scene with "
            "rioxarray.open_rasterio(..., mask_and_scale=True).",
            stacklevel=2,
        )
    view = _view(array)
    dtype = given = view or array.dtype.newbyteorder("=")
    no_data, (low, high) = _no_data(array, given), _valid_range(array, given)
    scale, offset = _packing(array.attrs)
    time = {
        key: str(array.attrs[key]) for key in ("units", "calendar", "dtype") if key in array.attrs
    }
    durations = time.get("dtype", "").startswith("timedelta")  # As xarray marks its own.
    if (durations or " since " in time.get("units", "")) and are_times(time):
        dtype = np.dtype("m8[us]" if durations else "M8[us]")
    elif (scale, offset) != (1, 0):
        dtype = _unpacked([], given, array.attrs).dtype
    elif no_data or (low, high) != (-math.inf, math.inf) or dtype == np.float16:
        dtype = np.result_type(dtype, np.float32)
    timing = tuple(time.items()) if dtype.kind in "mM" else ()
    return Decoding(dtype, view, no_data, low, high, scale, offset, _masked_zero(array), timing)


def decoded(array: xr.DataArray) -> xr.DataArray:
    """Lazy if the array is in chunks. Decoding the result again changes nothing."""
    decoding = decoding_of(array)
    values = array.copy(deep=False, data=decoding.lazily(array.data))
    spent = {*ATTRIBUTES, *dict(decoding.time)}
    values.attrs = {key: value for key, value in array.attrs.items() if key not in spent}
    values.encoding = {k: v for k, v in array.encoding.items() if k == "grid_mapping"}
    return values


def has_default_zero(array: Array) -> bool:
    """Whether it has zarr 2's default fill value, 0, which xarray takes for a gap."""
    format_2 = "filters" in array.encoding and "serializer" not in array.encoding
    return format_2 and _numbers({**array.encoding, **array.attrs}, "_FillValue") == [0]


def _numbers(attributes: dict[Any, Any], *keys: str) -> list[float]:
    found = []
    for value in (value for key in keys for value in np.ravel(attributes.get(key, []))):
        with suppress(TypeError, ValueError):
            found.append(value.item() if isinstance(value, np.integer) else float(value))
    return [value for value in found if not math.isnan(value)]


def _packing(attributes: dict[Any, Any]) -> tuple[float, float]:
    scale, offset = ((_numbers(attributes, key) or [plain])[0] for key, plain in PACKING.items())
    return float(scale), float(offset)


def _unpacked(numbers: list[float], dtype: np.dtype[Any], attributes: dict[Any, Any]) -> Any:
    """By xarray, so that the type and the rounding are those of a cube that it opened."""
    packing = {key: attributes[key] for key in PACKING if key in attributes}
    stored = xr.Dataset({"stored": ("cell", np.array(numbers, dtype), packing)})
    return xr.decode_cf(stored)["stored"].values


def _stored_dtype(array: Array) -> np.dtype[Any]:
    """With the sign that `_Unsigned` gives it."""
    dtype = np.dtype(array.encoding.get("dtype", array.dtype)).newbyteorder("=")
    unsigned = str({**array.encoding, **array.attrs}.get("_Unsigned")).lower()
    if dtype == np.int8 and 127 < max(_numbers(array.attrs, "valid_range"), default=0) <= 255:
        unsigned = "true"  # The older way to say so.
    if dtype.kind in "iu" and unsigned in ("true", "false"):
        return np.dtype(f"{'u' if unsigned == 'true' else 'i'}{dtype.itemsize}")
    return dtype if dtype.kind in "iuf" else array.dtype


def _view(array: Array) -> np.dtype[Any] | None:
    stored, given = _stored_dtype(array), array.dtype
    resigned = {stored.kind, given.kind} == {"i", "u"} and stored.itemsize == given.itemsize
    return stored if resigned else None


def _with_stored_sign(array: Array, numbers: list[float]) -> list[float]:
    """Attributes have the sign of the file's type, so an unsigned byte's 255 is written -1."""
    stored = _stored_dtype(array)
    if stored.kind not in "iu" or "_Unsigned" not in {**array.encoding, **array.attrs}:
        return numbers
    least, span = int(np.iinfo(stored).min), 2 ** (8 * stored.itemsize)
    return [(n - least) % span + least if -span / 2 <= n < span else n for n in numbers]


def _fitting(numbers: list[float], dtype: np.dtype[Any]) -> list[float]:
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return [n for n in numbers if math.isinf(n) or np.isfinite(dtype.type(n))]
    return [int(n) for n in numbers if np.iinfo(dtype).min <= n <= np.iinfo(dtype).max]


def _no_data(array: Array, given: np.dtype[Any]) -> tuple[float, ...]:
    encoding, stored = array.encoding, _stored_dtype(array)
    marks = _numbers(array.attrs, *(NO_DATA[1:] if has_default_zero(array) else NO_DATA))
    if _is_netcdf(array) and not {"_FillValue", "_Unsigned"} & {*encoding, *array.attrs}:
        marks += [fill for code, fill in NETCDF_FILLS.items() if stored == np.dtype(code)]
    marks = _with_stored_sign(array, marks)
    if marks and _packing(encoding) != (1, 0):
        marks += _unpacked(_fitting(marks, stored), stored, encoding).tolist()
    if given == np.int64 and "units" in array.attrs:
        marks.append(-(2**63))  # What xarray puts in the gaps of a count of days or seconds.
    return tuple(_fitting(marks, given))


def _is_netcdf(array: Array) -> bool:
    """xarray's reader of version 3 leaves no sign of its own, and other formats' readers do."""
    keys = set(array.encoding)
    bare = "dtype" in keys and keys <= {"dtype", "coordinates", "grid_mapping", *ATTRIBUTES}
    return bare or "fletcher32" in keys


def _valid_range(array: Array, given: np.dtype[Any]) -> tuple[float, float]:
    low, high = -math.inf, math.inf
    # Arithmetic keeps attributes and drops the encoding: degrees Celsius keep a range of kelvins.
    if given.kind == "f" and "dtype" not in array.encoding:
        return low, high
    both, least, most = (
        _with_stored_sign(array, _numbers(array.attrs, key))
        for key in ("valid_range", "valid_min", "valid_max")
    )
    bounds = both if len(both) == 2 else [*(least[:1] or [low]), *(most[:1] or [high])]
    if bounds[0] > bounds[1] or bounds == [low, high]:
        return low, high
    stored, (scale, offset) = _stored_dtype(array), _packing({**array.encoding, **array.attrs})
    if stored.kind != "f" and (scale, offset) != (1, 0):
        # CF wants stored numbers here, but many files give fractions in the unpacked units.
        steps = sorted((bound - offset) / scale for bound in bounds)
        floats = all(isinstance(bound, float) for bound in bounds)
        reach = max(abs(step) for step in steps if math.isfinite(step))
        if floats and reach <= 2 ** (8 * stored.itemsize):
            bounds = steps
        bounds = [bounds[0] - 0.5, bounds[1] + 0.5]  # Clear of rounding.
    scale, offset = _packing(array.encoding)
    low, high = sorted(bound * scale + offset for bound in bounds)
    limits: Any = np.finfo(given) if given.kind == "f" else np.iinfo(given)
    return (
        low if low > float(limits.min) else -math.inf,
        high if high < float(limits.max) else math.inf,
    )


def _masked_zero(array: Array) -> float | None:
    masked = has_default_zero(array) and "_FillValue" in array.encoding and array.dtype.kind == "f"
    if not masked or _numbers({**array.encoding, **array.attrs}, *NO_DATA[1:]):
        return None
    whole = _stored_dtype(array).kind != "f"
    outcome = "They are read as zeros again" if whole else "They cannot be told from real gaps now"
    warnings.warn(
        "xarray turned the zeros of a zarr array into NaN, because its fill value is 0, the "
        f"default. {outcome}. If they are values, open the store with mask_and_scale=False; if "
        "they mean no data, say so with assign_attrs(nodata=0).",
        stacklevel=2,
    )
    return _unpacked([0], _stored_dtype(array), array.encoding).item() if whole else None


def _holds_cftime(array: Array) -> bool:
    if array.dtype.kind != "O" or "calendar" in array.encoding:
        return array.dtype.kind == "O"
    from_file = "dtype" in array.encoding
    if from_file or array.chunks is not None or not array.size:
        return False
    return hasattr(array.values.flat[0], "daysinmonth")
