"""What a learner grows its trees from, and the two objects that it makes to do its work.

Raw rows `X` are a two-dimensional array of any real dtype, or `SparseRows`. NaN is a missing value,
and a category is the index of its level.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.encode.encoded import Encoded
from bagwood.kernels.sparse.encoded import SparseEncoded
from bagwood.sparse import Rows
from bagwood.tasks.base import Task
from bagwood.trees import Tree, TreeBlock

Table = Encoded | SparseEncoded

BLOCK_ROWS = 2**17
"""Small trees are grown together, from about this many rows in all."""


@dataclass(frozen=True)
class TrainingSet:
    table: Table
    """It is sparse only for a learner that `takes_sparse`."""
    y: NDArray[Any]
    """Class indices as int32, or float64 targets."""
    task: Task

    @property
    def dense_table(self) -> Encoded:
        """The table of a learner that takes no sparse one."""
        assert isinstance(self.table, Encoded)
        return self.table


@dataclass(frozen=True)
class Sample:
    """The rows that one tree learns from."""

    rows: NDArray[np.uint32]
    """Distinct and ascending."""
    counts: NDArray[np.uint32]
    """How often each was drawn; at least 1."""
    weights: NDArray[np.float64] | None = None
    """The positive weight of one draw of each; None for all ones."""


class Grower(Protocol):
    def grow(self, sample: Sample, seed: np.uint64) -> Tree:
        """Depends only on the codebook, the seed and the sampled rows' contents and order.

        Several threads call this at once, so the work is done without the GIL.
        """


def grow_block(grower: Grower, samples: Sequence[Sample], seeds: Sequence[np.uint64]) -> TreeBlock:
    """Grows a tree on each sample. A grower may have a quicker way, in a method of this name."""
    if quicker := getattr(grower, "grow_block", None):
        return quicker(samples, seeds)
    return TreeBlock.of(list(map(grower.grow, samples, seeds)))


class Router(Protocol):
    """Sends rows down trees. A leaf's number is its place in the block's `leaf_value`."""

    def leaves(self, X: Rows) -> NDArray[np.uint32]:
        """(tree, row)."""

    def training_leaves(self, table: Table, rows: NDArray[np.uint32]) -> NDArray[np.uint32]:
        """(tree, row): what `leaves` gives for the raw values of those encoded rows."""
