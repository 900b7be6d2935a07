"""Names for a scene's bands: their descriptions, or else the names of their files."""

import os
import re
from collections.abc import Hashable, Sequence
from typing import Any

import xarray as xr

from bagwood.data.names import distinct_names, find_names
from bagwood.data.raster.variables import band_dimension
from bagwood.errors import BagwoodError

_SEPARATOR = re.compile(r"([-_. ]+)")
_SATELLITE_BAND = re.compile(r"(?i)(?<![a-z\d])b\d{1,2}a?(?![a-z\d])")


def described(arrays: xr.Dataset, trained: Sequence[str] = ()) -> xr.Dataset:
    """Names numbered bands by `long_name`, which is where rioxarray puts their descriptions.

    They keep their numbers for a model that was `trained` on numbers.
    """
    numbered = [key for key in arrays.data_vars if re.fullmatch(r"band_\d+", str(key))]
    names = [str(arrays[key].attrs.get("long_name", "")) for key in numbered]
    if all(names) and len({*names} - {*arrays.variables}) == len(names) > 0:
        keeps = _knows_only(trained, list(map(str, numbered)), names)
        return arrays if keeps else arrays.rename_vars(dict(zip(numbered, names, strict=True)))
    banded = [array for array in arrays.data_vars.values() if band_dimension(array) is not None]
    if len(banded) != 1 or banded[0][band := band_dimension(banded[0])].dtype.kind not in "iu":
        return arrays
    found = _descriptions(banded[0], band, trained)
    if not found or _knows_only(trained, list(map(str, banded[0][band].values)), found):
        return arrays
    return arrays.assign_coords({band: xr.Variable(band, distinct_names(found)).astype(object)})


def _knows_only(trained: Sequence[str], numbers: Sequence[str], names: Sequence[str]) -> bool:
    return bool(trained) and {*trained} <= {*numbers} and {*find_names(trained, names)} == {None}


def _descriptions(array: xr.DataArray, band: Hashable, trained: Sequence[str]) -> list[str]:
    """Selecting bands changes their numbers, but leaves `long_name` as the file had it."""
    given, numbers = array.attrs.get("long_name"), array[band].values.tolist()
    given = [given] if isinstance(given, str) and numbers == [1] else given
    if not isinstance(given, tuple | list) or len(set(numbers)) < len(numbers):
        return []
    names = [str(name or "") for name in given]
    if band not in array.coords or not 1 <= min(numbers) <= max(numbers) <= len(names):
        return names if len(names) == len(numbers) else []
    if len(names) == len(numbers) and numbers != sorted(numbers):
        # The user may or may not have put `long_name` in the new order too.
        in_file = _in_file(array.encoding.get("source"))
        if not set(names) <= set(in_file):
            if trained and None not in find_names(trained, names):
                raise BagwoodError(
                    f"The bands are in the order {numbers}, and it is unclear whether long_name "
                    f"is in that order too. Name them with assign_coords({band}=[...])."
                )
            return []
        names = in_file
    return [names[number - 1] for number in numbers]


def _in_file(path: Any) -> list[str]:
    try:
        import rasterio

        with rasterio.open(path if os.path.isfile(path or "") else "") as file:
            return [name or "" for name in file.descriptions]
    except (ImportError, OSError):
        return []


def names_in_files(
    files: Sequence[str], descriptions: Sequence[Sequence[str]], trained: Sequence[str] = ()
) -> list[str]:
    """A name for each band of several files. Descriptions serve where they tell bands apart."""
    every = [name for own in descriptions for name in own]
    names = []
    for stem, own in zip(_stems(files, trained), descriptions, strict=True):
        for number, name in enumerate(own, 1):
            if name and every.count(name) == 1:
                names.append(name)
            else:
                names.append(stem if len(own) == 1 else f"{stem}.{name or number}")
    return distinct_names(names)


def _stems(files: Sequence[str], trained: Sequence[str]) -> list[str]:
    """What tells each file from the others, without the date and place that they share."""
    whole = [os.path.splitext(name)[0] for name in files]
    words = [_SEPARATOR.split(stem.replace("/", "_")) for stem in whole]
    for end in (-1, 0):
        while min(map(len, words)) > 2 and len({each[end] for each in words}) == 1:
            words = [each[2:] if end == 0 else each[:-2] for each in words]
    stems = ["".join(each) for each in words]
    codes = [_SATELLITE_BAND.findall(os.path.basename(stem)) for stem in whole]
    for at, found in enumerate(codes):
        if len(found) == 1 and codes.count(found) == 1:
            stems[at] = found[0]
    for name, found_at in zip(trained, find_names(trained, stems), strict=True):
        word = re.compile(rf"(?i)(?<![a-z\d]){re.escape(name)}(?![a-z\d])")
        holders = [at for at, stem in enumerate(whole) if word.search(os.path.basename(stem))]
        if found_at is None and len(holders) == 1 and stems[holders[0]] not in trained:
            stems[holders[0]] = name
    return stems


def in_order_of_numbers(files: Sequence[str]) -> list[int] | None:
    """The order of files whose names differ only in numbers, with B2 before B10. Else None."""
    pieces = [re.split(r"(\d+)", name.lower().replace("b8a", "b8")) for name in files]
    if len({tuple(each[::2]) for each in pieces}) > 1:
        return None
    return sorted(range(len(files)), key=lambda at: [*map(int, pieces[at][1::2]), len(files[at])])
