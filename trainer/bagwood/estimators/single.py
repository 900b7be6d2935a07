"""One readable tree, grown on all the rows."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from bagwood.data.schema import Schema
from bagwood.ensemble.methods import METHODS
from bagwood.ensemble.sampling import Sampling
from bagwood.ensemble.settings import Settings
from bagwood.errors import BagwoodError
from bagwood.estimators import inputs
from bagwood.estimators.base import Classifier
from bagwood.estimators.fitted import Fitted, derived_model
from bagwood.learners.cart import learner as cart
from bagwood.learners.contract import Learner
from bagwood.learners.obstree import learner as obstree
from bagwood.learners.registry import learner_class
from bagwood.learners.text import describe as text

_PARAMETER_OF = {"prune": "pruning"}
"""Where a learner's setting has the name of a method."""


@dataclass(kw_only=True, eq=False, repr=False)
class SingleTree(Classifier):
    method: ClassVar[str]

    class_weight: str | dict[Any, float] | None = None
    voting: str | None = None

    def learner(self, bagged: bool = False) -> Learner:
        """A parameter of None takes the learner's default, which is cheaper for a bagged tree."""
        kind: Any = learner_class(METHODS[self.method].learner)
        values = {f.name: getattr(self, _PARAMETER_OF.get(f.name, f.name)) for f in fields(kind)}
        given = {name: value for name, value in values.items() if value is not None}
        return (kind.for_bagging if bagged else kind)(**given)

    @classmethod
    def of_learner(cls, learner: Learner, **parameters: Any) -> Self:
        own = {_PARAMETER_OF.get(f.name, f.name): getattr(learner, f.name) for f in fields(learner)}
        return cls(**own, **parameters)

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The leaf that each row reaches, numbered from 0."""
        return super().apply(X)[:, 0]

    def to_text(self) -> str:
        model = self.model_
        schema = model.manifest.schema

        def as_date(column: int, days: float) -> str | None:
            if schema.columns[column].kind != "date" or not np.isfinite(days):
                return None
            return np.datetime_as_string(np.datetime64(round(days * 86_400), "s"), "auto").item()

        return text.describe(
            model.manifest.settings.learner,
            model.tree(0),
            schema.names,
            [column.levels for column in schema.columns],
            list(schema.labels),
            format_value=as_date,
        )

    def _settings(self, schema: Schema, seed: int, voting: str) -> Settings:
        weights = inputs.class_weights(self.class_weight, schema)
        sampling = Sampling(bootstrap=False, class_weight=weights)
        return Settings(self.method, self.learner(), sampling, seed, voting, oob=False)


@dataclass(kw_only=True, eq=False, repr=False)
class CartClassifier(SingleTree):
    """One pruned tree, as R's rpart grows it and with rpart's parameters."""

    method: ClassVar[str] = "cart"

    minsplit: int | None = None
    minbucket: int | None = None
    cp: float = 0.01
    maxdepth: int = 30
    split: str = "gini"
    xval: int | None = None
    pruning: str | None = None

    @property
    def cp_table_(self) -> list[cart.CpRow]:
        return cart.cp_table(self.model_.tree(0))

    @property
    def n_leaves_(self) -> int:
        return len(self.model_.tree(0)["leaf_value"])

    def prune(self, cp: float | str = "best") -> Self:
        """A pruned copy. "best" and "1se" choose `cp` by the cp table's cross-validated error."""
        if isinstance(cp, str):
            if cp not in ("best", "1se"):
                raise BagwoodError(f"cp is a number, 'best' or '1se', not {cp!r}.")
            if np.isnan(self.cp_table_[0].xerror):
                raise BagwoodError("That needs cross-validation; fit with xval of 2 or more.")
            cp = cart.best_row(self.cp_table_, standard_errors=int(cp == "1se")).cp
        tree = cart.prune(self.model_.tree(0), cp)
        model = derived_model(self.model_, [tree], {"pruning": f"{len(tree['leaf_value'])} leaves"})
        copy = self.__sklearn_clone__().set_params(cp=max(cp, self.cp), store=None)
        vars(copy).update({name: value for name, value in vars(self).items() if name.endswith("_")})
        copy._fitted = Fitted(model)
        return copy


@dataclass(kw_only=True, eq=False, repr=False)
class OBSTreeClassifier(SingleTree):
    """An optimal bit string tree: a chain of rules, each on several yes-or-no features at once."""

    method: ClassVar[str] = "obstree"

    threshold: float | None = None
    completeness: float = 0.75
    starts: int | None = None
    steps: int | None = None
    max_terms: int = 16
    max_branches: int = 1000
    xval: int | None = None
    random_cuts: bool | None = None

    @property
    def rules_(self) -> list[obstree.Rule]:
        """In the order that they are tried; the last takes all other rows."""
        return obstree.rules(self.model_.tree(0), self.n_classes_)
