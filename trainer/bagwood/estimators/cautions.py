"""Warnings about rows that can be answered, but perhaps not as the user means."""

import warnings
from typing import Any

from bagwood.data.schema import Schema
from bagwood.estimators.inputs import is_xarray


def warn_about(estimator: Any, schema: Schema, X: Any) -> None:
    """The names are worded as in scikit-learn, so that users' filters for its warnings apply."""
    if is_xarray(X):
        return
    labels = list(getattr(X, "column_names" if hasattr(type(X), "column_names") else "columns", ()))
    title = type(estimator).__name__
    if hasattr(estimator, "feature_names_in_") and labels == list(range(len(labels))):
        line = f"X does not have valid feature names, but {title} was fitted with feature names"
    elif not schema.named and set(map(type, labels)) == {str} and {*schema.names} - {*labels}:
        line = f"X has feature names, but {title} was fitted without feature names"
    else:
        return
    warnings.warn(line, UserWarning, stacklevel=4)
