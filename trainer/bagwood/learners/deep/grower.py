"""Hands a sample to the kernel that grows a deep tree, and collects the tree."""

import copy
import math
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bagwood.errors import BagwoodError
from bagwood.kernels.encode.gather import table_to_grow_on
from bagwood.kernels.grow import criteria
from bagwood.kernels.grow.builder import StopLimits, builder
from bagwood.kernels.grow.criteria.several import ForEachTarget
from bagwood.kernels.grow.monotonic import constrained
from bagwood.kernels.grow.node import LARGEST, SampleRows, new_sample
from bagwood.kernels.grow.pruning import SplitLog, new_log
from bagwood.kernels.grow.random_splitter import RandomSplitter
from bagwood.kernels.grow.splitter import SplitLimits, Splitter
from bagwood.kernels.grow.tree import LEVELS, TreeArrays, new_tree
from bagwood.kernels.sparse.encoded import SparseEncoded
from bagwood.kernels.sparse.splitters import SPARSE_SPLITTERS
from bagwood.kernels.sparse.table import SharedTable
from bagwood.learners.contract import Sample, TrainingSet
from bagwood.learners.deep.learner import DeepTree
from bagwood.learners.deep.pruning import clipped, prune
from bagwood.trees import Tree, stored_gains

MAX_SAMPLE_ROWS = 2**29

_SPLITTERS = {"best": Splitter, "random": RandomSplitter}
_AS_MUCH = 1 - 1e-6  # Gains have float32's precision.
_LEVELS_PER_ROW = 8  # A tree that lists more is grown again, with the room that it needs.


class DeepGrower:
    """Grows deep trees on samples of one training set.

    Parameters
    ----------
    learner : DeepTree
        Its parameters choose the criterion, and fill `StopLimits` and `SplitLimits` by name.
    data : TrainingSet
    splitter : type, optional
        A subclass of `Splitter` that chooses cuts in its own way, in place of the learner's.
    """

    def __init__(
        self, learner: DeepTree, data: TrainingSet, splitter: type[Splitter] | None = None
    ) -> None:
        name, paths = learner.criterion, criteria.CRITERIA[data.task.family]
        if name not in paths:
            wanted = " or ".join(", ".join(paths).rsplit(", ", 1))
            raise BagwoodError(f"criterion must be {wanted} for {data.task.family}, not {name!r}.")
        if np.shape(data.y) != (data.table.n_rows, *data.task.row_shape("truth")):
            raise ValueError(f"{data.table.n_rows} rows cannot have targets of {np.shape(data.y)}")
        kind = resolve_name(f"{criteria.__name__}.{paths[name]}")
        self._criterion: Any = kind if data.task.n_targets == 1 else ForEachTarget(kind)
        self._splitter: Any = splitter or _SPLITTERS[learner.splitter]
        self._n_classes = max(task.n_classes for task in data.task.per_target)
        self._y = self._criterion.checked_targets(data.y, self._n_classes)
        self._sparse = None
        if isinstance(data.table, SparseEncoded):
            self._sparse = SharedTable(data.table)
            self._table = self._sparse.outline
            self._splitter = SPARSE_SPLITTERS.get(self._splitter, self._splitter)
        else:
            # Random cuts do so little with each code that a cache miss matters sooner.
            self._table = table_to_grow_on(data.table, 1 if learner.splitter == "random" else 4)
        self._new_room = self._splitter.room_maker(self._table)
        values = _parameter_values(learner, data)
        self._learner, self._stop_limits = learner, _filled(StopLimits, values)
        self._split_limits = _filled(SplitLimits, values)

    def with_targets(self, y: Any) -> Self:
        """A grower of other targets of the same kind, which shares this one's table."""
        other = copy.copy(self)
        other._y = self._criterion.checked_targets(y, self._n_classes)
        return other

    def grow(self, sample: Sample, seed: np.uint64) -> Tree:
        """Returns the tree for this sample and seed. Several threads may call this at once."""
        learner, table, size = self._learner, self._table, len(sample.rows)
        level_room = _LEVELS_PER_ROW * size if table.most_levels else 0
        directions = _directions(learner, len(table.facts))
        while True:
            rows = _sample_rows(sample, table.n_rows)
            weight = _total_weight(rows)
            min_leaf = learner.min_weight_fraction_leaf * weight
            split_limits = self._split_limits._replace(min_leaf_weight=min_leaf)
            stop_limits = self._stop_limits._replace(min_split_weight=2 * min_leaf)
            tree = new_tree(size, len(table.facts), level_room, self._y)
            splitter = self._splitter.for_sample(table, split_limits, size, seed)
            splitter = splitter._replace(room=self._new_room(size))
            criterion = self._criterion.for_sample(self._y, self._n_classes, size)
            if self._sparse:
                splitter = splitter._replace(table=self._sparse.for_tree(criterion, size))
            log, bounded = _log(learner, size, weight), None
            if directions is not None:
                bounded = constrained(criterion, directions, splitter.tried, size)
            grow_tree = builder(self._splitter)
            grow_tree(tree, rows, splitter, bounded or criterion, stop_limits, log, directions)
            if tree.filled[LEVELS] <= level_room:
                break
            level_room = tree.filled[LEVELS]
        if log is None:
            return _stored_fields(tree)
        starts = prune(tree, rows, criterion, log, learner.ccp_alpha * weight)
        return clipped(_stored_fields(tree), bounded, starts) if bounded else _stored_fields(tree)


