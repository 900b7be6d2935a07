"""What all the estimators share: fitting, predicting and saving."""

import os
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

import bagwood
from bagwood.data.arrays import for_scoring
from bagwood.data.memory import has_geometry, matrix_for
from bagwood.data.schema import Schema
from bagwood.engine.driver import Address, Driver
from bagwood.ensemble.intervals.levels import checked_levels, interval_levels
from bagwood.ensemble.settings import Settings
from bagwood.estimators import inputs, resources
from bagwood.estimators.cautions import warn_about, warn_of_unscored_rows
from bagwood.estimators.explaining import Explaining
from bagwood.estimators.fitted import Fitted
from bagwood.estimators.pickles.state import from_state, to_state
from bagwood.export.files import to_onnx
from bagwood.parameters import FLAG, NONE, Allowed, Parameter, parameter, whole
from bagwood.predict.model import Model
from bagwood.predict.outputs import Output, Quantiles, listed_by_target
from bagwood.predict.tables import predict_table

_GENERATOR = Allowed(
    "a NumPy generator",
    lambda rng: rng is np.random or isinstance(rng, np.random.RandomState | np.random.Generator),
)
_PATH = Allowed("a path", lambda path: isinstance(path, str | os.PathLike) and os.fspath(path))


class TreeEstimator(Explaining, BaseEstimator):
    _method: ClassVar[str]
    _task: ClassVar[str]
    _shared: ClassVar[list[Parameter]]
    """The parameters that it takes from classes of settings other than its learner."""
    _declared: ClassVar[dict[str, Parameter]]
    """All its parameters, as `with_parameters` gathers them."""
    _clone_history = resources.CloneHistory()
    # Groups that are routed to a splitter are not for `fit`, unless `set_fit_request` says so.
    __metadata_request__fit: ClassVar[dict[str, Any]] = {"groups": False}

    random_state: Any = parameter(
        None,
        "Decides every random draw. None draws a seed; with a `store`, it takes the stored run's "
        "seed, or else 0.",
        whole(0),
        _GENERATOR,
    )
    n_jobs: int | None = parameter(
        None,
        "The number of threads. -1 is all cores, and -2 all but one. None is all, except inside "
        "another parallel job.",
        Allowed("a whole number other than 0", lambda n: isinstance(n, Integral) and n),
    )
    client: Any = parameter(
        None,
        "The Dask cluster to grow the trees on. Text is a scheduler's address, 'local', or a "
        "cluster file. None starts no cluster.",
        Allowed("a distributed.Client", lambda client: hasattr(client, "scheduler_info")),
        _PATH,
    )
    store: Address | None = parameter(
        None,
        "A folder or s3:// address where trees are kept as they grow, so that the same `fit` "
        "resumes. In a search, write '{id}' in it, which becomes a hash of the data and settings.",
        _PATH,
    )
    verbose: int = parameter(0, "Any number above 0 prints progress.", whole(0), FLAG, NONE)

    if TYPE_CHECKING:  # `with_parameters` makes the real constructor.

        def __init__(self, *n_estimators: int | str, **parameters: Any) -> None: ...

    def __init_subclass__(cls, **options: Any) -> None:
        """A pickle names a class by its module, and only the public one is sure to stay."""
        super().__init_subclass__(**options)
        if cls.__module__.startswith("bagwood.") and cls.__name__ in dir(bagwood):
            cls.__module__ = "bagwood"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the trees.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix, Dask collection or xarray object
            The training rows. Text, dates and gaps need no preprocessing.
        y : array-like
            Each row's target. An ensemble also takes a table with a column for each of several.
            Beside a scene, it may be a map, or a GeoDataFrame with one column of labels.
        sample_weight : array-like, optional
            How much each row counts. A row of no weight is neither drawn nor scored.
        groups : array-like, optional
            Each row's group. A group's rows are drawn together, so that near copies of a row do
            not flatter the out-of-bag score.

        Returns
        -------
        self
        """
        for name, declaration in self._declared.items():
            declaration.checked(getattr(self, name))
        threads, (n_trees, trees_per_task) = resources.thread_count(self.n_jobs), self._counts()
        with resources.on_cluster_of(X, y, sample_weight, groups):
            dataset = inputs.training_set(X, y, self._task, sample_weight, groups)
        earlier, store = self._earlier(), os.path.expanduser(self.store) if self.store else None
        out = store and (lambda manifest: store.replace("{id}", manifest.identity[:8]))
        settings = self._settings(dataset.schema, **self._seed_and_voting(earlier, store))
        begun = (earlier.run, earlier.n_trees) if earlier else None
        watcher = resources.print_progress if self.verbose else None
        with (
            resources.on_cluster_of(X),
            resources.open_runner(self.client, threads, self._clone_history) as runner,
        ):
            driver = Driver(runner, threads, trees_per_task, watcher)
            training = driver.train(dataset, settings, n_trees, out, earlier=begun)
        fitted = Fitted(Model(training.run, training.n_trees), training.scores)
        fitted.sampler = training.sampler
        if "oob" in training.scores and not settings.learner.adds_scores:
            warn_of_unscored_rows(training.scores["oob"])
        return self._adopt(fitted, X)

    def predict(self, X: Any) -> Any:
        """Predict each row's class, or its quantity.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix, Dask collection or xarray object
            The rows. Columns are matched by name where both the model and `X` have names, and
            otherwise by position.

        Returns
        -------
        ndarray of shape (rows,) or (rows, targets)
            Labels as they were given, and the first of `classes_` in a tie; or the trees' mean.
            For Dask and xarray input, it is a lazy result of the same kind.
        """
        return self._answer(X, "prediction")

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
            Leaves are numbered from 0 within their tree.
        """
        manifest = self.model_.manifest
        warn_about(self, manifest.schema, X)
        with resources.on_cluster_of(X):
            rows = matrix_for(manifest.schema, X, whole=True)
        settings = manifest.settings
        rows = settings.image.describe(rows) if settings.image else rows
        leaves = [
            settings.learner.router(trees).leaves(rows).T - trees.first_leaves.T
            for trees in self.model_.blocks()
        ]
        return np.concatenate(leaves, axis=1)

    def save(self, path: Address) -> None:
        """Write the model as a zarr store, which `load` and the commands open.

        The store holds no pickle, no target and no single tree's votes.

        Parameters
        ----------
        path : str or path-like
            A new or empty folder, or an s3:// address.
        """
        from bagwood.engine.save import save_run

        save_run(self.model_.run, self.model_.n_trees, os.path.expanduser(path))

    def to_onnx(self) -> Any:
        """Convert the model to ONNX, which onnxruntime serves without Bagwood.

        It needs the `onnx` extra. An OBSTree or a model of images is refused.

        Returns
        -------
        onnx.ModelProto
            Its one input is a float64 matrix of (rows, columns), with NaN for a missing value. Its
            last output is the probabilities, or else the prediction. Its metadata hold the names
            of the columns, their levels and the labels.
        """
        return to_onnx(self.model_)

    @property
    def model_(self) -> Model:
        """The trees as arrays, with the columns and settings that they were trained on."""
        return self._results.model

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the fall in impurity."""
        impurity, image = self._results.importances.impurity, self.model_.manifest.settings.image
        return image.pixel_map(impurity).ravel() if image else impurity.copy()

    @property
    def _results(self) -> Fitted:
        if "_fitted" not in vars(self):  # scikit-learn's check takes as long as predicting a row.
            check_is_fitted(self)
        return self._fitted

    def _settings(self, schema: Schema, seed: int, voting: str) -> Settings:
        raise NotImplementedError

    def _counts(self) -> tuple[int | None, int | None]:
        """The number of trees, and of trees in each task. The engine decides one that is None."""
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

    def _adopt(self, fitted: Fitted, X: Any = None) -> Self:
        schema = fitted.model.manifest.schema
        self._fitted, self.n_features_in_ = fitted, len(schema.columns)
        if names := inputs.column_names(X, schema):
            self.feature_names_in_ = np.array(names, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        if schema.n_classes:
            labels = [each.labels.copy() for each in schema.per_target]
            self.classes_: Any = labels if schema.targets else labels[0]
            self.n_classes_: Any = list(map(len, labels)) if schema.targets else schema.n_classes
        self.n_outputs_ = len(schema.target_names)
        return self

    def _answer(self, X: Any, output: Output) -> Any:
        model = self.model_
        warn_about(self, model.manifest.schema, X)
        if inputs.is_xarray(X):
            from bagwood.predict.maps import lazy_map

            model.manifest.schema.check_one_target("A map")
            with resources.on_cluster_of(X):
                return lazy_map(model, X, output)
        if inputs.is_dask(X):
            from bagwood.predict.lazy import predict_lazily

            with resources.on_cluster_of(X):
                return predict_lazily(model, X, output)
        threads = resources.thread_count(self.n_jobs, model.suits_one_thread(inputs.row_count(X)))
        return predict_table(model, X, output, threads, whole=True)

    def _score(self, metric: Any, X: Any, y: Any, weights: Any) -> float:
        with resources.on_cluster_of(X, y, weights):
            answers = self.predict(X)
            if has_geometry(y):
                from bagwood.data.labels.frames import labelled_sample

                scene = answers.rename(None) if inputs.is_xarray(X) else X
                sample, y, weights, _ = labelled_sample(scene, y, self._task, weights)
                answers = sample["values"]
            answers, y, weights = map(resources.computed, (answers, y, weights))
        if inputs.is_xarray(X):
            from bagwood.data.raster.cubes import scored_pixels

            y, answers, weights = scored_pixels(answers, y, weights)
        y = inputs.in_order_of_targets(y, self.model_.manifest.schema)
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
            copy._clone_history = self._clone_history.of_clone(self)
        if hasattr(self, "_metadata_request"):
            copy._metadata_request = clone(self._metadata_request, safe=False)
        return copy

    def __getstate__(self) -> dict[str, Any]:
        """A search's processes reach the cluster by its address; a fitted model needs none."""
        state = dict(super().__getstate__())
        history = state.pop("_clone_history", None)
        if "_fitted" in state:
            state["_fitted"] = to_state(self._fitted)
        elif history:
            state["_clone_history"] = history.depth
        client = resources.portable_client(self.client)
        state["client"] = None if client is not self.client and "_fitted" in state else client
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if isinstance(state.get("_fitted"), dict):
            state = state | {"_fitted": from_state(state["_fitted"])}
        if "_clone_history" in state:
            state = state | {"_clone_history": resources.CloneHistory(state["_clone_history"])}
        super().__setstate__(state)


