"""Tests every column of a table, by Janitza's method or by Altmann's."""

from dataclasses import dataclass, replace

import numpy as np

from bagwood.data.dataset import Dataset
from bagwood.engine.progress import Watcher
from bagwood.ensemble.settings import Settings
from bagwood.errors import BagwoodError
from bagwood.explain.significance import p_values
from bagwood.explain.significance.forests import shadow_forests
from bagwood.explain.significance.p_values import Floats
from bagwood.explain.significance.settings import LEAST_JANITZA_COLUMNS, Significance
from bagwood.explain.significance.shadows import CONSTANT, Indices, decoy_columns
from bagwood.learners.deep.learner import DeepTree
from bagwood_cluster.tasks import Runner

_USUAL_TREES = 100
_ROOT_TRIES = 20
"""A column of a wide table shows its worth only in the few trees that try it near the root."""
_LEAST_SHARE = 0.02
"""Of the columns, to try at a split. A wide table's square root would leave most to chance."""
_USE_ALTMANN = "Use Altmann's method (method='altmann', or --method altmann)."


@dataclass(frozen=True)
class ImportanceTable:
    names: list[str]
    importances: Floats
    p_values: Floats
    method: str
    n_trees: int

    @property
    def ranking(self) -> Indices:
        """The columns from the smallest p-value up, and in a tie from the most important down."""
        return np.lexsort((-self.importances, self.p_values))

    @property
    def numbers(self) -> dict[str, Floats]:
        """The table's columns, under the names that users see."""
        return {
            "importance": self.importances,
            "p_value": self.p_values,
            "p_bh": p_values.benjamini_hochberg(self.p_values),
            "p_holm": p_values.holm(self.p_values),
        }


def importance_table(
    dataset: Dataset,
    settings: Settings,
    least_trees: int | None,
    asked: Significance,
    runner: Runner,
    threads: int,
    watcher: Watcher | None,
) -> ImportanceTable:
    """Each forest has at least `least_trees`, unless a number was `asked` for."""
    names, learner = dataset.schema.names, settings.learner
    if not isinstance(learner, DeepTree) or settings.image:
        raise BagwoodError("P-values are for forests of deep trees, on columns and not on images.")
    if learner.monotonic_cst is not None:
        raise BagwoodError("P-values test for an effect in any direction, so drop monotonic_cst.")
    if learner.max_features == "sqrt" and 2 * len(names) > _LEAST_SHARE**-2:
        learner = replace(learner, max_features=_LEAST_SHARE)
    with shadow_forests(dataset, replace(settings, learner=learner), runner, threads) as forests:

        def grow(decoys: Indices, n_forests: int) -> tuple[Floats, int]:
            width = 2 * (len(names) + len(decoys))
            enough = _ROOT_TRIES * width // learner.features_per_split(width)
            n_trees = asked.n_estimators or max(least_trees or _USUAL_TREES, enough)
            return forests.importances(len(names), decoys, n_forests, n_trees, watcher), n_trees

        kinds = forests.kinds()
        varying = np.count_nonzero(kinds != CONSTANT)
        if asked.method != "altmann" and varying >= LEAST_JANITZA_COLUMNS:
            (found,), n_trees = grow(decoys := decoy_columns(kinds), 1)
            if (chances := p_values.janitza(found, kinds, decoys)) is not None:
                return ImportanceTable(names, found[: len(names)], chances, "janitza", n_trees)
            if asked.method == "janitza":
                raise BagwoodError(
                    "Janitza's method learns what chance does from the columns that have no "
                    f"effect, and this table has too few of those. {_USE_ALTMANN}"
                )
        elif asked.method == "janitza":
            raise BagwoodError(
                f"Janitza's method needs at least {LEAST_JANITZA_COLUMNS} columns, and this table "
                f"has too few: {varying} with more than one value. {_USE_ALTMANN}"
            )
        found, n_trees = grow(np.empty(0, np.intp), 1 + asked.n_permutations)
    chances = p_values.altmann(found[0], found[1:], kinds)
    return ImportanceTable(names, found[0].copy(), chances, "altmann", n_trees)
