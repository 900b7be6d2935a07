"""A bootstrap in proportion to weights, from which every row is left out equally often.

Each unit (a row, or a group of rows) gets one random number in [0, 1). From `bag` up, the unit is
out of bag, whatever it weighs. Each row in the bag is drawn a Poisson number of times, whose mean
is the row's rate. `groups` is empty where the units are rows.
"""

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.jit import inline, kernel
from bagwood.kernels.rng import fraction_at

Indices = NDArray[np.uint32]

_CERTAIN = 32.0
"""A row of a higher rate is drawn whenever it is in the bag, and that many times."""


@inline
def _chance_of_none(rate: float) -> float:
    """exp(-rate), by a series, because libm's last digit depends on the CPU."""
    x = min(rate, _CERTAIN) / 256
    chance = 1 - x * (1 - x * 0.5 * (1 - x * (1 / 3) * (1 - x * 0.25 * (1 - x * 0.2))))
    for _ in range(8):
        chance *= chance
    return chance


@kernel
def chances_of_a_draw(rates: NDArray[np.float64]) -> NDArray[np.float64]:
    """Returns the chance that a Poisson count of each rate is at least one."""
    chances = np.empty(len(rates))
    for row, rate in enumerate(rates):
        chances[row] = 1 - _chance_of_none(rate)
    return chances


@kernel
def draw_at_rates(
    seed: np.uint64, rates: NDArray[np.float64], groups: NDArray[np.int32], bag: float, kept: float
) -> tuple[Indices, Indices]:
    """Returns the rows that are drawn, and their counts.

    A row is drawn with `kept` times the chance that its rate gives, but at most with chance `bag`.
    """
    rows, counts = np.empty(len(rates), np.uint32), np.empty(len(rates), np.uint32)
    size = 0
    for row, rate in enumerate(rates):
        number = fraction_at(seed, np.int64(groups[row]) if len(groups) else row)
        if len(groups) and number < bag:  # Its own, or a group would give only its heavy rows.
            number = bag * fraction_at(seed, len(rates) + row)
        if number >= bag or number >= kept * rate:
            continue
        count = int(rate + 0.5)
        if rate <= _CERTAIN:
            count, exactly = 0, _chance_of_none(rate)
            more = 1 - exactly
            number *= max(1 / kept, more / bag)
            while more > number and count < 4 * _CERTAIN:
                count += 1
                exactly *= rate / count
                more -= exactly
        rows[size], counts[size] = row, count
        size += count > 0
    return rows[:size].copy(), counts[:size].copy()


@kernel
def positions_out_of_bag(
    seed: np.uint64, candidates: Indices, groups: NDArray[np.int32], bag: float
) -> Indices:
    """Returns the positions of the candidate rows that this seed leaves out of the bag."""
    positions, kept = np.empty(len(candidates), np.uint32), 0
    for position, row in enumerate(candidates):
        positions[kept] = position
        kept += fraction_at(seed, np.int64(groups[row]) if len(groups) else np.int64(row)) >= bag
    return positions[:kept]
