"""The little of the data that pictures need, in the run's group `report`.

Runs are shared, so this group adds no row of a table. docs/reports.md lists what a run reveals.
"""

from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from bagwood.store.stored import Named, StoredRun

GROUP = "report"


@dataclass(frozen=True)
class Plane:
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
class Points:
    position: NDArray[np.float64]
    """(point, component)."""
    truth: NDArray[Any]


@dataclass(frozen=True)
class Images:
    key: NDArray[np.int64]
    """The row that each shows, or the rule that it matches."""
    pixels: NDArray[np.float32]
    """(image, pixel)."""


@dataclass(frozen=True)
class Gaps:
    column: NDArray[np.int64]
    """Those with missing values, for which a condition should say where they go."""


@dataclass(frozen=True)
class Exhibits:
    plane: Plane | None = None
    points: Points | None = None
    disputed: Images | None = None
    matches: Images | None = None
    gaps: Gaps | None = None


_Part = TypeVar("_Part", Plane, Points, Images, Gaps)


def write_exhibits(run: StoredRun, exhibits: Exhibits) -> None:
    arrays: Named = {}
    for name, part in vars(exhibits).items():
        for field, values in vars(part).items() if part else ():
            dimensions = tuple(f"{name}_{field}_{axis}" for axis in range(values.ndim))
            arrays[f"{GROUP}/{name}_{field}"] = dimensions, values
    run.location.put_group(GROUP)
    run.replace_wholes(arrays)


def read_exhibits(run: StoredRun) -> Exhibits:
    def read(name: str, kind: type[_Part]) -> _Part | None:
        paths = [f"{GROUP}/{name}_{field.name}" for field in fields(kind)]
        return kind(*map(run.read_whole, paths)) if set(paths) <= set(run.checksums) else None

    return Exhibits(
        read("plane", Plane),
        read("points", Points),
        read("disputed", Images),
        read("matches", Images),
        read("gaps", Gaps),
    )
