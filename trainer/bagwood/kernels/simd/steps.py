"""The loop over a list of rows, eight at a time.

Numba's `range` with a step works out its number of turns first, which is slow for a loop of one.
"""

from typing import Any

from numba import types
from numba.extending import lower_builtin, models, register_model

from bagwood.kernels.numba_private import iterator_step, new_variable
from bagwood.kernels.simd.lanes import LANES
from bagwood.kernels.simd.span import operation


class _StepsType(types.SimpleIteratorType):
    pass


_STEPS = _StepsType("Steps", types.intp)


@register_model(_StepsType)
class _StepsModel(models.StructModel):
    def __init__(self, manager: Any, steps: _StepsType) -> None:
        members = [("next", types.EphemeralPointer(types.intp)), ("end", types.intp)]
        super().__init__(manager, steps, members)


@operation
def lane_starts(_: Any, size: Any) -> Any:
    """`range(0, size, LANES)`, for one `for` loop."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        steps = context.make_helper(builder, _STEPS)
        steps.next, steps.end = new_variable(builder, args[0].type(0)), args[0]
        return steps._getvalue()

    return _STEPS(types.intp), emit


@lower_builtin("iternext", _StepsType)
@iterator_step
def _next(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    steps = context.make_helper(builder, _STEPS, args[0])
    start = builder.load(steps.next)
    result.set_valid(builder.icmp_signed("<", start, steps.end))
    result.yield_(start)
    builder.store(builder.add(start, start.type(LANES), flags=["nsw"]), steps.next)
