"""A sort for compiled code. Numba's own takes seconds to compile."""

from bagwood.kernels.jit import subroutine
from bagwood.kernels.simd.span import Span


@subroutine
def sort_first(keys: Span, size: int) -> None:
    """Sorts `keys[:size]` by Shell's method, which is quick on the few keys that a node has."""
    gap = 1
    while 4 * gap < size:
        gap = gap * 9 // 4 + 2
    while gap:
        for i in range(gap, size):
            key, at = keys[i], i
            while at >= gap and keys[at - gap] > key:
                keys[at] = keys[at - gap]
                at -= gap
            keys[at] = key
        gap = (gap * 4 // 9) | 1 if gap > 1 else 0
