"""The file formats. To add one, write a module here and list it in `FORMATS`.

The module has `open_source(location, options) -> TableSource`. LIBSVM has `open_files(name,
locations, options)` instead, since its files are read together. A GeoTIFF is no table, and
`data/io/scenes.py` opens it.
"""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    module: str
    suffixes: tuple[str, ...]
    magic: tuple[bytes, ...] = ()
    """How its files start, for those with no known suffix."""
    holds_cubes: bool = False
    """If so, a table's module also has `open_arrays(location) -> xarray.Dataset`, as stored."""
    opening: re.Pattern[bytes] = re.compile(rb"(?!)")
    """How its text starts, for those with no known suffix."""


_PAIR = rb"\d++:[-+.\deE]++"
_CLOCKS = rb"(?:[-+.\d]*+(?:[ \t]*+\d?\d:[0-5]\d)++\s++)++[-+.\d: \t]*+\Z"
"""A table of times, such as "5 09:30 17:45", has the look of index:value pairs."""
_LIBSVM = (
    rb"(?!%b)(?:\s|#.*+|[-+.\d]++[ \t]*+[\r\n])*+(?:[-+.,\deE]++(?:[ \t]++qid:\d++)?|%b)[ \t]++%b\s"
    % (_CLOCKS, _PAIR, _PAIR)
)

FORMATS = {
    "text": Format("delimited", (".csv", ".tsv", ".tab")),
    "ARFF": Format("arff", (".arff",), opening=re.compile(rb"(?i)(?:\s|%.*+)*+@relation\s")),
    "LIBSVM": Format("libsvm", (".libsvm", ".svm", ".svmlight"), opening=re.compile(_LIBSVM)),
    "Parquet": Format("parquet", (".parquet", ".pq", ".parq"), (b"PAR1",)),
    "Excel": Format("excel", (".xlsx", ".xlsm", ".xls", ".ods"), (b"PK\3\4", b"\xd0\xcf\x11\xe0")),
    "zarr": Format("zarr", (".zarr",), holds_cubes=True),
    "NetCDF": Format("netcdf", (".nc", ".nc4"), (b"\x89HDF", b"CDF\1", b"CDF\2"), holds_cubes=True),
    "GeoTIFF": Format(
        "geotiff",
        (".tif", ".tiff", ".vrt", ".jp2"),
        (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+", b"<VRTData"),
        holds_cubes=True,
    ),
}
