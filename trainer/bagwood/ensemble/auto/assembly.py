"""Joins the chosen parts into one sum of trees, which is all that prediction needs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bagwood.ensemble.auto.bins import tree_of
from bagwood.ensemble.auto.choosing import BestLength
from bagwood.ensemble.auto.problem import Problem, total
from bagwood.ensemble.auto.recipes import TREES_PER_ROUND, Recipe, step_size
from bagwood.kernels.boost.answers import Floats
from bagwood.trees import Tree, stored_gains


@dataclass(frozen=True)
class Grown:
    """What came of one recipe."""

    recipe: Recipe
    length: BestLength
    rounds: list[list[Tree]]
    """Each round's trees, bag after bag."""


def summed_trees(
    problem: Problem, additive: list[Tree], parts: list[Grown], weights: Floats
) -> Iterator[Tree]:
    """The trees whose sum is the mixture, in the target's own units. The first is a lone leaf."""
    first = problem.offset + problem.scale * problem.base
    yield tree_of(feature=[-1], leaf_value=first, leaf_weight=[total(problem.weights)])
    share = total(weights * [part.recipe.additive_start for part in parts])
    if share:
        yield from (_scaled(tree, problem.scale * share, share) for tree in additive)
    for part, weight in zip(parts, weights / problem.n_bags, strict=True):
        for number, trees in enumerate(part.rounds[: part.length.best_round] if weight else ()):
            for place, tree in enumerate(trees):
                step = step_size(number * TREES_PER_ROUND + place % TREES_PER_ROUND)
                # A step toward the leaves' means takes about twice its size of the splits' gain.
                yield _scaled(tree, problem.scale * weight, 2 * step * weight)


def as_score(tree: Tree, place: int) -> Tree:
    """A regression's tree that adds to only one of its two scores: the prediction or the error."""
    values = np.zeros((len(tree["leaf_value"]), 2))
    values[:, place] = tree["leaf_value"]
    return tree | {"leaf_value": values.ravel(), "used_gain": tree["used_gain"] * (place == 0)}


def _scaled(tree: Tree, factor: float, gain_factor: float) -> Tree:
    gains = stored_gains(tree["used_gain"].astype(np.float64) * gain_factor)
    return tree | {"leaf_value": tree["leaf_value"] * factor, "used_gain": gains}
