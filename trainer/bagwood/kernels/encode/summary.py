"""Gathers the distinct values of each column, chunk by chunk, in bounded memory.

A column with more than `MAX_VALUES` of them has overflowed, and keeps only some. It keeps the
values of the landmark rows, which are an evenly spread sample of the table. It also keeps those
that `exact_gaps` names, so that rare extremes get codes of their own. Which rows are landmarks
depends only on the table's length, so neither chunking nor the order of merges changes the result.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.errors import BagwoodError
from bagwood.kernels.encode.distinct import SCRAMBLE, distinct_values, in_order
from bagwood.kernels.encode.encoded import MAX_LEVELS, MAX_VALUES
from bagwood.kernels.encode.one_byte import distinct_bytes
from bagwood.kernels.encode.tiles import over_column_groups
from bagwood.kernels.encode.union import Runs, union

_GROWTH = 4
_TAIL = 1024
_POWERS = np.ldexp(1.0, np.arange(-1022, 1024))
_MAGNITUDES = np.concatenate([-_POWERS[::-1], [0.0], _POWERS])
_LANDMARKS = MAX_VALUES - 2 * (_TAIL + len(_MAGNITUDES))


@dataclass(frozen=True, eq=False)
class ValueSummary:
    """The distinct values of each column, in some of a table's rows."""

    values: NDArray[np.float64]
    """Column after column, each ascending."""
    at_landmark: NDArray[np.bool_]
    """Per value: whether a landmark row holds it."""
    sizes: NDArray[np.int64]
    """Per column: how many of `values` are its own."""
    overflowed: NDArray[np.bool_]
    has_missing: NDArray[np.bool_]
    n_levels: NDArray[np.int64]
    total_rows: int


def summarise(
    X: NDArray[Any], first_row: int, total_rows: int, n_levels: NDArray[np.int64], threads: int = 1
) -> ValueSummary:
    """Summarises `X`, which is the rows from `first_row` on of a table of `total_rows`."""
    X, n_levels = np.asarray(X), np.asarray(n_levels, np.int64)
    if X.ndim != 2 or X.shape[1] != len(n_levels) or not len(n_levels):
        raise BagwoodError(f"Expected a table of {len(n_levels)} columns, not shape {X.shape}.")
    if n_levels.max() > MAX_LEVELS:
        raise BagwoodError(
            f"Column {n_levels.argmax()} has {n_levels.max():,} levels, above the limit of "
            f"{MAX_LEVELS:,}; drop it or merge its rare levels."
        )
    landmarks = _landmark_rows(total_rows) - first_row
    landmarks = landmarks[(landmarks >= 0) & (landmarks < len(X))]

    def summarise_group(group: slice) -> tuple[NDArray[Any], ...]:
        return _summarise_columns(X[:, group], landmarks, n_levels[group], group.start)

    parts = zip(*over_column_groups(summarise_group, X, threads), strict=True)
    values, at_landmark, sizes, overflowed, has_missing = map(np.concatenate, parts)
    return ValueSummary(values, at_landmark, sizes, overflowed, has_missing, n_levels, total_rows)


def merge_all(summaries: Iterable[ValueSummary]) -> ValueSummary:
    """Returns the summary of all the chunks' rows. There must be at least one chunk.

    Chunks wait until they outweigh the summary so far, which is therefore seldom copied.
    """
    waiting: list[ValueSummary] = []
    n_values = 0
    for summary in summaries:
        waiting.append(summary)
        if (n_values := n_values + len(summary.values)) >= _GROWTH * len(waiting[0].values):
            waiting = [merge(*waiting)]
            n_values = len(waiting[0].values)
    return merge(*waiting)


def merge(first: ValueSummary, *others: ValueSummary) -> ValueSummary:
    """Returns the summary of all these chunks' rows."""
    if not others:
        return first
    parts = first, *others
    values, marks, sizes = union([Runs(p.values, p.at_landmark, p.sizes) for p in parts])
    overflowed = np.any([part.overflowed for part in parts], axis=0) | (sizes > MAX_VALUES)
    if overflowed.any():
        kept, ends = marks | np.repeat(~overflowed, sizes), np.cumsum(sizes)
        for column in np.flatnonzero(overflowed):
            own = slice(ends[column] - sizes[column], ends[column])
            _keep_exact_gaps(values[own], kept[own])
            sizes[column] = np.count_nonzero(kept[own])
        values, marks = values[kept], marks[kept]
    has_missing = np.any([part.has_missing for part in parts], axis=0)
    return ValueSummary(
        values, marks, sizes, overflowed, has_missing, first.n_levels, first.total_rows
    )


