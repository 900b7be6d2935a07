"""Spans: how inner loops see arrays.

Numba counts references to every array that a function takes, and tests each signed index for
wrap-around. A span is a bare pointer and a length, so it costs neither. It does not keep its
memory alive: make spans only of arrays that the Python caller holds. `NUMBA_BOUNDSCHECK=1` checks
every access, negative indices included.
"""

import operator
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from llvmlite.ir import FunctionType, VoidType
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

Span = NDArray[Any]
Held = TypeVar("Held")

_NAMED_TUPLE: Any = types.BaseNamedTuple
_NARROW = {types.int8, types.int16, types.int32, types.uint8, types.uint16, types.uint32}


def frozen(array: Any, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """A contiguous read-only view, so that a kernel needs one signature for all its inputs."""
    view = np.ascontiguousarray(array, dtype)
    view = view.view() if view.flags.aligned else view.copy()
    view.flags.writeable = False
    return view


class SpanType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Span({dtype})")


@register_model(SpanType)
class _SpanModel(models.StructModel):
    def __init__(self, manager: Any, span: SpanType) -> None:
        super().__init__(manager, span, [("at", types.CPointer(span.dtype)), ("size", types.intp)])


def address(context: Any, builder: Any, span: Any, index: Any, count: int = 1) -> Any:
    """Emits the address of `count` elements from `index` on."""
    if context.enable_boundscheck:
        size = builder.extract_value(span, 1)
        end = builder.add(index, index.type(count))
        outside = builder.or_(
            builder.icmp_signed("<", index, index.type(0)), builder.icmp_signed(">", end, size)
        )
        with cgutils.if_unlikely(builder, outside):
            context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))
    return builder.gep(builder.extract_value(span, 0), [index], inbounds=True)


def _spanned_type(held: Any) -> Any:
    if isinstance(held, types.Array) and held.layout == "C":
        return SpanType(held.dtype)
    if isinstance(held, _NAMED_TUPLE):
        return types.BaseTuple.from_types([_spanned_type(t) for t in held], held.instance_class)
    return held


def _spanned_value(context: Any, builder: Any, held: Any, value: Any) -> Any:
    if isinstance(held, types.Array):
        array = context.make_array(held)(context, builder, value)
        return cgutils.make_anonymous_struct(builder, [array.data, array.nitems])
    if isinstance(held, _NAMED_TUPLE):
        parts = zip(held, cgutils.unpack_tuple(builder, value), strict=True)
        values = [_spanned_value(context, builder, *part) for part in parts]
        return context.make_tuple(builder, _spanned_type(held), values)
    return value


if TYPE_CHECKING:

    def spans(held: Held) -> Held: ...
    def tail(span: Span, start: int) -> Span: ...
    def rarely(condition: Any) -> bool: ...
    def prefetch(span: Span, index: int) -> None: ...

else:

    @intrinsic
    def spans(_, held):
        """A contiguous array as a flat span, or a named tuple with a span for each array."""

        def emit(context, builder, signature, args):
            return _spanned_value(context, builder, held, args[0])

        return _spanned_type(held)(held), emit

    @intrinsic
    def tail(_, span, start):
        """`span[start:]`."""

        def emit(context, builder, signature, args):
            size = builder.sub(builder.extract_value(args[0], 1), args[1])
            at = address(context, builder, *args, count=0)
            return cgutils.make_anonymous_struct(builder, [at, size])

        return span(span, types.intp), emit

    @intrinsic
    def rarely(_, condition):
        """The condition, with a hint to keep the registers for the other branch."""

        def emit(context, builder, signature, args):
            bit = args[0].type
            expect = builder.module.declare_intrinsic(
                "llvm.expect", [bit], FunctionType(bit, [bit] * 2)
            )
            return builder.call(expect, [args[0], bit(0)])

        return types.boolean(types.boolean), emit

    @intrinsic
    def prefetch(_, span, index):
        """Starts to load `span[index]` into the cache."""

        def emit(context, builder, signature, args):
            at = builder.bitcast(address(context, builder, *args), cgutils.voidptr_t)
            read_data_and_keep = [cgutils.int32_t(flag) for flag in (0, 3, 1)]
            kind = FunctionType(VoidType(), [at.type, *[cgutils.int32_t] * 3])
            hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
            builder.call(hint, [at, *read_data_and_keep])

        return types.none(span, types.intp), emit


@type_callable(operator.getitem)
def _type_get(_: Any) -> Any:
    def typer(span: Any, index: Any) -> Any:
        if isinstance(span, SpanType) and isinstance(index, types.Integer):
            # Numba would make a float of a sum of signed and unsigned integers.
            value: Any = types.int64 if span.dtype in _NARROW else span.dtype
            return value(span, types.intp)
        return None

    return typer


@type_callable(operator.setitem)
def _type_set(_: Any) -> Any:
    def typer(span: Any, index: Any, value: Any) -> Any:
        if isinstance(span, SpanType) and isinstance(index, types.Integer):
            return types.none(span, types.intp, span.dtype)
        return None

    return typer


@type_callable(len)
def _type_len(_: Any) -> Any:
    return lambda span: types.intp if isinstance(span, SpanType) else None


@lower_builtin(operator.getitem, SpanType, types.intp)
def _get(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    dtype = signature.args[0].dtype
    value = context.unpack_value(builder, dtype, address(context, builder, *args))
    return context.cast(builder, value, dtype, signature.return_type)


@lower_builtin(operator.setitem, SpanType, types.intp, types.Any)
def _set(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    context.pack_value(builder, signature.args[2], args[2], address(context, builder, *args[:2]))
    return context.get_dummy_value()


@lower_builtin(len, SpanType)
def _len(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.extract_value(args[0], 1)
