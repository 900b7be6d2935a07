"""Shapley values of the leading columns, summarised in bins so that they show no row."""

from math import floor, log10, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.data.schema import Column
from bagwood.explain.forest import explained_blocks, output_shape
from bagwood.explain.shapley import shapley_values
from bagwood.predict.model import Model
from bagwood.report.metrics import equal_bins
from bagwood.store.picture_data import ColumnEffects

LEAST_BIN_ROWS = 10
_MOST_COLUMNS, _MOST_BINS, _MOST_OUTPUTS = 12, 10, 3
_FEWEST_ROWS, _FAIR_ROWS, _MOST_ROWS = 100, 300, 1000
_FEWEST_TREES, _FAIR_TREES, _MOST_TREES = 3, 50, 100
_MOST_VALUES = 2**24
# A step is one row at one node of a shallow regression tree, which takes a nanosecond or two.
_LEAST_STEPS, _STEPS_PER_NODE, _MOST_STEPS = 10**8, 60, 2 * 10**9
_CLASSES_PER_STEP, _FEATURES_PER_STEP = 12, 16


def affordable(model: Model, n_rows: int, share: float = 1.0) -> tuple[int, int] | None:
    """Choose how many rows and trees to explain, or None if too few could be.

    The work allowed grows with the forest, so that it stays small beside that of training. It is
    judged from the first tree, and never from the clock. `share` is this model's part of it.
    """
    if model.manifest.task.adds_scores:
        return _affordable_together(model, n_rows)
    first, outputs = Model(model.run, 1), prod(output_shape(model))
    nodes = len(first.tree(0)["feature"])
    allowed = share * min(max(_LEAST_STEPS, _STEPS_PER_NODE * nodes * model.n_trees), _MOST_STEPS)
    depth = max(1, next(explained_blocks(first)).most_path_features / _FEATURES_PER_STEP)
    visits = int(allowed / (nodes * depth * (1 + (outputs - 1) / _CLASSES_PER_STEP)))
    rows = min(max(_FAIR_ROWS, visits // min(_FAIR_TREES, model.n_trees)), _MOST_ROWS)
    rows = min(rows, n_rows, _MOST_VALUES // (len(model.manifest.schema.columns) * outputs))
    trees = min(visits // max(rows, 1), model.n_trees, _MOST_TREES)
    enough = rows >= min(_FEWEST_ROWS, model.manifest.n_rows) and trees >= min(
        _FEWEST_TREES, model.n_trees
    )
    return (rows, trees) if enough else None


def _affordable_together(model: Model, n_rows: int) -> tuple[int, int] | None:
    """An automatic forest's trees are shallow, and all of them have to be explained."""
    nodes = sum(len(trees.arrays["feature"]) for trees in model.blocks())
    outputs = prod(output_shape(model))
    rows = min(_FAIR_ROWS, n_rows, _MOST_VALUES // (len(model.manifest.schema.columns) * outputs))
    rows = min(rows, int(_MOST_STEPS / (nodes * (1 + (outputs - 1) / _CLASSES_PER_STEP))))
    return (rows, model.n_trees) if rows >= min(_FEWEST_ROWS, model.manifest.n_rows) else None


def column_effects(
    model: Model, X: NDArray[Any], positive: int | None, share: float = 1.0
) -> ColumnEffects | None:
    """Explain some of the rows. `positive` is the class to speak of, if there are two."""
    if len(X) < 2 * LEAST_BIN_ROWS or not (plan := affordable(model, len(X), share)):
        return None
    X = X[np.sort(np.random.default_rng(0).permutation(len(X))[: plan[0]])]
    values = shapley_values(Model(model.run, plan[1]), X)[0].reshape(*X.shape, -1)
    sizes = np.abs(values).mean(axis=0)
    # What one class gains the others lose, so each move is counted twice.
    size = sizes.sum(axis=1) / min(2, sizes.shape[1])
    leading = np.argsort(-size, kind="stable")[: min(_MOST_COLUMNS, np.count_nonzero(size))]
    if not len(leading):
        return None
    outputs = np.argsort(-sizes[leading], axis=1, kind="stable")[:, :_MOST_OUTPUTS]
    if positive is not None:
        outputs = np.full((len(leading), 1), positive)
    bins, effects = [], []
    for column, shown in zip(leading, outputs, strict=True):
        for value, rows in _bins(model.manifest.schema.columns[column], X[:, column]):
            own = values[rows, column][:, shown]
            low, high = np.quantile(own, [0.1, 0.9], axis=0)
            bins.append((column, value, len(own)))
            effects.append(np.column_stack([own.mean(axis=0), low, high]))
    if not bins:
        return None
    binned = np.array(bins, np.float64), np.array(effects)
    return ColumnEffects(np.array(plan), leading, size[leading], outputs, *binned)


def _bins(column: Column, cells: NDArray[Any]) -> list[tuple[float, NDArray[np.bool_]]]:
    """Each bin's value and its rows. A bin of too few rows is left out."""
    cells = cells.astype(np.float64)
    known, bins = np.isfinite(cells), []
    if column.levels:
        levels, counts = np.unique(cells[known], return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:_MOST_BINS]
        named = levels[np.sort(commonest[counts[commonest] >= LEAST_BIN_ROWS])]
        bins = [(level, cells == level) for level in named.tolist()]
        bins.append((np.inf, known & ~np.isin(cells, named)))
    elif known.any():
        numbers = np.full(len(cells), -1)
        numbers[known] = equal_bins(cells[known], _MOST_BINS, LEAST_BIN_ROWS)
        members = [numbers == number for number in range(numbers.max() + 1)]
        middles = rounded(np.array([np.median(cells[rows]) for rows in members]), cells)
        bins = list(zip(middles.tolist(), members, strict=True))
    bins.append((np.nan, ~known))
    return [(value, rows) for value, rows in bins if rows.sum() >= LEAST_BIN_ROWS]


def rounded(ascending: NDArray[np.float64], cells: NDArray[np.float64]) -> NDArray[np.float64]:
    """Keep only the digits that tell some quantiles apart, since a quantile may be a row's cell.

    A value that many of the `cells` share gives no row away, and would look wrong if rounded.
    """
    gaps = np.diff(ascending)
    apart = gaps[gaps > 0].min() if gaps.any() else abs(ascending[0]) / 100 or 1
    found = []
    for value in ascending.tolist():
        is_shared = np.count_nonzero(cells == value) >= LEAST_BIN_ROWS
        step = min(apart, abs(value) / 1e5 or apart) if is_shared else apart
        found.append(np.round(value, 1 - floor(log10(step))))
    return np.array(found)
