"""The bodies of the automatic forest's tasks, and the value that they share."""

import threading
from dataclasses import dataclass, field, replace
from typing import Any

from bagwood.engine.sources import MatrixSource, TrainingSpec
from bagwood.ensemble.auto.additive import Additive, fit_additive
from bagwood.ensemble.auto.chains import Chain, grower_for
from bagwood.ensemble.auto.problem import Problem
from bagwood.ensemble.auto.recipes import TREES_PER_ROUND, Recipe
from bagwood.kernels.boost.answers import Floats
from bagwood.kernels.rng import derive_seed
from bagwood.learners.contract import Table
from bagwood.learners.deep.grower import DeepGrower
from bagwood.trees import Tree
from bagwood_cluster.tasks import Batch, TaskCall

_OPENING = threading.RLock()
FOLDS, ADDITIVE, TREES = range(3)
"""What a stream of random numbers is for."""


@dataclass
class ChainJob:
    """What every task of a run reads. Each worker receives it once."""

    problem: Problem
    source: MatrixSource
    spec: TrainingSpec
    seed: int
    threads: int
    _opened: dict[Recipe | None, Any] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(replace(self))

    def table(self) -> Table:
        with _OPENING:
            if None not in self._opened:
                self._opened[None] = self.source.open(self.spec, self.threads).oob_table
        return self._opened[None]

    def grower(self, recipe: Recipe) -> DeepGrower:
        with _OPENING:
            if recipe not in self._opened:
                self._opened[recipe] = grower_for(recipe, self.table())
        return self._opened[recipe]


@dataclass(frozen=True)
class ChainState:
    """A chain as it passes from task to task."""

    recipe: Recipe
    bag: int
    scores: Floats
    length: int = 0
    problem: Problem | None = None
    """Where it is not the job's."""
    trees: tuple[Tree, ...] = ()
    """Those of this round."""


def additive_batch() -> Batch:
    return Batch(TaskCall("fit-additive", 0, _fit_additive))


def round_batch(state: ChainState, index: int, trees_per_task: int) -> Batch:
    """The tasks of one chain's next round, each of which needs the one before."""
    first, *later = (
        min(trees_per_task, TREES_PER_ROUND - done)
        for done in range(0, TREES_PER_ROUND, trees_per_task)
    )
    calls = [TaskCall("grow-tree", index, _grow_trees, (first, [state]))]
    calls += [TaskCall("grow-tree", index, _grow_trees, (count,)) for count in later]
    return Batch(calls[-1], calls[:-1], chained=True)


def replay_batch(state: ChainState, index: int, trees: list[Tree]) -> Batch:
    """The task that brings a chain's scores up to date with a round that the store has."""
    return Batch(TaskCall("score-trees", index, _add_trees, (state, trees)))


def _fit_additive(job: ChainJob) -> Additive | None:
    return fit_additive(job.problem, job.table(), derive_seed(job.seed, ADDITIVE))


def _grow_trees(job: ChainJob, count: int, before: list[ChainState]) -> ChainState:
    return _add_trees(job, before[0], [None] * count)


def _add_trees(job: ChainJob, state: ChainState, known: list[Any]) -> ChainState:
    """Grows a tree for each None. The scores are copied, since a task may run twice."""
    recipe, trees = state.recipe, list(state.trees)
    chain = Chain(state.problem or job.problem, recipe, job.table(), state.bag, state.scores.copy())
    for position, tree in enumerate(known, state.length):
        seed = derive_seed(job.seed, TREES, recipe.number, state.bag, position)
        trees.append(chain.add(tree or chain.choose_splits(job.grower(recipe), seed), position))
    return replace(state, scores=chain.scores, length=state.length + len(known), trees=(*trees,))
