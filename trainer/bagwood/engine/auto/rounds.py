"""Runs the chains of some recipes, a round at a time, for as long as each recipe gains."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from bagwood.engine.auto import tasks
from bagwood.ensemble.auto.additive import Additive
from bagwood.ensemble.auto.assembly import Grown
from bagwood.ensemble.auto.choosing import BestLength
from bagwood.ensemble.auto.problem import Problem
from bagwood.ensemble.auto.recipes import N_RECIPES, TREES_PER_ROUND, Recipe
from bagwood.kernels.boost.answers import Floats
from bagwood.trees import Tree
from bagwood_cluster.tasks import Batch, Runner


class Rounds(Protocol):
    """Where finished rounds are kept, each under a number."""

    def read(self, number: int) -> list[Tree] | None: ...

    def write(self, number: int, trees: list[Tree]) -> None: ...


@dataclass(frozen=True)
class RoundRunner:
    runner: Runner
    shared: Any
    trees_per_task: int
    kept: Rounds | None
    on_round: Callable[[Grown, bool], None]
    """It hears of a recipe's latest round, and whether that was grown and not read."""

    def additive(self) -> Additive | None:
        return next(iter(self._results([tasks.additive_batch()]).values()))

    def grow(
        self,
        problem: Problem,
        recipes: Sequence[Recipe],
        additive: Additive | None = None,
        is_shared: bool = True,
    ) -> list[Grown]:
        """A problem that `is_shared` is the job's. Any other travels with its chains."""
        scored = problem.of_rows(problem.scored_rows)
        chains = {
            recipe: [
                tasks.ChainState(recipe, bag, scores, problem=None if is_shared else problem)
                for bag, scores in enumerate(_starts(problem, recipe, additive))
            ]
            for recipe in recipes
        }
        grown = {
            r: Grown(r, BestLength(scored, _left_out(problem, chains[r])), []) for r in recipes
        }
        while chains:
            self._run_round(problem, chains, grown)
            chains = {
                recipe: states
                for recipe, states in chains.items()
                if grown[recipe].length.is_gaining
                and len(grown[recipe].rounds) < recipe.most_rounds
            }
        return list(grown.values())

    def _run_round(
        self,
        problem: Problem,
        chains: dict[Recipe, list[tasks.ChainState]],
        grown: dict[Recipe, Grown],
    ) -> None:
        numbers = {r: len(grown[r].rounds) * N_RECIPES + r.number for r in chains}
        known = {r: self.kept.read(numbers[r]) if self.kept else None for r in chains}
        results = self._results(
            self._batch(state, numbers[recipe] * problem.n_bags + state.bag, known[recipe])
            for recipe, states in chains.items()
            for state in states
        )
        for recipe, states in chains.items():
            ended = [results[numbers[recipe] * problem.n_bags + state.bag] for state in states]
            trees = [tree for state in ended for tree in state.trees]
            if self.kept and not known[recipe]:
                self.kept.write(numbers[recipe], trees)
            states[:] = [replace(state, trees=()) for state in ended]
            grown[recipe].rounds.append(trees)
            grown[recipe].length.add_round(_left_out(problem, states))
            self.on_round(grown[recipe], not known[recipe])

    def _batch(self, state: tasks.ChainState, index: int, known: list[Tree] | None) -> Batch:
        if not known:
            return tasks.round_batch(state, index, self.trees_per_task)
        first = state.bag * TREES_PER_ROUND
        return tasks.replay_batch(state, index, known[first : first + TREES_PER_ROUND])

    def _results(self, batches: Iterable[Batch]) -> dict[int, Any]:
        with closing(self.runner.run(self.shared, batches)) as results:
            return {batch.final.index: result for batch, result in results}


def _starts(problem: Problem, recipe: Recipe, additive: Additive | None) -> Iterable[Floats]:
    """Each chain's first scores. Those for all the rows start from the bags' mean model."""
    for bag in range(problem.n_bags):
        scores = np.tile(problem.base, (2, len(problem.y), 1))
        if additive and recipe.additive_start:
            mean = np.cumsum(additive.scores, axis=1)[:, -1] / problem.n_bags
            scores += recipe.additive_start * np.array([additive.scores[:, bag], mean])
        yield scores


def _left_out(problem: Problem, states: list[tasks.ChainState]) -> Floats:
    """The scores of each scored row, from the chain whose bag left it out."""
    rows = problem.scored_rows
    scores = np.empty((len(rows), problem.n_scores))
    for state in states:
        own = problem.folds[rows] == state.bag
        scores[own] = state.scores[0, rows[own]]
    return scores
