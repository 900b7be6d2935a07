"""Grows one deep tree from raw arrays, and makes random tables to grow it on."""

from dataclasses import dataclass

import numpy as np

from bagwood.kernels.encode.codebook import encode_table
from bagwood.learners.binary import BinaryRouter
from bagwood.learners.contract import Sample, TrainingSet
from bagwood.learners.deep.learner import DeepTree
from bagwood.trees import TreeBlock
from tests.support import task_of


@dataclass
class Case:
    X: np.ndarray
    y: np.ndarray
    n_levels: np.ndarray | None = None
    counts: np.ndarray | None = None
    weights: np.ndarray | None = None

    def __post_init__(self):
        self.X, self.y = np.asarray(self.X), np.asarray(self.y)
        if self.n_levels is None:
            self.n_levels = np.zeros(self.X.shape[1], np.int64)
        if self.counts is None:
            self.counts = np.ones(len(self.y), np.uint32)

    @property
    def n_classes(self):
        return 0 if self.y.dtype.kind == "f" else int(self.y.max()) + 1

    @property
    def mass(self):
        return self.counts * (1.0 if self.weights is None else self.weights)

    def table(self):
        return encode_table(self.X, self.n_levels, 1)

    def sample(self):
        rows = np.flatnonzero(self.counts).astype(np.uint32)
        weights = None if self.weights is None else self.weights[rows]
        return Sample(rows, self.counts[rows].astype(np.uint32), weights)

    def grow(self, seed=0, **settings):
        settings.setdefault("criterion", "gini" if self.n_classes else "squared_error")
        grower = DeepTree(**settings).grower(
            TrainingSet(self.table(), self.y, task_of(self.n_classes))
        )
        return grower.grow(self.sample(), np.uint64(seed))


def leaves(tree, X):
    return BinaryRouter(TreeBlock.of([tree])).leaves(np.asarray(X))[0]


def predict(tree, X):
    return tree["leaf_value"][leaves(tree, X)]


def assert_same_tree(a, b):
    assert a.keys() == b.keys()
    for name in a:
        np.testing.assert_array_equal(a[name], b[name], err_msg=name)


def random_case(seed, n_rows, n_classes, *, levels=0, missing=False, weighted=False, n_values=50):
    """Three ordered columns of different coarseness, and a fourth of `levels` if that is not 0."""
    rng = np.random.default_rng(seed)
    X = rng.integers(0, [2, 9, n_values, levels or 5], (n_rows, 4)).astype(float)
    signal = X[:, 0] + np.sin(X[:, 1]) + 2 * X[:, 2] / n_values + np.cos(7 * X[:, 3])
    signal += rng.normal(size=n_rows)
    X[:, :3] = X[:, :3] * 0.37 - 1
    if missing:
        X[rng.random(X.shape) < 0.2] = np.nan
    y = np.floor(signal).astype(np.int32) % n_classes if n_classes else signal
    counts = rng.integers(0, 4, n_rows)
    counts[0] = 1
    weights = rng.lognormal(size=n_rows) if weighted else None
    return Case(X, y, np.array([0, 0, 0, levels]), counts, weights)
