"""How the nodes of binary trees are linked, as arrays. Their stored form leaves that implicit."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Structure(NamedTuple):
    """The nodes of one tree, or of a block of trees, numbered in preorder.

    Node `i`'s subtree is the nodes from `i` to just before `ends[i]`. So a split's left child is
    `i + 1`, and its right child is `ends[i + 1]`.
    """

    is_split: NDArray[np.bool_]
    ends: NDArray[np.intp]

    @classmethod
    def of(cls, features: NDArray[np.int32]) -> "Structure":
        """`features` is the stored array `feature`."""
        is_split, nodes = features >= 0, np.arange(len(features) + 1)
        # A split leaves one more subtree to be read, and a leaf one fewer. A subtree therefore
        # ends where that count is first below what it was at the subtree's root.
        unread = np.append(0, np.cumsum(np.where(is_split, 1, -1)))
        keys = unread * len(nodes) + nodes
        order = np.argsort(keys)
        return cls(is_split, order[np.searchsorted(keys[order], keys[:-1] - len(nodes))])

    @property
    def splits(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.is_split)

    @property
    def leaves(self) -> NDArray[np.intp]:
        return np.flatnonzero(~self.is_split)

    @property
    def children(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The left and the right child of each split."""
        left = self.splits + 1
        return left, self.ends[left]

    @property
    def parents(self) -> NDArray[np.intp]:
        """-1 for a root."""
        parents = np.full(len(self.ends), -1)
        for children in self.children:
            parents[children] = self.splits
        return parents

    @property
    def depths(self) -> NDArray[np.intp]:
        """The number of splits above each node."""
        return np.arange(len(self.ends)) - np.bincount(self.ends).cumsum()[:-1]

    def over_leaves(self, combine: np.ufunc, per_leaf: NDArray[Any]) -> NDArray[Any]:
        """For each node, the sum or the maximum, say, of the values of the leaves below it."""
        leaves_before = np.append(0, np.cumsum(~self.is_split))
        bounds = np.column_stack([leaves_before[:-1], leaves_before[self.ends]]).ravel()
        padded = np.concatenate([per_leaf, per_leaf[:1]])  # A bound must be a valid index.
        return combine.reduceat(padded, bounds)[::2]