class Classifier(ClassifierMixin, TreeEstimator):
    _task = "classification"

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the accuracy. With several targets, a row counts only if all are right.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix, Dask collection or xarray object
            The rows. Columns are matched by name where both the model and `X` have names, and
            otherwise by position.
        y : array-like
            The true targets. Of a cube, only pixels that have a target and data are scored.
        sample_weight : array-like, optional
            How much each row counts.

        Returns
        -------
        float
        """
        several = self.model_.manifest.schema.targets
        return self._score(
            inputs.subset_accuracy if several else accuracy_score, X, y, sample_weight
        )

    def predict_proba(self, X: Any) -> Any:
        """Predict each class's probability, or with a majority vote its share of the trees.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix, Dask collection or xarray object
            The rows. Columns are matched by name where both the model and `X` have names, and
            otherwise by position.

        Returns
        -------
        ndarray of shape (rows, classes), or a list of one for each target
            In the order of `classes_`.
            For Dask and xarray input, it is a lazy result of the same kind.
        """
        shares, manifest = self._answer(X, "shares"), self.model_.manifest
        if not manifest.schema.targets:
            return shares
        return listed_by_target(manifest.task, manifest.schema, shares)

    def predict_log_proba(self, X: Any) -> Any:
        """Predict the logarithm of each class's probability.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix, Dask collection or xarray object
            The rows. Columns are matched by name where both the model and `X` have names, and
            otherwise by position.

        Returns
        -------
        ndarray of shape (rows, classes), or a list of one for each target
        """
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return list(map(np.log, shares)) if isinstance(shares, list) else np.log(shares)

    def predict_margin(self, X: Any) -> Any:
        """Say how far the likeliest class is ahead of the next, from 0 to 1.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix, Dask collection or xarray object
            The rows. Columns are matched by name where both the model and `X` have names, and
            otherwise by position.

        Returns
        -------
        ndarray of shape (rows,) or (rows, targets)
        """
        return self._answer(X, "margin")


class Regressor(RegressorMixin, TreeEstimator):
    _task = "regression"

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure R², the share of the target's variance that is explained.

        With several targets, it is the mean of theirs.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix, Dask collection or xarray object
            The rows. Columns are matched by name where both the model and `X` have names, and
            otherwise by position.
        y : array-like
            The true targets. Of a cube, only pixels that have a target and data are scored.
        sample_weight : array-like, optional
            How much each row counts.

        Returns
        -------
        float
        """
        return self._score(r2_score, X, y, sample_weight)

    def predict_spread(self, X: Any) -> Any:
        """Say how much the trees disagree, as the standard deviation of their answers.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix, Dask collection or xarray object
            The rows. Columns are matched by name where both the model and `X` have names, and
            otherwise by position.

        Returns
        -------
        ndarray of shape (rows,) or (rows, targets)
        """
        return self._answer(X, "spread")

    def predict_quantiles(self, X: Any, quantiles: Any = (0.1, 0.5, 0.9)) -> Any:
        """Predict the values that each row's target falls below with the given chances.

        They are calibrated on the out-of-bag rows, so they need a fit with `oob_score=True`.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix, Dask collection or xarray object
            The rows. Columns are matched by name where both the model and `X` have names, and
            otherwise by position.
        quantiles : float or sequence of float, default=(0.1, 0.5, 0.9)
            Each is between 0 and 1. A higher one never gives a lower value.

        Returns
        -------
        ndarray of shape (rows, quantiles), or (rows,) for one float
            For Dask and xarray input, it is a lazy result of the same kind.
        """
        levels = checked_levels(quantiles)
        return self._answer(X, Quantiles("quantiles", self.model_.calibration, levels))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Any:
        """Predict a lower and an upper bound for each row's target.

        They are calibrated on the out-of-bag rows, so they need a fit with `oob_score=True`.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix, Dask collection or xarray object
            The rows. Columns are matched by name where both the model and `X` have names, and
            otherwise by position.
        coverage : float, default=0.9
            The share of new rows whose target should lie within their bounds. With 0.9, the
            bounds are the quantiles 0.05 and 0.95.

        Returns
        -------
        ndarray of shape (rows, 2)
            For Dask and xarray input, it is a lazy result of the same kind.
        """
        return self.predict_quantiles(X, interval_levels(coverage))
