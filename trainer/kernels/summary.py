"""The distinct values of each column, gathered chunk by chunk in bounded memory.

A column with too many keeps its largest value and those of the landmark rows. Which rows those are
depends only on the table's length, so neither chunking nor the order of merges changes the result.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trainer.errors import BagwoodError
from trainer.kernels.encoded import MAX_LEVELS, MAX_VALUES
from trainer.kernels.jit import kernel, step
from trainer.kernels.span import Span, spans, tail
from trainer.kernels.tiles import over_column_groups, tiles

_LANDMARKS = MAX_VALUES - 1
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)
_SMALLEST_SET = 1024


@dataclass(frozen=True, eq=False)
class Summary:
    values: NDArray[np.float64]
    """Column after column, each ascending."""
    at_landmark: NDArray[np.bool_]
    """Per value: whether a landmark row holds it."""
    sizes: NDArray[np.int64]
    """Per column: how many of `values` are its own."""
    overflowed: NDArray[np.bool_]
    has_missing: NDArray[np.bool_]
    n_levels: NDArray[np.int64]
    total_rows: int


class _Sets(NamedTuple):
    """A hash set for each column of a group."""

    members: Span
    """(column, member). Member 0 is unused, and a set stops at one more than `MAX_VALUES`."""
    places: Span
    """(column, hash): a member's index, or 0."""
    sizes: Span
    capacities: Span
    """How much of `places` is in use: a power of two, which grows with the set."""
    has_missing: Span
    lowest: Span
    highest: Span


def summarise(
    X: NDArray[Any], first_row: int, total_rows: int, n_levels: NDArray[np.int64], threads: int = 1
) -> Summary:
    """`X` is the rows from `first_row` on, of a table of `total_rows`."""
    X, n_levels = np.asarray(X), np.asarray(n_levels, np.int64)
    if X.ndim != 2 or X.shape[1] != len(n_levels) or not len(n_levels):
        raise BagwoodError(f"Expected a table of {len(n_levels)} columns, not shape {X.shape}.")
    if n_levels.max() > MAX_LEVELS:
        raise BagwoodError(
            f"Column {n_levels.argmax()} has {n_levels.max():,} levels, above the limit of "
            f"{MAX_LEVELS:,}; drop it or merge its rare levels."
        )
    landmarks = _landmark_rows(total_rows) - first_row
    landmarks = landmarks[(landmarks >= 0) & (landmarks < len(X))]

    def summarise_group(group: slice) -> tuple[NDArray[Any], ...]:
        return _summarise_columns(X[:, group], landmarks, n_levels[group], group.start)

    parts = zip(*over_column_groups(summarise_group, X, threads), strict=True)
    values, at_landmark, sizes, overflowed, has_missing = map(np.concatenate, parts)
    return Summary(values, at_landmark, sizes, overflowed, has_missing, n_levels, total_rows)


def merge(a: Summary, b: Summary) -> Summary:
    """The summary of both chunks' rows."""
    values = np.concatenate([a.values, b.values])
    columns = np.concatenate([_columns(a.sizes), _columns(b.sizes)])
    # Complex numbers sort by real part first, and a stable sort merges two sorted runs in one pass.
    order = np.argsort(columns + 1j * values, kind="stable")
    values, columns = values[order], columns[order]
    firsts = np.flatnonzero(_changes(values) | _changes(columns))
    marks = np.logical_or.reduceat(np.concatenate([a.at_landmark, b.at_landmark])[order], firsts)
    values, columns = values[firsts], columns[firsts]
    sizes = np.bincount(columns, minlength=len(a.sizes))
    overflowed = a.overflowed | b.overflowed | (sizes > MAX_VALUES)
    is_largest = _changes(columns[::-1])[::-1]
    kept = marks | is_largest | ~overflowed[columns]
    sizes = np.bincount(columns[kept], minlength=len(a.sizes))
    has_missing = a.has_missing | b.has_missing
    return Summary(
        values[kept], marks[kept], sizes, overflowed, has_missing, a.n_levels, a.total_rows
    )


