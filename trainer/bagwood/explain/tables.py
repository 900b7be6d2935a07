"""Explains the arrays and frames that a Python caller holds. A Dask collection stays lazy."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from bagwood.data.schema import Schema
from bagwood.errors import BagwoodError
from bagwood.explain.blocks import Axis
from bagwood.explain.dependence import average_curve, curve_shape, curves, mean_curve
from bagwood.explain.forest import output_names, output_shape
from bagwood.explain.grids import as_shown, column_number, default_grid, given_grid
from bagwood.explain.results import Explanation, PartialDependence
from bagwood.explain.shapley import shapley_values
from bagwood.parameters import whole
from bagwood.predict.model import Model
from bagwood_cluster.machine import memory_limit

_RESOLUTION = {1: 100, 2: 20}
"""By the number of columns."""


def explanation(model: Model, X: Any, names: list[str], threads: int) -> Any:
    """`X` is an encoded matrix, or a Dask array of one. `names` are those of its columns."""
    described = names, output_names(model), model.manifest.schema.columns
    if _is_lazy(X):
        from bagwood.explain.lazy import lazy_shapley_values

        lazy_values, lazy_bases = lazy_shapley_values(model, X)
        return Explanation(lazy_values, lazy_bases, X, *described)
    _check_room("Shapley values", X.shape[0], X.shape[1], *output_shape(model))
    values, base = shapley_values(model, X, threads)
    bases = np.full((len(values), *base.shape), base)
    return Explanation(values, bases, np.array(X), *described)._for_plots()


def dependence(
    model: Model,
    X: Any,
    names: list[str],
    columns: Any,
    grid: Any,
    resolution: int | None,
    individual: bool,
    threads: int,
) -> PartialDependence:
    """`X` and `names` are as for `explanation`. The estimators' method describes the rest."""
    schema = model.manifest.schema
    if X.shape[0] == 0:
        raise BagwoodError("Partial dependence is a mean over the rows of X, which has none.")
    axes = _axes(schema, X, columns, grid, resolution)
    average: Any
    each: Any
    if _is_lazy(X):
        from bagwood.explain.lazy import lazy_average_curve, lazy_curves

        average = lazy_average_curve(model, X, axes)
        each = lazy_curves(model, X, axes) if individual else None
    elif individual:
        _check_room("curves", len(X), *curve_shape(model, axes))
        average = mean_curve(each := curves(model, X, axes, threads))
    else:
        average, each = average_curve(model, X, axes, threads), None
    shown = [as_shown(schema.columns[column], values) for column, values in axes]
    chosen = [names[axis.column] for axis in axes]
    return PartialDependence(chosen, shown, average, each, output_names(model))


def _axes(schema: Schema, X: Any, columns: Any, grid: Any, resolution: int | None) -> list[Axis]:
    asked: Sequence[Any] = list(columns) if np.ndim(columns) else [columns]
    numbers = [column_number(schema, column) for column in asked]
    if len(numbers) not in _RESOLUTION or len(set(numbers)) < len(numbers):
        raise BagwoodError(f"columns is one column, or two different ones, not {columns!r}.")
    if resolution is not None and not whole(2).accepts(resolution):
        raise BagwoodError(f"grid_resolution is a whole number from 2, not {resolution!r}.")
    if grid is not None and not isinstance(grid, Mapping):
        if len(numbers) == 2:
            raise BagwoodError("With two columns, grid is a dict of the values to try, by column.")
        grid = {numbers[0]: grid}
    given = {column_number(schema, column): values for column, values in (grid or {}).items()}
    if others := [schema.names[number] for number in given if number not in numbers]:
        raise BagwoodError(f"grid has values for {others[0]!r}, which is not among the columns.")

    def values_of(number: int) -> Any:
        if number in given:
            return given_grid(schema, number, given[number])
        most = resolution or _RESOLUTION[len(numbers)]
        return default_grid(schema.columns[number], X[:, number], most)

    return [Axis(number, values_of(number)) for number in numbers]


def _is_lazy(X: Any) -> bool:
    return hasattr(X, "__dask_graph__")


def _check_room(what: str, *shape: int) -> None:
    if (size := 8 * prod(shape)) > memory_limit():
        raise BagwoodError(
            f"The {what} of {shape[0]:,} rows would take {size / 1e9:,.1f} GB. Pass fewer rows at "
            "a time, or a Dask collection."
        )
