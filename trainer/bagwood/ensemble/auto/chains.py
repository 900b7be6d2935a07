"""Grows a chain: the trees of one bag, each of which corrects those before it.

A chain keeps two sets of scores. The first comes from leaves that are fitted to the bag alone, so
it can be judged on the rows that the bag left out. The second comes from the same leaves fitted to
all the rows, and those are the leaves that the model keeps.
"""

import numpy as np

from bagwood.ensemble.auto.problem import Problem
from bagwood.ensemble.auto.recipes import MOST_SPLIT_ROWS, Recipe, step_size
from bagwood.kernels.boost.answers import Floats
from bagwood.kernels.boost.leaves import fill_split_targets, fit_nodes, link_parents
from bagwood.kernels.sample import draw_distinct, shuffled_order
from bagwood.learners.binary import BinaryRouter
from bagwood.learners.contract import Sample, Table, TrainingSet
from bagwood.learners.deep.grower import DeepGrower
from bagwood.tasks import task_for
from bagwood.trees import Tree, TreeBlock

_LEAST_CURVATURE = 0.02
"""Added to each row's, so that rows whose class is certain still have a say in the splits."""
_CLASS_SHRINKAGE = 0.4
"""A row's curvature is 1 in regression, and at most a quarter with classes."""


def grower_for(recipe: Recipe, table: Table) -> DeepGrower:
    """Its targets are replaced for each tree."""
    data = TrainingSet(table, np.zeros(table.n_rows), task_for("regression"))
    return DeepGrower(recipe.learner(table.n_rows, table.n_features), data)


class Chain:
    """Adds trees to `scores`, which is (set, row, score), in place."""

    def __init__(
        self, problem: Problem, recipe: Recipe, table: Table, bag: int, scores: Floats
    ) -> None:
        self._problem, self._table, self.scores = problem, table, scores
        self._weights = problem.bag_weights(bag), problem.weights
        self._all_rows = np.arange(table.n_rows, dtype=np.uint32)
        self._bag_rows = self._all_rows[self._weights[0] > 0]
        self._shrinkage = float(recipe.shrinkage * (_CLASS_SHRINKAGE if problem.n_classes else 1))
        self._answers = problem.answers(scores)

    def choose_splits(self, grower: DeepGrower, seed: np.uint64) -> Tree:
        """A regression tree of what the chain still gets wrong in its bag."""
        problem, answers, rows = self._problem, self._answers[0], self._bag_rows
        state, weights = np.full(1, seed, np.uint64), problem.weights
        if len(rows) > MOST_SPLIT_ROWS:
            rows = rows[draw_distinct(state, len(rows), MOST_SPLIT_ROWS)]
        if problem.n_classes:
            # One split serves all classes, so each tree sets a random half against the others.
            signs = np.where(shuffled_order(state, problem.n_scores) % 2, -1.0, 1.0)
            targets, curvatures = np.empty((2, len(answers)))
            fill_split_targets(problem.y, answers, signs, _LEAST_CURVATURE, targets, curvatures)
            weights = weights * curvatures
        else:
            targets = problem.y - answers[:, 0]
        sample = Sample(rows, np.ones(len(rows), np.uint32), weights.take(rows))
        return grower.with_targets(targets).grow(sample, state[0])

    def add(self, tree: Tree, position: int) -> Tree:
        """Fits the leaves of the chain's next tree. Returns it as the model would keep it."""
        problem, n_nodes, n_leaves = self._problem, len(tree["feature"]), len(tree["leaf_weight"])
        leaves = BinaryRouter(TreeBlock.of([tree])).training_leaves(self._table, self._all_rows)[0]
        parents, leaf_nodes = np.empty(n_nodes, np.uint32), np.empty(n_leaves, np.uint32)
        link_parents(np.array(tree["feature"]), parents, leaf_nodes)
        shape = problem.n_classes > 0, leaf_nodes.take(leaves), parents
        sizes = self._shrinkage, step_size(position)
        for weights, answers, scores in zip(self._weights, self._answers, self.scores, strict=True):
            values, curvatures = np.zeros((2, n_nodes, problem.n_scores))
            fit_nodes(problem.y, weights, answers, *shape, *sizes, values, curvatures, scores)
        self._answers = problem.answers(self.scores)
        return tree | {
            "leaf_value": values.take(leaf_nodes, axis=0).ravel(),
            "leaf_weight": np.bincount(leaves, problem.weights, n_leaves).astype(np.float32),
        }
