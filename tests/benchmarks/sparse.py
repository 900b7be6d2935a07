"""Sparse tables beside scikit-learn: two threads, and the peak memory of the whole process."""

import numpy as np
from scipy import sparse

from tests.benchmarks.measure import apart, peak_mb, seconds

ROWS = 100_000
PER_ROW = 100
TREES = 4
CASES = [
    ("even", "RandomForestClassifier"),
    ("even", "ExtraTreesClassifier"),
    ("even", "RandomForestRegressor"),
    ("words", "RandomForestClassifier"),
]


def _table(kind, n_rows, n_columns):
    """In "even" all columns are equally full. In "words" a few are in most rows, as in text."""
    random, size = np.random.default_rng(0), n_rows * PER_ROW
    if kind == "even":
        columns, values = random.integers(0, n_columns, size), random.random(size, np.float32)
    else:
        columns, values = n_columns ** random.random(size) - 1, np.ones(size, np.float32)
    starts = np.arange(0, size + 1, PER_ROW, dtype=np.int32)
    X = sparse.csr_array((values, columns.astype(np.int32), starts), (n_rows, n_columns))
    X.sum_duplicates()
    return X, X @ random.normal(size=n_columns)


def _measure(library, kind, name, n_rows):
    module = __import__(library, fromlist=[name])
    X, y = _table(kind, n_rows, max(n_rows, 10_000))
    y = y > np.median(y) if name.endswith("Classifier") else y
    model = getattr(module, name)(TREES, max_features="sqrt", n_jobs=2, random_state=0)
    model.fit(X[:500], y[:500]).predict(X[:500])  # Compiles, or loads what was compiled.
    return seconds(lambda: model.fit(X, y)), seconds(lambda: model.predict(X)), peak_mb()


def run(scale, folder, only):
    n_rows = max(int(ROWS * scale), 1000)
    for kind, name in CASES if scale >= 0.1 else (CASES[0], CASES[-1]):
        (fit, predict, peak), (their_fit, their_predict, their_peak) = (
            apart(_measure, library, kind, name, n_rows)
            for library in ("bagwood", "sklearn.ensemble")
        )
        yield {
            "table": f"{n_rows:,} rows, {kind}",
            "model": f"{name}, {TREES} trees",
            "fit s": fit,
            "scikit-learn's": their_fit,
            "times as fast": their_fit / fit,
            "predict s": predict,
            "scikit-learn's predict s": their_predict,
            "peak MB": peak,
            "scikit-learn's MB": their_peak,
        }
