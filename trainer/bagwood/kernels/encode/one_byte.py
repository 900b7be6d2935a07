"""Summarises and encodes tables of one byte a cell, such as pixels and genotypes.

A byte can index a table of all its values, so nothing is hashed, searched or widened.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.encode.encoded import Encoded
from bagwood.kernels.encode.tiles import tiles
from bagwood.kernels.jit import kernel
from bagwood.kernels.simd.span import Span, frozen, spans, tail

_BYTE = 256


def _lowest(X: NDArray[Any]) -> int:
    return -_BYTE // 2 if X.dtype == np.int8 else 0


def distinct_bytes(X: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Each column's values in ascending order, and how many it has."""
    seen = np.zeros((X.shape[1], _BYTE), bool)
    for _, tile in tiles(X.view(np.uint8), np.uint8):
        _mark(tile, seen)
    columns, ranks = np.divmod(np.flatnonzero(np.roll(seen, -_lowest(X), axis=1)), _BYTE)
    return ranks + float(_lowest(X)), np.bincount(columns, minlength=X.shape[1])


def encode_bytes(X: NDArray[Any], group: slice, table: Encoded) -> int:
    """For a group of narrow features. Returns one with a value beyond the codebook, or -1."""
    book = table.codebook
    starts = frozen(book.starts[group.start : group.stop + 1])
    codes = np.empty((len(starts) - 1, _BYTE), np.uint16)
    _tabulate(frozen(book.decoded), starts, _lowest(X), codes)
    for top, tile in tiles(X[:, group].view(np.uint8), np.uint8):
        stray = _look_up(tile, codes, table.narrow, book.slots[group.start], top)
        if stray >= 0:
            return stray
    return -1


@kernel
def _mark(tile: NDArray[np.uint8], seen: NDArray[np.bool_]) -> None:
    width, height = tile.shape
    for column in range(width):
        cells, marks = tail(spans(tile), column * height), tail(spans(seen), column * _BYTE)
        for row in range(height):
            marks[cells[row]] = True


@kernel
def _tabulate(decoded: Span, starts: Span, lowest: int, codes: NDArray[np.uint16]) -> None:
    """A byte above all of its column's values gets a code that no byte can hold."""
    for column in range(len(codes)):
        values, code = tail(spans(decoded), starts[column]), 0
        n_values = starts[column + 1] - starts[column] - 1
        for value in range(lowest, lowest + _BYTE):
            while values[code] < value:
                code += 1
            spans(codes)[column * _BYTE + value % _BYTE] = code if code < n_values else _BYTE


@kernel
def _look_up(
    tile: NDArray[np.uint8], codes: Span, narrow: NDArray[np.uint8], first_slot: int, top: int
) -> int:
    width, height = tile.shape
    for column in range(width):
        cells, code_of = tail(spans(tile), column * height), tail(spans(codes), column * _BYTE)
        out, all_bits = tail(spans(narrow), (first_slot + column) * narrow.shape[1] + top), 0
        for row in range(height):
            out[row] = code = code_of[cells[row]]
            all_bits |= code
        if all_bits >= _BYTE:
            return column
    return -1
