"""Soft votes, single rows, tables with gaps and categories, and a wide Parquet file."""

import time
from functools import partial

import numpy as np
import pandas as pd
from sklearn import ensemble

import bagwood
from bagwood.data.load import load_dataset
from tests.benchmarks.measure import apart
from tests.benchmarks.workloads import WORKLOADS
from tests.support import train

KINDS = {"classes": "RandomForestClassifier", "regression": "RandomForestRegressor"}
N_NUMBERS, LEVELS = 12, (2, 3, 5, 8, 12, 20, 40, 200)


def _least_seconds(calls, rounds, repeats=1, clock=time.process_time):
    """The calls take turns, so that a busy spell of the machine slows them all alike."""
    times = np.empty((rounds + 1, len(calls)))
    for turn, which in np.ndindex(times.shape):
        started = clock()
        for _ in range(repeats):
            calls[which]()
        times[turn, which] = (clock() - started) / repeats
    return times[1:].min(axis=0).tolist()


def _tables(n_rows):
    """One table in four forms, and its targets. A tenth of the cells are gaps, but in the first."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(n_rows, N_NUMBERS))
    codes = rng.integers(LEVELS, size=(n_rows, len(LEVELS)))
    effects = rng.normal(size=(max(LEVELS), len(LEVELS)))
    y = numbers[:, :4].sum(axis=1) + np.take_along_axis(effects, codes, 0).sum(axis=1)
    plain = pd.DataFrame(np.hstack([numbers, codes])).add_prefix("x")
    gaps = plain.mask(rng.random(plain.shape) < 0.1)
    words = {c: gaps[c].map("level {:.0f}".format, na_action="ignore") for c in gaps}
    words = {name: words[name] for name in gaps.columns[N_NUMBERS:]}
    text = gaps.assign(**words)
    categories = text.astype(dict.fromkeys(words, "category"))
    forms = {"plain numbers": plain, "gaps": gaps, "categories": categories, "text": text}
    return forms, {"classes": np.digitize(y, [-2, 0, 2]), "regression": y}


def _soft_votes(scale, rounds):
    X, y, X_test, _ = WORKLOADS["usps"].tables(scale)
    forests = [
        home.RandomForestClassifier(max(2, int(scale * 500)), n_jobs=-1, random_state=0).fit(X, y)
        for home in (bagwood, ensemble)
    ]
    for threads in (1, 2):
        calls = [partial(each.set_params(n_jobs=threads).predict_proba, X_test) for each in forests]
        clock = time.process_time if threads == 1 else time.perf_counter
        ours, theirs = _least_seconds(calls, rounds, clock=clock)
        yield {
            "predict_proba on USPS, threads": threads,
            "Bagwood ms": 1e3 * ours,
            "scikit-learn ms": 1e3 * theirs,
            "times as fast": theirs / ours,
        }


def _one_row(scale, rounds):
    """Every call is of another row, as in a service, and scikit-learn always gets an array."""
    forms, targets = _tables(max(200, int(scale * 5000)))
    forms["plain numbers"] = forms["plain numbers"].to_numpy()
    n_trees, n_calls = max(2, int(scale * 100)), max(2, int(scale * 30))

    def row_by_row(model, X):
        rows = [X[at : at + 1] for at in range(n_calls)]
        return lambda: [model.predict(row) for row in rows]

    for kind, y in targets.items():
        options = {"n_estimators": n_trees, "max_features": "sqrt", "random_state": 0}
        theirs = getattr(ensemble, KINDS[kind])(**options).fit(forms["plain numbers"], y)
        calls = {"scikit-learn": row_by_row(theirs, forms["plain numbers"])}
        for name, form in {"an array": "plain numbers", "categories": None, "text": None}.items():
            X = forms[form or name]
            calls[name] = row_by_row(getattr(bagwood, KINDS[kind])(**options).fit(X, y), X)
        their_time, *our_times = _least_seconds(list(calls.values()), rounds)
        for name, our_time in zip(list(calls)[1:], our_times, strict=True):
            yield {
                "one row": f"{kind}, from {name}",
                "Bagwood µs": 1e6 * our_time / n_calls,
                "scikit-learn µs": 1e6 * their_time / n_calls,
                "times as fast": their_time / our_time,
            }


def _gaps_and_categories(scale, rounds):
    n_rows = max(200, int(scale * 20_000))
    forms, targets = _tables(2 * n_rows)
    for kind, y in targets.items():
        forest = partial(getattr(bagwood, KINDS[kind]), max(2, int(scale * 100)), random_state=0)
        calls = [
            partial(
                forest(max_features="sqrt", n_jobs=1).fit(X[:n_rows], y[:n_rows]).predict,
                X[n_rows:],
            )
            for X in forms.values()
        ]
        times = _least_seconds(calls, rounds)
        for form, seconds in zip(forms, times, strict=True):
            yield {
                f"predict {n_rows:,} rows": f"{kind}, {form}",
                "ms": 1e3 * seconds,
                "times the plain numbers'": seconds / times[0],
            }


def _fits_with_gaps_and_categories(scale, rounds):
    forms, targets = _tables(max(200, int(scale * 20_000)))
    plain = forms["plain numbers"]
    levels = plain.iloc[:, N_NUMBERS:].astype(int).astype("category")
    forms = {
        "plain numbers": plain,
        "gaps": forms["gaps"],
        "categories": plain.assign(**levels),
        "gaps and categories": forms["categories"],
    }
    for kind, y in targets.items():
        options = {"max_features": "sqrt", "n_jobs": 1, "random_state": 0}
        forest = getattr(bagwood, KINDS[kind])(max(2, int(scale * 100)), **options)
        times = _least_seconds([partial(forest.fit, X, y) for X in forms.values()], rounds)
        for form, seconds in zip(forms, times, strict=True):
            yield {
                f"fit {len(y):,} rows": f"{kind}, {form}",
                "ms": 1e3 * seconds,
                "times the plain numbers'": seconds / times[0],
            }


def _only_categories(scale, rounds):
    """Like a DNA sequence: few rows and small trees, so that reading each column weighs most."""
    codes = np.random.default_rng(0).integers(4, size=(max(200, int(scale * 3000)), 60))
    y = np.select([(codes[:, 28:30] > 1).all(axis=1), (codes[:, 30:32] < 2).all(axis=1)], [1, 2])
    text = pd.DataFrame(np.array(list("ACGT"))[codes]).add_prefix("x")
    plain = pd.DataFrame(codes, columns=text.columns, dtype=float)
    forms = {"plain numbers": plain, "categories": text.astype("category"), "text": text}
    forest = partial(bagwood.RandomForestClassifier, max(2, int(scale * 100)), random_state=0)
    fits = [partial(forest(n_jobs=1).fit, X, y) for X in forms.values()]
    predictions = [partial(fit().predict, X) for fit, X in zip(fits, forms.values(), strict=True)]
    times = np.column_stack([_least_seconds(calls, rounds) for calls in (fits, predictions)])
    for form, (fit, predict) in zip(forms, (times / times[0]).tolist(), strict=True):
        yield {"60 columns of 4 levels": form, "fit ratio": fit, "predict ratio": predict}


def _training_seconds(small, path):
    """Two trees, so that the time is that of reading and encoding."""
    train(load_dataset(small, target="y"), 2)  # Loads the code.
    started = time.process_time()
    train(load_dataset(path, target="y"), 2)
    return time.process_time() - started


def _wide_parquet(scale, folder, rounds):
    """Each fit has a new process, as the command does, in which no file is unpacked yet."""
    rng, paths = np.random.default_rng(0), {}
    for n_rows in (50, int(scale * 12_000), int(scale * 48_000)):
        frame = pd.DataFrame(rng.normal(size=(n_rows, 600))).add_prefix("x")
        paths[n_rows] = str(folder / f"{n_rows}.parquet")
        frame.assign(y=frame.x0 > frame.x1).to_parquet(paths[n_rows])
    fit = partial(apart, _training_seconds, paths.pop(50))
    times = np.min([[fit(path) for path in paths.values()] for _ in range(rounds)], axis=0)
    for n_rows, seconds in zip(paths, times.tolist(), strict=True):
        yield {"rows of 600 columns in Parquet": n_rows, "s": seconds, "times": seconds / times[0]}


def run(scale, folder, only):
    rounds = max(1, int(scale * 7))
    yield from _soft_votes(scale, rounds)
    yield from _one_row(scale, rounds)
    yield from _gaps_and_categories(scale, rounds)
    yield from _fits_with_gaps_and_categories(scale, min(rounds, 3))
    yield from _only_categories(scale, rounds)
    yield from _wide_parquet(scale, folder, min(rounds, 3))
