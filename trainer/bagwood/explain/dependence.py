"""Partial dependence: a model's answers when one or two columns are set to each of some values."""

from collections.abc import Iterator, Sequence
from itertools import chain, product
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.explain.blocks import Axis, Floats, summed_curves
from bagwood.explain.exact_sums import ExactSum, joined
from bagwood.explain.forest import (
    answers_from,
    explained_blocks,
    explained_output,
    has_binary_trees,
    n_sums,
    output_shape,
)
from bagwood.predict.model import Model
from bagwood.predict.tables import predict_rows

_SLAB_CELLS = 2**21


def curve_shape(model: Model, axes: Sequence[Axis]) -> tuple[int, ...]:
    """The shape of one row's answers: the grid's, and then that of the model's output."""
    return *(len(axis.values) for axis in axes), *output_shape(model)


def curves(model: Model, X: NDArray[Any], axes: Sequence[Axis], threads: int = 1) -> Floats:
    """Each raw row's answers, as (row, *curve_shape)."""
    whole, first = np.empty((len(X), *curve_shape(model, axes))), 0
    for slab in _slabs(model, X, axes, threads):
        whole[first : first + len(slab)] = slab
        first += len(slab)
    return whole


def average_curve(model: Model, X: NDArray[Any], axes: Sequence[Axis], threads: int = 1) -> Floats:
    """The mean of `curves`, in memory that does not grow with the rows."""
    return curve_sums(model, X, axes, threads).mean()


def mean_curve(each: Floats) -> Floats:
    """What `average_curve` would give, from `curves` that are at hand."""
    slabs = np.array_split(each, each.size // _SLAB_CELLS + 1)
    return joined(map(ExactSum.of, slabs)).mean()


def curve_sums(model: Model, X: NDArray[Any], axes: Sequence[Axis], threads: int = 1) -> ExactSum:
    no_rows = np.zeros((0, *curve_shape(model, axes)))
    return joined(map(ExactSum.of, chain([no_rows], _slabs(model, X, axes, threads))))


def _slabs(model: Model, X: NDArray[Any], axes: Sequence[Axis], threads: int) -> Iterator[Floats]:
    shape = curve_shape(model, axes)
    step = max(threads, _SLAB_CELLS // (prod(shape) + X.shape[1]))
    for first in range(0, len(X), step):
        rows = np.asarray(X[first : first + step])
        if has_binary_trees(model) and not model.manifest.settings.image:
            sums = summed_curves(explained_blocks(model), rows, axes, n_sums(model), threads)
            slab = answers_from(model, sums)
        else:
            slab = _predicted(model, rows, axes, threads)
        yield slab.reshape(len(rows), *shape)


def _predicted(model: Model, X: NDArray[Any], axes: Sequence[Axis], threads: int) -> Floats:
    """For trees that do not test the columns one by one, every point is predicted in turn."""
    changed, output, answers = X.astype(np.float64), explained_output(model), []
    for point in product(*(axis.values for axis in axes)):
        changed[:, [axis.column for axis in axes]] = point
        answers.append(predict_rows(model, changed, [output], threads)[output])
    return np.stack(answers, axis=1)
