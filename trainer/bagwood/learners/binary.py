"""The stored form of a binary tree, which deep trees and CART share.

Nodes are in preorder (a split, its left subtree, its right subtree), so children need no storage.
Splits and leaves are each numbered in that order. Beside the common fields:

| Field | One per | Meaning |
|---|---|---|
| `feature` | node | The column that a split tests; -1 for a leaf |
| `threshold` | split | `x <= threshold` goes left. NaN marks a split on a category |
| `missing_left` | split | 1 if a missing value goes left, else 0 |
| `level_count` | category split | How many of `levels` are its own |
| `levels` | listed level | Ascending within a split |

A listed level goes the opposite way to a missing value. Every other value goes with it.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bagwood.errors import DamagedRunError
from bagwood.kernels.encode.gather import table_of
from bagwood.kernels.predict.routes import link_nodes, new_linked_trees
from bagwood.kernels.predict.traverse import new_batch, route_raw
from bagwood.kernels.predict.traverse_codes import new_lists, route_codes
from bagwood.kernels.simd.span import frozen
from bagwood.kernels.sparse.encoded import SparseEncoded
from bagwood.kernels.sparse.traverse import ZeroPaths, route_sparse, zero_paths
from bagwood.learners.contract import Table
from bagwood.sparse import Rows, SparseRows
from bagwood.trees import TreeBlock, common_fields

_BATCH_BYTES = 2**18
_MIN_BATCH, _MAX_BATCH = 128, 256


def binary_fields(leaf_dtype: str) -> dict[str, str]:
    """Returns the name and dtype of each array of a stored binary tree."""
    return {
        **common_fields(leaf_dtype),
        "feature": "int32",
        "threshold": "float64",
        "missing_left": "uint8",
        "level_count": "int32",
        "levels": "uint16",
    }


class BinaryRouter:
    """Finds the leaves that rows reach in a block of binary trees. It is a `Router`."""

    def __init__(self, block: TreeBlock) -> None:
        arrays, self._n_trees = block.arrays, len(block)
        features = frozen(arrays["feature"], np.int32)
        thresholds = frozen(arrays["threshold"], np.float64)
        starts = frozen(block.starts["feature"], np.int64)
        self._n_columns = int(features.max(initial=0)) + 1
        self.linked = new_linked_trees(
            self._n_trees + 2 * len(thresholds),
            frozen(arrays["missing_left"], np.uint8),
            _level_starts(thresholds, arrays["level_count"], len(arrays["levels"])),
            frozen(arrays["levels"], np.uint16),
        )
        pending = np.empty(len(thresholds) + 1, np.int32)
        if not (
            len(starts) == self._n_trees + 1
            and len(arrays["missing_left"]) == len(thresholds)
            and len(arrays["leaf_weight"]) == len(thresholds) + self._n_trees
            and len(arrays["leaf_value"]) == len(arrays["leaf_weight"]) * block.n_targets
            and link_nodes(features, starts, thresholds, self.linked, pending)
        ):
            raise DamagedRunError("The stored nodes do not form whole trees; train the run again.")

    def leaves(self, X: Rows) -> NDArray[np.uint32]:
        if isinstance(X, SparseRows):
            self._check_width(X.shape[1])
            return route_sparse(self.linked, self._zero_paths, self._n_trees, X)
        X = np.asarray(X)
        self._check_width(X.shape[1])
        if not X.dtype.isnative or X.dtype.char not in "bBhHiIlLqQfd":
            X = X.astype(np.uint8 if X.dtype == bool else np.float64)
        batch = min(max(_BATCH_BYTES // (X.shape[1] * X.itemsize), _MIN_BATCH), _MAX_BATCH)
        batch = min(batch, 2**30 // X.shape[1] + 1)
        out = np.empty((self._n_trees, len(X)), np.uint32)
        route_raw(self.linked, frozen(X), new_batch(batch), out)
        return out

    def training_leaves(self, table: Table, rows: NDArray[np.uint32]) -> NDArray[np.uint32]:
        self._check_width(table.n_features)
        rows = frozen(rows, np.uint32)
        if len(rows) and rows.max() >= table.n_rows:
            raise IndexError(f"row {rows.max()} is beyond a table of {table.n_rows}")
        if isinstance(table, SparseEncoded):
            return np.hstack([self.leaves(tile) for tile in table.decoded_tiles(rows)])
        out = np.empty((self._n_trees, len(rows)), np.uint32)
        stack = np.empty(2 * len(rows) + 2, np.uint32)
        route_codes(self.linked, table_of(table), rows, new_lists(len(rows)), stack, out)
        return out

    @cached_property
    def _zero_paths(self) -> ZeroPaths:
        return zero_paths(self.linked, self._n_columns)

    def _check_width(self, n_columns: int) -> None:
        if n_columns < self._n_columns:
            raise IndexError(f"the trees read {self._n_columns} columns, not {n_columns}")


def _level_starts(
    thresholds: NDArray[np.float64], counts: NDArray[np.int32], n_levels: int
) -> NDArray[np.int64]:
    on_category = np.flatnonzero(np.isnan(thresholds))
    if len(on_category) == len(counts) == 0:
        return np.empty(0, np.int64)
    if len(on_category) != len(counts) or counts.min() < 0 or counts.sum() != n_levels:
        raise DamagedRunError("The stored levels do not fit their splits; train the run again.")
    sizes = np.zeros(len(thresholds) + 1, np.int64)
    sizes[on_category + 1] = counts
    return np.cumsum(sizes)
