"""Spans: how inner loops see arrays.

Numba counts references to every array that a function takes, and tests each signed index for
wrap-around. A span is a bare pointer and a length, so it costs neither. It does not keep its
memory alive: make spans only of arrays that the Python caller holds. `NUMBA_BOUNDSCHECK=1` checks
every access, negative indices included.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

from bagwood.kernels.jit import TupleWithMethods

Span = NDArray[Any]

_NAMED_TUPLE: Any = types.BaseNamedTuple
_NARROW = {types.int8, types.int16, types.int32, types.uint8, types.uint16, types.uint32}


def frozen(array: Any, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """Returns a contiguous read-only view, so that a kernel is compiled once for all inputs."""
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
        with builder.if_then(outside, likely=False):
            context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))
    return builder.gep(builder.extract_value(span, 0), [index], inbounds=True)


def operation(define: Callable[..., Any]) -> Callable[..., Any]:
    """Defines a function for compiled code by the LLVM instructions that it emits.

    `define` takes the types of the arguments, and returns the signature and the emitting function.
    """
    return intrinsic(define)


def call_llvm(builder: Any, name: str, result: ir.Type, *args: Any) -> Any:
    """Emits a call to one of LLVM's built-in functions."""
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(builder.module.declare_intrinsic(name, (), kind), args)


def _new_span(builder: Any, at: Any, size: Any) -> Any:
    empty = ir.LiteralStructType([at.type, size.type])(None)
    return builder.insert_value(builder.insert_value(empty, at, 0), size, 1)


def _spanned_type(kind: Any) -> Any:
    if isinstance(kind, types.Array) and kind.layout == "C":
        return SpanType(kind.dtype)
    if isinstance(kind, _NAMED_TUPLE):
        return TupleWithMethods([_spanned_type(part) for part in kind], kind.instance_class)
    return kind


def _spanned_value(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        return _new_span(builder, array.data, array.nitems)
    if isinstance(kind, _NAMED_TUPLE):
        parts = [(part, builder.extract_value(value, i)) for i, part in enumerate(kind)]
        values = [_spanned_value(context, builder, *part) for part in parts]
        return context.make_tuple(builder, _spanned_type(kind), values)
    return value


@operation
def spans(_: Any, arrays: Any) -> Any:
    """Turns a contiguous array into a flat span, or does so for each array in a named tuple."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _spanned_value(context, builder, arrays, args[0])

    return _spanned_type(arrays)(arrays), emit


@operation
def tail(_: Any, span: Any, start: Any) -> Any:
    """Returns `span[start:]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        size = builder.sub(builder.extract_value(args[0], 1), args[1])
        return _new_span(builder, address(context, builder, args[0], args[1], count=0), size)

    return span(span, types.intp), emit


@operation
def rarely(_: Any, condition: Any) -> Any:
    """Returns the condition, with a hint to keep the registers for the other branch."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call_llvm(builder, "llvm.expect.i1", args[0].type, args[0], args[0].type(0))

    return types.boolean(types.boolean), emit


@operation
def bit_length(_: Any, number: Any) -> Any:
    """As `int.bit_length`, for a number that is not negative."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(args[0].type(64), builder.ctlz(args[0], ir.IntType(1)(0)))

    return types.int64(types.int64), emit


@operation
def prefetch(_: Any, span: Any, index: Any) -> Any:
    """Starts to load `span[index]` into the cache."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        at = builder.bitcast(address(context, builder, *args), ir.IntType(8).as_pointer())
        read_data_and_keep = map(ir.IntType(32), (0, 3, 1))
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), at, *read_data_and_keep)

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
