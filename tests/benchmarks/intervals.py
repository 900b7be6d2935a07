"""90% intervals beside quantile-forest's, on the regression tables in BAGWOOD_DATA/quality."""

import os
import statistics
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from bagwood import RandomForestRegressor

COVERAGE = 0.9
PEER = "quantile-forest"


def interval_score(bounds, y):
    """The width, plus a penalty in proportion to any miss. True quantiles make it least."""
    low, high = bounds.T
    miss = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    return float(np.mean(high - low + 2 / (1 - COVERAGE) * miss))


def _tables(scale):
    """A made-up table stands in if there is no folder, so that the section always runs."""
    folder = Path(os.environ.get("BAGWOOD_DATA", ""), "quality")
    if not (folder / "index.csv").exists():
        random = np.random.default_rng(0)
        table = pd.DataFrame(random.random((max(300, int(6000 * scale)), 3)), columns=list("abc"))
        yield "made up", table.assign(target=random.normal(4 * table.a, 0.1 + 2 * table.b))
        return
    for name in pd.read_csv(folder / "index.csv").query("task == 'regression'").name:
        table = pd.read_csv(folder / f"{name}.csv.gz", keep_default_na=False, na_values=[""])
        yield name, table[: max(300, int(len(table) * scale))]


def _ours(X, y, X_test, trees):
    forest = RandomForestRegressor(trees, oob_score=True, random_state=0)
    return forest.fit(X, y).predict_interval(X_test, COVERAGE)


def _theirs(X, y, X_test, trees):
    """With its default settings. It takes only numbers, so levels are numbered and gaps filled."""
    from quantile_forest import RandomForestQuantileRegressor

    whole = pd.concat([X, X_test])
    for name in whole.select_dtypes(exclude="number"):
        whole[name] = pd.factorize(whole[name], sort=True)[0]
    whole = whole.fillna(whole[: len(X)].median()).fillna(0).to_numpy()
    forest = RandomForestQuantileRegressor(trees, random_state=0, n_jobs=2).fit(whole[: len(X)], y)
    return forest.predict(whole[len(X) :], [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2])


def run(scale, folder, only):
    libraries = {"Bagwood": _ours}
    if PEER not in only.without and find_spec("quantile_forest"):
        libraries[PEER] = _theirs
    covers, scores = {name: [] for name in libraries}, {name: [] for name in libraries}
    for name, table in _tables(scale):
        X, y = table.drop(columns="target"), table.target.to_numpy(float)
        test = np.arange(len(y)) % 3 == 2
        for library, intervals in libraries.items():
            intervals(X[:50], y[:50], X[:5], 30)  # Compiles or loads code.
            started = time.process_time()
            bounds = intervals(X[~test], y[~test], X[test], max(5, int(100 * scale)))
            seconds = time.process_time() - started
            covers[library].append(np.mean((bounds[:, 0] <= y[test]) & (y[test] <= bounds[:, 1])))
            scores[library].append(interval_score(bounds, y[test]))
            yield {
                "table": name,
                "library": library,
                "cover": covers[library][-1],
                "interval score": scores[library][-1],
                "score ratio": scores[library][-1] / scores["Bagwood"][-1],
                "CPU s": seconds,
            }
    for library in libraries:
        ratios = np.divide(scores[library], scores["Bagwood"])
        yield {
            "library": library,
            "least cover": min(covers[library]),
            "median cover": statistics.median(covers[library]),
            "geometric mean of score ratios": statistics.geometric_mean(ratios),
        }
