"""Small tables, and ways to train on them and to compare the results."""

import hashlib
import json
import subprocess
import sys
from itertools import chain, pairwise

import numpy as np

from bagwood.data.dataset import ChunkedMatrix, Dataset, Examples
from bagwood.data.schema import Column, Schema
from bagwood.engine.driver import Driver
from bagwood.engine.reduce import reduce_votes
from bagwood.ensemble.methods import settings_for
from bagwood.store.stored import open_run
from bagwood.tasks import task_for
from bagwood_cluster.threads import ThreadRunner

BAGWOOD = [sys.executable, "-m", "bagwood"]


def task_of(n_classes, soft=False):
    return task_for("classification" if n_classes else "regression", n_classes, soft)


def dataset_of(X, y, test=None, **rows):
    classes = () if y.dtype.kind == "f" else tuple(range(y.max() + 1))
    dtype = np.int32 if classes else np.float64
    schema = Schema(tuple(Column(f"x{j}") for j in range(X.shape[1])), "y", classes, "int64")
    test = test and Examples(test[0], test[1].astype(dtype))
    return Dataset("toy", schema, Examples(X, y.astype(dtype), **rows), test)


def toy(n_classes=3, n_rows=200, seed=0):
    """Noisy, so that trees disagree. The last three of six columns mean nothing."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows + 60, 6))
    y = 2 * X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=len(X)) / 2
    if n_classes:
        y = np.digitize(y, np.quantile(y, np.linspace(0, 1, n_classes + 1)[1:-1]))
    return dataset_of(X[:n_rows], y[:n_rows], (X[n_rows:], y[n_rows:]))


def chunked(X, starts):
    pieces = [X[first:end] for first, end in pairwise(starts)]
    return ChunkedMatrix([piece.copy for piece in pieces], starts, X.shape[1])


def on_threads(threads):
    return Driver(ThreadRunner(threads), threads)


def train(dataset, trees, out=None, driver=None, method="forest", **options):
    settings = settings_for(method, dataset.schema.family, trees, **options)
    return (driver or on_threads(2)).train(dataset, settings, trees, out)


def contents(run, trees=None):
    """A digest of every tree, and of the scores once it has voted, whatever the blocks."""
    run = run if hasattr(run, "manifest") else open_run(run)
    trees, digests = run.usable_trees(trees), []
    scores = reduce_votes(run, trees, ThreadRunner(1))
    blocks = (run.read_trees(*block) for block in run.manifest.layout.blocks(trees))
    for index, tree in enumerate(chain.from_iterable(blocks)):
        arrays = [tree[name] for name in sorted(tree)]
        arrays += [scores[side].losses[index] for side in sorted(scores)]
        digests.append(hashlib.sha256(b"".join(a.tobytes() for a in arrays)).hexdigest())
    return digests


def files_of(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def bagwood(*arguments, **options):
    command = [*BAGWOOD, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=500, **options)


def bagwood_json(*arguments, **options):
    done = bagwood(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
