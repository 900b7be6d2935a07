"""The unpruned binary tree of bagging and random forests, with scikit-learn's settings."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from bagwood.errors import BagwoodError
from bagwood.kernels.encode.gather import table_to_grow_on
from bagwood.kernels.grow import workspace
from bagwood.kernels.grow.builder import grow_tree
from bagwood.kernels.grow.workspace import Output, Rows, Rules
from bagwood.kernels.simd.lanes import LANES
from bagwood.kernels.simd.span import frozen
from bagwood.learners.binary import BinaryRouter, binary_fields
from bagwood.learners.block import Tree, TreeBlock
from bagwood.learners.contract import Sample, TrainingSet, stored_gains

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


@dataclass(frozen=True)
class DeepTree:
    """Sizes count distinct rows, and a fraction is of the whole table, as in scikit-learn."""

    name: ClassVar[str] = "deep"
    regresses: ClassVar[bool] = True
    feature_field: ClassVar[str] = "feature"

    criterion: str = "gini"
    max_features: str | int | float | None = None
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1

    def __post_init__(self) -> None:
        if not isinstance(self.criterion, str) or self.criterion not in _CRITERIA:
            self._refuse("criterion", f"one of {', '.join(_CRITERIA)}")
        if self.max_features not in (None, "sqrt", "log2"):
            self._check("max_features", 1, "sqrt, log2, a whole number from 1 or a fraction")
        if self.max_depth is not None:
            self._check("max_depth", 1, "a whole number from 1", fractions=False)
        self._check("min_samples_split", 2, "a whole number from 2 or a fraction")
        self._check("min_samples_leaf", 1, "a whole number from 1 or a fraction below 1")
        if self.min_samples_leaf == 1 and isinstance(self.min_samples_leaf, float):
            self._refuse("min_samples_leaf", "a whole number from 1 or a fraction below 1")

    def _check(self, name: str, least: int, wanted: str, *, fractions: bool = True) -> None:
        """Also makes NumPy's numbers into Python's, which JSON can hold."""
        value: Any = getattr(self, name)
        if isinstance(value, Integral):
            if isinstance(value, bool) or int(value) < least:
                self._refuse(name, wanted)
            object.__setattr__(self, name, int(value))
        elif fractions and isinstance(value, Real) and 0 < float(value) <= 1:
            object.__setattr__(self, name, float(value))
        else:
            self._refuse(name, wanted)

    def _refuse(self, name: str, wanted: str) -> None:
        raise BagwoodError(f"{name} must be {wanted}, not {getattr(self, name)!r}.")

    def features_per_split(self, n_features: int) -> int:
        wanted = self.max_features
        if wanted is None:
            return n_features
        if isinstance(wanted, str):
            return max(
                math.isqrt(n_features) if wanted == "sqrt" else n_features.bit_length() - 1, 1
            )
        return (
            max(int(wanted * n_features), 1)
            if isinstance(wanted, float)
            else min(wanted, n_features)
        )

    def stops_before(self, usual: "DeepTree") -> bool:
        return (
            self.max_depth is not None
            or self.min_samples_leaf != usual.min_samples_leaf
            or isinstance(self.min_samples_split, float)
            or self.min_samples_split > usual.min_samples_split
        )

    def fields(self, n_classes: int) -> dict[str, str]:
        return binary_fields(n_classes)

    def tree_seconds(self, n_rows: int, n_features: int) -> float:
        depth = min(1.2 * n_rows.bit_length(), self.max_depth or math.inf)
        return 1e-4 + 1e-9 * n_rows * depth * (self.features_per_split(n_features) + 4)

    def tree_bytes(self, n_rows: int, n_features: int, n_classes: int) -> int:
        per_row = 80 if n_classes else 120  # A regression tree has a leaf for every row.
        histogram = 4 * workspace.TOP_BUCKETS * min(n_classes, n_rows)
        return per_row * n_rows + 24 * n_features + histogram + 2**20

    def grower(self, data: TrainingSet) -> "DeepGrower":
        if (self.criterion == "squared_error") != (data.n_classes == 0):
            task = "classification" if data.n_classes else "regression"
            wanted = "gini, entropy or log_loss" if data.n_classes else "squared_error"
            self._refuse("criterion", f"{wanted} for {task}")

        def rows(size: float) -> int:
            whole = size if isinstance(size, int) else math.ceil(size * data.table.codebook.n_rows)
            return min(whole, MAX_SAMPLE_ROWS + 1)

        min_leaf = rows(self.min_samples_leaf)
        rules = Rules(
            criterion=_CRITERIA[self.criterion],
            n_classes=int(data.n_classes),
            max_features=self.features_per_split(data.table.n_features),
            max_depth=min(self.max_depth or MAX_SAMPLE_ROWS, MAX_SAMPLE_ROWS),
            min_split=max(rows(self.min_samples_split), 2 * min_leaf),
            min_leaf=min_leaf,
        )
        return DeepGrower(data, rules)

    def router(self, block: TreeBlock) -> BinaryRouter:
        return BinaryRouter(block)


class DeepGrower:
    def __init__(self, data: TrainingSet, rules: Rules) -> None:
        self._rules, self._table = rules, table_to_grow_on(data.table)
        self._n_features = data.table.n_features
        self._n_levels = int(data.table.codebook.n_levels.max())
        self._labels = frozen(data.y if data.n_classes else (), np.int32)
        self._targets = _NO_REALS if data.n_classes else frozen(data.y, np.float64)
        if np.shape(data.y) != (data.table.n_rows,):
            raise ValueError(f"{data.table.n_rows} rows cannot have targets of {np.shape(data.y)}")
        if not (np.all(self._labels >= 0) and np.all(self._labels < data.n_classes)):
            raise ValueError(f"labels must be indices of {data.n_classes} classes")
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
