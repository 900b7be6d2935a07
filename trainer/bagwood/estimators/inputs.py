"""scikit-learn's conventions for data and parameters, in the engine's terms."""

import sys
import warnings
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import check_random_state

from bagwood.data.dataset import Dataset
from bagwood.data.memory import dataset_from
from bagwood.data.names import find_names, tidy
from bagwood.data.schema import Schema
from bagwood.errors import BagwoodError

_MOST_FRACTIONAL_CLASSES = 20


def is_xarray(X: Any) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(X, xarray.DataArray | xarray.Dataset)


def is_dask(X: Any) -> bool:
    return hasattr(X, "__dask_graph__") and not is_xarray(X)


def row_count(X: Any) -> int:
    """0 if it does not say."""
    return len(X) if isinstance(X, list) else next(iter(getattr(X, "shape", ())), 0)


def training_set(X: Any, y: Any, task: str, sample_weight: Any, groups: Any) -> Dataset:
    if isinstance(sample_weight, Real) and 0 < float(sample_weight) < np.inf:
        sample_weight = None  # The same weight for every row.
    dataset = dataset_from(X, y, task=task, sample_weight=sample_weight, groups=groups)
    n_axes = np.ndim(y) if isinstance(y, list | tuple) else getattr(y, "ndim", 1)
    if n_axes == 2 and not dataset.schema.targets and not is_xarray(X):
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Use y.ravel().",
            DataConversionWarning,
            stacklevel=3,
        )
    for classes in (schema.classes for schema in dataset.schema.per_target):
        many = len(classes) > min(_MOST_FRACTIONAL_CLASSES, dataset.train.X.shape[0] // 2)
        if many and any(isinstance(label, float) and label % 1 for label in classes):
            raise BagwoodError(
                f"Unknown label type: y looks continuous, with {len(classes):,} distinct values. "
                "Use a regressor, or give the labels as text if they are classes."
            )
    return dataset


def in_order_of_targets(y: Any, schema: Schema) -> Any:
    """A frame's targets are matched by name, as the columns of `X` are."""
    names = list(getattr(y, "columns", ())) if schema.targets else []
    places = find_names(schema.target_names, [tidy(str(name)) for name in names])
    if None in places or len(names) != len(places):
        return y
    return y[[names[place] for place in places if place is not None]]


def subset_accuracy(y: Any, predicted: Any, sample_weight: Any = None) -> float:
    """The share of rows whose targets are all right. scikit-learn's takes only two classes each."""
    y, predicted = np.asarray(y, object), np.asarray(predicted, object)
    if y.shape != predicted.shape:
        raise BagwoodError(f"y has the shape {y.shape}, and the predictions {predicted.shape}.")
    return float(np.average((y == predicted).all(axis=1), weights=sample_weight))


def column_names(X: Any, schema: Schema) -> list[str]:
    """The names as the frame spells them, and none if they are integers, as in scikit-learn."""
    names = list(getattr(X, "columns", ()))
    if not schema.named or set(map(type, names)) == {int}:
        return []
    exact = len(names) == len(schema.columns) and set(map(type, names)) == {str}
    return names if exact else schema.names


def seed_from(random_state: Any) -> int:
    """None draws from NumPy's global generator, as in scikit-learn."""
    if isinstance(random_state, Integral):
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    return int(check_random_state(random_state).randint(2**32, dtype=np.int64))


def class_weights(class_weight: Any, schema: Schema) -> str | tuple[float, ...] | None:
    """A class that a dict leaves out weighs 1. A fold may lack a class that it names."""
    if class_weight is None or isinstance(class_weight, str):
        return class_weight
    if not schema.targets:
        return _weights_by_class(class_weight, schema)
    if not isinstance(class_weight, list | tuple) or len(class_weight) != len(schema.targets):
        raise BagwoodError(
            f"With {len(schema.targets):,} targets, class_weight is 'balanced', "
            f"'balanced_subsample' or a list of one dict for each, not {class_weight!r}."
        )
    return sum(map(_weights_by_class, class_weight, schema.per_target), ())


def _weights_by_class(class_weight: Any, schema: Schema) -> tuple[float, ...]:
    if not isinstance(class_weight, Mapping) or not all(
        isinstance(weight, Real) for weight in class_weight.values()
    ):
        raise BagwoodError(
            "class_weight is 'balanced', 'balanced_subsample' or a dict of weights by label, "
            f"not {class_weight!r}."
        )
    labels = list(schema.labels)
    strangers = set(class_weight) - set(labels)
    if strangers and any(label not in class_weight for label in labels):
        raise BagwoodError(
            f"class_weight names {sorted(map(str, strangers))}, but the classes are "
            f"{schema.labels[:20].tolist()}. Spell them alike."
        )
    return tuple(class_weight.get(label, 1.0) for label in labels)
