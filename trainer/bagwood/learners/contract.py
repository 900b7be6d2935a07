"""What the ensemble, the store and the engine ask of a learner.

A tree is a dict of one-dimensional arrays. Every learner's trees have `common_fields`, which say
what each leaf answers; the learner's own fields say which leaf a row reaches.

Raw rows `X` are a two-dimensional array of any real dtype. NaN is a missing value, and a category
is the index of its level.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from bagwood.learners.block import Tree, TreeBlock

if TYPE_CHECKING:
    from bagwood.kernels.encode.encoded import Encoded


def common_fields(n_classes: int) -> dict[str, str]:
    return {
        # Per leaf: its heaviest class (the first, in a tie) or its mean, and its rows' weight.
        "leaf_value": "int32" if n_classes else "float64",
        "leaf_weight": "float32",
        # Per class present in a leaf that is not pure, in order of leaf and class.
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
class TrainingSet:
    table: "Encoded"
    y: NDArray[Any]
    """Class indices as int32, or float64 targets."""
    n_classes: int
    """0 for regression."""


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


class Router(Protocol):
    """Sends rows down trees. A leaf's number is its place in the block's `leaf_value`."""

    def leaves(self, X: NDArray[Any]) -> NDArray[np.uint32]:
        """(tree, row)."""

    def training_leaves(self, table: "Encoded", rows: NDArray[np.uint32]) -> NDArray[np.uint32]:
        """(tree, row): what `leaves` gives for the raw values of those encoded rows."""


class Learner(Protocol):
    """A frozen dataclass of settings, each a JSON scalar, checked when it is made."""

    name: ClassVar[str]
    regresses: ClassVar[bool]
    feature_field: ClassVar[str]
    """The array of a tree that names the columns which its router reads."""
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def stops_before(self, usual: Any) -> bool:
        """Whether some setting ends its trees sooner than those of the `usual` learner."""

    def fields(self, n_classes: int) -> dict[str, str]:
        """Name and dtype of every array of a tree, the common ones included."""

    def tree_seconds(self, n_rows: int, n_features: int) -> float:
        """A rough guess of one tree's time from `n_rows` draws, which sizes the stored blocks."""

    def tree_bytes(self, n_rows: int, n_features: int, n_classes: int) -> int:
        """Roughly the most memory that growing one tree needs, beside the encoded table."""

    def grower(self, data: TrainingSet) -> Grower:
        """Does the work that all trees share."""

    def router(self, block: TreeBlock) -> Router: ...
