"""Hands samples to the kernel that grows deep trees, and collects the trees."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
from pkgutil import resolve_name
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bagwood.errors import BagwoodError
from bagwood.kernels.encode.gather import table_to_grow_on
from bagwood.kernels.grow import criteria
from bagwood.kernels.grow.builder import Series, StopLimits, builder
from bagwood.kernels.grow.criteria.several import ForEachTarget
from bagwood.kernels.grow.criterion import Criterion
from bagwood.kernels.grow.monotonic import constrained
from bagwood.kernels.grow.node import LARGEST, SampleRows, copy_rows, new_sample
from bagwood.kernels.grow.pruning import SplitLog, new_log
from bagwood.kernels.grow.random_splitter import RandomSplitter
from bagwood.kernels.grow.splitter import SplitLimits, Splitter
from bagwood.kernels.grow.tree import LEVELS, N_COUNTS, USED, TreeArrays, new_tree
from bagwood.kernels.simd.span import frozen
from bagwood.kernels.sparse.encoded import SparseEncoded
from bagwood.kernels.sparse.splitters import SPARSE_SPLITTERS
from bagwood.kernels.sparse.table import SharedTable
from bagwood.learners.contract import BLOCK_ROWS, Sample, TrainingSet
from bagwood.learners.deep.learner import DeepTree, as_rows
from bagwood.learners.deep.pruning import clipped, prune
from bagwood.trees import Tree, TreeBlock, stored_gains

MAX_SAMPLE_ROWS = 2**29

_SPLITTERS = {"best": Splitter, "random": RandomSplitter}
_AS_MUCH = 1 - 1e-6  # Gains have float32's precision.
_LEVELS_PER_ROW = 8  # A tree that lists more is grown again, with the room that it needs.


class _Memory(NamedTuple):
    """The arrays that one thread grows trees in."""

    room: int
    largest: int
    """The most rows in all the samples of a call, and in one of them."""
    y: Any
    """The targets that the criterion reads."""
    tree: TreeArrays
    rows: SampleRows
    splitter: Splitter
    criterion: Criterion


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
        values["has_only_row_limit"] = splitter is None and learner.has_only_row_limit
        self._learner, self._stop_limits = learner, _filled(StopLimits, values)
        self._split_limits = _filled(SplitLimits, values)
        self._is_plain = not (
            self._sparse or _is_pruned(learner) or learner.min_weight_fraction_leaf
        )
        """Whether a tree needs nothing of its own from Python, before or after it grows."""
        self._idle: list[_Memory] = []

    def with_targets(self, y: Any) -> Self:
        """A grower of other targets of the same kind, which shares this one's table."""
        other = copy.copy(self)
        other._y = self._criterion.checked_targets(y, self._n_classes)
        return other

    def grow(self, sample: Sample, seed: np.uint64) -> Tree:
        """Returns the tree for this sample and seed. Several threads may call this at once."""
        return self._grow(sample, [0, len(sample.rows)], [seed])[0]

    def grow_block(self, samples: Sequence[Sample], seeds: Sequence[np.uint64]) -> TreeBlock:
        """Returns what `grow` would for each, from one call of the kernel if that is possible."""
        sizes = [len(each.rows) for each in samples]
        if (
            len(samples) > 1
            and self._is_plain
            and min(sizes)
            and sum(sizes) <= BLOCK_ROWS
            and all(each.weights is None for each in samples)
            and (joined := _joined(samples)).counts.sum() <= MAX_SAMPLE_ROWS
        ):
            fields, totals = self._grow(joined, [0, *accumulate(sizes)], seeds)
            return TreeBlock(fields, _field_lengths(totals.T.copy(), self._y[0].size))
        return TreeBlock.of(list(map(self.grow, samples, seeds)))

    def _grow(
        self, samples: Sample, starts: list[int], seeds: Sequence[np.uint64]
    ) -> tuple[Tree, NDArray[np.int64]]:
        """Returns the trees' fields, and `Series.totals`. Only plain trees may be several."""
        learner, size = self._learner, len(samples.rows)
        if size > MAX_SAMPLE_ROWS:
            raise BagwoodError(f"A tree takes at most {MAX_SAMPLE_ROWS:,} rows; set max_samples.")
        memory = self._memory_for(size, max(end - start for start, end in pairwise(starts)))
        trees, criterion = memory.tree, memory.criterion
        directions = _directions(learner, len(self._table.facts))
        totals = np.zeros((len(starts), N_COUNTS), np.int64)
        series = Series(np.array(seeds, np.uint64), np.array(starts, np.int64), totals)
        while True:
            rows, weight = _loaded(samples, memory.rows, self._table.n_rows)
            splitter, limits = memory.splitter, self._stop_limits
            if self._sparse:
                splitter = splitter._replace(table=self._sparse.for_tree(criterion, size))
            if min_leaf := learner.min_weight_fraction_leaf * weight:
                split_limits = self._split_limits._replace(min_leaf_weight=min_leaf)
                splitter = splitter._replace(limits=split_limits)
                limits = limits._replace(min_split_weight=2 * min_leaf)
            log, bounded = _log(learner, size, weight), None
            if directions is not None:
                bounded = constrained(criterion, directions, splitter.tried, size)
            grow_trees = builder(self._splitter)
            grow_trees(trees, series, rows, splitter, bounded or criterion, limits, log, directions)
            if totals[-1, LEVELS] <= len(trees.levels):
                break
            trees = trees._replace(levels=np.empty(totals[-1, LEVELS], trees.levels.dtype))
        if log is not None:
            leaf_starts = prune(trees, rows, criterion, log, learner.ccp_alpha * weight)
            totals[-1] = trees.filled
        fields = _stored_fields(trees, totals, self._y[0].size)
        if size <= BLOCK_ROWS:
            self._idle.append(memory)
        return clipped(fields, bounded, leaf_starts) if bounded else fields, totals

    def _memory_for(self, size: int, largest: int) -> _Memory:
        """That of an earlier call, if it is large enough.

        For a small table, allocating takes a good part of a tree's time, and holds the GIL.
        """
        table, y = self._table, self._y
        with suppress(IndexError):
            if size <= (memory := self._idle.pop()).room and largest <= memory.largest:
                if memory.y is not y:
                    criterion = self._criterion.for_sample(y, self._n_classes, memory.largest)
                    memory = memory._replace(y=y, criterion=criterion)
                return memory
        room, largest = (n + n // 8 if size <= BLOCK_ROWS else n for n in (size, largest))
        splitter = self._splitter.for_sample(table, self._split_limits, largest)
        return _Memory(
            room,
            largest,
            y,
            new_tree(room, len(table.facts), _LEVELS_PER_ROW * room * bool(table.most_levels), y),
            new_sample(room),
            splitter._replace(room=self._new_room(largest)),
            self._criterion.for_sample(y, self._n_classes, largest),
        )


def _directions(learner: DeepTree, n_features: int) -> NDArray[np.int32] | None:
    if learner.monotonic_cst is None:
        return None
    if not isinstance(learner.monotonic_cst, tuple) or len(learner.monotonic_cst) != n_features:
        raise ValueError(f"monotonic_cst must list a direction for each of {n_features} features")
    return np.array(learner.monotonic_cst, np.int32)


def _is_pruned(learner: DeepTree) -> bool:
    """Whether a tree may be pruned or clipped."""
    by_gain = learner.min_impurity_decrease or learner.max_leaf_nodes or learner.ccp_alpha
    return bool(by_gain) or learner.monotonic_cst is not None


def _log(learner: DeepTree, size: int, weight: float) -> SplitLog | None:
    if not _is_pruned(learner):
        return None
    least_gain = learner.min_impurity_decrease * weight * _AS_MUCH
    return new_log(size, least_gain, min(learner.max_leaf_nodes or size, size) - 1)


def _parameter_values(learner: DeepTree, data: TrainingSet) -> dict[str, Any]:
    """The learner's parameters, with shares, words and None turned into counts."""

    def rows(size: float) -> int:
        return min(as_rows(size, data.table.codebook.n_rows), MAX_SAMPLE_ROWS + 1)

    min_leaf = rows(learner.min_samples_leaf)
    return vars(learner) | {
        "max_features": learner.features_per_split(data.table.n_features),
        "max_depth": rows(learner.max_depth or MAX_SAMPLE_ROWS),
        "min_samples_split": max(rows(learner.min_samples_split), 2 * min_leaf),
        "min_samples_leaf": min_leaf,
        "is_monotonic": learner.monotonic_cst is not None,
        "min_leaf_weight": 0.0,  # These two are set for each sample.
        "min_split_weight": 0.0,
    }


def _filled(limits: Any, values: dict[str, Any]) -> Any:
    """Makes a named tuple from the values of its fields' names, each cast to its annotation."""
    return limits(*(kind(values[name]) for name, kind in limits.__annotations__.items()))


def _joined(samples: Sequence[Sample]) -> Sample:
    """NumPy would let go of the GIL, and wait to get it back, for each array that it copied."""
    rows = b"".join(np.ascontiguousarray(each.rows, np.uint32).data for each in samples)
    counts = b"".join(np.ascontiguousarray(each.counts, np.uint32).data for each in samples)
    return Sample(np.frombuffer(rows, np.uint32), np.frombuffer(counts, np.uint32))


def _loaded(sample: Sample, rows: SampleRows, n_rows: int) -> tuple[SampleRows, float]:
    """Copies the sample into `rows`, since growing reorders it. Returns them and their weight.

    It checks the sample, because the kernel checks no index and divides by weights.
    """
    size = len(sample.rows)
    ids, counts = frozen(sample.rows, np.uint32), frozen(sample.counts, np.uint32).reshape(size)
    highest_id, least_count, n_draws = copy_rows(ids, counts, rows.ids, rows.counts)
    if not size or highest_id >= n_rows or least_count < 1:
        raise ValueError("a sample needs rows of the table, each drawn at least once")
    if sample.weights is not None and (sample.weights != 1).any():
        real_weights = np.asarray(counts * sample.weights, float)
    elif n_draws > MAX_SAMPLE_ROWS:
        real_weights = counts.astype(float)
    else:
        return rows._replace(size=size), float(n_draws)
    weight = float(real_weights.cumsum()[-1])  # In order, as the kernel adds. `sum` rounds by CPU.
    if not (real_weights.min() > 0 and weight < LARGEST):
        raise BagwoodError(f"Weights must be positive and sum to under {LARGEST:g}.")
    rows.counts[:size] = np.arange(size, dtype=np.uint32)
    return rows._replace(size=size, real_weights=real_weights), weight


def _field_lengths(counts: Any, n_targets: int) -> dict[str, Any]:
    """The length of each stored field, given the counts of splits, leaves and so on."""
    splits, leaves, mixed, level_sets, levels, used, _ = counts
    return {
        "leaf_value": leaves * n_targets,
        "leaf_weight": leaves,
        "mixed_leaf": mixed,
        "mixed_class": mixed,
        "mixed_share": mixed,
        "used_feature": used,
        "used_gain": used,
        "feature": splits + leaves,
        "threshold": splits,
        "missing_left": splits,
        "level_count": level_sets,
        "levels": levels,
    }


def _stored_fields(trees: TreeArrays, totals: NDArray[np.int64], n_targets: int) -> Tree:
    """Copies the parts that were filled."""
    lengths = _field_lengths(totals[-1].tolist(), n_targets)
    filled = {name: getattr(trees, name)[:length] for name, length in lengths.items()}
    gains = [stored_gains(trees.used_gain[a:b]) for a, b in pairwise(totals[:, USED].tolist())]
    filled["used_gain"] = np.concatenate(gains)
    # NumPy's own copy would let go of the GIL, and wait to get it back, for each of them.
    return {name: np.frombuffer(bytearray(part.data), part.dtype) for name, part in filled.items()}
