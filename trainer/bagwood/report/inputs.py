"""What every picture and table is made from: a model, its scores, and any rows of the caller's.

A side is a set of rows that the trees voted on: "test", "oob", "training" or "given".
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.data.dataset import ChunkedMatrix, Examples
from bagwood.data.schema import Schema
from bagwood.engine.reduce import reduce_votes
from bagwood.ensemble.importance import Importances
from bagwood.ensemble.scores import Scores
from bagwood.errors import BagwoodError
from bagwood.predict.model import Model
from bagwood.report.metrics import Probabilities
from bagwood.report.summary import SIDE_WORDS
from bagwood.store.manifest import Manifest
from bagwood.store.one_target import OneTarget
from bagwood.store.picture_data import PictureData, read_picture_data
from bagwood.store.provenance import Provenance, read_provenance
from bagwood.store.run import Run
from bagwood.store.stored import StoredRun, open_run
from bagwood.tasks.base import Task
from bagwood_cluster.machine import usable_cores
from bagwood_cluster.threads import ThreadRunner

SIDES = {**SIDE_WORDS, "given": "given", "training": "training"}
MOST_TARGETS_IN_FULL = 4
_MOST_COLUMNS = 200
_VOTE_BYTES = 2**24
ImageShape = tuple[int, int]
"""The height and the width, in pixels."""


def model_of(source: Any, trees: int | None = None) -> Model:
    """`source` is a fitted estimator, the address of a run, or a `Model`."""
    if isinstance(source, str | os.PathLike):
        return Model(open_run(source), trees)
    model = source if isinstance(source, Model) else getattr(source, "model_", None)
    if not isinstance(model, Model):
        raise BagwoodError(
            f"Give a fitted Bagwood estimator or the address of a run; this "
            f"{type(source).__name__} is neither."
        )
    return model if trees is None else Model(model.run, trees)


@dataclass
class ReportInputs:
    """A model, with the rows and the image shape that the caller gave, if any."""

    model: Model
    given: Examples | None = None
    declared_shape: ImageShape | None = None
    target: int = 0
    """Which of a run's targets the model is a view of."""

    @classmethod
    def of(
        cls,
        source: Any,
        X: Any = None,
        y: Any = None,
        image_shape: ImageShape | None = None,
        target: str | int | None = None,
    ) -> "ReportInputs":
        """Check the arguments of a picture, which is of one target. `source` may be inputs."""
        if isinstance(source, ReportInputs):
            return source
        model = model_of(source)
        place = _target_number(model.manifest.schema, target)
        if model.manifest.schema.targets and np.ndim(y) == 2:
            return cls.of_all_targets(model, X, y, image_shape).of_target(place)
        return replace(cls.of_all_targets(model.of_target(place), X, y, image_shape), target=place)

    @classmethod
    def of_all_targets(
        cls, source: Any, X: Any = None, y: Any = None, image_shape: ImageShape | None = None
    ) -> "ReportInputs":
        model = model_of(source)
        schema = model.manifest.schema
        if image_shape and image_shape[0] * image_shape[1] != len(schema.columns):
            raise BagwoodError(
                f"An image of {image_shape[0]} x {image_shape[1]} does not fit the model's "
                f"{len(schema.columns):,} columns."
            )
        if X is None and y is not None:
            raise BagwoodError("y needs the rows X that it belongs to.")
        return cls(model, None if X is None else _rows(model.manifest, X, y), image_shape)

    def of_target(self, target: int) -> "ReportInputs":
        if not self.schema.targets:
            return self
        view = ReportInputs(self.model.of_target(target), None, self.declared_shape, target)
        if (rows := self.given) and rows.y is not None:
            view.given = replace(rows, y=self.task.of_target(target, "truth", rows.y))
        view.scores = {side: scores.of_target(target) for side, scores in self.scores.items()}
        return view

    @cached_property
    def targets_in_full(self) -> list["ReportInputs"]:
        """A view of each target that the page describes in full."""
        count = min(len(self.schema.target_names), MOST_TARGETS_IN_FULL)
        return [self.of_target(target) for target in range(count)]

    @property
    def is_one_of_several(self) -> bool:
        return isinstance(self.model.run, OneTarget)

    @property
    def store(self) -> StoredRun | None:
        return self._whole_run if isinstance(self._whole_run, StoredRun) else None

    @property
    def _whole_run(self) -> Run:
        return self.model.run.whole if isinstance(self.model.run, OneTarget) else self.model.run

    @property
    def schema(self) -> Schema:
        return self.model.manifest.schema

    @property
    def task(self) -> Task:
        return self.model.manifest.task

    @property
    def image_shape(self) -> ImageShape | None:
        return self.declared_shape or self.model.manifest.image_shape

    @cached_property
    def scores(self) -> dict[str, Scores]:
        """The scores of the given rows, or else of each side whose votes the run keeps."""
        if self.given:
            return {"given": _score(self.model, self.given)}
        return reduce_votes(self.model.run, self.model.n_trees, ThreadRunner(usable_cores()))

    @property
    def scored_sides(self) -> list[str]:
        """The sides on which some row has both a vote and a known target."""
        return [side for side, scores in self.scores.items() if scores.scored.any()]

    @property
    def curve_sides(self) -> list[str]:
        """The sides that have an error curve. A saved model keeps it, but not the targets."""
        return [side for side, scores in self.scores.items() if scores.n_scored]

    @property
    def voted_sides(self) -> list[str]:
        return [side for side, scores in self.scores.items() if scores.tally.voters.any()]

    @property
    def disputed_side(self) -> str | None:
        """The side whose most disputed rows are shown by default, if trees can disagree at all."""
        return self.voted_sides[0] if self.model.n_trees > 1 and self.voted_sides else None

    def side(self, wanted: str | None, with_truth: bool = True) -> str:
        """Check the side that the caller asked for, or choose the first that can be drawn."""
        sides = self.scored_sides if with_truth else self.voted_sides
        if not sides:
            raise BagwoodError(
                "There are no votes on rows with known answers to draw. Pass X and y, or train "
                "with test rows or out-of-bag scores. A saved or pickled model keeps no answers."
            )
        if wanted not in (None, *sides):
            raise BagwoodError(f"side is {' or '.join(map(repr, sides))} here, not {wanted!r}.")
        return wanted or sides[0]

    @cached_property
    def positive_class(self) -> int | None:
        """Of two classes, the rarer, or in a tie the second. Training rows decide, if scored."""
        if self.schema.n_classes != 2:
            return None
        truths = [scores.truth for _, scores in sorted(self.scores.items(), key=_training_first)]
        first, second = (np.count_nonzero(truths[0] == k) if truths else 0 for k in (0, 1))
        return int(second <= first)

    @cached_property
    def probabilities(self) -> dict[str, Probabilities]:
        """By scored side. A regression has none, and nor has the vote of a lone tree."""
        if self.task.family != "classification" or not (self.model.n_trees > 1 or self.task.soft):
            return {}
        return {s: Probabilities(self.scores[s], self.positive_class) for s in self.scored_sides}

    def groups(self, side: str) -> NDArray[Any] | None:
        """The group of each of a side's scored rows, or None if those are independent."""
        own = side != "given" and side in self.scored_sides
        groups = self._whole_run.groups(side) if own else None
        return None if groups is None else groups[self.scores[side].scored]

    @cached_property
    def picture_data(self) -> PictureData:
        return read_picture_data(self.store, self.target) if self.store else PictureData()

    @cached_property
    def provenance(self) -> Provenance:
        return read_provenance(self.store) if self.store else Provenance()

    def first_trees(self, trees: int | None) -> Model:
        if trees is None or trees >= self.model.n_trees:
            return self.model
        return Model(self.model.run, trees)

    def trees_within(self, trees: int, blocks: int, size: int) -> int:
        """Count the first trees that are within these limits. The first block always counts."""
        model, total = self.model, 0
        if self.task.adds_scores:  # Its trees answer only together.
            return model.n_trees
        for block, count in model.manifest.layout.blocks(min(trees, model.n_trees)):
            if block and (block >= blocks or size < 0):
                break
            size -= self.store.model_bytes(block) if self.store else 0
            total += count
        return total

    @cached_property
    def importance_trees(self) -> int:
        """How many trees the page takes its importances from."""
        return self.trees_within(trees=5000, blocks=100, size=2**26)

    @cached_property
    def importances(self) -> Importances:
        return self.first_trees(self.importance_trees).importances()

    @cached_property
    def leading_columns(self) -> NDArray[np.int64]:
        """The columns of a table that the page lists, with the most important first."""
        return np.argsort(-self.importances.impurity, kind="stable")[:_MOST_COLUMNS]

    def first_trees_note(self, part: Model) -> str:
        """A sentence for a picture that was made from only some of the trees."""
        if part.n_trees == self.model.n_trees:
            return ""
        return f"From the first {part.n_trees:,} of {self.model.n_trees:,} trees."


