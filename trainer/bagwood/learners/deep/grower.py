"""Hands a sample to the kernel that grows a deep tree, and collects the tree."""

import math

import numpy as np

from bagwood.errors import BagwoodError
from bagwood.kernels.encode.gather import table_to_grow_on
from bagwood.kernels.grow import workspace
from bagwood.kernels.grow.builder import grow_tree
from bagwood.kernels.grow.workspace import Output, Rows, Rules
from bagwood.kernels.simd.lanes import LANES
from bagwood.kernels.simd.span import frozen
from bagwood.learners.contract import Sample, TrainingSet
from bagwood.learners.deep.learner import DeepTree
from bagwood.trees import Tree, stored_gains

MAX_SAMPLE_ROWS = 2**29

_CRITERIA = {
    "gini": workspace.GINI,
    "entropy": workspace.ENTROPY,
    "log_loss": workspace.ENTROPY,
    "squared_error": workspace.SQUARED_ERROR,
}
_LARGEST = 1e100  # A weight times a squared target stays finite.
_LEVELS_PER_ROW = 8  # A tree that lists more is grown again, with the room that it needs.
_NO_REALS = frozen(np.empty(0))


class DeepGrower:
    def __init__(self, learner: DeepTree, data: TrainingSet) -> None:
        def rows(size: float) -> int:
            whole = size if isinstance(size, int) else math.ceil(size * data.table.codebook.n_rows)
            return min(whole, MAX_SAMPLE_ROWS + 1)

        min_leaf = rows(learner.min_samples_leaf)
        rules = Rules(
            criterion=_CRITERIA[learner.criterion],
            n_classes=int(data.task.n_classes),
            max_features=learner.features_per_split(data.table.n_features),
            max_depth=min(learner.max_depth or MAX_SAMPLE_ROWS, MAX_SAMPLE_ROWS),
            min_split=max(rows(learner.min_samples_split), 2 * min_leaf),
            min_leaf=min_leaf,
        )
        self._rules, self._table = rules, table_to_grow_on(data.table)
        self._n_features = data.table.n_features
        self._n_levels = int(data.table.codebook.n_levels.max())
        self._labels = frozen(data.y if data.task.n_classes else (), np.int32)
        self._targets = _NO_REALS if data.task.n_classes else frozen(data.y, np.float64)
        if np.shape(data.y) != (data.table.n_rows,):
            raise ValueError(f"{data.table.n_rows} rows cannot have targets of {np.shape(data.y)}")
        if not (np.all(self._labels >= 0) and np.all(self._labels < data.task.n_classes)):
            raise ValueError(f"labels must be indices of {data.task.n_classes} classes")
        if not (np.abs(self._targets) < _LARGEST).all():
            raise BagwoodError(
                f"Targets must be numbers within ±{_LARGEST:g}; rescale or drop rows."
            )

    def grow(self, sample: Sample, seed: np.uint64) -> Tree:
        size, n_classes = len(sample.rows), self._rules.n_classes
        level_room = _LEVELS_PER_ROW * size if self._n_levels else 0
        while True:
            out = workspace.new_output(size, self._n_features, level_room)
            grow_tree(
                self._table,
                self._rules,
                size,
                self._labels,
                self._rows(sample),
                workspace.new_sums(size, n_classes),
                workspace.new_draws(self._n_features, seed),
                workspace.new_spare(size, n_classes, self._n_levels),
                out,
            )
            if out.filled[workspace.LEVELS] <= level_room:
                return _trimmed(out, n_classes)
            level_room = out.filled[workspace.LEVELS]

    def _rows(self, sample: Sample) -> Rows:
        size = len(sample.rows)
        if size > MAX_SAMPLE_ROWS:
            raise BagwoodError(f"A tree takes at most {MAX_SAMPLE_ROWS:,} rows; set max_samples.")
        # The kernel checks no index and divides by weights.
        if not size or sample.rows.max() >= self._table.n_rows or sample.counts.min() < 1:
            raise ValueError("a sample needs rows of the table, each drawn at least once")
        index, mass = np.zeros(size + LANES, np.uint32), np.zeros(size + LANES, np.uint32)
        index[:size] = sample.rows
        real_weights = _NO_REALS
        if sample.weights is not None and (sample.weights != 1).any():
            real_weights = frozen(sample.counts * sample.weights, np.float64)
            if not (real_weights.min() > 0 and real_weights.sum() < _LARGEST):
                raise BagwoodError(f"Weights must be positive and sum to under {_LARGEST:g}.")
        elif sample.counts.sum(dtype=np.uint64) > MAX_SAMPLE_ROWS:
            real_weights = frozen(sample.counts, np.float64)
        mass[:size] = np.arange(size) if len(real_weights) else sample.counts
        return Rows(index, mass, np.empty(size + LANES, np.uint32), real_weights, self._targets)


def _trimmed(out: Output, n_classes: int) -> Tree:
    splits, leaves, mixed, level_sets, levels, used = out.filled.tolist()
    return {
        "leaf_value": out.leaf_value[:leaves].astype(np.int32 if n_classes else np.float64),
        "leaf_weight": out.leaf_weight[:leaves].copy(),
        "mixed_leaf": out.mixed_leaf[:mixed].copy(),
        "mixed_class": out.mixed_class[:mixed].copy(),
        "mixed_share": out.mixed_share[:mixed].copy(),
        "used_feature": out.used_feature[:used].copy(),
        "used_gain": stored_gains(out.used_gain[:used]),
        "feature": out.feature[: splits + leaves].copy(),
        "threshold": out.threshold[:splits].copy(),
        "missing_left": out.missing_left[:splits].copy(),
        "level_count": out.level_count[:level_sets].copy(),
        "levels": out.levels[:levels].copy(),
    }
