"""Any number of copies of a named tuple of arrays, for which a kernel is compiled only once.

Each array's copies lie end to end, so the first tuple's spans lead to those of all the others.
"""

from typing import Any

import numpy as np
from numba import types

from bagwood.kernels.jit import TupleWithMethods
from bagwood.kernels.simd.span import Span, SpanType, operation


def first_of_copies(original: Any, count: int, already_copied: Span) -> Any:
    """Copies each array `count` times, but for the one that its copies already follow in memory."""
    if isinstance(original, tuple):
        return type(original)(*(first_of_copies(part, count, already_copied) for part in original))
    if not isinstance(original, np.ndarray) or original is already_copied:
        return original
    copies = np.empty((count, *original.shape), original.dtype)
    copies[:] = original
    return copies[0]


@operation
def nth_copy(_: Any, first: Any, n: Any) -> Any:
    """Returns copy `n`, given what `spans` made of the result of `first_of_copies`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def moved(kind: Any, value: Any) -> Any:
            if isinstance(kind, SpanType):
                at, size = (builder.extract_value(value, i) for i in range(2))
                return builder.insert_value(value, builder.gep(at, [builder.mul(size, args[1])]), 0)
            if isinstance(kind, TupleWithMethods):
                parts = [
                    moved(part, builder.extract_value(value, i)) for i, part in enumerate(kind)
                ]
                return context.make_tuple(builder, kind, parts)
            return value

        return moved(first, args[0])

    return first(first, types.intp), emit
