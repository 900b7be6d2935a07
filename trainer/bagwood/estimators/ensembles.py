"""The ensembles. Their trees are those of the methods of `bagwood train`."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from bagwood.data.schema import Schema
from bagwood.ensemble.settings import Sampling
from bagwood.errors import BagwoodError
from bagwood.estimators import inputs
from bagwood.estimators.bagging import ClassifierEnsemble, Ensemble, RegressorEnsemble
from bagwood.estimators.signature import with_parameters
from bagwood.estimators.single import SingleTree
from bagwood.estimators.trees.members import unfitted_member
from bagwood.learners.base import Learner
from bagwood.learners.deep.learner import DeepTree
from bagwood.parameters import Allowed, declared, parameter

_OUR_TREE = Allowed("a CartClassifier, an OBSTreeClassifier", lambda t: isinstance(t, SingleTree))


class _DeepRegressor(RegressorEnsemble):
    criterion: str

    def __post_init__(self) -> None:
        if isinstance(self.criterion, str) and self.criterion == "friedman_mse":
            warnings.warn(
                'criterion="friedman_mse" is another name for "squared_error", and scikit-learn '
                'has deprecated it. Pass "squared_error".',
                FutureWarning,
                stacklevel=3,
            )


@with_parameters
class BaggedTreesClassifier(ClassifierEnsemble):
    """A vote of trees, each grown on a bootstrap sample of the rows.

    The trees are deep ones that try every column at each split, unless `estimator` is given.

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
    >>> from bagwood import BaggedTreesClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> model = BaggedTreesClassifier(oob_score=True, random_state=0).fit(X, y)
    >>> model.oob_score_ > 0.9
    True
    """

    _method = "bagging"

    estimator: Any = parameter(
        None,
        "The tree to bag in place of deep ones. The seed, voting, client and store are the "
        "ensemble's.",
        _OUR_TREE,
    )

    def _learner(self) -> tuple[str, Learner]:
        if self.estimator is None:
            return super()._learner()
        for name in declared(DeepTree):
            if not np.array_equal(getattr(self, name), self._declared[name].default):
                raise BagwoodError(f"{name} is for deep trees. Set the estimator's parameters.")
        return self.estimator._method, self.estimator._learner(self.bootstrap)

    def _sampling(self, schema: Schema) -> Sampling:
        sampling = super()._sampling(schema)
        if self.estimator is None or self.estimator.class_weight is None:
            return sampling
        if sampling.class_weight is not None:
            raise BagwoodError("Give class_weight to the ensemble or to its estimator, not both.")
        weights = inputs.class_weights(self.estimator.class_weight, schema)
        return replace(sampling, class_weight=weights)


@with_parameters
class BaggedTreesRegressor(_DeepRegressor):
    """The mean of deep trees, each grown on a bootstrap sample and trying every column.

    Attributes
    ----------
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        Their names, if `X` had any.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from bagwood import BaggedTreesRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = BaggedTreesRegressor(oob_score=True, random_state=0).fit(X, y)
    >>> model.oob_score_ > 0.35
    True
    """

    _method = "bagging"


class _Forest(Ensemble):
    _method = "forest"

    @property
    def estimator(self) -> Any:
        """The unfitted tree that the forest is made of. Changing it does not change the forest."""
        return unfitted_member(self, self.random_state)


@with_parameters
class RandomForestClassifier(ClassifierEnsemble, _Forest):
    """A random forest for classes.

    Each tree is grown on a bootstrap sample, and tries some of the columns at each split. The same
    data and seed give the same forest on any number of threads and on any cluster.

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
    >>> from bagwood import RandomForestClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> model = RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    >>> model.oob_score_ > 0.9
    True
    """


@with_parameters
class RandomForestRegressor(_DeepRegressor, _Forest):
    """A random forest for a quantity.

    Each tree is grown on a bootstrap sample, and tries some of the columns at each split.
    By default that is a third of them, where scikit-learn tries all.

    Attributes
    ----------
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        Their names, if `X` had any.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from bagwood import RandomForestRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = RandomForestRegressor(oob_score=True, random_state=0).fit(X, y)
    >>> model.oob_score_ > 0.35
    True
    """


@with_parameters
class ExtraTreesClassifier(ClassifierEnsemble, _Forest):
    """Extremely randomised trees for classes.

    Each split is the best of a few random cuts, one for each column that is drawn. By default
    every tree is grown on all the rows, so `oob_score` needs `bootstrap=True` or `max_samples`.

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
    >>> from bagwood import ExtraTreesClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> model = ExtraTreesClassifier(random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """

    _method = "extra"


@with_parameters
class ExtraTreesRegressor(_DeepRegressor, _Forest):
    """Extremely randomised trees for a quantity.

    Each split is the best of one random cut for each column. By default every tree is grown on
    all the rows, so `oob_score` needs `bootstrap=True` or `max_samples`.

    Attributes
    ----------
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        Their names, if `X` had any.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from bagwood import ExtraTreesRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = ExtraTreesRegressor(random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.25
    True
    """

    _method = "extra"
