"""What the ensembles share: their parameters, their trees, and their out-of-bag results."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.utils import Tags

from bagwood.data.schema import Schema
from bagwood.ensemble.images import ImageTransform
from bagwood.ensemble.methods import METHODS
from bagwood.ensemble.settings import ImageSettings, Sampling, Settings
from bagwood.errors import BagwoodError
from bagwood.estimators import inputs
from bagwood.estimators.base import Classifier, Regressor, TreeEstimator
from bagwood.estimators.cautions import warn_of_no_new_trees
from bagwood.estimators.fitted import Fitted
from bagwood.estimators.signature import chosen_for
from bagwood.estimators.trees import nodes
from bagwood.estimators.trees.members import Members, make_member, unfitted_member
from bagwood.learners.base import Learner
from bagwood.parameters import FLAG, Allowed, declared, one_of, parameter, whole
from bagwood.predict.model import Model


class Ensemble(TreeEstimator):
    _shared: ClassVar = [
        each
        for settings in (Sampling, Settings, ImageSettings)
        for name, each in declared(settings).items()
        if name != "seed"
    ]
    bootstrap: bool
    oob_score: Any

    n_estimators: int | Literal["auto"] = parameter(
        100,
        "The number of trees. auto stops when more would not help, and turns on `oob_score`.",
        whole(),
        one_of("auto"),
    )
    image_shape: tuple[int, int] | None = parameter(
        None,
        "Says that each row is a grey image of this size, with its pixels in reading order.",
        Allowed("(height, width)", lambda s: np.shape(s) == (2,) and all(map(whole().accepts, s))),
    )
    warm_start: bool = parameter(
        False, "Whether a `fit` with more trees extends the forest, on the same data.", FLAG
    )
    trees_per_task: int | None = parameter(
        None,
        "How many trees each Dask task grows. None chooses it. The trees stay the same.",
        whole(),
    )

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Find the leaf that each row reaches in each tree.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix, Dask collection or xarray object
            The rows. Columns are matched by name where both the model and `X` have names, and
            otherwise by position.

        Returns
        -------
        ndarray of shape (rows, trees)
            The leaf's number among all the nodes of its tree, as in `decision_path` and `tree_`.
            In an OBSTree, it is the number of the rule.
        """
        leaves = super().apply(X)
        return nodes.node_numbers(self.model_, leaves) if nodes.has_nodes(self.model_) else leaves

    def decision_path(self, X: Any) -> tuple[csr_matrix, NDArray[np.int64]]:
        """Find the nodes that each row passes through.

        A tree's root is its node 0. A split is followed by its left subtree, and then its right.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix, Dask collection or xarray object
            The rows. Columns are matched by name where both the model and `X` have names, and
            otherwise by position.

        Returns
        -------
        indicator : sparse matrix of shape (rows, nodes)
            It is 1 where the row passes through the node.
        n_nodes_ptr : ndarray of shape (trees + 1,)
            Tree `i` has the columns from `n_nodes_ptr[i]` to just before `n_nodes_ptr[i + 1]`.
        """
        return nodes.paths_to(self.model_, super().apply(X))

    def __len__(self) -> int:
        return self.model_.n_trees

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Self]:
        return iter(self.estimators_)

    def __bool__(self) -> bool:
        """Python would otherwise ask for the length, which an unfitted ensemble lacks."""
        return True

    def __dir__(self) -> list[str]:
        """A notebook reads all that is listed, and every tree's sample may not fit in memory."""
        names = set(object.__dir__(self)) - {"estimators_samples_"}
        return [name for name in names if hasattr(self, name)]

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.__dict__.pop("_is_member", False):
            make_member(self)

    @property
    def n_estimators_(self) -> int:
        """The number of trees in the model, which `n_estimators="auto"` chooses."""
        return self.model_.n_trees

    @property
    def estimators_(self) -> Sequence[Self]:
        """Each tree as a fitted ensemble of one, with `tree_`, `get_depth` and `get_n_leaves`.

        `len`, indexing and iteration of the ensemble itself give the same trees.
        """
        return Members(self)

    @property
    def estimator_(self) -> Self:
        """An unfitted tree with the parameters of `estimators_`. It learns from all its rows."""
        return unfitted_member(self, self.model_.manifest.settings.seed)

    @property
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        """For each tree, the positions of the training rows that it drew, once for each draw.

        A pickled or loaded model has them only if they depend on no classes, weights or groups.
        """
        return self._results.samples()

    @property
    def oob_score_(self) -> float:
        """The out-of-bag accuracy or R², over the rows that some tree did not draw."""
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
        """The standard error of each of `permutation_importances_`, over the trees."""
        return _if_permuted(self._results.importances.permutation_error)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = vars(self).get("estimator") is None
        return tags

    def _counts(self) -> tuple[int | None, int | None]:
        n_trees = None if self.n_estimators == "auto" else int(self.n_estimators)
        return n_trees, self.trees_per_task and int(self.trees_per_task)

    def _earlier(self) -> Model | None:
        if not self.warm_start or not hasattr(self, "_fitted"):
            return None
        if self.n_estimators != "auto" and self.n_estimators < self.model_.n_trees:
            raise BagwoodError(
                f"With warm_start, n_estimators cannot fall from {self.model_.n_trees} to "
                f"{self.n_estimators}."
            )
        if self.n_estimators == self.model_.n_trees:
            warn_of_no_new_trees()
        return self.model_

    def _settings(self, schema: Schema, seed: int, voting: str) -> Settings:
        chosen = {**chosen_for(Settings, self), "seed": seed, "voting": voting}
        sampling = self._sampling(schema)
        if self.n_estimators == "auto":
            chosen["oob"] = sampling.leaves_rows_out
        return Settings(*self._learner(), sampling, image=self._image(), **chosen)

    def _learner(self) -> tuple[str, Learner]:
        """The name of the method, and its learner."""
        learner = METHODS[self._method].learner
        return self._method, learner(**chosen_for(learner, self))

    def _sampling(self, schema: Schema) -> Sampling:
        chosen = chosen_for(Sampling, self)
        weights = inputs.class_weights(chosen.pop("class_weight", None), schema)
        return Sampling(**chosen, class_weight=weights)

    def _image(self) -> ImageTransform | None:
        chosen = chosen_for(ImageSettings, self)
        if self.image_shape is not None:
            return ImageTransform(int(self.image_shape[0]), int(self.image_shape[1]), **chosen)
        if ImageSettings(0, 0, **chosen) != ImageSettings(0, 0):
            raise BagwoodError("image_copies and shape_features need image_shape.")
        return None

    def _adopt(self, fitted: Fitted, X: Any = None) -> Self:
        manifest = fitted.model.manifest
        if callable(self.oob_score):
            oob = fitted.oob
            pair = oob.truth[oob.scored], oob.tally.prediction[oob.scored]
            labelled = (oob.task.labelled(values, manifest.schema.labels) for values in pair)
            fitted.custom_oob_score = self.oob_score(*labelled)
        return super()._adopt(fitted, X)


class ClassifierEnsemble(Classifier, Ensemble):
    @property
    def oob_decision_function_(self) -> NDArray[np.float64]:
        """Each training row's class shares; NaN where it was never out of bag.

        With several targets it is (rows, classes, targets), and a class that a target lacks has 0.
        """
        oob = self._results.oob
        if len(each := oob.task.by_target(oob.tally.shares)) == 1:
            return self._results.per_training_row(each[0])
        most = max(self.n_classes_)
        shares = np.dstack([np.pad(own, ((0, 0), (0, most - own.shape[1]))) for own in each])
        shares[oob.tally.voters == 0] = np.nan
        return self._results.per_training_row(shares)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output
        return tags


class RegressorEnsemble(Regressor, Ensemble):
    @property
    def oob_prediction_(self) -> NDArray[np.float64]:
        """Each training row's out-of-bag prediction; NaN if it was never out of bag."""
        return self._results.per_training_row(self._results.oob.tally.prediction)


def _if_permuted(values: NDArray[np.float64] | None) -> NDArray[np.float64]:
    if values is None:
        raise AttributeError("Permutation importances need a fit with permutation_importance=True.")
    return values.copy()
