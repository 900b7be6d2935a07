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

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainer.errors import DamagedRunError
from trainer.kernels.encoded import Encoded
from trainer.kernels.span import frozen
from trainer.kernels.traverse import LINKS, Codes, Routes, link_nodes, route_codes, route_raw
from trainer.learners.block import TreeBlock
from trainer.learners.contract import common_fields
from trainer.learners.nodes import Node, from_nodes, to_nodes

__all__ = ["BinaryRouter", "Node", "binary_fields", "from_nodes", "to_nodes"]

_BATCH_BYTES = 2**18
_MIN_BATCH, _MAX_BATCH = 128, 2048


def binary_fields(n_classes: int) -> dict[str, str]:
    return {
        **common_fields(n_classes),
        "feature": "int32",
        "threshold": "float64",
        "missing_left": "uint8",
        "level_count": "int32",
        "levels": "uint16",
    }


class BinaryRouter:
    def __init__(self, block: TreeBlock) -> None:
        arrays = block.arrays
        features = frozen(arrays["feature"], np.int32)
        thresholds = frozen(arrays["threshold"], np.float64)
        node_starts = frozen(block.starts["feature"], np.int64)
        self._n_columns = int(features.max(initial=-1)) + 1
        self._routes = Routes(
            roots=np.empty(len(block), np.int32),
            links=np.empty((len(thresholds), LINKS), np.int32),
            thresholds=thresholds,
            level_starts=_level_starts(thresholds, arrays["level_count"], len(arrays["levels"])),
            levels=frozen(arrays["levels"], np.uint16),
        )
        missing_left = frozen(arrays["missing_left"], np.uint8)
        pending = np.empty(len(thresholds) + 2, np.int64)
        if not (
            len(node_starts) == len(block) + 1
            and 0 <= node_starts.min() <= node_starts.max() <= len(features)
            and len(missing_left) == len(thresholds) == len(arrays["leaf_value"]) - len(block)
            and link_nodes(features, node_starts, missing_left, self._routes, pending)
        ):
            raise DamagedRunError("The stored nodes do not form whole trees; train the run again.")

    def leaves(self, X: NDArray[Any]) -> NDArray[np.uint32]:
        X = np.asarray(X)
        self._check_width(X.shape[1])
        if not X.dtype.isnative or X.dtype.char not in "bBhHiIlLqQfd":
            X = X.astype(np.uint8 if X.dtype == bool else np.float64)
        n_rows, n_columns = X.shape
        cells, down, across = (X.T, 1, n_rows) if X.flags.f_contiguous else (X, n_columns, 1)
        batch = min(max(_BATCH_BYTES // max(n_columns * X.itemsize, 1), _MIN_BATCH), _MAX_BATCH)
        out = np.empty((len(self._routes.roots), n_rows), np.uint32)
        work = np.empty(2 * batch, np.int64)
        route_raw(self._routes, frozen(cells).reshape(-1), down, across, work, out)
        return out

    def training_leaves(self, table: Encoded, rows: NDArray[np.uint32]) -> NDArray[np.uint32]:
        self._check_width(table.n_features)
        rows, book = frozen(rows, np.uint32), table.codebook
        if len(rows) and rows.max() >= table.n_rows:
            raise IndexError(f"row {rows.max()} is beyond a table of {table.n_rows}")
        codes = Codes(
            frozen(table.narrow),
            frozen(table.wide),
            table.n_rows,
            *map(frozen, (book.is_wide, book.slots, book.decoded, book.starts)),
        )
        out = np.empty((len(self._routes.roots), len(rows)), np.uint32)
        route_codes(self._routes, codes, rows, np.empty(2 * _MAX_BATCH, np.int64), out)
        return out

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
