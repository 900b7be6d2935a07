"""The steps of the automatic forest, from a problem to a sum of trees."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bagwood.engine.auto.rounds import RoundRunner
from bagwood.ensemble.auto import recipes
from bagwood.ensemble.auto.assembly import Grown, as_score, summed_trees
from bagwood.ensemble.auto.choosing import mix
from bagwood.ensemble.auto.problem import Problem, total
from bagwood.kernels.boost.answers import Floats
from bagwood.trees import Tree


@dataclass(frozen=True)
class AutoFit:
    trees: list[Tree]
    oob_scores: Floats
    """The honest scores of the problem's scored rows, in the form that the trees add up."""
    choices: dict[str, Any]
    """What was chosen, as JSON. docs/background/store.md lists the keys."""


def fit(problem: Problem, rounds: RoundRunner, n_features: int) -> AutoFit:
    scored, additive = problem.of_rows(problem.scored_rows), rounds.additive()
    parts = rounds.grow(problem, recipes.RECIPES, additive)
    weights, honest = mix(scored, problem.base, [part.length for part in parts])
    trees = list(summed_trees(problem, additive.trees if additive else [], parts, weights))
    additive_weight = total(weights * [part.recipe.additive_start for part in parts])
    choices = {
        "bags": problem.n_bags,
        "additive_weight": additive_weight if additive else 0.0,
        "recipes": [
            _described(problem, n_features, part, weight)
            for part, weight in zip(parts, weights.tolist(), strict=True)
        ],
        "oob_loss": scored.mean_loss(honest),
        "base_loss": scored.mean_loss(np.tile(problem.base, (len(honest), 1))),
    }
    if problem.n_classes:
        return AutoFit(trees, honest, choices)
    error_trees, errors = _fit_errors(problem, honest, rounds)
    trees = [
        as_score(tree, place) for place, own in enumerate((trees, error_trees)) for tree in own
    ]
    return AutoFit(trees, np.hstack([problem.offset + problem.scale * honest, errors]), choices)


def _fit_errors(problem: Problem, honest: Floats, rounds: RoundRunner) -> tuple[list[Tree], Floats]:
    """Learns the root of each row's error, so that intervals can be as wide as the row needs."""
    rows, (roots, weights) = problem.scored_rows, np.zeros((2, len(problem.y)))
    roots[rows] = np.sqrt(problem.scale * np.abs(problem.y[rows] - honest[:, 0]))
    weights[rows] = problem.weights[rows]
    errors = problem.with_quantity(roots, weights)
    (part,) = rounds.grow(errors, [recipes.ERRORS], is_shared=False)
    trees = list(summed_trees(errors, [], [part], np.ones(1)))
    return trees, errors.offset + errors.scale * part.length.honest


def _described(problem: Problem, n_features: int, part: Grown, weight: float) -> dict[str, Any]:
    learner, length = part.recipe.learner(len(problem.y), n_features), part.length
    return {
        "cuts": learner.splitter,
        "depth": learner.max_depth,
        "max_features": learner.max_features,
        "additive_start": part.recipe.additive_start,
        "chain_length": length.best_round * recipes.TREES_PER_ROUND,
        "trees_per_round": recipes.TREES_PER_ROUND,
        "still_gaining": length.is_gaining,
        "losses": length.curve,
        "weight": weight,
    }
