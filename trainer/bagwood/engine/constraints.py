"""Checks the settings of deep trees that depend on the whole table, and matches them to it."""

from collections.abc import Mapping
from dataclasses import replace

from bagwood.data.dataset import Dataset
from bagwood.data.names import find_name, listed
from bagwood.data.schema import Schema
from bagwood.ensemble.settings import Settings
from bagwood.errors import BagwoodError
from bagwood.learners.deep.learner import DeepTree


def matched_to(dataset: Dataset, settings: Settings) -> Settings:
    """Returns the settings with `monotonic_cst` as one direction for each column, or as None."""
    tree, schema, y = settings.learner, dataset.schema, dataset.train.y
    if not isinstance(tree, DeepTree) or y is None:
        return settings
    if tree.criterion == "poisson" and not schema.n_classes and not y.any():
        raise BagwoodError(
            "Sum of y is not strictly positive which is necessary for Poisson regression. "
            "Every target is 0."
        )
    if tree.monotonic_cst is None:
        return settings
    directions = _by_position(tree.monotonic_cst, schema)
    if not any(directions):
        return replace(settings, learner=replace(tree, monotonic_cst=None))
    _check(directions, schema, settings)
    return replace(settings, learner=replace(tree, monotonic_cst=directions))


def _by_position(
    given: tuple[int, ...] | Mapping[str | int, int], schema: Schema
) -> tuple[int, ...]:
    names = schema.names
    if not isinstance(given, Mapping):
        if len(given) != len(names):
            raise BagwoodError(
                f"monotonic_cst has shape {len(given)} but the input data X has {len(names)} "
                "features. Give a direction for each, or give some by name."
            )
        return given
    directions = [0] * len(names)
    for key, direction in given.items():
        is_position = isinstance(key, int) and str(key) not in names and 0 <= key < len(names)
        position = int(key) if is_position else find_name(str(key), names, "monotonic_cst")
        directions[position] = direction
    return tuple(directions)


def _check(directions: tuple[int, ...], schema: Schema, settings: Settings) -> None:
    refusal = "Monotonicity constraints are not supported with"
    if schema.targets:
        raise BagwoodError(f"{refusal} multiple outputs. Drop monotonic_cst, or use one target.")
    if schema.n_classes > 2:
        raise BagwoodError(
            f"{refusal} multiclass classification. monotonic_cst needs two classes, and "
            f"{schema.target!r} has {schema.n_classes:,}."
        )
    if settings.image and settings.image.shape_features:
        raise BagwoodError(f"{refusal} shape features. Drop monotonic_cst, or turn those off.")
    columns = zip(schema.names, schema.n_levels, directions, strict=True)
    if unordered := [name for name, n_levels, direction in columns if n_levels and direction]:
        raise BagwoodError(
            f"monotonic_cst cannot apply to {listed(unordered)}, since categories have no order. "
            "Use numbers, or an ordered categorical type."
        )
