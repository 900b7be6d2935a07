"""P-values for the importance of columns, from an estimator's settings."""

from typing import TYPE_CHECKING, Any

from bagwood.errors import BagwoodError
from bagwood.estimators import inputs, resources
from bagwood.estimators.bagging import Ensemble
from bagwood.explain.significance.settings import Significance
from bagwood.explain.significance.table import importance_table

if TYPE_CHECKING:
    import pandas as pd


def importance_p_values(
    estimator: Ensemble,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    method: str = "auto",
    n_permutations: int = 100,
    n_estimators: int | None = None,
) -> "pd.DataFrame":
    """Test which columns say more of the target than chance would.

    The importance is corrected, so that it does not favour columns with many levels.

    Parameters
    ----------
    estimator : estimator
        A random forest, extra trees or bagged trees. New ones are grown with its parameters,
        seed, threads and client. It is not changed, and nothing is written to its store. With
        over 1,250 columns, a `max_features` of "sqrt" is raised to 2% of them.
    X : array-like, DataFrame, sparse matrix, Dask collection or xarray object
        The training rows.
    y : array-like
        Each row's target.
    sample_weight : array-like, optional
        How much each row counts.
    groups : array-like, optional
        Each row's group. Give it if rows of one group resemble each other, or the p-values will
        be too small.
    method : {"auto", "janitza", "altmann"}, default="auto"
        Janitza's method grows one forest, and needs 100 columns or more, most with no effect.
        Altmann's grows one for each shuffle of the target. "auto" takes Janitza's where it can.
    n_permutations : int, default=100
        How often Altmann's method shuffles the target.
    n_estimators : int, optional
        The trees in each forest. Unless given, it is the estimator's number, raised until each
        column is tried at about 20 roots.

    Returns
    -------
    DataFrame
        It has a row for each column of `X`, in order and by name, and these columns:
        `importance`, the raw `p_value`, and that value adjusted for the number of columns by the
        methods of Benjamini and Hochberg (`p_bh`) and of Holm (`p_holm`). Its `attrs` hold the
        `method` and the `n_estimators` that were used.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from bagwood import RandomForestRegressor, importance_p_values
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> forest = RandomForestRegressor(random_state=0)
    >>> table = importance_p_values(forest, X, y, n_permutations=20)
    >>> bool(table.p_holm["bmi"] < 0.05)
    True
    """
    import pandas as pd

    if not isinstance(estimator, Ensemble):
        raise BagwoodError(
            "P-values need Bagwood's random forest, extra trees or bagged trees, such as "
            f"RandomForestClassifier(), and not {type(estimator).__name__}."
        )
    for name, declaration in estimator._declared.items():
        declaration.checked(getattr(estimator, name))
    asked = Significance(method, n_permutations, n_estimators)
    threads = resources.thread_count(estimator.n_jobs)
    with resources.on_cluster_of(X, y, sample_weight, groups):
        dataset = inputs.training_set(X, y, estimator._task, sample_weight, groups)
    seed = inputs.seed_from(estimator.random_state)
    settings = estimator._settings(dataset.schema, seed, "majority")
    trees = None if estimator.n_estimators == "auto" else int(estimator.n_estimators)
    watcher = resources.print_progress if estimator.verbose else None
    with resources.on_cluster_of(X), resources.open_runner(estimator.client, threads) as runner:
        found = importance_table(dataset, settings, trees, asked, runner, threads, watcher)
    names = list(getattr(X, "columns", ()))
    index = pd.Index(names if len(names) == len(found.names) else found.names, name="column")
    table = pd.DataFrame(found.numbers, index)
    table.attrs = {"method": found.method, "n_estimators": found.n_trees}
    return table