def _directions(learner: DeepTree, n_features: int) -> NDArray[np.int32] | None:
    if learner.monotonic_cst is None:
        return None
    if not isinstance(learner.monotonic_cst, tuple) or len(learner.monotonic_cst) != n_features:
        raise ValueError(f"monotonic_cst must list a direction for each of {n_features} features")
    return np.array(learner.monotonic_cst, np.int32)


def _total_weight(rows: SampleRows) -> float:
    if len(rows.real_weights):  # In order, as the kernel adds them. `sum` rounds by processor.
        return float(np.cumsum(rows.real_weights)[-1])
    return float(rows.counts.sum())


def _log(learner: DeepTree, size: int, weight: float) -> SplitLog | None:
    """Only a tree that may be pruned or clipped needs one."""
    by_gain = learner.min_impurity_decrease or learner.max_leaf_nodes or learner.ccp_alpha
    if not by_gain and learner.monotonic_cst is None:
        return None
    least_gain = learner.min_impurity_decrease * weight * _AS_MUCH
    return new_log(size, least_gain, min(learner.max_leaf_nodes or size, size) - 1)


def _parameter_values(learner: DeepTree, data: TrainingSet) -> dict[str, Any]:
    """The learner's parameters, with shares, words and None turned into counts."""

    def rows(size: float) -> int:
        whole = size if isinstance(size, int) else math.ceil(size * data.table.codebook.n_rows)
        return min(whole, MAX_SAMPLE_ROWS + 1)

    min_leaf = rows(learner.min_samples_leaf)
    return vars(learner) | {
        "max_features": learner.features_per_split(data.table.n_features),
        "max_depth": rows(learner.max_depth or MAX_SAMPLE_ROWS),
        "min_samples_split": max(rows(learner.min_samples_split), 2 * min_leaf),
        "min_samples_leaf": min_leaf,
        "min_leaf_weight": 0.0,  # These two are set for each sample.
        "min_split_weight": 0.0,
    }


def _filled(limits: Any, values: dict[str, Any]) -> Any:
    """Makes a named tuple from the values of its fields' names, each cast to its annotation."""
    return limits(*(kind(values[name]) for name, kind in limits.__annotations__.items()))


def _sample_rows(sample: Sample, n_rows: int) -> SampleRows:
    """Checks the sample, because the kernel checks no index and divides by weights."""
    if len(sample.rows) > MAX_SAMPLE_ROWS:
        raise BagwoodError(f"A tree takes at most {MAX_SAMPLE_ROWS:,} rows; set max_samples.")
    if not len(sample.rows) or sample.rows.max() >= n_rows or sample.counts.min() < 1:
        raise ValueError("a sample needs rows of the table, each drawn at least once")
    real_weights: Any = None
    if sample.weights is not None and (sample.weights != 1).any():
        real_weights = sample.counts * sample.weights
        if not (real_weights.min() > 0 and real_weights.sum() < LARGEST):
            raise BagwoodError(f"Weights must be positive and sum to under {LARGEST:g}.")
    elif sample.counts.sum(dtype=np.uint64) > MAX_SAMPLE_ROWS:
        real_weights = sample.counts
    return new_sample(sample.rows, sample.counts, real_weights)


def _stored_fields(tree: TreeArrays) -> Tree:
    """Copies the parts that were filled, so that the spare room is freed."""
    splits, leaves, mixed, level_sets, levels, used = tree.filled.tolist()
    return {
        "leaf_value": tree.leaf_value[:leaves].flatten(),
        "leaf_weight": tree.leaf_weight[:leaves].copy(),
        "mixed_leaf": tree.mixed_leaf[:mixed].copy(),
        "mixed_class": tree.mixed_class[:mixed].copy(),
        "mixed_share": tree.mixed_share[:mixed].copy(),
        "used_feature": tree.used_feature[:used].copy(),
        "used_gain": stored_gains(tree.used_gain[:used]),
        "feature": tree.feature[: splits + leaves].copy(),
        "threshold": tree.threshold[:splits].copy(),
        "missing_left": tree.missing_left[:splits].copy(),
        "level_count": tree.level_count[:level_sets].copy(),
        "levels": tree.levels[:levels].copy(),
    }
