"""What the four ensembles share: their parameters, and what many trees say that one cannot."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from bagwood.data.schema import Schema
from bagwood.ensemble.images import ImageLayer
from bagwood.ensemble.sampling import Sampling
from bagwood.ensemble.settings import Settings
from bagwood.errors import BagwoodError
from bagwood.estimators import inputs
from bagwood.estimators.base import Classifier, Regressor, TreeEstimator
from bagwood.estimators.fitted import Fitted, derived_model
from bagwood.learners.contract import Learner
from bagwood.learners.deep.learner import DeepTree
from bagwood.predict.model import Model


@dataclass(eq=False, repr=False)
class Ensemble(TreeEstimator):
    method: ClassVar[str]

    n_estimators: int = 100
    _: KW_ONLY
    criterion: str = "squared_error"
    max_features: str | int | float | None = None
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    bootstrap: bool = True
    max_samples: int | float | None = None
    oob_score: bool | Callable[[Any, Any], float] = False
    permutation_importance: bool = False
    warm_start: bool = False
    image_shape: tuple[int, int] | None = None
    image_copies: int | None = None
    shape_features: bool = True
    trees_per_task: int = 1

    @property
    def estimators_(self) -> Sequence[Self]:
        """Each tree as a fitted ensemble of one."""
        return _Members(self, self.model_)

    @property
    def oob_score_(self) -> float:
        """Over the rows that some tree did not draw."""
        custom = self._results.custom_oob_score
        return self._results.oob.score if custom is None else custom

    @property
    def oob_curve_(self) -> NDArray[np.float64]:
        """The out-of-bag accuracy or R² of the first 1, 2, ... trees."""
        return self._results.oob.curve

    @property
    def permutation_importances_(self) -> NDArray[np.float64]:
        """The rise in a tree's out-of-bag Brier score or squared error with a column shuffled."""
        return _if_permuted(self._results.importances.permutation)

    @property
    def permutation_importances_se_(self) -> NDArray[np.float64]:
        """The standard errors of those means over the trees."""
        return _if_permuted(self._results.importances.permutation_error)

    def _counts(self) -> tuple[int, int]:
        trees = inputs.whole_number("n_estimators", self.n_estimators)
        return trees, inputs.whole_number("trees_per_task", self.trees_per_task)

    def _earlier(self) -> Model | None:
        if not inputs.flag("warm_start", self.warm_start) or not hasattr(self, "_fitted"):
            return None
        if self.n_estimators < self.model_.n_trees:
            raise BagwoodError(
                f"With warm_start, n_estimators cannot fall from {self.model_.n_trees} to "
                f"{self.n_estimators}."
            )
        return self.model_

    def _settings(self, schema: Schema, seed: int, voting: str) -> Settings:
        method, learner = self._learner()
        return Settings(
            method,
            learner,
            self._sampling(schema),
            seed,
            voting,
            callable(self.oob_score) or inputs.flag("oob_score", self.oob_score),
            inputs.flag("permutation_importance", self.permutation_importance),
            self._image(),
        )

    def _learner(self) -> tuple[str, Learner]:
        """With the name of the method that it makes this."""
        return self.method, DeepTree(**{f.name: getattr(self, f.name) for f in fields(DeepTree)})

    def _sampling(self, schema: Schema) -> Sampling:
        return Sampling(
            inputs.flag("bootstrap", self.bootstrap),
            self.max_samples,
            getattr(self, "sampling", "plain"),
            inputs.class_weights(getattr(self, "class_weight", None), schema),
        )

    def _image(self) -> ImageLayer | None:
        shape_features = inputs.flag("shape_features", self.shape_features)
        if self.image_shape is None:
            if self.image_copies is not None or not shape_features:
                raise BagwoodError("image_copies and shape_features need image_shape.")
            return None
        if np.shape(self.image_shape) != (2,):
            raise BagwoodError(f"image_shape is (height, width), not {self.image_shape!r}.")
        height, width = (inputs.whole_number("An image's side", side) for side in self.image_shape)
        copies = self.image_copies and inputs.whole_number("image_copies", self.image_copies)
        return ImageLayer(height, width, shape_features, copies)

    def _adopt(self, fitted: Fitted, X: Any = None) -> Self:
        manifest = fitted.model.manifest
        if callable(self.oob_score):
            oob = fitted.oob
            pair = oob.truth[oob.scored], oob.tally.prediction[oob.scored]
            labelled = (manifest.schema.labels[v] if manifest.schema.classes else v for v in pair)
            fitted.custom_oob_score = self.oob_score(*labelled)
        return super()._adopt(fitted, X)


@dataclass(kw_only=True, eq=False, repr=False)
class ClassifierEnsemble(Classifier, Ensemble):
    class_weight: str | dict[Any, float] | None = None
    sampling: str = "plain"
    voting: str | None = None

    @property
    def oob_decision_function_(self) -> NDArray[np.float64]:
        """Each training row's class shares; NaN where it was never out of bag."""
        return self._results.per_training_row(self._results.oob.tally.shares)


class RegressorEnsemble(Regressor, Ensemble):
    @property
    def oob_prediction_(self) -> NDArray[np.float64]:
        """NaN where a row was never out of bag."""
        return self._results.per_training_row(self._results.oob.tally.prediction)


def _if_permuted(values: NDArray[np.float64] | None) -> NDArray[np.float64]:
    if values is None:
        raise AttributeError("Permutation importances need a fit with permutation_importance=True.")
    return values.copy()


class _Members(Sequence[Any]):
    """Made on demand, since a forest need not fit in memory."""

    def __init__(self, ensemble: Ensemble, model: Model) -> None:
        self._ensemble, self._model = ensemble, model

    def __len__(self) -> int:
        return self._model.n_trees

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[each] for each in chosen]
        member = self._ensemble.__sklearn_clone__()
        member.set_params(n_estimators=1, oob_score=False, store=None)
        model = derived_model(self._model, [self._model.tree(chosen)], {"tree": str(chosen)})
        return member._adopt(Fitted(model))
