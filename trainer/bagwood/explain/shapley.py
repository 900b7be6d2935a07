"""The Shapley values of a model, for rows of numbers."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.errors import BagwoodError
from bagwood.explain.blocks import Floats, summed_shapley_values
from bagwood.explain.forest import (
    answers_from,
    explained_blocks,
    has_binary_trees,
    n_sums,
    output_shape,
)
from bagwood.explain.probabilities import in_probabilities
from bagwood.kernels.simd.lanes import LANES
from bagwood.predict.model import Model

_SLAB_CELLS = 2**22


def why_no_shapley_values(model: Model) -> str | None:
    """The reason, as a message, if the model has none."""
    image = model.manifest.settings.image
    if not has_binary_trees(model):
        return (
            "OBSTrees have no Shapley values, since a rule tests several columns at once. Read "
            "their rules with `bagwood show`, or use partial dependence."
        )
    if image and image.shape_features:
        return (
            "A model with shape features has no Shapley values, since its trees see no pixels. "
            "Train with shape_features=False, or --no-shape-features."
        )
    return None


def check_explainable(model: Model) -> None:
    if reason := why_no_shapley_values(model):
        raise BagwoodError(reason)


def shapley_values(model: Model, X: NDArray[Any], threads: int = 1) -> tuple[Floats, Floats]:
    """Explains raw rows, whose columns are the schema's.

    Returns the values, as (row, column) or (row, column, class), and the base value, as () or
    (class,). Together they add up to each row's prediction, or to its classes' shares.
    """
    check_explainable(model)
    shape, image = output_shape(model), model.manifest.settings.image
    task, count = model.manifest.task, n_sums(model)
    values = np.empty((*X.shape, prod(shape)))
    step = LANES * threads * max(1, _SLAB_CELLS // (LANES * threads * prod(values.shape[1:])))
    for first in range(0, len(X) or 1, step):
        rows = np.asarray(X[first : first + step])
        rows = image.describe(rows, threads) if image else rows
        sums, expected = summed_shapley_values(explained_blocks(model), rows, count, threads)
        if task.adds_scores and task.n_classes:
            values[first : first + step] = in_probabilities(sums, expected, task.n_classes)
        else:
            values[first : first + step] = answers_from(model, sums)
    return values.reshape(*X.shape, *shape), answers_from(model, expected).reshape(shape)
