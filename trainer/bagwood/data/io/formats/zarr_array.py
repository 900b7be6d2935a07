"""Reads part of a zarr array. It is a module of its own so that workers need no xarray."""

from dataclasses import dataclass
from typing import Any

from bagwood.data.io.failures import reporting_errors
from bagwood.data.io.location import display_name, storage_options
from bagwood.errors import BagwoodError


@dataclass(frozen=True)
class StoredArray:
    url: str
    path: str

    def __getitem__(self, index: tuple[slice, ...]) -> Any:
        import zarr

        options = storage_options(self.url) or None
        with reporting_errors(display_name(self.url)):
            try:
                array = zarr.open_array(self.url, path=self.path, mode="r", storage_options=options)
            except FileNotFoundError:
                raise BagwoodError(
                    f"The zarr array {self.path!r} cannot be found from this machine. A table that "
                    "is read in chunks must be where every worker sees it: in a shared folder, or "
                    "on S3."
                ) from None
            return array[index]
