"""Trees as arrays, and blocks of trees, which are what is stored, sent and predicted with.

A tree is a dict of one-dimensional arrays. `common_fields` say what each leaf answers, and the
learner's own fields say which leaf a row reaches.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Tree = dict[str, NDArray[Any]]


def common_fields(leaf_dtype: str) -> dict[str, str]:
    """The name and dtype of the arrays that every learner's trees have."""
    return {
        # Per leaf, and within that per target: the heaviest class (the first in a tie) or the mean.
        "leaf_value": leaf_dtype,
        # Per leaf: its rows' weight.
        "leaf_weight": "float32",
        # Per class present in a leaf that is not pure, in order of leaf and class. The leaf is
        # given as its place in `leaf_value`.
        "mixed_leaf": "int32",
        "mixed_class": "int32",
        "mixed_share": "float32",
        # Per feature that the tree uses, ascending: its total weighted fall in impurity.
        "used_feature": "int32",
        "used_gain": "float32",
    }


def stored_gains(gains: NDArray[np.float64]) -> NDArray[np.float32]:
    """Only a tree's shares of its gain matter, so gains that float32 cannot hold are rescaled."""
    largest = gains.max(initial=0)
    if largest and not 1e-30 < largest < 1e37:
        gains = gains / largest
    return gains.astype(np.float32)


@dataclass(frozen=True)
class TreeBlock:
    """Several trees, with their arrays laid end to end."""

    arrays: dict[str, NDArray[Any]]
    starts: dict[str, NDArray[np.int64]]
    """Tree `i` owns `arrays[name][starts[name][i] : starts[name][i + 1]]`."""

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> "TreeBlock":
        if len(trees) == 1:  # Every tree task does this, holding the GIL.
            starts = np.zeros((len(trees[0]), 2), np.int64)
            starts[:, 1] = list(map(len, trees[0].values()))
            return cls(trees[0], dict(zip(trees[0], starts, strict=True)))
        return cls(
            {name: np.concatenate([tree[name] for tree in trees]) for name in trees[0]},
            {name: np.cumsum([0, *(len(tree[name]) for tree in trees)]) for name in trees[0]},
        )

    @classmethod
    def joined(cls, blocks: Sequence["TreeBlock"]) -> "TreeBlock":
        if len(blocks) == 1:
            return blocks[0]
        names = list(blocks[0].arrays)
        starts = np.concatenate([block.starts[name] for name in names for block in blocks])
        lengths = np.diff(starts.reshape(len(names), -1), prepend=0)
        later_zeros = np.cumsum([len(block) + 1 for block in blocks[:-1]])
        return cls(
            {name: np.concatenate([block.arrays[name] for block in blocks]) for name in names},
            dict(zip(names, np.delete(lengths, later_zeros, 1).cumsum(1), strict=True)),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Each small array slows a pickle, and a task of one tree need not send its `starts`."""
        if len(self) == 1:
            return TreeBlock.of, ([self.arrays],)
        return TreeBlock, (self.arrays, self.starts)

    def __len__(self) -> int:
        return len(self.starts["leaf_value"]) - 1

    def __getitem__(self, index: int) -> Tree:
        return {
            name: self.arrays[name][starts[index] : starts[index + 1]]
            for name, starts in self.starts.items()
        }

    def __iter__(self) -> Iterator[Tree]:
        return (self[index] for index in range(len(self)))

    def first(self, count: int) -> "TreeBlock":
        return TreeBlock(
            {name: self.arrays[name][: starts[count]] for name, starts in self.starts.items()},
            {name: starts[: count + 1] for name, starts in self.starts.items()},
        )

    def leaves_only(self) -> "TreeBlock":
        """Without the learner's own fields, which votes do not need."""
        names = common_fields(self.arrays["leaf_value"].dtype.name)
        return TreeBlock(*({n: part[n] for n in names} for part in (self.arrays, self.starts)))

    @property
    def first_leaves(self) -> NDArray[np.uint32]:
        """A column that holds, for each tree, the place of its first leaf in the block."""
        return self.starts["leaf_weight"][:-1, None].astype(np.uint32)

    @property
    def n_targets(self) -> int:
        return max(len(self.arrays["leaf_value"]) // max(len(self.arrays["leaf_weight"]), 1), 1)

    def of_target(self, target: int) -> "TreeBlock":
        """The same trees, with leaves that answer for only one of the targets."""
        is_own = self.arrays["mixed_leaf"] % self.n_targets == target
        return self._with_values_of(target, np.flatnonzero(is_own))

    def by_target(self) -> list["TreeBlock"]:
        """`of_target` for each target, in one pass."""
        owners = self.arrays["mixed_leaf"] % self.n_targets
        ends = np.bincount(owners, minlength=self.n_targets).cumsum()
        order = np.argsort(owners.astype(np.min_scalar_type(self.n_targets)), kind="stable")
        return [self._with_values_of(*each) for each in enumerate(np.split(order, ends[:-1]))]

    def _with_values_of(self, target: int, mixed: NDArray[np.intp]) -> "TreeBlock":
        """`mixed` lists the target's own entries in the arrays of mixed leaves."""
        if (n_targets := self.n_targets) == 1:
            return self
        arrays, starts = dict(self.arrays), dict(self.starts)
        arrays["leaf_value"] = arrays["leaf_value"][target::n_targets].copy()
        starts["leaf_value"] = starts["leaf_weight"]
        for name in ("mixed_leaf", "mixed_class", "mixed_share"):
            arrays[name], starts[name] = arrays[name][mixed], mixed.searchsorted(starts[name])
        arrays["mixed_leaf"] //= n_targets
        return TreeBlock(arrays, starts)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays.values())