def exact_gaps(values: NDArray[np.float64]) -> NDArray[np.int64]:
    """Each `i` such that a summary keeps `values[i]` and the very next value of its column.

    Those are in both tails, and wherever the distinct, ascending `values` pass a power of two.
    """
    last = len(values) - 1
    tail = np.arange(_TAIL - 1)
    gaps = np.concatenate([tail, last - 1 - tail, values.searchsorted(_MAGNITUDES) - 1])
    return gaps[(gaps >= 0) & (gaps < last)]


def _keep_exact_gaps(values: NDArray[np.float64], kept: NDArray[np.bool_]) -> None:
    gaps = exact_gaps(values)
    kept[gaps] = kept[gaps + 1] = True


def _worth_keeping(cells: NDArray[Any], seen: NDArray[np.float64]) -> NDArray[np.float64]:
    """A few more values than `exact_gaps` will want, beside those `seen` in the landmark rows."""
    if len(seen) <= 2 * _TAIL:
        return _distinct(cells)
    ordered = np.sort(cells).astype(np.float64, copy=False)
    low, high, *edges = ordered.searchsorted(np.append(seen[[_TAIL, -_TAIL]], _MAGNITUDES))
    beside = ordered.take(np.subtract.outer(edges, [0, 1]).ravel(), mode="clip")
    return _distinct(np.concatenate([ordered[:low], seen, beside, ordered[high:]]))


def _distinct(cells: NDArray[Any]) -> NDArray[np.float64]:
    ordered = np.sort(cells).astype(np.float64, copy=False)
    ordered = ordered[: ordered.searchsorted(np.nan)]
    return ordered[_changes(ordered)] + 0.0


def _columns(sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.repeat(np.arange(len(sizes)), sizes)


def _changes(array: NDArray[Any]) -> NDArray[np.bool_]:
    changed = np.ones(len(array), bool)
    changed[1:] = array[1:] != array[:-1]
    return changed


def _landmark_rows(total_rows: int) -> NDArray[np.int64]:
    """One row from each of equal stretches, placed by a hash so as to follow no period."""
    if total_rows <= MAX_VALUES:
        return np.empty(0, np.int64)
    bounds = np.arange(_LANDMARKS + 1) * total_rows // _LANDMARKS
    hashes = np.arange(_LANDMARKS, dtype=np.uint64) * SCRAMBLE
    hashes = (hashes ^ hashes >> np.uint64(29)) * SCRAMBLE >> np.uint64(32)
    return bounds[:-1] + hashes.astype(np.int64) % np.diff(bounds)


def _summarise_columns(
    X: NDArray[Any], landmarks: NDArray[np.int64], n_levels: NDArray[np.int64], first_column: int
) -> tuple[NDArray[Any], ...]:
    if X.itemsize == 1:
        values, sizes = distinct_bytes(X)
        has_missing = np.zeros(len(sizes), bool)
    else:
        sets = distinct_values(X)
        infinite = np.flatnonzero((sets.lowest == -np.inf) | (sets.highest == np.inf))
        if len(infinite):
            raise BagwoodError(
                f"Column {first_column + infinite[0]} holds infinity; "
                "replace it with a finite number, or with NaN if it is missing."
            )
        values, sizes = in_order(sets), sets.sizes
        has_missing = sets.has_missing
    overflowed = sizes > MAX_VALUES
    columns = _columns(sizes)
    limits = n_levels[columns]
    strays = (limits > 0) & ((values < 0) | (values >= limits) | (values != np.floor(values)))
    if strays.any():
        raise BagwoodError(
            f"Column {first_column + columns[strays][0]} is a category of {limits[strays][0]} "
            f"levels, but holds {values[strays][0]:g}; give each level as its index."
        )
    marks = np.zeros(len(values), bool)
    if len(landmarks) or overflowed.any():
        listed, flags = np.split(values, np.cumsum(sizes)[:-1]), []
        for column, picked in enumerate(X[landmarks].T):
            seen = _distinct(picked)
            own = _worth_keeping(X[:, column], seen) if overflowed[column] else listed[column]
            marked = np.zeros(len(own), bool)
            marked[own.searchsorted(seen)] = True
            if overflowed[column]:
                _keep_exact_gaps(own, kept := marked.copy())
                listed[column], marked = own[kept], marked[kept]
            flags.append(marked)
        values, marks = np.concatenate(listed), np.concatenate(flags)
        sizes = np.array([len(column) for column in listed])
    return values, marks, sizes, overflowed, has_missing
