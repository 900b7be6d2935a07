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
from bagwood.kernels.predict.routes import StoredNodes, link
from bagwood.kernels.predict.traverse import new_batch, route_few, route_raw
from bagwood.kernels.predict.traverse_codes import new_lists, route_codes
from bagwood.kernels.simd.span import frozen
from bagwood.kernels.sparse.encoded import SparseEncoded
from bagwood.kernels.sparse.traverse import ZeroPaths, route_sparse, zero_paths
from bagwood.learners.contract import Table
from bagwood.sparse import Rows, SparseRows
from bagwood.trees import TreeBlock, common_fields

_BATCH_BYTES = 2**18
_MIN_BATCH, _MAX_BATCH, _MAX_BATCH_OF_LARGE_TREES = 128, 256, 1024
_LARGE_TREE_NODES = 2**12
"""Such a tree's nodes miss the cache, so it pays to have more rows share each one."""
_FEW_ROWS = 6
_LEAST_ROUNDED, _ROUNDED_PER_TREE = 128, 16
"""Rounding a row to float32 pays if it has many columns, and the trees read a good part of them."""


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
        stored = StoredNodes(
            frozen(block.starts["feature"], np.int64),
            frozen(arrays["feature"], np.int32),
            frozen(arrays["threshold"], np.float64),
            frozen(arrays["missing_left"], np.uint8),
            frozen(arrays["level_count"], np.int32),
            frozen(arrays["levels"], np.uint16),
        )
        n_leaves, self._n_columns = len(stored.threshold) + self._n_trees, 0
        if (
            len(stored.starts) == self._n_trees + 1
            and len(stored.missing_left) == len(stored.threshold)
            and len(arrays["leaf_weight"]) == n_leaves
            and len(arrays["leaf_value"]) == n_leaves * block.n_targets
        ):
            self.linked, self._n_columns = link(stored)
        if not self._n_columns:
            raise DamagedRunError("The stored nodes do not form whole trees; train the run again.")

    def leaves(self, X: Rows) -> NDArray[np.uint32]:
        if isinstance(X, SparseRows):
            self._check_width(X.shape[1])
            return route_sparse(self.linked, self._zero_paths, self._n_trees, X)
        X = np.asarray(X)
        self._check_width(X.shape[1])
        out = np.empty((self._n_trees, len(X)), np.uint32)
        if len(X) <= _FEW_ROWS:
            route_few(self.linked, X.astype(np.float64, order="C"), out)
            return out
        if not X.dtype.isnative or X.dtype.char not in "bBhHiIlLqQfd":
            X = X.astype(np.uint8 if X.dtype == bool else np.float64)
        large = len(self.linked.numbers) > _LARGE_TREE_NODES * self._n_trees
        most = min(_MAX_BATCH_OF_LARGE_TREES if large else _MAX_BATCH, 2**30 // X.shape[1] + 1)
        width = X.shape[1]
        rounds = X.dtype == float and _LEAST_ROUNDED <= width <= _ROUNDED_PER_TREE * self._n_trees
        batch = min(max(_BATCH_BYTES // (width * (4 if rounds else X.itemsize)), _MIN_BATCH), most)
        route_raw(self.linked, frozen(X), new_batch(batch, width * rounds), out)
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
