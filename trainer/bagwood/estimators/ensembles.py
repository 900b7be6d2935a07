"""The ensembles. Their trees are those of the methods of `bagwood train`."""

from dataclasses import replace
from typing import Any

import numpy as np

from bagwood.data.schema import Schema
from bagwood.ensemble.settings import Sampling
from bagwood.errors import BagwoodError
from bagwood.estimators import inputs
from bagwood.estimators.bagging import ClassifierEnsemble, Ensemble, RegressorEnsemble
from bagwood.estimators.members import unfitted_member
from bagwood.estimators.signature import with_parameters
from bagwood.estimators.single import SingleTree
from bagwood.learners.base import Learner
from bagwood.learners.deep.learner import DeepTree
from bagwood.parameters import Allowed, declared, number, parameter

_OUR_TREE = Allowed("a CartClassifier, an OBSTreeClassifier", lambda t: isinstance(t, SingleTree))


def _unsupported(off: float | None) -> Any:
    """One of scikit-learn's parameters, which we take only at the value that turns it off."""
    words = "its default (it is not supported; max_depth and min_samples_leaf limit a tree's size)"
    is_off = Allowed(words, lambda value: np.isscalar(value) and value == off)
    return parameter(off, "It is there so that scikit-learn's arguments can be passed on.", is_off)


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
            if getattr(self, name) != self._declared[name].default:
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
class BaggedTreesRegressor(RegressorEnsemble):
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
    """Takes the rest of scikit-learn's parameters."""

    _method = "forest"

    min_weight_fraction_leaf: float = parameter(
        0.0, "The same as a share for `min_samples_leaf`: it counts rows.", number(0, 0.5)
    )
    max_leaf_nodes: None = _unsupported(None)
    min_impurity_decrease: float = _unsupported(0.0)
    ccp_alpha: float = _unsupported(0.0)
    monotonic_cst: None = _unsupported(None)

    @property
    def estimator(self) -> Any:
        """The unfitted tree that the forest is made of. Changing it does not change the forest."""
        return unfitted_member(self, self.random_state)

    def _learner(self) -> tuple[str, Learner]:
        method, tree = super()._learner()
        if not (share := float(self.min_weight_fraction_leaf)):
            return method, tree
        if not isinstance(tree, DeepTree) or tree.min_samples_leaf != 1:
            raise BagwoodError("Give min_weight_fraction_leaf or min_samples_leaf, not both.")
        # A bootstrap turns weights into draws, so a share of the rows stands in for one of weight.
        return method, replace(tree, min_samples_leaf=share)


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
class RandomForestRegressor(RegressorEnsemble, _Forest):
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
class ExtraTreesRegressor(RegressorEnsemble, _Forest):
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
