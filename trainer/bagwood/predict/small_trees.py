"""A quicker count of votes for many rows of few columns, such as the pixels of a scene."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.predict import row_sets
from bagwood.kernels.predict.row_sets import BATCH, BATCHES, LOW_RANKS, WORDS
from bagwood.kernels.simd.moves import aligned_zeros
from bagwood.kernels.simd.span import frozen
from bagwood.learners.binary import BinaryRouter
from bagwood.store.manifest import Manifest
from bagwood.tasks.base import Task
from bagwood.trees import Tree, TreeBlock

# Beyond these, it is quicker to follow each row down each tree.
_MOST_SPLITS_PER_TREE = 6000
_MOST_COLUMNS = 32
_LEAST_TREES_PER_COLUMN = 3
_MOST_CLASSES = 64
_MOST_SPLITS = 2**20
_SLAB_ROWS = BATCHES * BATCH


class SmallTrees:
    """Binary trees that split only on numbers, and each cast one whole vote for a class."""

    def __init__(self, trees: TreeBlock, n_columns: int, task: Task) -> None:
        arrays, self._task = trees.arrays, task
        nodes = frozen(arrays["feature"], np.int32)
        features = nodes[nodes >= 0]
        splits = np.zeros((len(features), row_sets.FIELDS), np.int16)
        roots, pending = np.empty(len(trees), np.int32), np.zeros(len(nodes) + 1, np.int32)
        classes = frozen(arrays["leaf_value"], np.int32)
        row_sets.link_splits(nodes, classes, splits.reshape(-1), roots, pending)
        self._most_nodes = int(np.diff(trees.starts["feature"]).max())
        self._first_tree = BinaryRouter(trees.first(1))
        thresholds, tables = [], [1]  # The first set stays empty.
        for column in range(n_columns):
            own = np.flatnonzero(features == column)
            distinct, ranks = np.unique(arrays["threshold"][own], return_inverse=True)
            gaps = tables[-1] + LOW_RANKS
            splits[own, row_sets.LOW] = tables[-1] + ranks % LOW_RANKS
            splits[own, row_sets.HIGH] = gaps + 1 + ranks // LOW_RANKS
            splits[own, row_sets.GAPS] = np.where(arrays["missing_left"][own], gaps, 0)
            thresholds.append(distinct)
            tables.append(gaps + 3 + len(distinct) // LOW_RANKS)
        self._forest = row_sets.SetForest(
            splits.reshape(-1),
            np.array(trees.starts["threshold"], np.int64),
            roots,
            np.concatenate(thresholds),
            np.cumsum([0, *map(len, thresholds)]),
            np.array(tables),
        )

    @classmethod
    def of(
        cls, manifest: Manifest, n_trees: int, blocks: Iterable[TreeBlock]
    ) -> "SmallTrees | None":
        """None if the trees are of another kind, or would be no quicker this way."""
        n_columns, n_classes = manifest.n_features, manifest.schema.n_classes
        if not (
            manifest.schema.task == "classification"
            and not manifest.schema.targets
            and not manifest.task.adds_scores
            and manifest.settings.image is None
            and "missing_left" in manifest.layout.fields
            and n_columns <= min(_MOST_COLUMNS, n_trees // _LEAST_TREES_PER_COLUMN)
            and n_classes <= _MOST_CLASSES
        ):
            return None
        trees, room = list[Tree](), _MOST_SPLITS
        for block in blocks:
            n_splits = np.diff(block.starts["threshold"])
            room -= n_splits.sum()
            if (
                room < 0
                or n_splits.max() > _MOST_SPLITS_PER_TREE
                or len(block.arrays["level_count"])
                or (manifest.task.soft and len(block.arrays["mixed_leaf"]))
            ):
                return None
            manifest.settings.learner.router(block)  # It refuses nodes that are not whole trees.
            trees += block
        return cls(TreeBlock.of(trees), n_columns, manifest.task)

    def tally(self, X: NDArray[Any], threads: int) -> Any:
        """The same tally as sending each row down each tree gives."""
        whole = self._task.tally(len(X))
        with ThreadPoolExecutor(threads) as pool:
            each: Any = pool.map if threads > 1 else map
            list(each(self._count, *(np.array_split(rows, threads) for rows in (X, whole.totals))))
        if self._task.soft:
            whole.voters[:] = len(self._forest.roots)
        return whole

    def _count(self, X: NDArray[Any], totals: NDArray[Any]) -> None:
        n_digits, n_classes = len(self._forest.roots).bit_length(), self._task.n_classes
        nodes, classes = self._most_nodes, WORDS * n_classes
        by_batch = BATCHES * WORDS * self._forest.first_sets[-1], BATCHES * classes * n_digits
        sizes = BATCH, nodes, WORDS * nodes, nodes, nodes, classes, *by_batch
        scratch = row_sets.Scratch(*aligned_zeros(*sizes))
        # Rows that one tree puts near each other reach few splits of the others too.
        leaves = self._first_tree.leaves(X)[0]
        order = np.argsort(leaves.astype(np.uint16), kind="stable")
        for first in range(0, len(X), _SLAB_ROWS):
            rows = order[first : first + _SLAB_ROWS]
            columns = np.zeros((X.shape[1], len(rows) + -len(rows) % BATCH))
            columns[:, : len(rows)] = X.take(rows, axis=0).T
            counts = np.empty((n_classes, columns.shape[1]), np.int32)
            row_sets.count_votes(self._forest, columns, scratch, counts)
            totals[rows] = counts[:, : len(rows)].T
