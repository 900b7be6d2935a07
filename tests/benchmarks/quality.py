"""Test loss and CPU time beside boosting's defaults, on the tables in BAGWOOD_DATA/quality.

Each table is a CSV file with a column `target`, and `index.csv` gives each one's `name` and `task`.
Only an empty cell is missing, text columns are categories, and every third row is a test row.
"""

import os
import statistics
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1
from sklearn.metrics import log_loss, root_mean_squared_error

import bagwood

REFERENCE = "CatBoost"
AUTO, PLAIN = "Bagwood auto", "Bagwood forest"


def _tables(scale):
    """A made-up table stands in if there is no folder, so that the section always runs."""
    folder = Path(os.environ.get("BAGWOOD_DATA", ""), "quality")
    if not (folder / "index.csv").exists():
        X, y = make_friedman1(max(300, int(6000 * scale)), noise=1, random_state=0)
        yield "made up", True, pd.DataFrame(X).add_prefix("x").assign(target=y)
        return
    index = pd.read_csv(folder / "index.csv")
    for name, task in index[["name", "task"]].to_numpy()[: max(1, round(len(index) * scale))]:
        path = next(folder.glob(f"{name}.csv*"))
        table = pd.read_csv(path, keep_default_na=False, na_values=[""])
        yield name, task == "regression", table[: max(150, int(len(table) * scale))]


def _text(X):
    return list(X.select_dtypes(exclude="number"))


def _auto(X, regression):
    kind = bagwood.AutoForestRegressor if regression else bagwood.AutoForestClassifier
    return kind(random_state=0), X


def _plain(X, regression):
    kind = bagwood.RandomForestRegressor if regression else bagwood.RandomForestClassifier
    return kind(random_state=0), X


def _catboost(X, regression):
    import catboost

    kind = catboost.CatBoostRegressor if regression else catboost.CatBoostClassifier
    filled = X.assign(**{name: X[name].astype(object).fillna("").map(str) for name in _text(X)})
    return kind(cat_features=_text(X), verbose=0, allow_writing_files=False), filled


def _lightgbm(X, regression):
    import lightgbm

    X = X.astype(dict.fromkeys(_text(X), "category"))
    kind = lightgbm.LGBMRegressor if regression else lightgbm.LGBMClassifier
    return kind(verbose=-1), X.set_axis([f"x{j}" for j in range(X.shape[1])], axis=1)


def _scikit_learn(X, regression):
    from sklearn import ensemble

    codes = {name: X[name].astype("category").cat.codes for name in _text(X)}
    kind = ensemble.RandomForestRegressor if regression else ensemble.RandomForestClassifier
    return kind(random_state=0, n_jobs=2), X.assign(**codes)


def _measure(make, table, regression):
    """The test loss, and the CPU time of all threads in fitting."""
    y, test = table.target, np.arange(len(table)) % 3 == 2
    model, X = make(table.drop(columns="target"), regression)
    started = time.process_time()
    model.fit(X[~test], y[~test])
    seconds = time.process_time() - started
    if regression:
        return root_mean_squared_error(y[test], model.predict(X[test])), seconds
    test &= y.isin(model.classes_)
    return log_loss(y[test], model.predict_proba(X[test]), labels=model.classes_), seconds


def run(scale, folder, only):
    peers = {REFERENCE: _catboost, "LightGBM": _lightgbm}
    peers = {name: make for name, make in peers.items() if find_spec(name.lower())}
    peers |= {"scikit-learn": _scikit_learn, PLAIN: _plain}
    libraries = {name: make for name, make in peers.items() if name not in only.without}
    libraries[AUTO] = _auto
    rows, warm = [], set()
    for name, regression, table in _tables(scale):
        for library, make in libraries.items():
            if library in (AUTO, PLAIN) and (library, regression) not in warm:
                _measure(make, table, regression)  # Compiles or loads code.
                warm.add((library, regression))
            loss, seconds = _measure(make, table, regression)
            rows.append({"table": name, "library": library, "loss": loss, "CPU s": seconds})
            yield rows[-1]
    found = pd.DataFrame(rows).pivot(index="table", columns="library")
    losses, seconds, first = found["loss"], found["CPU s"], next(iter(libraries))
    for library in libraries:
        yield {
            "library": library,
            f"loss over {first}'s": statistics.geometric_mean(losses[library] / losses[first]),
            "worst table": (losses[library] / losses[first]).max(),
            "CPU time, geometric mean": statistics.geometric_mean(
                seconds[library] / seconds[first]
            ),
            "CPU time, total": seconds[library].sum() / seconds[first].sum(),
        }
    if PLAIN in libraries:
        ratios = losses[AUTO] / losses[PLAIN]
        yield {"auto's worst table beside the plain forest": ratios.idxmax(), "ratio": ratios.max()}
