"""Copies between row-major and feature-major order, a cache-sized square at a time."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from bagwood.kernels.jit import kernel
from bagwood.kernels.simd.span import Span, address, frozen, operation, spans, tail

_SIDE = 64
_SQUARE = 16


def transpose(source: NDArray[Any], target: NDArray[Any]) -> None:
    """`target[:] = source.T`, which NumPy does several times slower."""
    if source.size == 0:
        return
    if not (_has_dense_rows(source) and _has_dense_rows(target)):
        target[:] = source.T
        return
    by_squares = (
        source.dtype == target.dtype and source.itemsize <= 2 and min(source.shape) >= _SQUARE
    )
    (_transpose_squares if by_squares else _transpose_cells)(
        frozen(_memory(source)), _pitch(source), _memory(target), _pitch(target), *source.shape
    )


def _has_dense_rows(array: NDArray[Any]) -> bool:
    compiles = array.dtype.isnative and array.dtype.char in "bBhHiIlLqQfd" and array.flags.aligned
    between, within = array.strides
    return compiles and within == array.itemsize and between > 0 and between % within == 0


def _pitch(array: NDArray[Any]) -> int:
    return array.strides[0] // array.itemsize


def _memory(array: NDArray[Any]) -> NDArray[Any]:
    """Everything from the first element to the last."""
    size = (len(array) - 1) * _pitch(array) + array.shape[1]
    return np.lib.stride_tricks.as_strided(array, (size,), (array.itemsize,))


@operation
def _flip_square(_: Any, source: Any, source_pitch: Any, target: Any, target_pitch: Any) -> Any:
    """Transposes `_SQUARE` rows of as many elements, within vector registers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def row(span: Any, pitch: Any, index: int, kind: Any) -> Any:
            at = address(context, builder, span, builder.mul(pitch, pitch.type(index)), _SQUARE)
            return builder.bitcast(at, kind.as_pointer())

        kind = ir.VectorType(context.get_data_type(source.dtype), _SQUARE)
        rows = [builder.load(row(args[0], args[1], i, kind), align=1) for i in range(_SQUARE)]
        half, picks = _SQUARE // 2, ir.VectorType(ir.IntType(32), _SQUARE)
        zips = [
            picks([i // 2 + start + i % 2 * _SQUARE for i in range(_SQUARE)]) for start in (0, half)
        ]
        for _ in range(half.bit_length()):  # Interleaving the halves this often is a transpose.
            rows = [
                builder.shuffle_vector(rows[i], rows[i + half], z)
                for i in range(half)
                for z in zips
            ]
        for i in range(_SQUARE):
            builder.store(rows[i], row(args[2], args[3], i, kind), align=1)

    return types.none(source, types.intp, target, types.intp), emit


@kernel
def _transpose_squares(
    source: Span, source_pitch: int, target: Span, target_pitch: int, height: int, width: int
) -> None:
    """Squares overlap at the far edges, so both sides must be at least `_SQUARE`."""
    for band in range(0, height, _SIDE):
        for left in range(0, width, _SQUARE):
            for top in range(band, min(band + _SIDE, height), _SQUARE):
                row, column = min(top, height - _SQUARE), min(left, width - _SQUARE)
                down = tail(spans(source), row * source_pitch + column)
                along = tail(spans(target), column * target_pitch + row)
                _flip_square(down, source_pitch, along, target_pitch)


@kernel
def _transpose_cells(
    source: Span, source_pitch: int, target: Span, target_pitch: int, height: int, width: int
) -> None:
    for top in range(0, height, _SIDE):
        for left in range(0, width, _SIDE):
            for column in range(left, min(left + _SIDE, width)):
                down = tail(spans(source), top * source_pitch + column)
                along = tail(spans(target), column * target_pitch + top)
                for row in range(min(_SIDE, height - top)):
                    along[row] = down[row * source_pitch]
