"""P-values of importances: their rate on pure noise, and what they find among 50,000 columns."""

import time

import numpy as np

from bagwood import RandomForestClassifier, RandomForestRegressor, importance_p_values
from tests.explain.test_p_values import mixed

PLANTED = 5


def _timed(forest, X, y, **options):
    started = time.process_time()
    table = importance_p_values(forest(random_state=0), X, y, **options)
    return table, time.process_time() - started


def _on_noise(scale):
    X, y = mixed(200, max(20, int(400 * scale)))
    tasks = (RandomForestClassifier, y > 0, 300), (RandomForestRegressor, y, 30)
    for forest, target, trees in tasks:
        for method in ("janitza", "altmann"):
            quick = {"n_permutations": 20, "n_estimators": max(2, int(trees * scale))}
            options = quick if method == "altmann" or scale < 1 else {}
            table, seconds = _timed(forest, X, target, method=method, **options)
            rates = (table.p_value < 0.05).groupby(table.index.str.split("_").str[0], sort=False)
            yield {
                "noise": forest._task,
                "method": method,
                **{
                    "continuous" if kind == "x" else f"{kind} levels": rate
                    for kind, rate in rates.mean().items()
                },
                "p_bh under 0.05": int((table.p_bh < 0.05).sum()),
                "CPU s": seconds,
            }


def _planted(scale):
    """Each column counts a gene's copies, 0 to 2, and the first few add up to the class."""
    random, n_columns = np.random.default_rng(0), max(200, int(50_000 * scale))
    X = random.binomial(2, random.uniform(0.05, 0.5, n_columns), (500, n_columns)).astype(np.uint8)
    real = X[:, :PLANTED]
    y = ((real - real.mean(axis=0)) / real.std(axis=0)).sum(axis=1) + random.normal(size=500) > 0
    table, seconds = _timed(RandomForestClassifier, X, y)
    row = {"columns": n_columns, "planted": PLANTED}
    for name in ("p_bh", "p_holm"):
        passed = (table[name] < 0.05).to_numpy()
        row[f"found by {name}"] = int(passed[:PLANTED].sum())
        row[f"false by {name}"] = int(passed[PLANTED:].sum())
    return row | {"CPU s": seconds}


def run(scale, folder, only):
    yield from _on_noise(scale)
    yield _planted(scale)
