"""Gathers the distinct values of each column, chunk by chunk, in bounded memory.

A column with more than `MAX_VALUES` of them has overflowed, and keeps only some. It keeps the
values of the landmark rows, which are an evenly spread sample of the table. It also keeps those
that `exact_gaps` names, so that rare extremes get codes of their own. Which rows are landmarks
depends only on the table's length, so neither chunking nor the order of merges changes the result.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bagwood.errors import BagwoodError
from bagwood.kernels.encode.distinct import MOST_HASHED, SCRAMBLE, distinct_values
from bagwood.kernels.encode.encoded import MAX_LEVELS, MAX_VALUES
from bagwood.kernels.encode.extremes import possible_extremes
from bagwood.kernels.encode.one_byte import distinct_bytes
from bagwood.kernels.encode.tiles import over_column_groups
from bagwood.kernels.encode.union import Runs, union

_GROWTH = 4
_TAIL = 1024
_FIRST_ROWS = 80_000
_POWERS = np.ldexp(1.0, np.arange(-1022, 1024))
_MAGNITUDES = np.concatenate([-_POWERS[::-1], [0.0], _POWERS])
_LANDMARKS = MAX_VALUES - 2 * (_TAIL + len(_MAGNITUDES))


class ValueSummary(NamedTuple):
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
    groups = summarise_groups(X, first_row, total_rows, n_levels, threads)
    arrays = zip(*(group[:-1] for group in groups), strict=True)
    return ValueSummary._make([*map(np.concatenate, arrays), total_rows])


def summarise_groups(
    X: NDArray[Any], first_row: int, total_rows: int, n_levels: NDArray[np.int64], threads: int
) -> list[ValueSummary]:
    """As `summarise`, for one group of columns after another."""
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

    def summarise_group(group: slice) -> ValueSummary:
        runs, overflowed, has_missing = _kept_values(X[:, group], landmarks)
        _check(runs, n_levels[group], group.start)
        return ValueSummary(*runs, overflowed, has_missing, n_levels[group], total_rows)

    return over_column_groups(summarise_group, X, threads)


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
            kept[own][_beside_exact_gaps(values[own])] = True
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


def _beside_exact_gaps(values: NDArray[np.float64]) -> NDArray[np.int64]:
    gaps = exact_gaps(values)
    return np.append(gaps, gaps + 1)


def _distinct(cells: NDArray[Any]) -> tuple[NDArray[np.float64], bool]:
    """Returns the values in ascending order, and whether any is missing."""
    ordered = np.sort(cells).astype(np.float64, copy=False)
    ordered += 0.0  # Makes -0.0 into 0.0.
    ordered = ordered[: ordered.searchsorted(np.nan)]
    is_new = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_new[1:])
    return ordered if is_new.all() else ordered[is_new], len(ordered) < len(cells)


def _runs(columns: list[NDArray[np.float64]], mark: bool) -> Runs:
    values = np.concatenate(columns)
    return Runs(values, np.full(len(values), mark), np.array([len(own) for own in columns]))


def _landmark_rows(total_rows: int) -> NDArray[np.int64]:
    """One row from each of equal stretches, placed by a hash so as to follow no period."""
    if total_rows <= MAX_VALUES:
        return np.empty(0, np.int64)
    bounds = np.arange(_LANDMARKS + 1) * total_rows // _LANDMARKS
    hashes = np.arange(_LANDMARKS, dtype=np.uint64) * SCRAMBLE
    hashes = (hashes ^ hashes >> np.uint64(29)) * SCRAMBLE >> np.uint64(32)
    return bounds[:-1] + hashes.astype(np.int64) % np.diff(bounds)


def _kept_values(
    X: NDArray[Any], landmarks: NDArray[np.int64]
) -> tuple[Runs, NDArray[np.bool_], NDArray[np.bool_]]:
    """Also returns which columns have overflowed, and which have missing values."""
    if X.itemsize == 1:
        values, sizes = distinct_bytes(X)
        has_missing = np.zeros(len(sizes), bool)
    else:
        values, sizes, has_missing = distinct_values(X)
    runs, overflowed = Runs(values, np.zeros(len(values), bool), sizes), np.zeros(len(sizes), bool)
    if crowded := np.flatnonzero(sizes > MOST_HASHED).tolist():
        listed = np.split(values, np.cumsum(sizes)[:-1])
        sifted = _rows_to_sort(X, crowded)
        for column in crowded:
            own, has_missing[column] = _distinct(X[sifted.get(column, slice(None)), column])
            overflowed[column] = column in sifted or len(own) > MAX_VALUES
            listed[column] = np.unique(own[_beside_exact_gaps(own)]) if overflowed[column] else own
        runs = _runs(listed, False)
    if len(landmarks):
        runs = union([runs, _runs([_distinct(picked)[0] for picked in X[landmarks].T], True)])
    return runs, overflowed, has_missing


def _rows_to_sort(X: NDArray[Any], columns: list[int]) -> dict[int, NDArray[np.bool_]]:
    """For columns that overflow in their first rows, some rows with all that each must keep."""
    bounds, found = np.tile([-np.inf, np.inf], (X.shape[1], 1)), []
    for column in columns if len(X) > 3 * _FIRST_ROWS else ():
        if len(own := _distinct(X[:_FIRST_ROWS, column])[0]) > MAX_VALUES:
            low, high, last = own[_TAIL - 1], own[-_TAIL], X[-16:, column]
            if ((low < last) & (last < high)).any():  # A sorted column would keep every row.
                bounds[column] = low, high
                found.append(column)
    if 4 * len(found) < X.shape[1]:  # Sifting reads every column.
        return {}
    marks = possible_extremes(X, bounds)
    return {column: marks[column] for column in found}


def _check(runs: Runs, n_levels: NDArray[np.int64], first_column: int) -> None:
    values, ends = runs.values, np.cumsum(runs.sizes)
    if (is_infinite := np.isinf(values)).any():
        raise BagwoodError(
            f"Column {first_column + ends.searchsorted(is_infinite.argmax(), 'right')} holds "
            "infinity; replace it with a finite number, or with NaN if it is missing."
        )
    if not n_levels.any():
        return
    limits = n_levels.repeat(runs.sizes)
    strays = (limits > 0) & ((values < 0) | (values >= limits) | (values != np.floor(values)))
    if strays.any():
        at = strays.argmax()
        raise BagwoodError(
            f"Column {first_column + ends.searchsorted(at, 'right')} is a category of {limits[at]} "
            f"levels, but holds {values[at]:g}; give each level as its index."
        )
