"""Moves lanes to and from spans."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from bagwood.kernels.simd.lanes import DOUBLES, FLOATS, INT32, INTS, LANES, LanesType
from bagwood.kernels.simd.span import Span, address, operation


def aligned_zeros(*sizes: int) -> Iterator[Span]:
    """Yields arrays of int32 zeros in which no set of lanes straddles two cache lines."""
    memory = np.zeros(sum(sizes) + LANES * (len(sizes) + 1), np.int32)
    start = -memory.__array_interface__["data"][0] // memory.itemsize % LANES
    for size in sizes:
        yield memory[start : start + size]
        start += size + -size % LANES


def _lanes_of(span: Any) -> LanesType:
    return {types.float64: DOUBLES, types.float32: FLOATS}.get(span.dtype, INTS)


@operation
def load(_: Any, span: Any, start: Any) -> Any:
    """`span[start : start + 8]`, for a span of floats or of 32-bit integers."""
    lanes = _lanes_of(span)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        at = address(context, builder, args[0], args[1], LANES)
        return builder.load(builder.bitcast(at, lanes.vector.as_pointer()), align=1)

    return (lanes(span, types.intp), emit) if span.dtype.bitwidth == lanes.dtype.bitwidth else None


@operation
def store(_: Any, span: Any, start: Any, lanes: Any) -> Any:
    """`span[start : start + 8] = lanes`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        at = address(context, builder, args[0], args[1], count=LANES)
        builder.store(args[2], builder.bitcast(at, lanes.vector.as_pointer()), align=1)

    fits = lanes == _lanes_of(span) and span.dtype.bitwidth == lanes.dtype.bitwidth
    return (types.none(span, types.intp, lanes), emit) if fits else None


def _addresses(
    context: Any, builder: Any, span: Any, stride: Any, indices: Any, start: Any
) -> Iterator[Any]:
    """Emits the address of each `span[stride * index]`. Plain loads beat gather opcodes."""
    first = address(context, builder, indices, start, LANES)
    for lane in range(LANES):
        index = builder.zext(builder.load(builder.gep(first, [INT32(lane)])), stride.type)
        yield address(context, builder, span, builder.mul(index, stride))


def _gathered(context: Any, builder: Any, args: Any) -> Any:
    values = [builder.load(at) for at in _addresses(context, builder, *args)]
    lanes = ir.VectorType(values[0].type, LANES)(None)
    for lane, value in enumerate(values):
        lanes = builder.insert_element(lanes, value, INT32(lane))
    return lanes


@operation
def gather(_: Any, span: Any, stride: Any, indices: Any, start: Any) -> Any:
    """`span[stride * indices[start : start + 8]]`, for unsigned integers of up to 32 bits."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = _gathered(context, builder, args)
        return builder.zext(lanes, INTS.vector) if span.dtype.bitwidth < 32 else lanes

    return INTS(span, types.intp, indices, types.intp), emit


@operation
def add_at(_: Any, span: Any, indices: Any, amounts: Any, start: Any) -> Any:
    """`np.add.at(span, indices[start : start + 8], amounts[start : start + 8])`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        first = address(context, builder, args[2], args[3], LANES)
        places = list(_addresses(context, builder, args[0], args[3].type(1), args[1], args[3]))
        for lane, at in enumerate(places):
            amount = builder.load(builder.gep(first, [INT32(lane)]))
            builder.store(builder.add(builder.load(at), amount), at)

    return types.none(span, indices, amounts, types.intp), emit


@operation
def gather_reals(_: Any, span: Any, stride: Any, indices: Any, start: Any) -> Any:
    """As `gather`, for numbers of any type, as float64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = _gathered(context, builder, args)
        if isinstance(span.dtype, types.Float):
            return lanes if span.dtype == types.float64 else builder.fpext(lanes, DOUBLES.vector)
        return (builder.sitofp if span.dtype.signed else builder.uitofp)(lanes, DOUBLES.vector)

    return DOUBLES(span, types.intp, indices, types.intp), emit


@operation
def gather_records(_: Any, span: Any, indices: Any, start: Any) -> Any:
    """Eight records of a float64 and two int32, one load each, as lanes of the three fields."""
    fields: Any = types.Tuple([DOUBLES, INTS, INTS])

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def pick(a: Any, b: Any, picks: Any) -> Any:
            return builder.shuffle_vector(a, b, ir.VectorType(INT32, len(picks))(list(picks)))

        record = ir.VectorType(ir.DoubleType(), 2).as_pointer()
        places = _addresses(context, builder, args[0], args[2].type(2), args[1], args[2])
        parts = [builder.load(builder.bitcast(at, record), align=1) for at in places]
        while len(parts) > 2:
            joined = range(2 * parts[0].type.count)
            parts = [pick(a, b, joined) for a, b in zip(parts[::2], parts[1::2], strict=True)]
        reals, words = (pick(parts[0], parts[1], range(half, 2 * LANES, 2)) for half in (0, 1))
        words = builder.bitcast(words, ir.VectorType(INT32, 2 * LANES))
        first, second = (pick(words, words, range(half, 2 * LANES, 2)) for half in (0, 1))
        return context.make_tuple(builder, fields, [reals, first, second])

    return fields(span, indices, types.intp), emit
