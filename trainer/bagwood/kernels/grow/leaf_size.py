"""Rules out the cuts that would leave too small a leaf, by clamping the codes at both ends."""

from bagwood.kernels.grow.criterion import NodeStats
from bagwood.kernels.grow.cut import FAR, clamp, nth_code
from bagwood.kernels.jit import inline, inline_once, subroutine
from bagwood.kernels.simd.lanes import (
    LANES,
    Lanes,
    count,
    count_from,
    fill,
    lowest,
    maximum,
    minimum,
    where,
)
from bagwood.kernels.simd.moves import load
from bagwood.kernels.simd.span import Span
from bagwood.kernels.simd.steps import lane_starts

Kept = tuple[Lanes, Lanes, Lanes, Lanes]


@subroutine
def keep_leaves_large(
    node: NodeStats, codes: Span, first: int, last: int, n_rows: int, weight: int
) -> tuple[int, int]:
    """Clamps the codes so that any cut leaves this much on each side. Returns their new range."""
    if n_rows > 1:
        first, last = inner_codes(node, codes, codes, first, last, n_rows)
    if weight > 1:
        first = nth_code(node, codes, first, last, weight, FAR)
        last = nth_code(node, codes, first, last, node.weight - weight + 1, FAR)
    clamp(codes, node.size, first, last)
    return first, last


@subroutine
def inner_codes(
    node: NodeStats, codes: Span, lowered: Span, low: int, high: int, rank: int
) -> tuple[int, int]:
    """Returns the `rank`th lowest of `codes`, and the `rank`th highest of `lowered`.

    The two lists differ only in the end at which they put missing values.
    """
    first_from, first_to, last_from, last_to = _bracket_ends(codes, lowered, node.size, rank)
    return (
        nth_code(node, codes, first_from, min(first_to, high), rank, 1),
        nth_code(node, lowered, max(last_from, low), last_to, node.size - rank + 1, 1),
    )


@inline_once
def _bracket_ends(codes: Span, lowered: Span, size: int, rank: int) -> tuple[int, int, int, int]:
    """Bounds both of the `inner_codes`, in one pass.

    Each lane keeps its four lowest codes, and the four lowest of their negatives. For a small rank
    those nearly always hold the answer, and its two bounds are then equal.
    """
    lows = highs = fill(FAR), fill(FAR), fill(FAR), fill(FAR)
    for i in lane_starts(size):
        is_row = count_from(i) < size
        lows = _with(lows, where(is_row, load(codes, i), FAR))
        highs = _with(highs, where(is_row, 0 - load(lowered, i), FAR))
    # No code that a lane has dropped is below the last that it kept.
    low_limit, high_limit = (lowest(lows[3]), lowest(highs[3])) if size > 4 * LANES else (FAR, FAR)
    low, high, lows_wanted, highs_wanted = FAR, FAR, rank, rank
    while max(lows_wanted, highs_wanted) > 0:  # The two ends' latencies overlap.
        lows, low, lows_wanted = _without_lowest(lows, low, lows_wanted)
        highs, high, highs_wanted = _without_lowest(highs, high, highs_wanted)
    return min(low, low_limit), low, -high, -min(high, high_limit)


@inline
def _with(kept: Kept, new: Lanes) -> Kept:
    a, b, c, d = kept
    a, new = minimum(a, new), maximum(a, new)
    b, new = minimum(b, new), maximum(b, new)
    return a, b, minimum(c, new), minimum(d, maximum(c, new))


@inline
def _without_lowest(kept: Kept, last_wanted: int, n_wanted: int) -> tuple[Kept, int, int]:
    a, b, c, d = kept
    code = lowest(a)
    taken = a == code
    rest = where(taken, b, a), where(taken, c, b), where(taken, d, c), where(taken, FAR, d)
    return rest, code if n_wanted > 0 else last_wanted, n_wanted - count(taken)
