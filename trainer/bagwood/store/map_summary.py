"""What a run keeps of the last GeoTIFF that it mapped, for its report."""

import io
import zlib
from dataclasses import dataclass
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from bagwood.store.picture_data import GROUP
from bagwood.store.stored import StoredRun

_KEY = f"{GROUP}/map.npz"
"""One file, since `predict` holds no lease under which to change the run's checksums."""


@dataclass(frozen=True)
class MapSummary:
    scene: str
    name: str
    n_trees: int
    shape: NDArray[np.int64]
    pixel_aspect: float
    """A pixel's height on the ground over its width."""
    picture: NDArray[np.float32]
    """Every few pixels' class index or prediction, with NaN for no data."""
    pixels: NDArray[np.int64]
    """For each class. A regression has one entry, for all the pixels with data."""
    areas: NDArray[np.float64]
    """Likewise, in square metres. It is empty if the scene has no CRS."""
    mean: float
    """Of a regression, weighted by area."""
    codes: NDArray[Any]
    colours: NDArray[np.uint8]


def write_map_summary(run: StoredRun, summary: MapSummary) -> None:
    np.savez_compressed(content := io.BytesIO(), **vars(summary))
    if run.location.get(f"{GROUP}/zarr.json") is None:
        run.location.put_group(GROUP)
    run.location.put(_KEY, content.getvalue())


def read_map_summary(run: StoredRun) -> MapSummary | None:
    """None if there is none, or it is damaged. The next `predict` writes it again."""
    try:
        with np.load(io.BytesIO(run.location.get(_KEY) or b""), allow_pickle=False) as stored:
            return MapSummary(**{k: v if v.ndim else v.item() for k, v in stored.items()})
    except (EOFError, ValueError, TypeError, BadZipFile, zlib.error):
        return None
