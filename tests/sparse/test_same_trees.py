"""A sparse table grows the trees of its dense copy, bit for bit."""

import numpy as np
import pytest

from bagwood import tasks
from bagwood.data.memory import dataset_from
from bagwood.kernels.sparse import index
from bagwood.kernels.sparse.encoded import encode_sparse
from bagwood.learners.contract import TrainingSet
from bagwood.learners.deep.learner import DeepTree
from tests.kernels.growing import Case
from tests.sparse.tables import mostly_zeros, rows_of, targets_for
from tests.support import task_of

pytestmark = pytest.mark.slow  # Each criterion and splitter is compiled again for sparse tables.

CLASSES = ("gini", "entropy")


def random_case(seed, classify):
    rng = np.random.default_rng(seed)
    n_rows, n_columns = rng.choice([2, 20, 45, 300, 1500]), rng.choice([1, 12, 150])
    X = mostly_zeros(seed, n_rows, n_columns, rng.choice([0.005, 0.03, 0.2]), missing=seed % 3 == 0)
    n_levels = np.zeros(n_columns, np.int64)
    if seed % 4 == 0:
        X[:, 0], n_levels[0] = rng.integers(0, 9, n_rows) * (rng.random(n_rows) < 0.2), 9
    y = targets_for(X, rng.choice([2, 3, 40]) if classify else 0, seed)
    if seed % 7 == 0:  # A sharp step, whose place is refined.
        y = np.where(np.nan_to_num(X[:, np.count_nonzero(X, axis=0).argmax()]) > 0.1, 1, y // 30)
    y[0] = 1
    counts = rng.integers(0, 4, n_rows) + (np.arange(n_rows) == 0)
    weights = rng.lognormal(sigma=3, size=n_rows) if seed % 2 else None
    settings = {
        "max_features": [1, "sqrt", 0.5, None][rng.integers(4)],
        "min_samples_leaf": int(rng.choice([1, 1, 1, 2, 5, 40])),
        "min_weight_fraction_leaf": float(rng.choice([0, 0, 0, 0.002, 0.1])),
    }
    return Case(X, y, n_levels, counts, weights), settings


def assert_same_trees(case, task, seed, **settings):
    tables = encode_sparse(rows_of(case.X), case.n_levels), case.table()
    data = (TrainingSet(table, case.y, task) for table in tables)
    growers = (DeepTree(**settings).grower(each) for each in data)
    ours, dense = (grower.grow(case.sample(), np.uint64(seed)) for grower in growers)
    assert [name for name in dense if ours[name].tobytes() != dense[name].tobytes()] == [], settings
    return len(dense["threshold"])


@pytest.mark.parametrize(
    ("criterion", "splitter"),
    [("gini", "best"), ("squared_error", "random"), ("absolute_error", "best")],
)
def test_random_tables_give_the_dense_trees(criterion, splitter, monkeypatch):
    n_splits = 0
    for seed in range(40 if criterion == "absolute_error" else 150):
        monkeypatch.setattr(index, "MOST_ENTRIES", [2**20, 600][seed % 5 == 0])
        case, settings = random_case(seed, criterion in CLASSES)
        settings |= {"criterion": criterion, "splitter": splitter}
        n_splits += assert_same_trees(case, task_of(case.n_classes), seed, **settings)
    assert n_splits > 800


def test_several_targets_give_the_dense_trees(criterion="gini", splitter="best"):
    family, n_splits = "classification" if criterion in CLASSES else "regression", 0
    for seed in range(60):
        case, settings = random_case(seed, criterion in CLASSES)
        others = (targets_for(case.X, n * (criterion in CLASSES), n) for n in (2, 5))
        data = dataset_from(case.X, np.column_stack([case.y, *others]), task=family)
        case.y, settings = data.train.y, settings | {"criterion": criterion, "splitter": splitter}
        n_splits += assert_same_trees(case, tasks.task_of(data.schema), seed, **settings)
    assert n_splits > 1000
