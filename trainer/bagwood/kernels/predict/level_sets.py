"""The levels that a split on a category lists, in a form that needs no search.

A set is two words, its *members* and its *kind*, which read together as a float are NaN. They stand
in the place of the split's threshold. If the kind is `SHORT`, every level is below 32 and the
members are one bit for each.

Otherwise the members are where the set's hash table starts, and the kind is `SHORT` plus the
table's last slot. An entry has a bit for each of 16 neighbouring levels, below the key that those
levels share. So a few levels out of many thousands take little room.
"""

from bagwood.kernels.jit import inline
from bagwood.kernels.simd.lanes import Lanes, to_doubles, to_ints, where
from bagwood.kernels.simd.span import Span, tail

SHORT = 0x7FF80000
LEVEL_LIMIT = 2**16
_LEAST_SLOTS, _SLOTS_PER_LEVEL = 16, 4


def most_slots(n_sets: int, n_levels: int) -> int:
    """Returns the room that the tables of so many sets, of so many levels in all, may need."""
    return _LEAST_SLOTS * n_sets + 2 * _SLOTS_PER_LEVEL * n_levels


@inline
def _slot(table: Span, last: int, level: int) -> int:
    """Returns the slot of the level's entry, or the empty one where that would be."""
    key = level >> 4
    slot = key & last
    while (table[slot] != 0) & (table[slot] >> 16 != key):
        slot = (slot + 1) & last
    return slot


@inline
def make_set(levels: Span, size: int, tables: Span, start: int) -> tuple[int, int, int]:
    """Returns the members and kind of `levels[:size]`, and the slots taken from `start` on."""
    highest = members = 0
    for i in range(size):
        highest, members = max(highest, levels[i]), members | 1 << (levels[i] & 31)
    if highest < 32:
        return members, SHORT, 0
    table, n_slots = tail(tables, start), _LEAST_SLOTS
    while n_slots < min(_SLOTS_PER_LEVEL * size, (highest >> 4) + 2):  # One always stays empty.
        n_slots *= 2
    for slot in range(n_slots):
        table[slot] = 0
    for i in range(size):
        table[_slot(table, n_slots - 1, levels[i])] |= levels[i] >> 4 << 16 | 1 << (levels[i] & 15)
    return start, SHORT + n_slots - 1, n_slots


@inline
def in_long_set(tables: Span, members: int, kind: int, level: int) -> int:
    """Returns 1 if the level is listed, and else 0."""
    table = tail(tables, members)
    return table[_slot(table, kind - SHORT, level)] >> (level & 15) & 1


@inline
def in_set(tables: Span, members: int, kind: int, value: float) -> int:
    """As `in_long_set`, for a set of either kind and any value."""
    level = int(value) if 0 <= value < LEVEL_LIMIT else 0
    if level != value:
        return 0
    if kind == SHORT:
        return members >> (level & 31) & (level < 32)
    return in_long_set(tables, members, kind, level)


@inline
def levels_of(values: Lanes) -> Lanes:
    """Returns the values as integers, with one that no set lists for a gap or a fraction."""
    bounded = where(values > -1, values, -1)
    levels = to_ints(where(bounded < LEVEL_LIMIT, bounded, LEVEL_LIMIT))
    return where(to_doubles(levels) == values, levels, -1)


@inline
def in_short_sets(members: Lanes, levels: Lanes) -> Lanes:
    """Returns the mask of the lanes whose level is listed. A level may be any integer."""
    return (levels >> 5 == 0) & (members >> (levels & 31) & 1 == 1)
