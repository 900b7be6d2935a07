"""The small part of the training data that a report draws, kept in the run's group `report`.

Runs are shared, so this group adds no row of a table. The manual lists what a run reveals.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, get_args, get_type_hints

import numpy as np
from numpy.typing import NDArray

from bagwood.store.stored import Named, StoredRun

GROUP = "report"


@dataclass(frozen=True)
class PcaPlane:
    """Two principal components. A term is a numeric column, or one level of a category."""

    column: NDArray[np.int64]
    level: NDArray[np.int64]
    """-1 for a numeric column."""
    mean: NDArray[np.float64]
    scale: NDArray[np.float64]
    axes: NDArray[np.float64]
    """(component, term)."""
    explained: NDArray[np.float64]
    """Each component's share of the variance."""
    bounds: NDArray[np.float64]
    """(component, end): a window around nearly all the rows."""


@dataclass(frozen=True)
class PlanePoints:
    """Some rows' positions on a `PcaPlane`, and their targets."""

    position: NDArray[np.float64]
    """(point, component)."""
    truth: NDArray[Any]


@dataclass(frozen=True)
class ExampleImages:
    """A few images that a picture shows in full."""

    key: NDArray[np.int64]
    """The row that each shows, or the rule that it matches."""
    pixels: NDArray[np.float32]
    """(image, pixel)."""


@dataclass(frozen=True)
class IncompleteColumns:
    column: NDArray[np.int64]
    """The columns that had missing values, so that a condition can say where those go."""


@dataclass(frozen=True)
class ColumnProfiles:
    """What some of the columns hold."""

    rows: NDArray[np.int64]
    """One number: how many rows were looked at."""
    column: NDArray[np.int64]
    missing: NDArray[np.float64]
    """The share of the rows."""
    usual: NDArray[np.float64]
    """(column, 3): the 10th, 50th and 90th percentiles, rounded, or else the commonest level and
    its share. They are NaN if too few rows have a value."""


@dataclass(frozen=True)
class ColumnEffects:
    """The Shapley values of the leading columns, in bins of rows with like values."""

    basis: NDArray[np.int64]
    """Two numbers: how many rows were explained, and by how many of the first trees."""
    column: NDArray[np.int64]
    size: NDArray[np.float64]
    """The mean absolute value, or with classes half of its sum over them."""
    outputs: NDArray[np.int64]
    """(column, output): the classes whose values are kept. In regression it is 0."""
    bins: NDArray[np.float64]
    """(bin, 3): its column, its level or rounded median, and its number of rows. The missing values
    are under NaN, and the rare levels under infinity."""
    effects: NDArray[np.float64]
    """(bin, output, 3): the mean, and the 10th and 90th percentiles."""


@dataclass(frozen=True)
class PictureData:
    """A part is None if it does not apply to the run. The names are those of the stored arrays."""

    plane: PcaPlane | None = None
    points: PlanePoints | None = None
    disputed: ExampleImages | None = None
    matches: ExampleImages | None = None
    gaps: IncompleteColumns | None = None
    profiles: ColumnProfiles | None = None
    effects: ColumnEffects | None = None

    def without_rows(self) -> "PictureData":
        """Only the summaries. A single picture may show rows, but a report is sent on to others."""
        return replace(self, points=None, disputed=None, matches=None)


def write_picture_data(run: StoredRun, by_target: Sequence[PictureData]) -> None:
    arrays: Named = {}
    for target, picture_data in enumerate(by_target):
        for name, part in vars(picture_data).items():
            for field, values in vars(part).items() if part else ():
                array = _array_name(target, name, field)
                dimensions = tuple(f"{array}_{axis}" for axis in range(values.ndim))
                arrays[f"{GROUP}/{array}"] = dimensions, values
    run.location.put_group(GROUP)
    run.replace_wholes(arrays)


def read_picture_data(run: StoredRun, target: int = 0) -> PictureData:
    parts = {}
    for name, optional in get_type_hints(PictureData).items():
        kind, _ = get_args(optional)
        paths = [f"{GROUP}/{_array_name(target, name, field.name)}" for field in fields(kind)]
        if set(paths) <= set(run.checksums):
            parts[name] = kind(*map(run.read_whole, paths))
    return PictureData(**parts)


def _array_name(target: int, part: str, field: str) -> str:
    return f"target{target}_" * bool(target) + f"{part}_{field}"
