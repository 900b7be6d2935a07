"""The four ensembles. Their defaults are those of the methods of `bagwood train`."""

from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any, ClassVar

from bagwood.data.schema import Schema
from bagwood.ensemble.sampling import Sampling
from bagwood.errors import BagwoodError
from bagwood.estimators import inputs
from bagwood.estimators.bagging import ClassifierEnsemble, Ensemble, RegressorEnsemble
from bagwood.estimators.single import SingleTree
from bagwood.learners.contract import Learner
from bagwood.learners.deep.learner import DeepTree

_UNSUPPORTED = ["max_leaf_nodes", "min_impurity_decrease", "ccp_alpha", "monotonic_cst"]


@dataclass(kw_only=True, eq=False, repr=False)
class BaggedTreesClassifier(ClassifierEnsemble):
    """A vote of deep trees, or of any `estimator` of ours, each grown on a bootstrap sample."""

    method: ClassVar[str] = "bagging"

    estimator: SingleTree | None = None
    criterion: str = "entropy"
    min_samples_split: int | float = 3

    def _learner(self) -> tuple[str, Learner]:
        if self.estimator is None:
            return super()._learner()
        if not isinstance(self.estimator, SingleTree):
            raise BagwoodError(
                "estimator is a CartClassifier, an OBSTreeClassifier, or None for deep trees, "
                f"not a {type(self.estimator).__name__}."
            )
        if name := _first_changed(self, [f.name for f in fields(DeepTree)]):
            raise BagwoodError(f"{name} is for deep trees. Set the parameters of the estimator.")
        return self.estimator.method, self.estimator.learner(bagged=self.bootstrap)

    def _sampling(self, schema: Schema) -> Sampling:
        sampling = super()._sampling(schema)
        if self.estimator is None or self.estimator.class_weight is None:
            return sampling
        if self.class_weight is not None:
            raise BagwoodError("Give class_weight to the ensemble or to its estimator, not both.")
        weights = inputs.class_weights(self.estimator.class_weight, schema)
        return replace(sampling, class_weight=weights)


@dataclass(kw_only=True, eq=False, repr=False)
class BaggedTreesRegressor(RegressorEnsemble):
    """The mean of deep trees, each grown on a bootstrap sample."""

    method: ClassVar[str] = "bagging"

    min_samples_split: int | float = 3


@dataclass(kw_only=True, eq=False, repr=False)
class _Forest(Ensemble):
    """Takes the rest of scikit-learn's parameters, most only at the values that turn them off."""

    method: ClassVar[str] = "forest"

    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: None = None

    def _learner(self) -> tuple[str, Learner]:
        if name := _first_changed(self, _UNSUPPORTED):
            raise BagwoodError(
                f"{name} is not supported. Leave it out; max_depth and min_samples_leaf limit "
                "a tree's size."
            )
        share = self.min_weight_fraction_leaf
        if not isinstance(share, Real) or not 0 <= share <= 0.5:
            raise BagwoodError(f"min_weight_fraction_leaf is from 0 to 0.5, not {share!r}.")
        if share and self.min_samples_leaf != 1:
            raise BagwoodError("Give min_weight_fraction_leaf or min_samples_leaf, not both.")
        method, tree = super()._learner()
        # A bootstrap turns weights into draws, so a share of the rows stands in for one of weight.
        return method, replace(tree, min_samples_leaf=float(share)) if share else tree


@dataclass(kw_only=True, eq=False, repr=False)
class RandomForestClassifier(ClassifierEnsemble, _Forest):
    """A vote of deep trees that draw some of the columns at each split."""

    criterion: str = "gini"
    max_features: str | int | float | None = "sqrt"


@dataclass(kw_only=True, eq=False, repr=False)
class RandomForestRegressor(RegressorEnsemble, _Forest):
    """The mean of deep trees that draw some of the columns at each split."""

    max_features: str | int | float | None = 1 / 3


def _first_changed(estimator: Any, names: list[str]) -> str | None:
    def is_default(name: str) -> bool:
        value, default = getattr(estimator, name), getattr(type(estimator), name)
        return value is None if default is None else value == default

    return next((name for name in names if not is_default(name)), None)
