"""Logarithms from arithmetic alone, because the last digit of a library's depends on the CPU."""

import math

from bagwood.kernels.jit import inline
from bagwood.kernels.simd.lanes import Lanes, float_bits, from_bits, to_floats

LN_2 = 0.6931471805599453
_SQRT_HALF = 0.7071067811865476
_ATANH_SERIES = tuple(1 / power for power in range(21, 1, -2))
_ONE_BITS, _ROOT_HALF_BITS, _FRACTION_BITS = 0x3F800000, 0x3F3504F3, 0x007FFFFF


@inline
def log(value: float) -> float:
    """Returns the natural logarithm of a positive number, to double precision."""
    mantissa, exponent = math.frexp(value)
    if mantissa < _SQRT_HALF:
        mantissa, exponent = 2 * mantissa, exponent - 1
    ratio, rest = (mantissa - 1) / (mantissa + 1), 0.0
    for coefficient in _ATANH_SERIES:
        rest = (rest + coefficient) * (ratio * ratio)
    return exponent * LN_2 + (2 * ratio + 2 * ratio * rest)


@inline
def xlog2x(x: Lanes) -> Lanes:
    """Returns `x * log2(x)`, for lanes of floats that are not negative."""
    shifted = float_bits(x) + (_ONE_BITS - _ROOT_HALF_BITS)
    exponent = to_floats((shifted >> 23) - 127)
    fraction = from_bits((shifted & _FRACTION_BITS) + _ROOT_HALF_BITS)
    s = (fraction - 1.0) / (fraction + 1.0)
    z = s * s
    series = ((z * (2 / 7 / LN_2) + 2 / 5 / LN_2) * z + 2 / 3 / LN_2) * z + 2 / LN_2
    return x * (exponent + s * series)
