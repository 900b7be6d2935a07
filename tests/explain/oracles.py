"""Slow and plain ways to the same answers, and trees that are made by hand."""

from itertools import combinations, product
from math import comb

import numpy as np
import pandas as pd

from bagwood.explain.blocks import ExplainedBlock
from bagwood.kernels.explain.leaves import dense_table
from bagwood.learners.binary import BinaryRouter
from bagwood.learners.nodes import to_nodes


def mixed_table(n_rows=150, seed=0):
    """A frame with every kind of column and with gaps, and a noisy quantity that needs them all."""
    random = np.random.default_rng(seed)
    age, town = random.normal(40, 10, n_rows), random.integers(5, size=n_rows)
    size, days = random.integers(3, size=n_rows), random.integers(700, size=n_rows)
    y = age / 10 * (town % 2) + size + days / 300 + random.normal(size=n_rows) / 2
    X = pd.DataFrame(
        {
            "age": np.where(random.random(n_rows) < 0.15, np.nan, age),
            "town": np.where(random.random(n_rows) < 0.1, None, np.array(list("abcde"))[town]),
            "size": pd.Categorical.from_codes(size, ["small", "medium", "large"], ordered=True),
            "joined": np.datetime64("2020-01-01") + days.astype("timedelta64[D]"),
        }
    )
    return X, y


def classes_of(y, n_classes):
    return np.array([f"c{i:02}" for i in range(n_classes)])[pd.qcut(y, n_classes, labels=False)]


def _goes_left(node, value):
    if node.levels is not None:
        return (value in node.levels) != node.missing_left
    return node.missing_left if np.isnan(value) else value <= node.threshold


def _expected(node, row, known, task):
    if node.is_leaf and not task.n_classes:
        return node.mean
    if node.is_leaf:
        shares = node.class_weights / node.class_weights.sum()
        return shares if task.soft else np.eye(task.n_classes)[shares.argmax()]
    if node.feature in known:
        child = node.left if _goes_left(node, row[node.feature]) else node.right
        return _expected(child, row, known, task)
    return sum(c.weight * _expected(c, row, known, task) for c in node.children) / node.weight


def shapley_by_definition(model, row):
    """Tries every set of known columns. Returns the values and the base value."""
    task, n = model.manifest.task, len(row)
    roots = [to_nodes(model.tree(i), task.n_classes) for i in range(model.n_trees)]
    sets = [frozenset(each) for size in range(n + 1) for each in combinations(range(n), size)]
    worth = {s: np.mean([_expected(root, row, s, task) for root in roots], axis=0) for s in sets}
    values = [
        sum((worth[s | {j}] - worth[s]) / (n * comb(n - 1, len(s))) for s in sets if j not in s)
        for j in range(n)
    ]
    return np.array(values), worth[frozenset()]


def curves_by_prediction(predict, X, columns, grids):
    answers = [predict(X.assign(**dict(zip(columns, at, strict=True)))) for at in product(*grids)]
    return np.stack(answers, axis=1).reshape(len(X), *map(len, grids), *answers[0].shape[1:])


def explained(trees, answers):
    return ExplainedBlock(trees, BinaryRouter(trees).linked, dense_table(answers))


def chain(features, leaf_weights, leaf_values):
    """A tree whose every split sends `x <= 0` to a leaf, and all else to the next split."""
    n = len(features)
    return {
        "feature": np.array([*np.column_stack([features, [-1] * n]).ravel(), -1], np.int32),
        "threshold": np.zeros(n),
        "missing_left": np.zeros(n, np.uint8),
        "level_count": np.zeros(0, np.int32),
        "levels": np.zeros(0, np.uint16),
        "leaf_weight": np.asarray(leaf_weights, np.float32),
        "leaf_value": np.asarray(leaf_values, np.float64),
    }
