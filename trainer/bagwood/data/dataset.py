"""Data as the engine takes it: numbers only, with the schema that made them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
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
class RowPlaces:
    """Where rows are in the user's files. Rows on consecutive lines make one stretch."""

    origins: tuple[str, ...]
    """Such as "a.csv, line"."""
    stretches: NDArray[np.int64]
    """(stretch, 3): its first row, the index of its origin, and that row's number there."""

    @classmethod
    def of_pieces(cls, pieces: Iterable[tuple[str, NDArray[np.int64]]]) -> "RowPlaces":
        """Each piece is an origin, and the numbers there of the next rows."""
        origins: dict[str, int] = {}
        stretches, done = [np.empty((0, 3), np.int64)], 0
        for origin, numbers in pieces:
            firsts = np.flatnonzero(np.diff(numbers, prepend=numbers[:1]) != 1)
            index = np.full(len(firsts), origins.setdefault(origin, len(origins)))
            stretches.append(np.column_stack([done + firsts, index, numbers[firsts]]))
            done += len(numbers)
        return cls(tuple(origins), np.concatenate(stretches))

    def of(self, rows: NDArray[Any]) -> tuple[list[str], NDArray[np.int64]]:
        """The origin of each of these rows, and its number there."""
        first, origin, number = self.stretches[self._stretch_of(rows)].T
        return [self.origins[index] for index in origin], number + rows - first

    def among(self, rows: NDArray[Any]) -> "RowPlaces":
        """Only the stretches that hold these rows."""
        return RowPlaces(self.origins, self.stretches[np.unique(self._stretch_of(rows))])

    def _stretch_of(self, rows: NDArray[Any]) -> NDArray[np.intp]:
        return np.searchsorted(self.stretches[:, 0], rows, "right") - 1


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
    places: RowPlaces | None = None
    """None if the rows come from no file."""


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
    left_out: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By reason, the names of the columns that are not learned from."""
    rows_without_target: int = 0
