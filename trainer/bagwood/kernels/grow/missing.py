"""Sends missing values to one side of every cut, by giving them a code past that end.

As they are read, they have the highest code, and so go right.
"""

from bagwood.kernels.grow.criterion import NodeStats
from bagwood.kernels.jit import inline, inline_once
from bagwood.kernels.simd.lanes import count, count_from, fill, highest, maximum, where
from bagwood.kernels.simd.moves import load, store
from bagwood.kernels.simd.span import Span
from bagwood.kernels.simd.steps import lane_starts

NONE_MISSING, MISSING_RIGHT, MISSING_LEFT = range(3)


@inline
def lower_missing(codes: Span, size: int, low: int, missing_code: int, out: Span) -> int:
    """Copies the codes with `low - 1` for the missing ones, and returns the highest of the rest."""
    top = fill(low)
    for i in lane_starts(size):
        lanes = where(load(codes, i) == missing_code, low - 1, load(codes, i))
        store(out, i, lanes)
        top = maximum(top, lanes)
    return highest(top)


@inline_once
def count_missing(lowered: Span, size: int, low: int) -> int:
    n_missing = 0
    for i in lane_starts(size):
        n_missing += count((load(lowered, i) < low) & (count_from(i) < size))
    return n_missing


@inline
def place_missing(node: NodeStats, lowered: Span, low: int, high: int, side: int, out: Span) -> int:
    """Moves the codes below `low` a bucket past one end, and returns the code that they get."""
    gap = 1 if high - low + 2 <= node.n_buckets else 2 + (high - low) // (node.n_buckets - 4)
    stand_in = low - gap if side == MISSING_LEFT else high + gap
    for i in lane_starts(node.size):
        lanes = load(lowered, i)
        store(out, i, where(lanes < low, stand_in, lanes))
    return stand_in
