"""The file formats. Each is a module with `open_source(location, options) -> Source`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    module: str
    suffixes: tuple[str, ...]
    magic: tuple[bytes, ...] = ()
    """How its files start, for those with no known suffix."""
    holds_cubes: bool = False
    """If so, the module also has `open_arrays(location, decode) -> xarray.Dataset`."""


FORMATS = {
    "text": Format("delimited", (".csv", ".tsv", ".tab", ".txt", ".zip")),
    "Parquet": Format("parquet", (".parquet", ".pq", ".parq"), (b"PAR1",)),
    "Excel": Format("excel", (".xlsx", ".xlsm", ".xls", ".ods"), (b"PK\3\4", b"\xd0\xcf\x11\xe0")),
    "zarr": Format("zarr", (".zarr",), holds_cubes=True),
    "NetCDF": Format("netcdf", (".nc", ".nc4"), (b"\x89HDF", b"CDF\1", b"CDF\2"), holds_cubes=True),
}
