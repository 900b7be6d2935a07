"""Copies between row-major and feature-major order, a cache-sized square at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainer.kernels.jit import kernel
from trainer.kernels.span import Span, frozen, spans, tail

_SIDE = 64


def transpose(source: NDArray[Any], target: NDArray[Any]) -> None:
    """`target[:] = source.T`, which NumPy does several times slower."""
    if source.size == 0:
        return
    if not (_has_dense_rows(source) and _has_dense_rows(target)):
        target[:] = source.T
        return
    _transpose(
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


@kernel
def _transpose(
    source: Span, source_pitch: int, target: Span, target_pitch: int, height: int, width: int
) -> None:
    for top in range(0, height, _SIDE):
        for left in range(0, width, _SIDE):
            for column in range(left, min(left + _SIDE, width)):
                down = tail(spans(source), top * source_pitch + column)
                along = tail(spans(target), column * target_pitch + top)
                for row in range(min(_SIDE, height - top)):
                    along[row] = down[row * source_pitch]
