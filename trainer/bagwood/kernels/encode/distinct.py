"""Collects the distinct values of a group of columns in hash sets, while those stay small."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.encode.tiles import tiles
from bagwood.kernels.jit import inline, kernel
from bagwood.kernels.simd.span import Span, spans, tail

SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)
MOST_HASHED = 4096
"""A column with more distinct values is quicker to sort."""
_SMALLEST_SET = 1024


class _HashSets(NamedTuple):
    """A hash set for each column of a group."""

    members: Span
    """(column, member). Member 0 is unused, and a set stops at one more than `MOST_HASHED`."""
    places: Span
    """(column, hash): a member's index, or 0."""
    sizes: Span
    capacities: Span
    """How much of `places` is in use: a power of two, which grows with the set."""
    has_missing: Span


def distinct_values(
    X: NDArray[Any],
) -> tuple[NDArray[np.float64], NDArray[np.int64], NDArray[np.bool_]]:
    """Each column's values in ascending order, how many it has, and whether any is missing.

    A column is read only until it has given more than `MOST_HASHED` values.
    """
    n_rows, width = X.shape
    most = min(n_rows, MOST_HASHED + 1)
    room = 1 << (8 * most).bit_length()
    sets = _HashSets(
        members=np.empty((width, most + 1)),
        places=np.empty((width, room), np.int32),
        sizes=np.zeros(width, np.int64),
        capacities=np.full(width, min(room, _SMALLEST_SET)),
        has_missing=np.zeros(width, bool),
    )
    sets.places[:, :_SMALLEST_SET] = 0
    for _, tile in tiles(X):
        _collect(tile, sets)
        if sets.sizes.min() > MOST_HASHED:
            break
    members = sets.members[:, 1 : sets.sizes.max() + 1]
    used = np.arange(members.shape[1]) < sets.sizes[:, None]
    return np.sort(np.where(used, members, np.inf))[used], sets.sizes, sets.has_missing


@inline
def _place(value: float, members: Span, places: Span, capacity: int) -> int:
    """Where `value` is, or else the free place where it belongs."""
    bits = np.float64(value).view(np.uint64)
    scrambled = (bits ^ (bits >> np.uint64(32))) * SCRAMBLE
    place = np.int64(scrambled >> np.uint64(32)) * capacity >> 32
    while places[place] != 0 and members[places[place]] != value:
        place = (place + 1) & (capacity - 1)
    return int(place)


@kernel
def _collect(tile: NDArray[np.float64], arrays: _HashSets) -> None:
    sets, room = spans(arrays), arrays.places.shape[1]
    width, height = tile.shape
    for column in range(width):
        cells = tail(spans(tile), column * height)
        members = tail(sets.members, column * arrays.members.shape[1])
        places = tail(sets.places, column * room)
        size, capacity = sets.sizes[column], sets.capacities[column]
        for row in range(height if size <= MOST_HASHED else 0):
            value = cells[row] + 0.0  # Makes -0.0 into 0.0.
            if value != value:
                sets.has_missing[column] = True
                continue
            place = _place(value, members, places, capacity)
            if places[place] != 0:
                continue
            size += 1
            members[size], places[place] = value, size
            if size > MOST_HASHED:
                break
            if 16 * size > capacity and capacity < room:  # Sparse, so that probes are rare.
                capacity = min(8 * capacity, room)
                for place in range(capacity):
                    places[place] = 0
                for member in range(1, size + 1):
                    places[_place(members[member], members, places, capacity)] = member
        sets.sizes[column], sets.capacities[column] = size, capacity
