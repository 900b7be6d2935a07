"""Lazy explanations: a task for each chunk of rows, all reading one copy of the model.

`X` is a Dask array of encoded rows, as `lazy_matrix` makes it.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import dask.array as da
import numpy as np

from bagwood.explain.blocks import Axis, Floats
from bagwood.explain.dependence import curve_shape, curve_sums, curves
from bagwood.explain.forest import output_shape
from bagwood.explain.shapley import shapley_values
from bagwood.predict.lazy import in_graph
from bagwood.predict.model import Model
from bagwood.predict.tables import SharedModel

_CHUNK_CELLS = 2**23


def lazy_shapley_values(model: Model, X: da.Array) -> tuple[da.Array, da.Array]:
    """The values and the base values. Each has the rows first."""
    shape = output_shape(model)
    values = _per_row(_explain_rows, X, (X.shape[1], *shape), in_graph(model))
    return values, _per_row(_base_values, X, shape, in_graph(model))


def lazy_curves(model: Model, X: da.Array, axes: Sequence[Axis]) -> da.Array:
    return _per_row(_dependence_curves, X, curve_shape(model, axes), in_graph(model), axes=axes)


def lazy_average_curve(model: Model, X: da.Array, axes: Sequence[Axis]) -> da.Array:
    # Arrays throughout, since a graph of `delayed` calls would let go of the model's future.
    one_each, no_sums = (1,) * X.numblocks[0], np.empty(0, object)
    sums = X.map_blocks(
        _sum_curves, in_graph(model), axes=axes, drop_axis=1, chunks=(one_each,), meta=no_sums
    )
    new_axes = dict(enumerate(curve_shape(model, axes), 1))
    return da.blockwise(
        *(_mean_curve, tuple(new_axes), sums.sum(keepdims=True), (0,)),
        new_axes=new_axes,
        concatenate=True,
        meta=np.empty((0,) * len(new_axes)),
    )


def _per_row(
    function: Callable[..., Floats], X: da.Array, shape: tuple[Any, ...], shared: Any, **more: Any
) -> da.Array:
    """Maps a function whose answer for a row has `shape`, which may be far larger than the row."""
    if not np.isnan(X.shape[0]) and max(X.chunks[0]) > (most := _CHUNK_CELLS // prod(shape) + 1):
        pieces = (min(most, size - at) for size in X.chunks[0] for at in range(0, size, most))
        X = X.rechunk({0: tuple(pieces)})
    new_axes = dict(enumerate(shape, 2))
    meta = np.empty((0,) * (1 + len(shape)))
    return da.blockwise(
        *(function, (0, *new_axes), X, (0, 1), shared, None),
        new_axes=new_axes,
        concatenate=True,
        token=function.__name__.strip("_").replace("_", "-"),
        meta=meta,
        **more,
    )


def _explain_rows(rows: Any, shared: SharedModel) -> Floats:
    return shapley_values(shared.model, rows)[0]


def _base_values(rows: Any, shared: SharedModel) -> Floats:
    _, base = shapley_values(shared.model, rows[:0])
    return np.full((len(rows), *base.shape), base)


def _dependence_curves(rows: Any, shared: SharedModel, axes: Sequence[Axis]) -> Floats:
    return curves(shared.model, rows, axes)


def _sum_curves(rows: Any, shared: SharedModel, axes: Sequence[Axis]) -> Any:
    """An array of one `ExactSum`."""
    return np.array([curve_sums(shared.model, rows, axes)], object)


def _mean_curve(total: Any) -> Floats:
    return total.item().mean()
