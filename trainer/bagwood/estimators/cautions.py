"""Warnings. They begin as scikit-learn's do, so that users' filters for those apply."""

import warnings
from typing import Any

from bagwood.data.schema import Schema
from bagwood.ensemble.scores import Scores
from bagwood.estimators.inputs import is_xarray


def warn_about(estimator: Any, schema: Schema, X: Any) -> None:
    """Warns of rows that can be answered, but perhaps not as the user means."""
    if is_xarray(X):
        return
    found: Any = getattr(X, "column_names" if hasattr(type(X), "column_names") else "columns", ())
    labels = found.tolist() if hasattr(found, "tolist") else list(found)
    title = type(estimator).__name__
    if hasattr(estimator, "feature_names_in_") and labels == list(range(len(labels))):
        line = f"X does not have valid feature names, but {title} was fitted with feature names"
    elif not schema.named and set(map(type, labels)) == {str} and {*schema.names} - {*labels}:
        line = f"X has feature names, but {title} was fitted without feature names"
    else:
        return
    warnings.warn(line, UserWarning, stacklevel=4)


def warn_of_unscored_rows(oob: Scores) -> None:
    if count := int((oob.task.is_known(oob.truth) & ~oob.scored).sum()):
        warnings.warn(
            f"Some inputs do not have OOB scores. Every tree drew {count:,} of the rows, so they "
            "are NaN in the out-of-bag answers and left out of oob_score_. Grow more trees.",
            UserWarning,
            stacklevel=3,
        )


def warn_of_no_new_trees() -> None:
    line = "Warm-start fitting without increasing n_estimators does not fit new trees."
    warnings.warn(line, UserWarning, stacklevel=4)
