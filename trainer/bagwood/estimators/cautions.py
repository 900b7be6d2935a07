"""Warnings about rows that can be answered, but perhaps not as the user means."""

import warnings
from typing import Any

from bagwood.data.memory import unseen_levels
from bagwood.data.schema import Schema
from bagwood.estimators.inputs import is_dask, is_xarray


def warn_about(estimator: Any, schema: Schema, X: Any) -> None:
    """The names are worded as in scikit-learn, so that users' filters for its warnings apply."""
    if is_xarray(X):
        return
    labels = getattr(X, "columns", ())
    labels = labels if hasattr(X, "dtypes") else getattr(X, "column_names", labels)
    named, title = set(map(type, labels)) == {str}, type(estimator).__name__
    lines = []
    if hasattr(estimator, "feature_names_in_") and list(labels) in ([], list(range(len(labels)))):
        lines.append(
            f"X does not have valid feature names, but {title} was fitted with feature names"
        )
    elif named and not schema.named and not set(schema.names) <= set(labels):
        lines.append(f"X has feature names, but {title} was fitted without feature names")
    if not is_dask(X):
        lines += unseen_levels(schema, X)
    for line in lines:
        warnings.warn(line, UserWarning, stacklevel=4)
