"""scikit-learn's tools that take an estimator take ours."""

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, StackingRegressor, VotingClassifier
from sklearn.experimental import enable_halving_search_cv, enable_iterative_imputer  # noqa: F401
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.impute import IterativeImputer
from sklearn.inspection import PartialDependenceDisplay, permutation_importance
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.tree import plot_tree

from bagwood import CartClassifier, RandomForestClassifier, RandomForestRegressor
from tests.estimators.tables import arrays, customers


def classifier(**parameters):
    return RandomForestClassifier(10, random_state=0, n_jobs=1, **parameters)


def regressor():
    return RandomForestRegressor(10, random_state=0, n_jobs=1)


def test_a_search_among_whole_estimators():
    X, y = customers()
    choices = [classifier(min_samples_leaf=100), classifier(max_features=None).fit(X, y)]
    search = GridSearchCV(Pipeline([("model", classifier())]), {"model": choices}, cv=2).fit(X, y)
    assert search.best_index_ == 1 and "RandomForestClassifier" in search._repr_html_()


def test_a_search_that_spends_trees():
    budget = {"resource": "n_estimators", "min_resources": 3, "max_resources": 9, "cv": 2}
    search = HalvingGridSearchCV(classifier(), {"min_samples_leaf": [1, 80, 90]}, **budget)
    assert search.fit(*arrays()).best_params_ == {"min_samples_leaf": 1, "n_estimators": 9}


@pytest.mark.parametrize(
    "made",
    [
        CalibratedClassifierCV(classifier(), cv=2),
        StackingClassifier([("forest", classifier()), ("cart", CartClassifier(xval=0))], cv=2),
        VotingClassifier([("deep", classifier()), ("low", classifier(max_depth=3))], voting="soft"),
    ],
    ids=lambda made: type(made).__name__,
)
def test_classifiers_of_classifiers_take_text_and_gaps(made):
    assert made.fit(*customers(300)).score(*customers(seed=1)) > 0.8


def test_stacking_with_ours_on_top():
    X, y = arrays(0)
    stack = StackingRegressor([("forest", regressor())], regressor(), cv=2, passthrough=True)
    assert stack.fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.5


def test_selecting_columns():
    X, y = arrays(0)
    X[::9, 5] = np.nan
    for selector in (SelectFromModel(regressor()), RFE(regressor(), n_features_to_select=1)):
        assert np.array_equal(selector.fit_transform(X, y), X[:, :1])
    fitted = regressor().fit(X, y)
    assert SelectFromModel(fitted, prefit=True).get_support(indices=True).tolist() == [0]
    assert permutation_importance(fitted, X, y, n_repeats=1).importances_mean.argmax() == 0


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_imputing():
    X, y = arrays(0)
    table = np.column_stack([X[:, 0], y])
    table[::5, 1] = np.nan
    filled = IterativeImputer(regressor(), max_iter=2, random_state=0).fit_transform(table)
    assert np.corrcoef(filled[::5, 1], y[::5])[0, 1] > 0.7


@pytest.mark.parametrize(("made", "n_classes"), [(classifier(), 2), (regressor(), 0)])
def test_plots(made, n_classes):
    X, y = arrays(n_classes)
    fitted, (left, right) = made.fit(X, y), FigureCanvasAgg(Figure()).figure.subplots(1, 2)
    shown = PartialDependenceDisplay.from_estimator(fitted, X, [0], grid_resolution=4, ax=[left])
    assert (np.diff(shown.lines_[0].get_ydata()) > 0).all()
    boxes = plot_tree(fitted[0], max_depth=1, filled=True, ax=right)
    assert any(f"samples = {len(X)}" in box.get_text() for box in boxes)
