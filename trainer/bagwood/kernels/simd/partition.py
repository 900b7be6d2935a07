"""Moves a node's rows to its two children, eight at a time, keeping their order."""

from bagwood.kernels.jit import inline
from bagwood.kernels.simd.lanes import LANES, count, count_from, set_first
from bagwood.kernels.simd.moves import load, store
from bagwood.kernels.simd.span import Span, tail
from bagwood.kernels.simd.steps import lane_starts


@inline
def partition(lists: tuple[Span, ...], size: int, codes: Span, cut: int, moved: Span) -> int:
    """Moves the rows whose code is at most `cut` to the front of each list, and counts them.

    `moved` needs room for `size + 16` entries for each list.
    """
    if size <= LANES:  # The lanes of the next node's rows come last, so they stay in place.
        goes_left = (load(codes, 0) <= cut) & (count_from(0) < size)
        for k in range(len(lists)):
            store(lists[k], 0, set_first(load(lists[k], 0), goes_left))
        return count(goes_left)
    room = size + 2 * LANES
    # Whole sets of lanes are written, so the next node's first rows are put back afterwards.
    for k in range(len(lists)):
        store(moved, room * k + size + LANES, load(lists[k], size))
    n_left = 0
    for i in lane_starts(size):
        goes_right = load(codes, i) > cut
        goes_left = (load(codes, i) <= cut) & (count_from(i) < size)
        for k in range(len(lists)):
            lanes = load(lists[k], i)
            store(lists[k], n_left, set_first(lanes, goes_left))
            store(moved, room * k + i - n_left, set_first(lanes, goes_right))
        n_left += count(goes_left)
    for i in lane_starts(size - n_left):
        for k in range(len(lists)):
            store(tail(lists[k], n_left), i, load(moved, room * k + i))
    for k in range(len(lists)):
        store(lists[k], size, load(moved, room * k + size + LANES))
    return n_left
