"""The automatic forests, which choose their own settings on out-of-bag rows."""

import copy
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from bagwood.data.schema import Schema
from bagwood.ensemble.auto.recipes import TREES_PER_ROUND
from bagwood.ensemble.methods import settings_for
from bagwood.ensemble.settings import Sampling, Settings
from bagwood.estimators import inputs
from bagwood.estimators.base import Classifier, Regressor, TreeEstimator
from bagwood.estimators.signature import with_parameters
from bagwood.parameters import declared


class AutoForest(TreeEstimator):
    _method = "auto"
    _shared: ClassVar = [declared(Sampling)["class_weight"]]

    @property
    def choices_(self) -> dict[str, Any]:
        """What was chosen: each recipe's kind of tree, length of chain, losses and weight."""
        return copy.deepcopy(self.model_.run.choices or {})

    @property
    def n_estimators_(self) -> int:
        """The number of trees in the model."""
        return self.model_.n_trees

    @property
    def oob_loss_(self) -> float:
        """The log loss, or the root of the mean squared error, to expect on new rows.

        Each training row is scored by trees that did not see it, with choices made without it.
        """
        return self.choices_["oob_loss"]

    @property
    def oob_score_(self) -> float:
        """The accuracy or R² of the same out-of-bag answers."""
        return self._results.oob.score

    def _counts(self) -> tuple[int | None, int]:
        """A chain's trees wait for each other, so a task of several delays nothing."""
        return None, TREES_PER_ROUND

    def _settings(self, schema: Schema, seed: int, voting: str) -> Settings:
        weights = inputs.class_weights(getattr(self, "class_weight", None), schema)
        return settings_for(self._method, self._task, None, seed=seed, class_weight=weights)


@with_parameters
class AutoForestClassifier(Classifier, AutoForest):
    """A forest for classes that is as accurate as boosting, with nothing to tune.

    It chooses how many trees to grow, mixes them and calibrates its probabilities, all on
    out-of-bag rows. The same data and seed give the same model on any threads and any cluster.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        Their names, if `X` had any.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from bagwood import AutoForestClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> model = AutoForestClassifier(random_state=0).fit(X, y)
    >>> model.oob_score_ > 0.9
    True
    """

    @property
    def oob_decision_function_(self) -> NDArray[np.float64]:
        """Each training row's out-of-bag probabilities. In a large table, many are NaN."""
        return self._results.per_training_row(self._results.oob.tally.shares)


@with_parameters
class AutoForestRegressor(Regressor, AutoForest):
    """A forest for a quantity that is as accurate as boosting, with nothing to tune.

    It chooses how many trees to grow and mixes them, all on out-of-bag rows, and it gives
    intervals. The same data and seed give the same model on any threads and any cluster.

    Attributes
    ----------
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        Their names, if `X` had any.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from bagwood import AutoForestRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = AutoForestRegressor(random_state=0).fit(X, y)
    >>> model.oob_score_ > 0.4
    True
    """

    @property
    def oob_prediction_(self) -> NDArray[np.float64]:
        """Each training row's out-of-bag prediction. In a large table, many are NaN."""
        return self._results.per_training_row(self._results.oob.tally.prediction)
