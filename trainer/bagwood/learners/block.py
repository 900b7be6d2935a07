"""Several trees laid end to end: the unit that is stored, sent and predicted with."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Tree = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class TreeBlock:
    arrays: dict[str, NDArray[Any]]
    starts: dict[str, NDArray[np.int64]]
    """Tree `i` owns `arrays[name][starts[name][i] : starts[name][i + 1]]`."""

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> "TreeBlock":
        if len(trees) == 1:  # Every tree task does this, holding the GIL.
            return cls(trees[0], {name: np.array((0, len(a))) for name, a in trees[0].items()})
        return cls(
            {name: np.concatenate([tree[name] for tree in trees]) for name in trees[0]},
            {name: np.cumsum([0, *(len(tree[name]) for tree in trees)]) for name in trees[0]},
        )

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

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays.values())
