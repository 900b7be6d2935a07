"""Collects the distinct values of a group of columns in hash sets."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.encode.encoded import MAX_VALUES
from bagwood.kernels.encode.tiles import tiles
from bagwood.kernels.jit import inline, kernel
from bagwood.kernels.simd.span import Span, spans, tail

SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)
_SMALLEST_SET = 1024


class HashSets(NamedTuple):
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


def distinct_values(X: NDArray[Any]) -> HashSets:
    """Collects the distinct values of each column of `X`."""
    n_rows, width = X.shape
    most = min(n_rows, MAX_VALUES + 1)
    room = 1 << (3 * most).bit_length()
    sets = HashSets(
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


def in_order(sets: HashSets) -> NDArray[np.float64]:
    """Returns the sets' members, column after column, each column's in ascending order."""
    members = sets.members[:, 1 : sets.sizes.max() + 1]
    used = np.arange(members.shape[1]) < sets.sizes[:, None]
    return np.sort(np.where(used, members, np.inf))[used]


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
def _collect(tile: NDArray[np.float64], arrays: HashSets) -> None:
    sets, room = spans(arrays), arrays.places.shape[1]
    width, height = tile.shape
    for column in range(width):
        cells = tail(spans(tile), column * height)
        members = tail(sets.members, column * arrays.members.shape[1])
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
                    capacity = min(8 * capacity, room)
                    for place in range(capacity):
                        places[place] = 0
                    for member in range(1, size + 1):
                        places[_place(members[member], members, places, capacity)] = member
            lowest, highest = min(lowest, value), max(highest, value)
        sets.sizes[column], sets.capacities[column] = size, capacity
        sets.lowest[column], sets.highest[column] = lowest, highest
