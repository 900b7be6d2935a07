"""Several targets on one thread, beside scikit-learn."""

import time

from sklearn import ensemble
from sklearn.datasets import make_multilabel_classification, make_regression

import bagwood


def run(scale, folder, only):
    n_rows, n_trees = max(int(12_000 * scale), 300), max(int(20 * scale), 2)
    for n_targets in 2, 10, 100:
        X, y = make_regression(n_rows, 30, n_targets=n_targets, noise=20, random_state=0)
        yield _race("RandomForestRegressor", X, y, n_estimators=n_trees, max_features=1 / 3)
    for n_targets in 10, 100:
        X, y = make_multilabel_classification(n_rows, 40, n_classes=n_targets, random_state=0)
        yield _race("RandomForestClassifier", X, y, n_estimators=n_trees)


def _race(name, X, y, **settings):
    row, seen = {"estimator": name, "targets": y.shape[1]}, len(X) * 2 // 3
    for title, library in {"Bagwood": bagwood, "scikit-learn": ensemble}.items():
        model = getattr(library, name)(**settings, n_jobs=1, random_state=0)
        model.fit(X[:50], y[:50])  # So that compiling is not timed.
        started = time.process_time()
        model.fit(X[:seen], y[:seen])
        row[f"{title}, s"] = time.process_time() - started
        row[f"{title}, score"] = model.score(X[seen:], y[seen:])
    return row | {"times as fast": row["scikit-learn, s"] / row["Bagwood, s"]}
