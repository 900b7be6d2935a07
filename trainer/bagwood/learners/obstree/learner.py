"""The optimal bit string tree: a chain of rules, each testing a set of binary features at once."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bagwood.errors import BagwoodError
from bagwood.kernels.rng import derive_seed
from bagwood.learners.block import Tree, TreeBlock
from bagwood.learners.contract import Sample, TrainingSet, common_fields
from bagwood.learners.obstree.chain import SEARCH_ROWS, ChainBuilder, Effort
from bagwood.learners.obstree.features import binarise, cuts_per_column
from bagwood.learners.obstree.rules import (
    OBSTREE_FIELDS,
    ChainRouter,
    Feature,
    Rule,
    matches,
    rules,
    store,
)
from bagwood.learners.setting_checks import settle_choice, settle_folds, settle_number, settle_whole

__all__ = ["Feature", "ObsTree", "Rule", "matches", "rules"]


@dataclass(frozen=True)
class ObsTree:
    name: ClassVar[str] = "obstree"
    regresses: ClassVar[bool] = False
    feature_field: ClassVar[str] = "term_column"

    threshold: float | None = None
    """A number is present when above this. None cuts pictures at mid-grey, others at quantiles."""
    completeness: float = 0.75
    """How much purity a leaf may give up to take more of its class; 0 for none."""
    starts: int = 40
    """Searches per branch."""
    steps: int = 10
    """Per search."""
    max_terms: int = 16
    """Per rule. The exhaustive steps take twice as long for each one more."""
    max_branches: int = 1000
    xval: int = 5
    """Folds that choose the depth; with 0 the chain ends where training error is least."""
    random_cuts: bool = False
    """With no `threshold`, moves each column's cuts at random, so that bagged trees differ more."""

    def __post_init__(self) -> None:
        if self.threshold is not None:
            settle_number(self, "threshold")
        settle_number(self, "completeness", 0)
        settle_whole(self, "starts", 1, 100_000)
        settle_whole(self, "steps", 1, 100_000)
        settle_whole(self, "max_terms", 1, 20)
        settle_whole(self, "max_branches", 1)
        settle_folds(self, "xval")
        settle_choice(self, "random_cuts", (False, True))

    @classmethod
    def for_bagging(cls, **settings: Any) -> "ObsTree":
        """Quick and varied trees: the vote mends what a long search or a cut chain would."""
        return cls(**{"starts": 3, "steps": 3, "xval": 0, "random_cuts": True, **settings})

    def stops_before(self, usual: "ObsTree") -> bool:
        return self.max_branches < usual.max_branches or self.xval > usual.xval

    def fields(self, n_classes: int) -> dict[str, str]:
        return common_fields(n_classes) | OBSTREE_FIELDS

    def tree_seconds(self, n_rows: int, n_features: int) -> float:
        branches = min(self.max_branches, n_rows / 50 + 1)
        cells = min(n_rows, SEARCH_ROWS) * min(
            n_features * cuts_per_column(n_features), 2 * n_features + 256
        )
        searches = self.starts * (1 + self.xval / 10) * (self.steps + 30)
        return branches * (2e-4 + 3e-12 * cells * searches)

    def tree_bytes(self, n_rows: int, n_features: int, n_classes: int) -> int:
        row_bytes = n_features * (cuts_per_column(n_features) + 1) // 8 + 8
        searched = 3 * min(n_rows, SEARCH_ROWS) * (row_bytes + n_classes // 8)
        return n_rows * (row_bytes + 100) + searched + 4000 * row_bytes + 2 ** (self.max_terms + 4)

    def grower(self, data: TrainingSet) -> "ObsTreeGrower":
        if not data.n_classes:
            raise BagwoodError("OBSTree only classifies; use bagging or a forest for regression.")
        return ObsTreeGrower(self, data)

    def router(self, block: TreeBlock) -> ChainRouter:
        return ChainRouter(block)


@dataclass(frozen=True)
class ObsTreeGrower:
    settings: ObsTree
    data: TrainingSet

    def grow(self, sample: Sample, seed: np.uint64) -> Tree:
        settings = self.settings
        cuts_seed = derive_seed(int(seed)) if settings.random_cuts else None
        features, packed = binarise(self.data.table, sample, settings.threshold, cuts_seed)
        y = self.data.y[sample.rows].astype(np.int32)
        weights = sample.counts * (1.0 if sample.weights is None else sample.weights)
        mean_draw = weights.sum() / sample.counts.sum()
        builder = ChainBuilder(packed, y, weights / mean_draw, settings.completeness, seed)
        effort = Effort(settings.starts, settings.steps, settings.max_terms, settings.max_branches)
        chain = builder.select(effort, settings.xval)
        found = []
        all_terms = [*(sorted(terms.tolist()) for terms in chain), []]
        for terms, leaf in zip(all_terms, builder.leaves(chain, np.arange(len(y))), strict=True):
            by_class = np.bincount(y[leaf], weights[leaf], self.data.n_classes).astype(float)
            present = tuple(features[term >> 1] for term in terms if term & 1)
            absent = tuple(features[term >> 1] for term in terms if not term & 1)
            rows = int(sample.counts[leaf].sum())
            found.append(Rule(present, absent, int(by_class.argmax()), rows, by_class))
        return store(found)
