"""A model as a sum of trees, each of whose leaves answers with some numbers."""

from collections.abc import Iterator
from math import prod
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import csr_array, hstack

from bagwood.explain.blocks import ExplainedBlock, Floats
from bagwood.kernels.explain.leaves import LeafTable, dense_table, sparse_table
from bagwood.learners.binary import BinaryRouter
from bagwood.predict.model import Model
from bagwood.tasks.base import Task
from bagwood.tasks.classification import leaf_shares
from bagwood.tasks.summed import class_probabilities
from bagwood.trees import TreeBlock

_PREPARED: WeakKeyDictionary[BinaryRouter, ExplainedBlock] = WeakKeyDictionary()
"""Each lasts for as long as its model keeps the block in memory."""


def explained_output(model: Model) -> str:
    """The output that is explained: the classes' shares, or else the prediction."""
    return "shares" if model.manifest.task.n_classes else "prediction"


def output_shape(model: Model) -> tuple[int, ...]:
    """The shape of that output for one row."""
    return model.manifest.task.row_shape(explained_output(model))


def n_sums(model: Model) -> int:
    """How many numbers each leaf adds to a row's sums."""
    task = model.manifest.task
    return 1 if task.adds_scores and task.n_classes <= 2 else prod(output_shape(model))


def answers_from(model: Model, sums: Floats) -> Floats:
    """The explained output, from the trees' sums on the last axis."""
    task = model.manifest.task
    if not task.adds_scores:
        return sums / model.n_trees
    return class_probabilities(sums, task.n_classes) if task.n_classes else sums


def output_names(model: Model) -> list[str] | None:
    """The names along that output's axis, if it has one."""
    schema = model.manifest.schema
    if not schema.targets:
        return [str(label) for label in schema.labels] or None
    by_class = [f"{each.target}_{label}" for each in schema.per_target for label in each.labels]
    return by_class or schema.target_names


def has_binary_trees(model: Model) -> bool:
    return "threshold" in model.manifest.layout.fields


def explained_blocks(model: Model) -> Iterator[ExplainedBlock]:
    for trees, router in model.routed_blocks():
        assert isinstance(router, BinaryRouter)
        if router not in _PREPARED:
            table = leaf_table(model.manifest.task, trees)
            _PREPARED[router] = ExplainedBlock(trees, router.linked, table)
        yield _PREPARED[router]


def leaf_table(task: Task, trees: TreeBlock) -> LeafTable:
    """The task's `leaf_answers`. There may be many classes, so a leaf lists only its own."""
    if task.adds_scores:  # A regression's second score is for its intervals.
        return dense_table(task.leaf_answers(trees)[:, : task.n_classes or 1])
    if not task.n_classes:
        return dense_table(task.leaf_answers(trees))
    table = hstack(list(map(_class_shares, task.per_target, trees.by_target())), "csr")
    return sparse_table(table.indptr, table.indices, table.data, task.n_classes)


def _class_shares(task: Task, trees: TreeBlock) -> csr_array:
    winners, mixed_starts, mixed_classes, mixed_shares = leaf_shares(trees)
    n_mixed = np.diff(mixed_starts).astype(int) * task.soft
    sizes = np.maximum(n_mixed, 1)
    classes, shares = np.repeat(winners, sizes), np.ones(sizes.sum())
    if task.soft:
        mixed = np.repeat(n_mixed > 0, sizes)
        classes[mixed], shares[mixed] = mixed_classes, mixed_shares
    return csr_array((shares, classes, np.append(0, sizes.cumsum())), (len(sizes), task.n_classes))
