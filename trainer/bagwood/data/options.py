"""What the user may say about how a file is read. Each field is an option of the command."""

from collections.abc import Sequence
from dataclasses import dataclass

from bagwood.data.limits import CHUNK_BYTES, GATHER_BYTES
from bagwood.data.schema import ORDERS, Column
from bagwood.errors import BagwoodError

DECIMAL_MARKS = {".": ".", "point": ".", ",": ",", "comma": ","}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The options for any file. Where one is None, the file's contents decide."""

    header: bool | None = None
    """Whether text or a sheet has a row of names."""
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: Sequence[str] = ()
    """The marks of missing values, in place of the usual ones."""
    target: str | None = None
    chunk_bytes: int = CHUNK_BYTES
    """The most that one part of a large file may take as numbers."""
    trained: Sequence[str] = ()
    """For new data, the model's columns. A sparse file does not say how many it has."""

    def __post_init__(self) -> None:
        if self.decimal is not None and self.decimal not in DECIMAL_MARKS:
            raise BagwoodError(f"--decimal is point or comma, not {self.decimal!r}.")
        if self.date_order is not None and self.date_order not in ORDERS:
            raise BagwoodError(f"--date-order is dmy, mdy or ymd, not {self.date_order!r}.")

    def style_for(self, column: Column) -> str:
        """The date order or decimal mark that the user gave for such a column, or ""."""
        given = self.date_order if column.kind == "date" else DECIMAL_MARKS.get(self.decimal or "")
        return given or ""


@dataclass(frozen=True, kw_only=True)
class TrainingOptions(ReadOptions):
    """The further options for a file to train on. Columns are given by name."""

    other_targets: Sequence[str] = ()
    """Those after `target`, where there are several."""
    task: str | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    weight: str | None = None
    group: str | None = None
    labels: str | None = None
    """A file of polygons or points, or a raster, that labels the pixels of a scene."""
    layer: str | None = None
    blocks: str | None = None
    """The side of the squares that group a scene's labels, with its unit."""
    unlabelled: str | None = None
    gather_bytes: int = GATHER_BYTES
    """Parquet, zarr or NetCDF that takes more than this as numbers may be read in chunks."""
