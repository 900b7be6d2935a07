"""Data as the engine takes it: numbers only, with the schema that made them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.data.schema import Schema
from bagwood.sparse import Rows


@dataclass(frozen=True)
class ChunkedMatrix:
    """A matrix that is too large to gather, read a few rows at a time wherever it is needed."""

    loaders: Sequence[Callable[[], NDArray[Any]]]
    """Small and picklable. Each returns one chunk of whole rows."""
    starts: Sequence[int]
    """Chunk `i` is rows `starts[i]` to `starts[i + 1]`."""
    n_columns: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.starts[-1], self.n_columns


@dataclass(frozen=True)
class Examples:
    """The rows to train on or to test on, with their targets."""

    X: Rows | ChunkedMatrix
    """(row, column) of any real dtype. NaN is missing; a category is its level's index."""
    y: NDArray[Any] | None
    """Indices into the schema's classes as int32, or float64 targets.

    Several targets have a column each, in which the classes are numbered from 0.

    Only test rows may lack it. There -1 or NaN is an unknown answer, which is not scored, and
    `len(classes)` is a class that training never saw, which every vote gets wrong.
    """
    weights: NDArray[np.float64] | None = None
    groups: NDArray[np.int32] | None = None
    """Numbered from 0 without gaps."""
    always_drawn: NDArray[np.bool_] | None = None
    """Which rows every tree learns from, and so are never out of bag. It needs `groups`."""


@dataclass(frozen=True)
class Dataset:
    """Everything that training needs to know of the user's data."""

    name: str
    """Safe to store and show: no folder, credentials or query string."""
    schema: Schema
    train: Examples
    test: Examples | None = None
    notes: tuple[str, ...] = ()
    """What was understood of the input, as lines to print before training."""
    image_shape: tuple[int, int] | None = None
    """Set where the rows are known to be pictures. It is used for drawing only."""
