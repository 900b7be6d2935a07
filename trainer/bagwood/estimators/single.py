"""One readable tree, grown on all the rows."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from bagwood.data.schema import Schema
from bagwood.ensemble.methods import METHODS
from bagwood.ensemble.settings import Sampling, Settings
from bagwood.errors import BagwoodError
from bagwood.estimators import inputs
from bagwood.estimators.base import Classifier
from bagwood.estimators.fitted import Fitted, derived_model
from bagwood.estimators.signature import chosen_for, with_parameters
from bagwood.learners.base import Learner
from bagwood.learners.cart import nodes as cart
from bagwood.learners.obstree import rules as obstree
from bagwood.learners.text.describe import describe_tree
from bagwood.learners.text.words import Vocabulary
from bagwood.parameters import declared


class SingleTree(Classifier):
    _shared: ClassVar = [declared(Sampling)["class_weight"], declared(Settings)["voting"]]
    class_weight: Any

    def _learner(self, bagged: bool = False) -> Learner:
        """A parameter of None takes the learner's default, which is cheaper for a bagged tree."""
        kind = METHODS[self._method].learner
        given = {name: value for name, value in chosen_for(kind, self).items() if value is not None}
        return (kind.for_bagging if bagged else kind)(**given)

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Find the leaf that each row reaches.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix, Dask collection or xarray object
            The rows. Columns are matched by name where both the model and `X` have names, and
            otherwise by position.

        Returns
        -------
        ndarray of shape (rows,)
            Leaves are numbered from 0.
        """
        return super().apply(X)[:, 0]

    def to_text(self) -> str:
        """Describe the tree: its nodes and cp table, or its rules.

        Returns
        -------
        str
        """
        model = self.model_
        schema = model.manifest.schema

        def as_date(column: int, days: float) -> str | None:
            if schema.columns[column].kind != "date" or not np.isfinite(days):
                return None
            return np.datetime_as_string(np.datetime64(round(days * 86_400), "s"), "auto").item()

        levels, manifest = [column.levels for column in schema.columns], model.manifest
        words = Vocabulary(schema.names, levels, list(schema.labels), as_date)
        return describe_tree(model.tree(0), manifest.settings.learner, manifest.task, words)

    def _settings(self, schema: Schema, seed: int, voting: str) -> Settings:
        weights = inputs.class_weights(self.class_weight, schema)
        sampling = Sampling(bootstrap=False, class_weight=weights)
        return Settings(self._method, self._learner(), sampling, seed, voting, oob=False)


@with_parameters
class CartClassifier(SingleTree):
    """One pruned tree, as R's rpart grows it and with rpart's parameters.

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
    >>> from sklearn.datasets import load_iris
    >>> from bagwood import CartClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = CartClassifier(random_state=0).fit(X, y)
    >>> model.prune("1se").n_leaves_
    3
    """

    _method = "cart"
    cp: float

    @property
    def cp_table_(self) -> list[cart.CpRow]:
        """The tree's error at each size that it can be pruned to, as rpart's printcp gives it."""
        return cart.cp_table(self.model_.tree(0))

    @property
    def n_leaves_(self) -> int:
        """The number of leaves."""
        return len(self.model_.tree(0)["leaf_value"])

    def prune(self, cp: float | str = "best") -> Self:
        """Make a pruned copy.

        Parameters
        ----------
        cp : float, "best" or "1se", default="best"
            Splits that are worth this much or less are removed. "best" takes the size with the
            least cross-validated error, and "1se" the smallest within one standard error of that.

        Returns
        -------
        CartClassifier
        """
        if isinstance(cp, str):
            if cp not in ("best", "1se"):
                raise BagwoodError(f"cp is a number, 'best' or '1se', not {cp!r}.")
            if np.isnan(self.cp_table_[0].xerror):
                raise BagwoodError("That needs cross-validation; fit with xval of 2 or more.")
            cp = cart.best_row(self.cp_table_, standard_errors=int(cp == "1se")).cp
        tree = cart.prune(self.model_.tree(0), cp)
        model = derived_model(self.model_, [tree], {"pruning": f"{len(tree['leaf_value'])} leaves"})
        copy = self.__sklearn_clone__().set_params(cp=max(cp, self.cp or 0), store=None)
        vars(copy).update({name: value for name, value in vars(self).items() if name.endswith("_")})
        copy._fitted = Fitted(model)
        return copy


@with_parameters
class OBSTreeClassifier(SingleTree):
    """An optimal bit string tree: a chain of rules, each on several yes-or-no features at once.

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
    >>> from sklearn.datasets import load_iris
    >>> from bagwood import OBSTreeClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = OBSTreeClassifier(random_state=0).fit(X, y)
    >>> model.score(X, y) > 0.9
    True
    """

    _method = "obstree"

    @property
    def rules_(self) -> list[obstree.Rule]:
        """The rules, in the order that they are tried. The last takes all other rows."""
        return obstree.rules(self.model_.tree(0), self.n_classes_)
