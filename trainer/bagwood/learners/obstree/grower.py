"""Grows one OBSTree on a sample."""

from dataclasses import dataclass

import numpy as np

from bagwood.kernels.rng import derive_seed
from bagwood.learners.contract import Sample, TrainingSet
from bagwood.learners.obstree.chain import ChainBuilder, SearchEffort
from bagwood.learners.obstree.features import binarise
from bagwood.learners.obstree.learner import ObsTree
from bagwood.learners.obstree.rules import Rule, store
from bagwood.trees import Tree


@dataclass(frozen=True)
class ObsTreeGrower:
    """Grows OBSTrees on samples of one training set. It is a `Grower`."""

    settings: ObsTree
    data: TrainingSet

    def grow(self, sample: Sample, seed: np.uint64) -> Tree:
        settings = self.settings
        cuts_seed = derive_seed(int(seed)) if settings.random_cuts else None
        features, packed = binarise(self.data.dense_table, sample, settings.threshold, cuts_seed)
        y = self.data.y[sample.rows].astype(np.int32)
        weights = sample.counts * (1.0 if sample.weights is None else sample.weights)
        mean_draw = weights.sum() / sample.counts.sum()
        builder = ChainBuilder(packed, y, weights / mean_draw, settings.completeness, seed)
        effort = SearchEffort(
            settings.starts, settings.steps, settings.max_terms, settings.max_branches
        )
        chain = builder.select(effort, settings.xval)
        found = []
        all_terms = [*(sorted(terms.tolist()) for terms in chain), []]
        for terms, leaf in zip(all_terms, builder.leaves(chain, np.arange(len(y))), strict=True):
            by_class = np.bincount(y[leaf], weights[leaf], self.data.task.n_classes).astype(float)
            present = tuple(features[term >> 1] for term in terms if term & 1)
            absent = tuple(features[term >> 1] for term in terms if not term & 1)
            rows = int(sample.counts[leaf].sum())
            found.append(Rule(present, absent, int(by_class.argmax()), rows, by_class))
        return store(found)
