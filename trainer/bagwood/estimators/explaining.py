"""The estimators' methods that say why they answer as they do."""

from typing import TYPE_CHECKING, Any

from bagwood.data.memory import matrix_for
from bagwood.estimators import inputs, resources
from bagwood.estimators.cautions import warn_about
from bagwood.predict.model import Model

if TYPE_CHECKING:
    from bagwood.explain.results import PartialDependence


class Explaining:
    if TYPE_CHECKING:
        n_jobs: int | None

        @property
        def model_(self) -> Model: ...

    def explain(self, X: Any) -> Any:
        """Find what each column adds to each row's answer, as exact Shapley values.

        A row's values and its base value add up to its `predict_proba`, or in regression to its
        prediction. They are those of path-dependent TreeSHAP, which needs no background rows.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix or Dask collection
            The rows. Columns are matched by name where both the model and `X` have names, and
            otherwise by position.

        Returns
        -------
        shap.Explanation, or Explanation if shap is not installed
            Its `values` are (rows, columns), with a last axis of classes or of targets if there are
            several. Its `base_values` lack the axis of columns. The columns are the model's, in the
            order of training. For Dask input, the arrays are lazy until its `compute` is called.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from bagwood import RandomForestClassifier
        >>> X, y = load_iris(return_X_y=True)
        >>> RandomForestClassifier().fit(X, y).explain(X[:5]).values.shape
        (5, 4, 3)
        """
        from bagwood.explain.shapley import check_explainable
        from bagwood.explain.tables import explanation

        check_explainable(self.model_)
        with resources.on_cluster_of(X):
            threads = resources.thread_count(self.n_jobs)
            return explanation(self.model_, *self._named_matrix(X), threads)

    def partial_dependence(
        self,
        X: Any,
        columns: Any,
        *,
        grid: Any = None,
        grid_resolution: int | None = None,
        individual: bool = False,
    ) -> "PartialDependence":
        """Find the mean answer when one or two columns are set to each of some values.

        The answer is `predict_proba`, or in regression the prediction.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix or Dask collection
            The rows to take the mean over. They keep their values in all other columns.
        columns : str, int, or a pair of them
            By name, or by position among the model's columns.
        grid : array-like, or dict of them by column, optional
            The numbers, dates or levels to try, with None for a missing value. By default they are
            a category's levels, or a column's values in `X` if it has few, or else even steps from
            its 5th to its 95th percentile.
        grid_resolution : int, optional
            The most values in a column's default grid. None is 100 for one column and 20 for two.
        individual : bool, default=False
            Whether to keep each row's own curve too.

        Returns
        -------
        PartialDependence
            For Dask input, its answers are lazy until its `compute` is called.

        Examples
        --------
        >>> from sklearn.datasets import load_diabetes
        >>> from bagwood import RandomForestRegressor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> RandomForestRegressor().fit(X, y).partial_dependence(X, ["bmi", "sex"]).average.shape
        (20, 2)
        """
        from bagwood.explain.tables import dependence

        options = grid, grid_resolution, individual, resources.thread_count(self.n_jobs)
        with resources.on_cluster_of(X):
            rows, names = self._named_matrix(X)
            return dependence(self.model_, rows, names, columns, *options)

    def _named_matrix(self, X: Any) -> tuple[Any, list[str]]:
        """The encoded rows, which are lazy if `X` is, and the columns' names as `fit` saw them."""
        schema = self.model_.manifest.schema
        warn_about(self, schema, X)
        names = list(getattr(self, "feature_names_in_", schema.names))
        if inputs.is_dask(X):
            from bagwood.predict.lazy import lazy_matrix

            return lazy_matrix(self.model_, X), names
        return matrix_for(schema, X, whole=True), names
