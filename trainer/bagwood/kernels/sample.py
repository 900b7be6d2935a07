"""Draws a sample's units (rows, or groups of rows), in memory proportional to the sample."""

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.jit import inline, kernel
from bagwood.kernels.rng import next_below

Indices = NDArray[np.uint32]


@kernel
def draw_evenly(state: NDArray[np.uint64], population: int, size: int) -> Indices:
    """Draws `size` units with replacement, all equally likely."""
    drawn = np.empty(size, np.uint32)
    for i in range(size):
        drawn[i] = next_below(state, population)
    return drawn


@kernel
def draw_distinct(state: NDArray[np.uint64], population: int, size: int) -> Indices:
    """Draws `size` units without replacement, and returns them in ascending order."""
    drawn = np.empty(size, np.uint32)
    taken = 0
    for unit in range(population):
        if taken < size and next_below(state, population - unit) < np.uint64(size - taken):
            drawn[taken] = unit
            taken += 1
    return drawn


@kernel
def count_draws(drawn: Indices, population: int) -> tuple[Indices, Indices]:
    """Returns the distinct units in ascending order, and how often each was drawn."""
    counts = np.zeros(population, np.uint32)
    for unit in drawn:
        counts[unit] += 1
    units = np.empty(len(drawn) + 1, np.uint32)
    kept = _list_drawn(counts, units)
    return units[:kept], counts[:kept]


@kernel
def draw_bootstraps(
    states: NDArray[np.uint64], size: int, units: Indices, counts: Indices
) -> Indices:
    """Does `draw_evenly` and `count_draws` for each state, and returns how many units each has.

    `counts` is zeros of shape (state, unit). `units` needs one column more than will be filled.
    """
    kept = np.empty(len(states), np.uint32)
    for index in range(len(states)):
        state, own = states[index : index + 1], counts[index]
        for _ in range(size):
            own[next_below(state, len(own))] += 1
        kept[index] = _list_drawn(own, units[index])
    return kept


@inline
def _list_drawn(counts: Indices, units: Indices) -> np.uint64:
    """Lists the units that have a count, and moves those counts to the front."""
    kept = np.uint64(0)
    for unit in range(len(counts)):
        count = counts[np.uint64(unit)]
        units[kept], counts[kept] = unit, count
        kept += np.uint64(count != 0)
    return kept


@kernel
def positions_not_in(candidates: Indices, taken: Indices) -> Indices:
    """Returns the positions of the candidates that were not taken. Both arrays must ascend."""
    positions = np.empty(len(candidates), np.uint32)
    kept = cursor = 0
    for position in range(len(candidates)):
        while cursor < len(taken) and taken[cursor] < candidates[position]:
            cursor += 1
        if cursor == len(taken) or taken[cursor] != candidates[position]:
            positions[kept] = position
            kept += 1
    return positions[:kept]


@kernel
def shuffled_order(state: NDArray[np.uint64], size: int) -> Indices:
    """Returns a random permutation of `range(size)`."""
    order = np.empty(size, np.uint32)
    for i in range(size):
        other = next_below(state, i + 1)
        order[i] = order[other]
        order[other] = i
    return order
