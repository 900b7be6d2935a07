"""Trees that are grown together, or joined afterwards, are those that are grown one by one."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from bagwood.learners.contract import TrainingSet, grow_block
from bagwood.learners.deep import grower as deep
from bagwood.learners.deep.learner import DeepTree
from bagwood.tasks.several import combined
from bagwood.trees import TreeBlock
from tests.kernels.growing import assert_same_tree, random_case
from tests.support import task_of

SIZES = (300, 1, 600, 2, 37, 8, 599)


def samples_of(case):
    rng = np.random.default_rng(0)
    counts = (rng.permutation(rng.integers(1, 4, 600) * (np.arange(600) < n)) for n in SIZES)
    return [replace(case, counts=each).sample() for each in counts]


def assert_same_block(block, trees):
    expected = TreeBlock.of(trees)
    assert_same_tree(block.arrays, expected.arrays)
    assert_same_tree(block.starts, expected.starts)
    assert [a.dtype for a in block.arrays.values()] == [a.dtype for a in trees[0].values()]


def check_together(case, y, task, **settings):
    learner = DeepTree("gini" if case.n_classes else "squared_error", 2, **settings)
    data, samples = TrainingSet(case.table(), y, task), samples_of(case)
    seeds = np.arange(len(samples), dtype=np.uint64)
    alone = [learner.grower(data).grow(*each) for each in zip(samples, seeds, strict=True)]
    grower = learner.grower(data)
    for part in (slice(None), slice(1, 4), slice(2, 3), slice(None, None, -1)):
        assert_same_block(grow_block(grower, samples[part], seeds[part]), alone[part])


@pytest.mark.parametrize("n_classes", [0, 4])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"min_samples_leaf": 5},
        {"splitter": "random"},
        {"max_leaf_nodes": 9},
        {"min_weight_fraction_leaf": 0.1},
    ],
)
def test_trees_grow_together_as_they_do_alone(n_classes, weighted, settings):
    case = random_case(0, 600, n_classes, levels=30, missing=True, weighted=weighted)
    check_together(case, case.y, task_of(n_classes), **settings)


def test_their_level_lists_may_outgrow_the_room(monkeypatch):
    monkeypatch.setattr(deep, "_LEVELS_PER_ROW", 0)
    case = random_case(0, 600, 0, levels=30)
    check_together(case, case.y, task_of(0))


def test_each_tree_has_its_gains_rescaled_by_itself():
    case = random_case(0, 600, 0)
    check_together(case, case.y * np.where(np.arange(600) == 5, 1e40, 1), task_of(0))


@pytest.mark.slow  # It compiles a builder of its own.
def test_trees_of_several_targets_grow_together():
    case = random_case(0, 600, 3)
    y = np.column_stack([case.y, case.y[::-1]])
    check_together(case, y, combined([task_of(3, soft=True)] * 2), min_samples_leaf=3)


@pytest.mark.parametrize("cuts", [[], [1], [3, 4], [1, 2, 3, 4, 5, 6]])
def test_blocks_are_joined_in_order_after_travelling(cuts):
    case = random_case(0, 600, 4, levels=9)
    trees = [case.grow(seed, max_features=2, max_depth=seed + 1) for seed in range(7)]
    blocks = [TreeBlock.of(trees[a:b]) for a, b in zip([0, *cuts], [*cuts, 7], strict=True)]
    assert_same_block(TreeBlock.joined(pickle.loads(pickle.dumps(blocks))), trees)