def _columns(sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.repeat(np.arange(len(sizes)), sizes)


def _changes(array: NDArray[Any]) -> NDArray[np.bool_]:
    changed = np.ones(len(array), bool)
    changed[1:] = array[1:] != array[:-1]
    return changed


def _landmark_rows(total_rows: int) -> NDArray[np.int64]:
    """One row from each of equal stretches, placed by a hash so as to follow no period."""
    if total_rows <= MAX_VALUES:
        return np.empty(0, np.int64)
    bounds = np.arange(_LANDMARKS + 1) * total_rows // _LANDMARKS
    hashes = np.arange(_LANDMARKS, dtype=np.uint64) * _SCRAMBLE
    hashes = (hashes ^ hashes >> np.uint64(29)) * _SCRAMBLE >> np.uint64(32)
    return bounds[:-1] + hashes.astype(np.int64) % np.diff(bounds)


def _summarise_columns(
    X: NDArray[Any], landmarks: NDArray[np.int64], n_levels: NDArray[np.int64], first_column: int
) -> tuple[NDArray[Any], ...]:
    sets = _distinct(X)
    infinite = np.flatnonzero((sets.lowest == -np.inf) | (sets.highest == np.inf))
    if len(infinite):
        raise BagwoodError(
            f"Column {first_column + infinite[0]} holds infinity; "
            "replace it with a finite number, or with NaN if it is missing."
        )
    overflowed = sets.sizes > MAX_VALUES
    values, sizes = _listed(sets)
    columns = _columns(sizes)
    limits = n_levels[columns]
    strays = (limits > 0) & ((values < 0) | (values >= limits) | (values != np.floor(values)))
    if strays.any():
        raise BagwoodError(
            f"Column {first_column + columns[strays][0]} is a category of {limits[strays][0]} "
            f"levels, but holds {values[strays][0]:g}; give each level as its index."
        )
    marks = np.zeros(len(values), bool)
    if len(landmarks) or overflowed.any():
        listed = np.split(values, np.cumsum(sizes)[:-1])
        flags = []
        for column, picked in enumerate(X[landmarks].T):
            seen = np.unique(picked).astype(np.float64) + 0.0
            seen = seen[~np.isnan(seen)]
            if overflowed[column]:
                listed[column] = np.unique(np.append(seen, sets.highest[column]))
            flags.append(np.zeros(len(listed[column]), bool))
            flags[-1][np.searchsorted(listed[column], seen)] = True
        values, marks = np.concatenate(listed), np.concatenate(flags)
        sizes = np.array([len(column) for column in listed])
    return values, marks, sizes, overflowed, sets.has_missing


def _distinct(X: NDArray[Any]) -> _Sets:
    n_rows, width = X.shape
    most = min(n_rows, MAX_VALUES + 1, 256**X.itemsize)
    room = 1 << (4 * most).bit_length()
    sets = _Sets(
        members=np.empty((width, most + 1)),
        places=np.empty((width, room), np.int32),
        sizes=np.zeros(width, np.int64),
        capacities=np.full(width, min(room, _SMALLEST_SET)),
        has_missing=np.zeros(width, bool),
        lowest=np.full(width, np.inf),
        highest=np.full(width, -np.inf),
    )
    sets.places[:, :_SMALLEST_SET] = 0
    for _, tile in tiles(X):
        _collect(tile, sets)
    return sets


def _listed(sets: _Sets) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    members = sets.members[:, 1 : sets.sizes.max() + 1]
    used = np.arange(members.shape[1]) < sets.sizes[:, None]
    return np.sort(np.where(used, members, np.inf))[used], sets.sizes


@step
def _place(value: float, members: Span, places: Span, capacity: int) -> int:
    """Where `value` is, or else the free place where it belongs."""
    bits = np.float64(value).view(np.uint64)
    scrambled = (bits ^ (bits >> np.uint64(32))) * _SCRAMBLE
    place = np.int64(scrambled >> np.uint64(40)) & (capacity - 1)
    while places[place] != 0 and members[places[place]] != value:
        place = (place + 1) & (capacity - 1)
    return int(place)


@kernel
def _collect(tile: NDArray[np.float64], held: _Sets) -> None:
    sets, room = spans(held), held.places.shape[1]
    width, height = tile.shape
    for column in range(width):
        cells = tail(spans(tile), column * height)
        members = tail(sets.members, column * held.members.shape[1])
        places = tail(sets.places, column * room)
        size, capacity = sets.sizes[column], sets.capacities[column]
        lowest, highest = sets.lowest[column], sets.highest[column]
        for row in range(height):
            value = cells[row] + 0.0  # Makes -0.0 into 0.0.
            if value != value:
                sets.has_missing[column] = True
                continue
            if size <= MAX_VALUES:
                place = _place(value, members, places, capacity)
                if places[place] != 0:
                    continue
                size += 1
                members[size], places[place] = value, size
                if 16 * size > capacity and capacity < room:  # Sparse, so that probes are rare.
                    capacity = min(4 * capacity, room)
                    for place in range(capacity):
                        places[place] = 0
                    for member in range(1, size + 1):
                        places[_place(members[member], members, places, capacity)] = member
            lowest, highest = min(lowest, value), max(highest, value)
        sets.sizes[column], sets.capacities[column] = size, capacity
        sets.lowest[column], sets.highest[column] = lowest, highest
