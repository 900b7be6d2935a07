"""What all the estimators share. They are dataclasses, so that each parameter is declared once."""

import os
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bagwood.data.answers import for_scoring
from bagwood.data.memory import matrix_for
from bagwood.data.schema import Schema
from bagwood.engine.driver import Address, Driver
from bagwood.ensemble.settings import Settings
from bagwood.errors import BagwoodError
from bagwood.estimators import inputs, resources
from bagwood.estimators.cautions import warn_about
from bagwood.estimators.fitted import Fitted
from bagwood.predict.model import Model
from bagwood.predict.tables import answer_table


@dataclass(kw_only=True, eq=False, repr=False)
class TreeEstimator(BaseEstimator):
    _task: ClassVar[str]
    _lineage = resources.Lineage()
    # Groups that are routed to a splitter are not for `fit`, unless `set_fit_request` says so.
    __metadata_request__fit: ClassVar[dict[str, Any]] = {"groups": False}

    random_state: int | np.random.RandomState | np.random.Generator | None = None
    n_jobs: int | None = None
    client: Any = None
    store: Address | None = None
    verbose: int = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows of one of the `groups` are drawn together, so out-of-bag scores do not leak."""
        threads, (n_trees, trees_per_task) = resources.thread_count(self.n_jobs), self._counts()
        with resources.near(X, y, sample_weight, groups):
            dataset = inputs.training_set(X, y, self._task, sample_weight, groups)
        earlier, store = self._earlier(), self._store()
        out = store and (lambda manifest: store.replace("{id}", manifest.identity[:8]))
        settings = self._settings(dataset.schema, **self._seed_and_voting(earlier, store))
        verbose = self.verbose is True or inputs.whole_number("verbose", self.verbose or 0, least=0)
        watcher = resources.print_progress if verbose else None
        with (
            resources.near(X),
            resources.open_runner(self.client, threads, self._lineage) as runner,
        ):
            driver = Driver(runner, threads, trees_per_task, watcher)
            training = driver.train(dataset, settings, n_trees, out, earlier=earlier)
        fitted = Fitted(Model(training.run, n_trees), training.scores)
        return self._adopt(fitted, X)

    def predict(self, X: Any) -> Any:
        """An array; or, for Dask and xarray input, a lazy result of the same kind."""
        return self._answer(X, "prediction")

    def apply(self, X: Any) -> NDArray[np.intp]:
        """(row, tree): the leaf that the row reaches, numbered from 0 within its tree."""
        manifest = self.model_.manifest
        warn_about(self, manifest.schema, X)
        with resources.near(X):
            rows = matrix_for(manifest.schema, inputs.dense(X), whole=True)
        settings = manifest.settings
        rows = settings.image.describe(rows) if settings.image else rows
        leaves = [
            settings.learner.router(trees).leaves(rows).T - trees.starts["leaf_value"][:-1]
            for trees in self.model_.blocks()
        ]
        return np.concatenate(leaves, axis=1)

    def save(self, path: Address) -> None:
        """Writes a store that `load` and the commands open."""
        from bagwood.engine.save import save_run

        save_run(self.model_.run, self.model_.n_trees, os.path.expanduser(path))

    @property
    def model_(self) -> Model:
        """The engine's model: the trees, with their schema and settings."""
        return self._results.model

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the fall in impurity."""
        impurity, image = self._results.importances.impurity, self.model_.manifest.settings.image
        return image.pixel_map(impurity).ravel() if image else impurity.copy()

    @property
    def _results(self) -> Fitted:
        check_is_fitted(self)
        return self._fitted

    def _settings(self, schema: Schema, seed: int, voting: str) -> Settings:
        raise NotImplementedError

    def _counts(self) -> tuple[int, int]:
        """Of trees, and of trees per task."""
        return 1, 1

    def _earlier(self) -> Model | None:
        """The model that this fit extends."""
        return None

    def _seed_and_voting(self, earlier: Model | None, store: str | None) -> dict[str, Any]:
        """Those of the run that this fit continues, since others would make it another run."""
        begun = earlier.manifest.settings if earlier else None
        if store and not begun:
            from bagwood.store.stored import stored_settings

            begun = stored_settings(store)
        if earlier or (store and self.random_state is None):
            seed = begun.seed if begun else 0
        else:
            seed = inputs.seed_from(self.random_state)
        voting = getattr(self, "voting", "majority") or (begun.voting if begun else "soft")
        return {"seed": seed, "voting": voting}

    def _store(self) -> str | None:
        if self.store is None:
            return None
        if not isinstance(self.store, str | os.PathLike) or not os.fspath(self.store):
            raise BagwoodError(f"store is a folder or an s3:// address, not {self.store!r}.")
        return os.path.expanduser(self.store)

    def _adopt(self, fitted: Fitted, X: Any = None) -> Self:
        schema = fitted.model.manifest.schema
        self._fitted, self.n_features_in_ = fitted, len(schema.columns)
        if names := inputs.column_names(X, schema):
            self.feature_names_in_ = np.array(names, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        if schema.n_classes:
            self.classes_, self.n_classes_ = schema.labels.copy(), schema.n_classes
        self.n_outputs_ = 1
        return self

    def _answer(self, X: Any, output: str) -> Any:
        model = self.model_
        warn_about(self, model.manifest.schema, X)
        if inputs.is_xarray(X):
            from bagwood.predict.maps import lazy_map

            with resources.near(X):
                return lazy_map(model, X, output)
        if inputs.is_dask(X):
            from bagwood.predict.lazy import lazy_answer

            with resources.near(X):
                return lazy_answer(model, X, output)
        threads = resources.thread_count(self.n_jobs)
        return answer_table(model, inputs.dense(X), output, threads, whole=True)

    def _score(self, metric: Any, X: Any, y: Any, weights: Any) -> float:
        with resources.near(X, y, weights):
            answers, y, weights = map(resources.computed, (self.predict(X), y, weights))
        if inputs.is_xarray(X):
            from bagwood.data.cubes import scored_pixels

            y, answers, weights = scored_pixels(answers, y, weights)
        y, weights = for_scoring(y, "y"), for_scoring(weights, "sample_weight")
        return float(metric(y, answers, sample_weight=weights))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __sklearn_clone__(self) -> Self:
        """A client is shared, since it cannot be copied."""
        parameters = self.get_params(deep=False)
        client = parameters.pop("client", None)
        copy = type(self)(**{name: clone(value, safe=False) for name, value in parameters.items()})
        copy.client = client
        if client is not None:
            copy._lineage = self._lineage.of_clone(self)
        if hasattr(self, "_metadata_request"):
            copy._metadata_request = clone(self._metadata_request, safe=False)
        return copy

    def __getstate__(self) -> dict[str, Any]:
        """A search's processes reach the cluster by its address; a fitted model needs none."""
        state = dict(super().__getstate__())
        if "_fitted" in state:
            state.pop("_lineage", None)
        client = resources.portable_client(self.client)
        state["client"] = None if client is not self.client and "_fitted" in state else client
        return state


class Classifier(ClassifierMixin, TreeEstimator):
    _task = "classification"

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy; of a cube, over the pixels that have a label and data."""
        return self._score(accuracy_score, X, y, sample_weight)

    def predict_proba(self, X: Any) -> Any:
        """Each class's probability, in the order of `classes_`. The first wins a tie."""
        return self._answer(X, "shares")

    def predict_log_proba(self, X: Any) -> Any:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict_margin(self, X: Any) -> Any:
        """The winner's share less the runner-up's."""
        return self._answer(X, "margin")


class Regressor(RegressorMixin, TreeEstimator):
    _task = "regression"

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²; of a cube, over the pixels that have a target and data."""
        return self._score(r2_score, X, y, sample_weight)

    def predict_spread(self, X: Any) -> Any:
        """The standard deviation of the trees' answers."""
        return self._answer(X, "spread")
