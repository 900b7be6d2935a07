"""Sends missing values to one side of every cut, by giving them a code past that end."""

from bagwood.kernels.grow.criterion import NodeStats
from bagwood.kernels.jit import inline
from bagwood.kernels.simd.lanes import LANES, fill, highest, maximum, where
from bagwood.kernels.simd.moves import load, store
from bagwood.kernels.simd.span import Span

NONE_MISSING, MISSING_RIGHT, MISSING_LEFT = range(3)


@inline
def highest_known(codes: Span, size: int, missing_code: int, copy: Span) -> int:
    """Returns the highest code but that of missing values, and copies the codes on the way."""
    top = fill(0)
    for i in range(0, size, LANES):
        lanes = load(codes, i)
        store(copy, i, lanes)
        top = maximum(top, where(lanes == missing_code, 0, lanes))
    return highest(top)


@inline
def place_missing(node: NodeStats, codes: Span, low: int, high: int, side: int, out: Span) -> int:
    """Moves the codes above `high` a bucket past one end, and returns the code that they get."""
    gap = 1 if high - low + 2 <= node.n_buckets else 2 + (high - low) // (node.n_buckets - 4)
    stand_in = low - gap if side == MISSING_LEFT else high + gap
    for i in range(0, node.size, LANES):
        lanes = load(codes, i)
        store(out, i, where(lanes > high, stand_in, lanes))
    return stand_in
