"""Merges sorted lists of values for each column, without repeats."""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bagwood.kernels.jit import inline, kernel
from bagwood.kernels.simd.span import Span, frozen, spans, tail

_GROUP_VALUES = 2**17


class Runs(NamedTuple):
    """Column after column, each with ascending and distinct values."""

    values: Span
    marks: Span
    """Per value."""
    sizes: Span
    """Per column."""


def union(parts: Sequence[Runs]) -> Runs:
    """Returns the values that any part has. A value is marked if it is in any part.

    It takes a few columns at a time, so that the merges of pairs stay in the cache.
    """
    starts = np.array([np.append(0, part.sizes.cumsum()) for part in parts])
    before, n_columns = starts.sum(axis=0), len(parts[0].sizes)
    _, firsts = np.unique(before[:-1] // _GROUP_VALUES, return_index=True)
    out, size = _room_for(before[-1], n_columns), 0
    for first, end in pairwise([*firsts, n_columns]):
        cuts = zip(parts, map(slice, starts[:, first], starts[:, end]), strict=True)
        group = deque(Runs(p.values[own], p.marks[own], p.sizes[first:end]) for p, own in cuts)
        while len(group) > 1:
            group.append(_union_of_two(group.popleft(), group.popleft()))
        own = slice(size, size := size + len(group[0].values))
        out.values[own], out.marks[own], out.sizes[first:end] = group[0]
    return Runs(out.values[:size], out.marks[:size], out.sizes)


def _room_for(n_values: int, n_columns: int) -> Runs:
    return Runs(np.empty(n_values), np.empty(n_values, bool), np.empty(n_columns, np.int64))


def _union_of_two(a: Runs, b: Runs) -> Runs:
    out = _room_for(len(a.values) + len(b.values), len(a.sizes))
    size = _fill_union(Runs(*map(frozen, a)), Runs(*map(frozen, b)), out)
    return Runs(out.values[:size], out.marks[:size], out.sizes)


@inline
def _copy(runs: Runs, first: int, end: int, out: Runs, size: int) -> int:
    values, marks = tail(out.values, size), tail(out.marks, size)
    for at in range(end - first):
        values[at], marks[at] = runs.values[first + at], runs.marks[first + at]
    return size + end - first


@kernel
def _fill_union(a: Runs, b: Runs, out: Runs) -> int:
    a, b, out = spans(a), spans(b), spans(out)
    i = j = size = 0
    for column in range(len(out.sizes)):
        a_end, b_end, start = i + a.sizes[column], j + b.sizes[column], size
        while i < a_end and j < b_end:  # No branch depends on which value is the lower.
            x, y = a.values[i], b.values[j]
            out.values[size] = min(x, y)
            out.marks[size] = (a.marks[i] & (x <= y)) | (b.marks[j] & (y <= x))
            i, j, size = i + (x <= y), j + (y <= x), size + 1
        size = _copy(b, j, b_end, out, _copy(a, i, a_end, out, size))
        i, j, out.sizes[column] = a_end, b_end, size - start
    return size
