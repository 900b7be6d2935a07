"""Moves a node's rows to its two children, eight at a time, keeping their order."""

from bagwood.kernels.jit import inline
from bagwood.kernels.simd.lanes import LANES, count, count_from, set_first
from bagwood.kernels.simd.moves import load, store
from bagwood.kernels.simd.span import Span, tail


@inline
def partition(lists: tuple[Span, ...], size: int, codes: Span, cut: int, moved: Span) -> int:
    """Moves the rows whose code is at most `cut` to the front of each list, and counts them.

    `moved` needs room for `size + 16` entries for each list.
    """
    room = size + 2 * LANES
    # Whole sets of lanes are written, so the next node's first rows are put back afterwards.
    for k in range(len(lists)):
        store(moved, room * k + size + LANES, load(lists[k], size))
    n_left = 0
    for i in range(0, size, LANES):
        goes_right = load(codes, i) > cut
        goes_left = (load(codes, i) <= cut) & (count_from(i) < size)
        for k in range(len(lists)):
            lanes = load(lists[k], i)
            store(lists[k], n_left, set_first(lanes, goes_left))
            store(moved, room * k + i - n_left, set_first(lanes, goes_right))
        n_left += count(goes_left)
    for i in range(0, size - n_left, LANES):
        for k in range(len(lists)):
            store(tail(lists[k], n_left), i, load(moved, room * k + i))
    for k in range(len(lists)):
        store(lists[k], size, load(moved, room * k + size + LANES))
    return n_left
