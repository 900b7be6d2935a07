"""Grows one tree from raw arrays, and predicts with it."""

import numpy as np

from bagwood.kernels.encode.codebook import encode_table
from bagwood.learners.contract import Sample, TrainingSet
from bagwood.learners.nodes import from_nodes
from bagwood.trees import TreeBlock
from tests.support import task_of


def training_set(X, y, n_levels=None, n_classes=None):
    n_levels = np.zeros(X.shape[1], np.int64) if n_levels is None else np.array(n_levels)
    return TrainingSet(
        encode_table(X, n_levels), np.int32(y), task_of(n_classes or int(max(y)) + 1)
    )


def every_row(n_rows, weights=None, counts=None):
    counts = np.ones(n_rows) if counts is None else counts
    return Sample(np.arange(n_rows, dtype=np.uint32), np.uint32(counts), weights)


def grow(learner, X, y, n_levels=None, *, seed=0, weights=None, counts=None):
    grower = learner.grower(training_set(X, y, n_levels))
    return grower.grow(every_row(len(X), weights, counts), np.uint64(seed))


def predict(learner, tree, X):
    return tree["leaf_value"][learner.router(TreeBlock.of([tree])).leaves(X)[0]]


def assert_same_tree(tree, other):
    assert tree.keys() == other.keys()
    for name in tree:
        np.testing.assert_array_equal(tree[name], other[name], err_msg=name)


def read_usps(data_folder, part):
    table = np.loadtxt(data_folder / "usps" / f"zip.{part}.gz")
    return table[:, 1:], np.int32(table[:, 0])


def regression_tree(root):
    """The stored arrays of linked nodes whose leaves have a `mean` and a `weight`."""
    leaves = [node for node in root.preorder() if node.is_leaf]
    for leaf in leaves:
        leaf.class_weights = np.array([leaf.weight])
    return from_nodes(root) | {"leaf_value": np.array([leaf.mean for leaf in leaves])}
