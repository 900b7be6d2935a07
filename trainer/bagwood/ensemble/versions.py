"""Versions of the growing algorithm, so that a run is never extended with other kinds of trees.

A run records the earliest version that grows its very trees. A change to the algorithm therefore
shuts out only the runs that it affects. docs/background/store.md lists the versions.
"""

from typing import NamedTuple, Self

from bagwood.ensemble.sampling import Sampler
from bagwood.ensemble.settings import Settings
from bagwood.kernels.encode.encoded import Codebook
from bagwood.learners.auto.learner import AutoTrees
from bagwood.learners.base import Learner
from bagwood.learners.deep.learner import DeepTree, as_rows


class TableTraits(NamedTuple):
    """What the version depends on, in the table that the trees are grown on."""

    quantised: bool = False
    """Whether some column has more distinct values than codes."""
    has_missing: bool = False
    """Whether an ordered column has gaps. In any other, they are one more level."""
    has_levels: bool = False

    @classmethod
    def of(cls, book: Codebook) -> Self:
        has_missing = book.has_missing & (book.n_levels == 0)
        return cls(*(bool(per.any()) for per in (book.quantised, has_missing, book.n_levels)))


def algorithm_version(settings: Settings, sampler: Sampler, table: TableTraits, n_rows: int) -> int:
    if version := _version_of_splits(settings.learner, table, n_rows):
        return version
    weighted = sampler.bootstraps_weights or settings.sampling.class_weight == "balanced_subsample"
    return 2 if weighted or table.quantised or settings.permutation_importance else 1


def _version_of_splits(learner: Learner, table: TableTraits, n_rows: int) -> int | None:
    """None if gaps and categories are split as they were in the first version."""
    if isinstance(learner, DeepTree) and learner.splitter == "best":
        if table.has_missing and learner.has_only_row_limit:
            return 4 if as_rows(learner.min_samples_leaf, n_rows) > 1 else 3
        return 3 if table.has_levels else None
    return 3 if isinstance(learner, AutoTrees) and (table.has_levels or table.has_missing) else None
