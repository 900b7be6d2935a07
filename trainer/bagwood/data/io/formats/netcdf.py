"""NetCDF, versions 3 and 4."""

from dataclasses import replace

import xarray as xr

from bagwood.data.io.location import FileLocation
from bagwood.data.options import ReadOptions
from bagwood.data.raster.cf import AS_STORED
from bagwood.data.raster.variables import xarray_source
from bagwood.data.source import TableSource


def open_arrays(location: FileLocation) -> xr.Dataset:
    with location.open() as file:
        engine = "scipy" if file.read(3) == b"CDF" else "h5netcdf"
    path_or_file = location.url if location.is_local else location.open()
    return xr.open_dataset(path_or_file, engine=engine, **AS_STORED)


def open_source(location: FileLocation, options: ReadOptions) -> TableSource:
    source = xarray_source(location.name, open_arrays(location), options)
    return replace(source, portable=location.portable and location.is_local)
