"""A run's trees as a predictor."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from bagwood.engine.calibrate import calibration_of
from bagwood.ensemble.importance import Importances
from bagwood.ensemble.intervals.calibration import Calibration
from bagwood.errors import BagwoodError
from bagwood.learners.contract import Router
from bagwood.predict.small_trees import BATCH, SmallTrees
from bagwood.sparse import Rows, contiguous
from bagwood.store.one_target import OneTarget
from bagwood.store.run import Run
from bagwood.tasks.base import Leaves
from bagwood.trees import Tree, TreeBlock

_KEPT_BYTES = 2**27
_TILE_BYTES = 2**22
_TILE_ROWS = 2**15
_LEAST_TILE_ROWS = 128
_FEW_ROWS = 16
_MANY_ROWS = 2**15
"""Enough to repay putting small trees into another form."""


class _LoadedBlock(NamedTuple):
    """A block, in the form that rows are sent down."""

    trees: TreeBlock
    router: Router
    add_votes: Callable[[Any, Leaves], Any]


class Model:
    """The first `n_trees` trees of a run, ready to vote.

    Of a stored run it keeps `kept_bytes` of trees in memory, and reads the rest on every call.
    """

    def __init__(self, run: Run, n_trees: int | None = None, kept_bytes: int = _KEPT_BYTES) -> None:
        self.run, self.manifest, self.n_trees = run, run.manifest, run.usable_trees(n_trees)
        self._kept_bytes = kept_bytes
        self._kept: dict[int, _LoadedBlock] = {}

    _small_trees: SmallTrees | Literal[False] | None = None
    """False once it is known that the trees are not of that kind."""

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = {**vars(self), "_kept": {}, "_small_trees": None}
        state.pop("_joined", None)
        return state

    def of_target(self, target: int) -> "Model":
        """The same trees as a model of only one of their targets."""
        if not self.manifest.schema.targets:
            return self
        return Model(OneTarget(self.run, target), self.n_trees, self._kept_bytes)

    def blocks(self) -> Iterator[TreeBlock]:
        for block, count in self.manifest.layout.blocks(self.n_trees):
            yield self.run.read_trees(block, count)

    def tree(self, index: int) -> Tree:
        if self.manifest.task.adds_scores:
            raise BagwoodError(
                "One tree of an automatic forest is only a small correction to the others. Its "
                "report and its Shapley values say what the forest has learned."
            )
        if not 0 <= index < self.n_trees:
            raise BagwoodError(f"The trees are numbered 0 to {self.n_trees - 1}, not {index}.")
        block, place = divmod(index, self.manifest.layout.block_trees)
        return self.run.read_trees(block, place + 1)[place]

    def importances(self) -> Importances:
        return Importances.of(
            self.blocks(), self.manifest.n_features, self.manifest.task.adds_scores
        )

    @cached_property
    def calibration(self) -> Calibration:
        """That of its intervals. If it can have none, the error says why."""
        return calibration_of(self.run, self.n_trees)

    @property
    def feature_names(self) -> list[str]:
        """The names of the features that the trees see, which for images are not the columns."""
        image, names = self.manifest.settings.image, self.manifest.schema.names
        return image.feature_names(names) if image else names

    def suits_one_thread(self, n_rows: int) -> bool:
        """Whether so many rows are too few to share out."""
        return 0 < n_rows <= _LEAST_TILE_ROWS and not self.manifest.settings.image

    def tally(self, X: Rows, threads: int = 1) -> Any:
        """The task's tally of the votes on raw rows, whose columns are the schema's."""
        manifest, task = self.manifest, self.manifest.task
        if X.ndim != 2 or X.shape[1] != len(manifest.schema.columns):
            raise BagwoodError(
                f"The model takes rows of {len(manifest.schema.columns)} columns, not {X.shape}."
            )
        if not len(X):
            return task.tally(0)
        if manifest.settings.image:
            X = manifest.settings.image.describe(X, threads)
        if len(X) <= _FEW_ROWS and self._joined:
            _, router, add_votes = self._joined
            add_votes(whole := task.tally(len(X)), router.leaves(X))
            return whole
        if self._small_trees is None and len(X) >= _MANY_ROWS:
            self._small_trees = SmallTrees.of(manifest, self.n_trees, self.blocks()) or False
        if self._small_trees and len(X) >= BATCH and isinstance(X, np.ndarray):
            return self._small_trees.tally(X, threads)
        per_row = manifest.layout.block_trees * (4 + task.vote_dtypes["votes"].itemsize)
        most = _TILE_BYTES // (per_row + task.bytes_per_tally)
        most = max(1, min(_TILE_ROWS, most))
        n_tiles = threads * -(-len(X) // (most * threads))  # As many for each thread.
        step = max(min(_LEAST_TILE_ROWS, most), -(-len(X) // n_tiles))
        tiles = [slice(first, first + step) for first in range(0, len(X), step)]
        whole = task.tally(len(X))

        def vote(rows: slice, ready: list[_LoadedBlock]) -> None:
            tile, tally = contiguous(X[rows]), whole.part(rows)
            for _, router, add_votes in ready:
                add_votes(tally, router.leaves(tile))

        with ThreadPoolExecutor(threads) as pool:
            each: Any = pool.map if threads > 1 and len(tiles) > 1 else map
            for ready in self._ready(each):
                list(each(vote, tiles, [ready] * len(tiles)))
                ready.clear()  # Before the next block is read.
        return whole

    def routed_blocks(self) -> Iterator[tuple[TreeBlock, Router]]:
        """Each block in order, with its router. They are kept in memory as those of `tally` are."""
        for ready in self._ready(map):
            yield from ((trees, router) for trees, router, _ in ready)

    @cached_property
    def _joined(self) -> _LoadedBlock | None:
        """All the trees as one block, if they fit. A few rows cost less than a call for each."""
        trees: list[Tree] = []
        room = self._kept_bytes
        for block, count in self.manifest.layout.blocks(self.n_trees):
            kept = self._kept.get(block)
            own = kept.trees if kept else self.run.read_trees(block, count)
            if (room := room - own.nbytes) < 0:
                return None
            trees += own
        joined = TreeBlock.of(trees)
        router = self.manifest.settings.learner.router(joined)
        leaves = joined.leaves_only()
        return _LoadedBlock(leaves, router, self.manifest.task.vote_adder(leaves))

    def _ready(self, each: Any) -> Iterator[list[_LoadedBlock]]:
        """In order: the kept blocks together, then the others one at a time."""
        blocks = list(self.manifest.layout.blocks(self.n_trees))
        if self.run.in_memory and len(self._kept) < len(blocks):
            self._kept = dict(enumerate(each(self._load, blocks)))
        kept = dict(self._kept)  # Another thread may be predicting too.
        yield list(kept.values())
        size = sum(ready.trees.nbytes for ready in kept.values())
        for block in blocks[len(kept) :]:
            loaded = [self._load(block)]
            size += loaded[0].trees.nbytes
            if size <= self._kept_bytes:
                self._kept[block[0]] = loaded[0]
            yield loaded

    def _load(self, block: tuple[int, int]) -> _LoadedBlock:
        trees, settings = self.run.read_trees(*block), self.manifest.settings
        return _LoadedBlock(
            trees, settings.learner.router(trees), self.manifest.task.vote_adder(trees)
        )
