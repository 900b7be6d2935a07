"""Eight integers or floats that kernels work on at once, with Python's operators.

Each operation is one of LLVM's portable vector instructions, exact or correctly rounded lane by
lane, so every processor gives the same bits. A plain number beside lanes stands for eight of
itself, and a comparison gives a mask.

| Function | Gives |
|---|---|
| `fill(x)`, `count_from(i)` | Eight of `x`; the integers from `i` to `i + 7` |
| `where(mask, a, b)`, `minimum(a, b)`, `maximum(a, b)` | What NumPy's functions do |
| `lowest(a)`, `highest(a)`, `total(a)` | One integer from eight |
| `float_total(a)` | The sum of eight float32s, always added in the same order |
| `running_sums(a)` | The cumulative sums |
| `bits(mask)`, `count(mask)` | The mask as an integer; how many of its lanes are set |
| `to_floats(a)`, `to_doubles(a)` | The integers as float32 or float64 |
| `as_float32(a)` | The float64s, rounded to the nearest float32s |
| `to_ints(a)` | The whole parts of floats, which must fit |
| `halves(a)` | The low and the high 32 bits of float64s |
| `float_bits(a)`, `from_bits(a)` | The same bits, read as integers or as floats |
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from bagwood.kernels.simd.span import call_llvm, operation

LANES = 8
Lanes = Any

INT32 = ir.IntType(32)
_SET_FIRST = bytes(
    lane
    for mask in range(2**LANES)
    for wanted in (1, 0)
    for lane in range(LANES)
    if mask >> lane & 1 == wanted
)


class LanesType(types.Type):
    def __init__(self, dtype: Any, element: ir.Type) -> None:
        self.dtype, self.vector = dtype, ir.VectorType(element, LANES)
        super().__init__(f"Lanes({dtype})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(manager, lanes, lanes.vector)


INTS = LanesType(types.int32, INT32)
FLOATS = LanesType(types.float32, ir.FloatType())
DOUBLES = LanesType(types.float64, ir.DoubleType())
_MASK = LanesType(types.boolean, ir.IntType(1))


def _constant(values: Any) -> ir.Constant:
    return ir.Constant(INTS.vector, list(values))


def _repeated(builder: Any, value: Any, lanes: LanesType) -> Any:
    one = builder.insert_element(lanes.vector(None), value, INT32(0))
    return builder.shuffle_vector(one, one, _constant([0] * LANES))


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: LanesType) -> Any:
    """Emits lanes of a plain number. Lanes stay as they are."""
    if kind == lanes:
        return value
    return _repeated(builder, context.cast(builder, value, kind, lanes.dtype), lanes)


def _define(operators: tuple[Any, ...], on_ints: str, on_floats: str = "") -> None:
    """Defines operators on lanes, by the name of an IR builder's method or a comparison's sign."""
    compares = not on_ints.isidentifier()

    def lanes_of(*kinds: Any) -> Any:
        return next((kind for kind in kinds if isinstance(kind, LanesType)), None)

    def typer(a: Any, b: Any) -> Any:
        lanes = lanes_of(a, b)
        return _MASK if lanes and compares else lanes

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = lanes_of(*signature.args)
        a, b = (_spread(context, builder, args[i], signature.args[i], lanes) for i in (0, 1))
        real = lanes in (FLOATS, DOUBLES)
        if compares:
            return (builder.fcmp_ordered if real else builder.icmp_signed)(on_ints, a, b)
        return getattr(builder, on_floats if real else on_ints)(a, b)

    for function in operators:
        type_callable(function)(lambda _: typer)
        lower_builtin(function, LanesType, LanesType)(emit)
        lower_builtin(function, LanesType, types.Number)(emit)
        lower_builtin(function, types.Number, LanesType)(emit)


_define((operator.add, operator.iadd), "add", "fadd")
_define((operator.sub, operator.isub), "sub", "fsub")
_define((operator.mul,), "mul", "fmul")
_define((operator.truediv,), "sdiv", "fdiv")
_define((operator.and_,), "and_")
_define((operator.rshift,), "ashr")
_define((operator.lt,), "<")
_define((operator.le,), "<=")
_define((operator.gt,), ">")
_define((operator.eq,), "==")
_define((operator.ne,), "!=")


def _unary(takes: Any, gives: Any, build: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def define(_: Any, value: Any) -> Any:
        return gives(takes), lambda context, builder, signature, args: build(builder, args[0])

    return operation(define)


def _reduction(name: str) -> Callable[..., Any]:
    def build(builder: Any, lanes: Any) -> Any:
        result = call_llvm(builder, f"llvm.vector.reduce.{name}.v8i32", INT32, lanes)
        return builder.sext(result, ir.IntType(64))

    return _unary(INTS, types.int64, build)


def _running_sums(builder: Any, lanes: Any) -> Any:
    zero = LANES  # Shuffles that stay within each half are the cheap ones.
    for picks in (
        (zero, 0, 1, 2, zero, 4, 5, 6),
        (zero, zero, 0, 1, zero, zero, 4, 5),
        (zero, zero, zero, zero, 3, 3, 3, 3),
    ):
        earlier = builder.shuffle_vector(lanes, INTS.vector(None), _constant(picks))
        lanes = builder.add(lanes, earlier)
    return lanes


def _float_total(builder: Any, lanes: Any) -> Any:
    for step in (4, 2, 1):
        others = _constant(lane ^ step for lane in range(LANES))
        lanes = builder.fadd(lanes, builder.shuffle_vector(lanes, lanes, others))
    return builder.extract_element(lanes, INT32(0))


def _as_float32(builder: Any, lanes: Any) -> Any:
    return builder.fpext(builder.fptrunc(lanes, FLOATS.vector), DOUBLES.vector)


def _mask_bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(LANES)), ir.IntType(64))


def _counting(builder: Any, first: Any) -> Any:
    return builder.add(_repeated(builder, first, INTS), _constant(range(LANES)))


lowest, highest, total = _reduction("smin"), _reduction("smax"), _reduction("add")
running_sums = _unary(INTS, INTS, _running_sums)
count_from = _unary(types.int32, INTS, _counting)
bits = _unary(_MASK, types.int64, _mask_bits)
count = _unary(_MASK, types.int64, lambda builder, mask: builder.ctpop(_mask_bits(builder, mask)))
to_floats = _unary(INTS, FLOATS, lambda builder, lanes: builder.sitofp(lanes, FLOATS.vector))
to_doubles = _unary(INTS, DOUBLES, lambda builder, lanes: builder.sitofp(lanes, DOUBLES.vector))
as_float32 = _unary(DOUBLES, DOUBLES, _as_float32)
float_total = _unary(FLOATS, types.float32, _float_total)
float_bits = _unary(FLOATS, INTS, lambda builder, lanes: builder.bitcast(lanes, INTS.vector))
from_bits = _unary(INTS, FLOATS, lambda builder, lanes: builder.bitcast(lanes, FLOATS.vector))


@operation
def to_ints(_: Any, lanes: Any) -> Any:
    return INTS(lanes), lambda _, builder, signature, args: builder.fptosi(args[0], INTS.vector)


@operation
def halves(_: Any, lanes: Any) -> Any:
    both: Any = types.UniTuple(INTS, 2)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = builder.bitcast(args[0], ir.VectorType(INT32, 2 * LANES))
        picks = (_constant(range(half, 2 * LANES, 2)) for half in (0, 1))
        parts = [builder.shuffle_vector(words, words, each) for each in picks]
        return context.make_tuple(builder, both, parts)

    return both(DOUBLES), emit


@operation
def fill(_: Any, value: Any) -> Any:
    lanes = FLOATS if isinstance(value, types.Float) else INTS

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _spread(context, builder, args[0], value, lanes)

    return lanes(value), emit


@operation
def where(_: Any, mask: Any, yes: Any, no: Any) -> Any:
    lanes = yes if isinstance(yes, LanesType) else no

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        choices = (_spread(context, builder, args[i], signature.args[i], lanes) for i in (1, 2))
        return builder.select(args[0], *choices)

    return lanes(_MASK, yes, no), emit


def _extreme(sign: str) -> Callable[..., Any]:
    def define(_: Any, lanes: Any, other: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            a, b = args[0], _spread(context, builder, args[1], other, INTS)
            return builder.select(builder.icmp_signed(sign, a, b), a, b)

        return INTS(INTS, other), emit

    return operation(define)


minimum, maximum = _extreme("<"), _extreme(">")


@operation
def set_first(_: Any, lanes: Any, mask: Any) -> Any:
    """The lanes that `mask` sets, in order, and then the others."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        orders = context.insert_const_bytes(builder.module, _SET_FIRST, "set_first")
        orders = builder.bitcast(orders, ir.VectorType(ir.IntType(8), LANES).as_pointer())
        order = builder.load(builder.gep(orders, [_mask_bits(builder, args[1])]), align=1)
        order, result = builder.zext(order, INTS.vector), INTS.vector(None)
        for lane in range(LANES):
            picked = builder.extract_element(args[0], builder.extract_element(order, INT32(lane)))
            result = builder.insert_element(result, picked, INT32(lane))
        return result

    return INTS(INTS, _MASK), emit