def _target_number(schema: Schema, target: str | int | None) -> int:
    names = schema.target_names
    if target is None and len(names) == 1:
        return 0
    if target in names:
        return names.index(str(target))
    if isinstance(target, Integral) and 0 <= int(target) < len(names):
        return int(target)
    shown = ", ".join(map(repr, names[:5])) + ", ..." * (len(names) > 5)
    raise BagwoodError(f"Give target=, the name or the number of one of the targets: {shown}.")


def _training_first(item: tuple[str, Scores]) -> tuple[bool, bool]:
    side, scores = item
    return not scores.task.is_known(scores.truth).any(), side != "oob"


def check_positive(name: str, value: int | None) -> None:
    if value is not None and value < 1:
        raise BagwoodError(f"{name} must be at least 1, not {value}.")


def features_of(model: Model, X: Any) -> Any:
    """Convert raw rows to the features that the trees see."""
    image = model.manifest.settings.image
    return image.describe(X, 1) if image else X


def row_slices(n_rows: int, step: int) -> Iterator[slice]:
    step = max(1, step)
    return (slice(first, first + step) for first in range(0, n_rows, step))


def _rows(manifest: Manifest, X: Any, y: Any) -> Examples:
    from bagwood.data.memory import matrix_for

    matrix = matrix_for(manifest.schema, X, whole=True)
    if not len(matrix):
        raise BagwoodError("X has no rows.")
    if y is None:
        return Examples(matrix, manifest.task.unknown_targets(len(matrix)))
    n_targets = len(manifest.schema.targets)
    answers = np.asarray(y, object) if n_targets else np.asarray(y).ravel()
    if len(answers) != len(matrix):
        raise BagwoodError(f"X has {len(matrix):,} rows, and y has {len(answers):,}.")
    if n_targets and answers.shape[1:] != (n_targets,):
        raise BagwoodError(f"y needs a column for each of the model's {n_targets} targets.")
    import pandas as pd

    return Examples(matrix, manifest.task.encoded(answers, pd.isna(answers), manifest.schema))


def _score(model: Model, rows: Examples) -> Scores:
    X, truth, manifest = rows.X, rows.y, model.manifest
    assert not isinstance(X, ChunkedMatrix) and truth is not None
    task, centre = manifest.task, manifest.task.centre(truth)
    if task.adds_scores:
        return Scores.of_answers(model.tally(X), truth, np.arange(len(X)), model.n_trees)
    step = _VOTE_BYTES // (manifest.layout.block_trees * 16)
    tally, losses = task.tally(len(X)), []
    for span in row_slices(len(X), step):
        features, part, sums = features_of(model, X[span]), tally.part(span), []
        for trees in model.blocks():
            votes = task.cast(trees, manifest.settings.learner.router(trees).leaves(features))
            sums.append(part.add(votes, truth[span], centre, trees))
        losses.append(np.concatenate(sums))
    return Scores(tally, truth, np.arange(len(X)), np.sum(losses, axis=0))
