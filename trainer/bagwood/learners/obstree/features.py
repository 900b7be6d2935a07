"""Turns a sample's columns into the binary features that OBSTree searches."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.encode.encoded import Codebook, Encoded
from bagwood.kernels.sample import draw_evenly
from bagwood.kernels.simd.bitset import Words, mark_ranges
from bagwood.learners.contract import Sample
from bagwood.learners.obstree.rules import Feature

_FEATURE_BUDGET = 1024
_FEWEST_CUTS, _MOST_CUTS = 3, 31
_MOST_LEVELS = 64
_FEWEST_PIXELS, _FEWEST_GREYS = 64, 5

Ranged = tuple[Feature, tuple[int, int]]
"""A feature, with the first and last code in which it is present."""


def cuts_per_column(n_columns: int) -> int:
    """Returns the most thresholds that one column gets, which is fewer in a wider table."""
    return min(max(_FEATURE_BUDGET // n_columns, _FEWEST_CUTS), _MOST_CUTS)


def binarise(
    table: Encoded, sample: Sample, threshold: float | None, seed: np.uint64 | None = None
) -> tuple[list[Feature], Words]:
    """The features that vary in the sample, and a (row, word) matrix with a bit for each.

    A seed moves each column's default cuts at random.
    """
    shifts = np.full(table.n_features, 0.5)
    if seed is not None:
        shifts = draw_evenly(np.full(1, seed, np.uint64), 1024, table.n_features) / 1024
    thresholds = [threshold] * table.n_features
    if threshold is None and (greys := _grey_range(table, sample)):
        thresholds = ((1 - shifts) * greys[0] + shifts * greys[1]).tolist()
    found = [
        list(_features(table, column, sample, thresholds[column], shifts[column]))
        for column in range(table.n_features)
    ]
    features = [feature for column in found for feature, _ in column]
    packed, first = np.zeros((len(sample.rows), -(-len(features) // 64)), np.uint64), 0
    for column, ranged in enumerate(found):
        if ranged:
            codes = table.column(column)[sample.rows].astype(np.int32)
            mark_ranges(packed, first, codes, np.array([ends for _, ends in ranged], np.int64))
            first += len(ranged)
    return features, packed


def _grey_range(table: Encoded, sample: Sample) -> tuple[float, float] | None:
    """The least and greatest value, if the rows look like pictures on a plain background."""
    book = table.codebook
    sizes = np.diff(book.starts) - 1
    if book.n_features < _FEWEST_PIXELS or book.n_levels.any() or sizes.max() < _FEWEST_GREYS:
        return None
    columns = np.flatnonzero(sizes)
    lows, highs = book.decoded[book.starts[columns]], book.decoded[book.starts[columns + 1] - 2]
    low, high = lows.min(), highs.max()
    if 2 * np.count_nonzero(highs - lows >= 0.9 * (high - low)) < book.n_features:
        return None
    at_ends = 0
    for column, lowest, highest in zip(columns.tolist(), lows, highs, strict=True):
        codes = table.column(column)[sample.rows]
        at_ends += int((codes == 0).sum()) if lowest == low else 0
        at_ends += int((codes == sizes[column] - 1).sum()) if highest == high > lowest else 0
    return (low, high) if 4 * at_ends >= len(sample.rows) * book.n_features else None


def _features(
    table: Encoded, column: int, sample: Sample, threshold: float | None, shift: float
) -> Iterator[Ranged]:
    book = table.codebook
    missing = book.missing_code(column)
    draws = np.bincount(table.column(column)[sample.rows], sample.counts, missing + 1)
    codes, gaps = np.flatnonzero(draws[:missing]), bool(draws[missing])
    if not len(codes):
        return
    if not book.n_levels[column]:
        for code, value in _cuts(book, column, codes, draws[codes], threshold, shift):
            yield Feature(column, value, "above", gaps), (code + 1, missing - 1)
    elif len(codes) > 1:
        commonest = np.argsort(-draws[codes], kind="stable")[:_MOST_LEVELS]
        for level in np.sort(codes[commonest]).tolist():
            yield Feature(column, float(level), "level", gaps), (level, level)
    if gaps:
        yield Feature(column, 0.0, "missing", gaps), (missing, missing)


def _cuts(
    book: Codebook,
    column: int,
    codes: NDArray[np.int64],
    draws: NDArray[np.number],
    threshold: float | None,
    shift: float,
) -> Iterator[tuple[int, float]]:
    """The last code below each cut, and its threshold. A quantised column is cut at a value."""
    values, quantised = book.values(column), book.quantised[column]
    if threshold is not None:
        code = int(values.searchsorted(threshold, "right")) - 1
        if codes[0] <= code < codes[-1]:
            yield code, float(values[code]) if quantised else threshold
        return
    places, most = np.arange(len(codes) - 1), cuts_per_column(book.n_features)
    if len(places) > most:
        quantiles = (np.arange(most) + 2 * shift) * draws.sum() / (most + 1)
        places = np.unique(np.cumsum(draws).searchsorted(quantiles).clip(0, places[-1]))
    for below, above in zip(values[codes[places]], values[codes[places + 1]], strict=True):
        middle = below / 2 + above / 2
        value = float(middle if below <= middle < above and not quantised else below)
        yield int(values.searchsorted(value, "right")) - 1, value
