"""The small part of the training data that a report draws, kept in the run's group `report`.

Runs are shared, so this group adds no row of a table. The manual lists what a run reveals.
"""

from dataclasses import dataclass, fields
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
class PictureData:
    """A part is None if it does not apply to the run. The names are those of the stored arrays."""

    plane: PcaPlane | None = None
    points: PlanePoints | None = None
    disputed: ExampleImages | None = None
    matches: ExampleImages | None = None
    gaps: IncompleteColumns | None = None


def write_picture_data(run: StoredRun, picture_data: PictureData) -> None:
    arrays: Named = {}
    for name, part in vars(picture_data).items():
        for field, values in vars(part).items() if part else ():
            dimensions = tuple(f"{name}_{field}_{axis}" for axis in range(values.ndim))
            arrays[f"{GROUP}/{name}_{field}"] = dimensions, values
    run.location.put_group(GROUP)
    run.replace_wholes(arrays)


def read_picture_data(run: StoredRun) -> PictureData:
    parts = {}
    for name, optional in get_type_hints(PictureData).items():
        kind, _ = get_args(optional)
        paths = [f"{GROUP}/{name}_{field.name}" for field in fields(kind)]
        if set(paths) <= set(run.checksums):
            parts[name] = kind(*map(run.read_whole, paths))
    return PictureData(**parts)
