"""The tables and forests that are timed."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bagwood.data.load import load_dataset
from bagwood.data.named import DatasetUnavailable


@dataclass(frozen=True)
class Workload:
    tables: Callable
    """From a scale (1 is full size) to training rows and targets, then test rows and targets."""
    trees: int
    max_features: str | float | None = "sqrt"
    criterion: str = "gini"
    min_samples_split: int = 2
    peers: tuple = ("scikit-learn", "intelex", "YDF")
    family: str = "RandomForest"
    min_samples_leaf: int = 1

    @property
    def regression(self):
        return self.criterion == "squared_error"

    def features_per_split(self, n_features):
        if self.max_features == "sqrt":
            return int(n_features**0.5)
        return int((self.max_features or 1) * n_features)


def _named(name):
    def tables(scale):
        data = load_dataset(name)
        rows = slice(int(scale * len(data.train.y)))
        return data.train.X[rows], data.train.y[rows], data.test.X, data.test.y

    return tables


def _split(X, y, n_test):
    return X[:-n_test], y[:-n_test], X[-n_test:], y[-n_test:]


def _letter(scale):
    path = Path(os.environ.get("BAGWOOD_DATA", "."), "tables/letter.csv.gz")
    if not path.exists():
        raise DatasetUnavailable("letter is looked for at BAGWOOD_DATA/tables/letter.csv.gz.")
    rows = load_dataset(str(path), target="lettr").train
    return _split(np.ascontiguousarray(rows.X, float), rows.y, 4000)


def tall(scale):
    from sklearn.datasets import make_classification

    X, y = make_classification(int(scale * 10**6) + 50_000, 28, n_informative=14, random_state=0)
    return _split(X, y, 50_000)


def _friedman(scale):
    from sklearn.datasets import make_friedman1

    return _split(*make_friedman1(int(scale * 10**5) + 20_000, 21, noise=1, random_state=0), 20_000)


def _pixels(scale):
    """Like the Statlog satellite table: 3 x 3 pixels in four bands, of six kinds of ground."""
    random = np.random.default_rng(0)
    n_rows = int(scale * 6000) + 2000
    y = random.choice(6, n_rows, p=[0.24, 0.11, 0.21, 0.1, 0.11, 0.23])
    colour = random.normal(80, 9, (6, 4))[y] + random.normal(0, 5, (n_rows, 4))
    colour += random.normal(0, 7, (n_rows, 1))
    return _split((np.tile(colour, 9) + random.normal(0, 4, (n_rows, 36))).round(), y, 2000)


def _five_classes(scale):
    from sklearn.datasets import make_classification

    n_rows = int(scale * 300_000) + 20_000
    X, y = make_classification(n_rows, 50, n_informative=20, n_classes=5, random_state=0)
    return _split(X, y, 20_000)


def _small_friedman(scale):
    from sklearn.datasets import make_friedman1

    return _split(*make_friedman1(int(scale * 6000) + 2000, 9, noise=1, random_state=0), 2000)


def _genotypes(scale):
    """Allele counts. Five markers of 50,000 decide the trait, each with 50 linked neighbours."""
    random = np.random.default_rng(0)
    n_rows, n_markers = 6000, max(500, int(scale * 50_000))
    frequency = random.uniform(0.1, 0.5, n_markers)
    X = np.empty((n_rows, n_markers), np.int8)
    for row in X:
        row[:] = (random.random((2, n_markers)) < frequency).sum(axis=0)
    causes = np.linspace(0, n_markers - 51, 5).astype(int)
    for cause in causes:
        near = slice(cause + 1, cause + 51)
        X[:, near] = np.where(random.random((n_rows, 50)) < 0.9, X[:, [cause]], X[:, near])
    risk = X[:, causes].sum(axis=1) + random.normal(0, 0.5, n_rows)
    return _split(X, (risk > np.median(risk)).astype(int), 4000)


WORKLOADS = {
    "usps": Workload(_named("usps"), 1000),
    "letter": Workload(_letter, 500),
    "fashion-mnist": Workload(_named("fashion-mnist"), 50),
    "1M x 28": Workload(tall, 6),
    "regression": Workload(_friedman, 50, 1 / 3, "squared_error"),
    "genotypes": Workload(_genotypes, 500),
    "usps leaf 5": Workload(_named("usps"), 1000, peers=("intelex",), min_samples_leaf=5),
    "small integers": Workload(_pixels, 1000, peers=("intelex",)),
    "300k x 50": Workload(_five_classes, 12, peers=("intelex",)),
    "small regression": Workload(_small_friedman, 500, 1 / 3, "squared_error", peers=("intelex",)),
    "usps extra": Workload(_named("usps"), 1000, peers=("scikit-learn",), family="ExtraTrees"),
    "usps bagging": Workload(_named("usps"), 100, None, "entropy", 3, ("scikit-learn",)),
}
