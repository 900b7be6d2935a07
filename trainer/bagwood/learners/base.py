"""What the engine and the store ask of a way to grow one tree.

A learner's module declares its parameters, and imports NumPy and its kernels only inside its
methods. The command can then list every learner's options without loading any of them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from bagwood.parameters import Allowed, CheckedParameters, declared, whole

if TYPE_CHECKING:
    from bagwood.learners.contract import Grower, Router, TrainingSet
    from bagwood.tasks.base import Task
    from bagwood.trees import TreeBlock

FOLDS = Allowed("0 or a whole number from 2", lambda n: whole(0).accepts(n) and n != 1, int, ("N",))


@dataclass(frozen=True)
class Learner(CheckedParameters, ABC):
    """By default, its trees are binary ones, as `bagwood.learners.binary` describes."""

    name: ClassVar[str]
    title: ClassVar[str]
    """Heads its options in the command's help."""
    tasks: ClassVar[tuple[str, ...]] = ("classification",)
    takes_several_targets: ClassVar[bool] = False
    takes_sparse: ClassVar[bool] = False
    """Whether its grower takes a `SparseEncoded` table. If not, a sparse table is made dense."""
    adds_scores: ClassVar[bool] = False
    """Whether its trees add up scores, as `tasks.summed` describes, and do not vote."""
    feature_field: ClassVar[str] = "feature"
    """The array of a tree that names the columns which its router reads."""

    @abstractmethod
    def grower(self, data: TrainingSet) -> Grower:
        """Does the work that all trees share."""

    @abstractmethod
    def stops_before(self, usual: Self) -> bool:
        """Whether some parameter ends its trees sooner than those of the `usual` learner."""

    @abstractmethod
    def tree_seconds(self, n_rows: int, n_features: int) -> float:
        """A rough guess of one tree's time from `n_rows` draws, which sizes the stored blocks."""

    @abstractmethod
    def tree_bytes(self, n_rows: int, n_features: int, task: Task) -> int:
        """Roughly the most memory that growing one tree needs, beside the encoded table."""

    def fields(self, task: Task) -> dict[str, str]:
        """The name and dtype of every array of a tree."""
        from bagwood.learners.binary import binary_fields

        return binary_fields(task.dtype)

    def router(self, block: TreeBlock) -> Router:
        from bagwood.learners.binary import BinaryRouter

        return BinaryRouter(block)

    @classmethod
    def for_bagging(cls, **given: Any) -> Self:
        """Makes one with the cheaper defaults that suit a tree which is one of many."""
        cheaper = {n: p.bagged for n, p in declared(cls).items() if p.bagged is not None}
        return cls(**cheaper | given)
