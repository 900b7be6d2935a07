"""Shapley values and partial dependence, on one thread, and the memory of `bagwood explain`."""

import importlib.util
from functools import partial

import numpy as np
import pandas as pd
from sklearn import ensemble, inspection
from sklearn.datasets import make_classification, make_friedman1

import bagwood
from bagwood.explain.files import explanation_into
from bagwood_cluster.threads import ThreadRunner
from tests.benchmarks.measure import apart, median_seconds, peak_mb, reset_peak

TABLES = {
    "regression": partial(make_friedman1, n_features=10, noise=1),
    "2 classes": partial(make_classification, n_features=20, n_informative=10),
    "26 classes": partial(make_classification, n_features=16, n_informative=12, n_classes=26),
}


def _forests(name, scale):
    """Ours and scikit-learn's, of full trees that try as many columns, and some new rows."""
    n_rows = max(200, int(scale * 10_000))
    X, y = TABLES[name](2 * n_rows, random_state=0)
    kind = "RandomForestRegressor" if name == "regression" else "RandomForestClassifier"
    options = {"max_features": int(X.shape[1] ** 0.5), "n_jobs": 1, "random_state": 0}
    forests = (
        getattr(home, kind)(max(2, int(scale * 100)), **options) for home in (bagwood, ensemble)
    )
    return *(forest.fit(X[:n_rows], y[:n_rows]) for forest in forests), X[n_rows:]


def _shapley(name, ours, theirs, X):
    import shap

    explainer = shap.TreeExplainer(theirs)
    ours.explain(X[:1])  # Compiles or loads code, and prepares the trees as the explainer has.
    for n_rows in (1, 10, 100):
        our_time = median_seconds(partial(ours.explain, X[:n_rows]))
        their_time = median_seconds(partial(explainer.shap_values, X[:n_rows]), budget=1)
        yield {
            "Shapley values": name,
            "rows": n_rows,
            "Bagwood s": our_time,
            "shap s": their_time,
            "times as fast": their_time / our_time,
        }


def _dependence(ours, theirs, X):
    ours.partial_dependence(X[:2], 0)
    for columns, points in (([3], 100), ([0, 1], 20)):
        size = {"grid_resolution": points}
        our_time = median_seconds(partial(ours.partial_dependence, X, columns, **size))
        brute = partial(inspection.partial_dependence, theirs, X, columns, method="brute", **size)
        their_time = median_seconds(brute, budget=1)
        yield {
            "dependence on": " x ".join([str(points)] * len(columns)) + " points",
            "rows": len(X),
            "Bagwood s": our_time,
            "scikit-learn s": their_time,
            "times as fast": their_time / our_time,
        }


def _memory_of_command(folder):
    reset_peak()
    paths = (str(folder / name) for name in ("out.parquet", "run.zarr", "rows.parquet"))
    with explanation_into(*paths) as write:
        write(ThreadRunner(1))
    return peak_mb()


def _memory(scale, folder):
    X, y = TABLES["regression"](300, random_state=0)
    frame = pd.DataFrame(X).add_prefix("x")
    bagwood.RandomForestRegressor(5, random_state=0).fit(frame, y).save(folder / "run.zarr")
    for n_rows in (int(scale * 10**6), int(scale * 4 * 10**6)):
        rows = pd.DataFrame(np.random.default_rng(0).random((n_rows, 10)), columns=frame.columns)
        rows.to_parquet(folder / "rows.parquet", row_group_size=100_000)
        yield {"rows explained to a file": n_rows, "peak MB": apart(_memory_of_command, folder)}


def run(scale, folder, only):
    for name in TABLES:
        ours, theirs, X = _forests(name, scale)
        if "shap" not in only.without and importlib.util.find_spec("shap"):
            yield from _shapley(name, ours, theirs, X)
        if name == "regression":
            regression = ours, theirs, X[:2000]
    yield from _dependence(*regression)
    yield from _memory(scale, folder)
