"""Two principal components of a table, and the way back from their plane to its columns.

Numeric columns are standardised. A category enters as indicators of its commonest levels, each
divided by the root of its share, as in the factor analysis of mixed data.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.data.dataset import ChunkedMatrix, Examples
from bagwood.data.schema import Schema
from bagwood.sparse import Rows, SparseRows
from bagwood.store.picture_data import PcaPlane, PlanePoints

_MOST_LEVELS, _MOST_INDICATORS = 8, 20_000
_MOST_ROWS, _MOST_ROWS_IF_WIDE, FEWEST_ROWS = 3000, 500, 60
_WIDE = 400
_MOST_CELLS = 2**22
_MOST_CHUNKS = 8
_OUTLIERS = 0.005


def take_rows(X: Rows | ChunkedMatrix, rows: NDArray[Any]) -> NDArray[Any]:
    """Read the rows with these numbers, loading one chunk at a time."""
    if not isinstance(X, ChunkedMatrix):
        return np.asarray(X[rows])
    chunks = np.searchsorted(X.starts, rows, "right") - 1
    taken = np.empty((len(rows), X.n_columns))
    for chunk in np.unique(chunks):
        taken[chunks == chunk] = X.loaders[chunk]()[rows[chunks == chunk] - X.starts[chunk]]
    return taken


def sample_of(rows: Examples) -> tuple[NDArray[Any], NDArray[Any]]:
    """Draw a small, repeatable sample of rows and targets, from a few chunks that lie far apart."""
    X, (n_rows, n_columns) = rows.X, rows.X.shape
    assert rows.y is not None
    most = _MOST_ROWS_IF_WIDE if n_columns > _WIDE else _MOST_ROWS
    # A sparse table may have millions of columns, and the sample is dense.
    most = min(most, max(1 if isinstance(X, SparseRows) else FEWEST_ROWS, _MOST_CELLS // n_columns))
    random = np.random.default_rng(0)
    if isinstance(X, ChunkedMatrix) and len(X.loaders) > _MOST_CHUNKS:
        filled = np.flatnonzero(np.diff(X.starts))
        chunks = np.unique(filled[np.linspace(0, len(filled) - 1, _MOST_CHUNKS).astype(int)])
        pool = np.concatenate([np.arange(X.starts[c], X.starts[c + 1]) for c in chunks])
        chosen = np.sort(random.choice(pool, min(most, len(pool)), replace=False))
    else:
        chosen = np.sort(random.choice(n_rows, min(most, n_rows), replace=False))
    return take_rows(X, chosen), rows.y[chosen]


def fit_plane(X: NDArray[Any], schema: Schema, same_units: bool = False) -> PcaPlane | None:
    """Find two principal components, or None if the rows vary in fewer than two directions.

    Pass `same_units` for pixels, since standardising them would magnify the nearly blank borders.
    """
    column, level = _terms(X, schema)
    values = _term_values(X, column, level)
    known = ~np.isnan(values)
    counts = np.maximum(known.sum(axis=0), 1)
    # Measured from a value of its own, a constant column has a variance of exactly 0.
    origin = np.nan_to_num(values[known.argmax(axis=0), np.arange(len(column))])
    with np.errstate(over="ignore", invalid="ignore"):
        mean = origin + np.nansum(values - origin, axis=0) / counts
        deviations = np.where(known, values - mean, 0)
        spread = np.sqrt(np.square(deviations).sum(axis=0) / counts)
        scale = np.where(level < 0, spread, np.sqrt(np.abs(mean)))
    varies = (spread > 0) & np.isfinite(spread)
    if varies.sum() < 2:
        return None
    scale = np.where(varies, scale[varies].mean() if same_units else scale, 1)
    standard = np.where(varies, deviations / scale, 0)
    variances, axes = _leading_axes(standard)
    if variances[1] <= 1e-10 * variances[0]:
        return None
    explained = variances / np.square(standard).sum()
    plane = PcaPlane(column, level, mean, scale, axes * varies, explained, np.empty(0))
    return replace(plane, bounds=_window(standard @ axes.T))


def project(plane: PcaPlane, X: NDArray[Any]) -> NDArray[np.float64]:
    """Give positions as (row, component). A missing value counts as its column's mean."""
    standard = (_term_values(X, plane.column, plane.level) - plane.mean) / plane.scale
    return np.nan_to_num(standard) @ plane.axes.T


def points_of(plane: PcaPlane, X: NDArray[Any], truth: NDArray[Any], most: int) -> PlanePoints:
    kept = np.random.default_rng(0).permutation(len(X))[:most]
    return PlanePoints(project(plane, X[kept]), truth[kept])


def restore(plane: PcaPlane, positions: NDArray[Any], n_columns: int) -> NDArray[np.float64]:
    """The rows at those positions, with every other component at zero."""
    values = positions @ (plane.axes * plane.scale)
    values += plane.mean
    numeric = plane.level < 0
    if numeric.sum() == n_columns:
        return values
    rows = np.full((len(positions), n_columns), np.nan)
    rows[:, plane.column[numeric]] = values[:, numeric]
    if not numeric.all():
        # A category takes the level with the highest indicator. Its terms lie side by side.
        columns, firsts, counts = np.unique(
            plane.column[~numeric], return_index=True, return_counts=True
        )
        terms = firsts[:, None] + np.minimum(np.arange(counts.max()), counts[:, None] - 1)
        best = firsts + values[:, ~numeric][:, terms].argmax(axis=2)
        rows[:, columns] = plane.level[~numeric][best]
    return rows


def _terms(X: NDArray[Any], schema: Schema) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    terms = [(column, -1) for column in np.flatnonzero(schema.n_levels == 0).tolist()]
    categories = np.flatnonzero(schema.n_levels).tolist()
    most = np.clip(_MOST_INDICATORS // max(len(categories), 1), 2, _MOST_LEVELS)
    for column in categories:
        levels, counts = np.unique(X[X[:, column] >= 0, column], return_counts=True)
        commonest = levels[np.argsort(-counts, kind="stable")[:most]]
        terms += [(column, int(level)) for level in commonest]
    columns, levels = np.array(terms, np.int64).reshape(-1, 2).T
    return columns.copy(), levels.copy()


def _term_values(X: NDArray[Any], column: NDArray[Any], level: NDArray[Any]) -> NDArray[np.float64]:
    values = X[:, column].astype(np.float64, copy=False)
    unknown = ~np.isfinite(values)
    values[:, level >= 0] = values[:, level >= 0] == level[level >= 0]
    values[unknown] = np.nan
    return values


def _leading_axes(standard: NDArray[np.float64]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Two sums of squares and their directions, from the smaller of the two cross products."""
    tall = len(standard) >= standard.shape[1]
    squares, vectors = np.linalg.eigh(standard.T @ standard if tall else standard @ standard.T)
    squares, axes = squares[:-3:-1], vectors[:, :-3:-1].T
    if not tall:
        axes = axes @ standard
        axes /= np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1e-300)
    heaviest = np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1)
    return squares, axes * np.sign(heaviest)


def _window(positions: NDArray[np.float64]) -> NDArray[np.float64]:
    """Choose bounds that hold every row, unless a few lie far from the rest."""
    low, high = np.quantile(positions, [_OUTLIERS, 1 - _OUTLIERS], axis=0)
    reach = np.where(high > low, (high - low) / 3, np.inf)
    low = np.maximum(positions.min(axis=0), low - reach)
    high = np.minimum(positions.max(axis=0), high + reach)
    return np.column_stack([low - (high - low) / 16, high + (high - low) / 16])
