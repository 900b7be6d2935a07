"""Wherever a parameter search goes, our forests are level with scikit-learn's or better."""

import numpy as np
import pytest
from sklearn import ensemble, metrics

import bagwood

TRAIN = 1500
# A little more than two seeds of either library differ by.
ALLOWED = {"AUC": 0.012, "log loss": 0.015, "recall": 0.04, "R²": 0.012}

ALWAYS = [
    {},
    {"max_depth": 2},
    {"max_depth": 6},
    {"min_samples_leaf": 5},
    {"min_samples_leaf": 50},
    {"min_samples_leaf": 0.02},
    {"min_samples_split": 40},
    {"max_features": 1},
    {"max_features": 0.7},
    {"max_samples": 0.15},
    {"max_samples": 2.0},
    {"bootstrap": False},
    {"gaps": True},
    {"gaps": True, "max_depth": 4},
    {"gaps": True, "min_samples_leaf": 20},
    {"weights": "by row"},
    {"weights": "by row", "min_samples_leaf": 10},
    {"weights": "by row", "max_samples": 400},
    {"weights": "by row", "bootstrap": False},
]
WITH_CLASSES = [
    {"criterion": "entropy"},
    {"weights": "by class"},
    {"class_weight": {0: 1, 1: 20}},
    {"class_weight": "balanced"},
    {"class_weight": "balanced", "max_depth": 4},
    {"class_weight": "balanced", "min_samples_leaf": 20},
    {"class_weight": "balanced", "max_samples": 0.2},
    {"class_weight": "balanced", "bootstrap": False, "min_samples_leaf": 5},
    {"class_weight": "balanced_subsample"},
    {"class_weight": "balanced_subsample", "max_depth": 5},
]
QUICK = [{"max_depth": 2}, {"class_weight": "balanced"}, {"weights": "by class"}]
CASES = [
    pytest.param(
        kind,
        options,
        id=f"{kind}-{options}",
        marks=() if kind == "rare" and options in QUICK else pytest.mark.slow,
    )
    for kind in ("balanced", "rare", "regression")
    for options in (ALWAYS if kind == "regression" else ALWAYS + WITH_CLASSES)
]


def table(kind, gaps):
    random = np.random.default_rng(0)
    X = random.normal(size=(TRAIN + 12_000, 9))
    X[:, 3:6] = X[:, 3:6].round()
    signal = X[:, 0] + X[:, 1] * (X[:, 2] > 0) + 0.7 * X[:, 3] + np.abs(X[:, 4])
    y = signal + random.normal(size=len(X))
    if gaps:  # Some at random, and some that tell of the target.
        X[random.random(X.shape) < 0.15] = np.nan
        X[(y > 1) & (random.random(len(X)) < 0.3), 8] = np.nan
    if kind != "regression":
        y = (y > np.quantile(y, 0.9 if kind == "rare" else 0.5)).astype(int)
    return X, y


def scores(library, kind, gaps=False, weights=None, **options):
    X, y = table(kind, gaps)
    weights = {
        None: None,
        "by row": np.random.default_rng(1).lognormal(size=TRAIN),
        "by class": np.where(y[:TRAIN] == 1, 9.0, 1),
    }[weights]
    options = {"n_estimators": 150, "max_features": 3, "random_state": 0, **options}
    if kind == "regression":
        forest = library.RandomForestRegressor(**options).fit(X[:TRAIN], y[:TRAIN], weights)
        return {"R²": forest.score(X[TRAIN:], y[TRAIN:])}
    forest = library.RandomForestClassifier(**options).fit(X[:TRAIN], y[:TRAIN], weights)
    shares, truth = forest.predict_proba(X[TRAIN:])[:, 1], y[TRAIN:]
    return {
        "AUC": metrics.roc_auc_score(truth, shares),
        "log loss": -metrics.log_loss(truth, shares.clip(0.003, 0.997)),
        "recall": metrics.recall_score(truth, shares > 0.5),
    }


@pytest.mark.parametrize(("kind", "options"), CASES)
def test_it_is_level_or_better(kind, options):
    if {"weights", "class_weight"} & set(options):
        pytest.importorskip("sklearn", "1.9", reason="its bootstrap follows weights from 1.9 on")
    ours, theirs = (scores(library, kind, **options) for library in (bagwood, ensemble))
    behind = {name: theirs[name] - ours[name] for name in ours}
    assert {name: gap for name, gap in behind.items() if gap > ALLOWED[name]} == {}
