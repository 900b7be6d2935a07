"""What a picture is of: a model, and perhaps some rows that the caller brought."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.data.dataset import Rows
from bagwood.data.schema import Schema
from bagwood.engine.reduce import reduce_votes
from bagwood.ensemble.scores import Scores
from bagwood.errors import BagwoodError
from bagwood.predict.model import Model
from bagwood.report.summary import SIDE_WORDS
from bagwood.store.picture_data import Exhibits, read_exhibits
from bagwood.store.stored import StoredRun, open_run
from bagwood_cluster.machine import usable_cores
from bagwood_cluster.threads import ThreadRunner

SIDES = {**SIDE_WORDS, "given": "given", "training": "training"}
_VOTE_BYTES = 2**24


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
class Subject:
    model: Model
    given: Rows | None = None
    declared_shape: tuple[int, int] | None = None

    @classmethod
    def of(
        cls, source: Any, X: Any = None, y: Any = None, image_shape: tuple[int, int] | None = None
    ) -> "Subject":
        if isinstance(source, Subject):
            return source
        model = model_of(source)
        schema = model.manifest.schema
        if image_shape and image_shape[0] * image_shape[1] != len(schema.columns):
            raise BagwoodError(
                f"An image of {image_shape[0]} x {image_shape[1]} does not fit the model's "
                f"{len(schema.columns):,} columns."
            )
        if X is None and y is not None:
            raise BagwoodError("y needs the rows X that it belongs to.")
        return cls(model, None if X is None else _rows(schema, X, y), image_shape)

    @property
    def schema(self) -> Schema:
        return self.model.manifest.schema

    @property
    def image_shape(self) -> tuple[int, int] | None:
        return self.declared_shape or self.model.manifest.image_shape

    @cached_property
    def scores(self) -> dict[str, Scores]:
        """By side: of the given rows, or else of the rows whose votes the run keeps."""
        if self.given:
            return {"given": _score(self.model, self.given)}
        return reduce_votes(self.model.run, self.model.n_trees, ThreadRunner(usable_cores()))

    @property
    def scored_sides(self) -> list[str]:
        return [side for side, scores in self.scores.items() if scores.scored.any()]

    @property
    def curve_sides(self) -> list[str]:
        """A saved model knows its scores, though not the answers that they were scored against."""
        return [side for side, scores in self.scores.items() if scores.n_scored]

    @property
    def voted_sides(self) -> list[str]:
        return [side for side, scores in self.scores.items() if scores.tally.voters.any()]

    @property
    def disputed_side(self) -> str | None:
        """The side whose most disputed rows are shown by default, if trees can disagree at all."""
        return self.voted_sides[0] if self.model.n_trees > 1 and self.voted_sides else None

    def side(self, wanted: str | None, with_truth: bool = True) -> str:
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
    def exhibits(self) -> Exhibits:
        run = self.model.run
        return read_exhibits(run) if isinstance(run, StoredRun) else Exhibits()

    def first(self, trees: int | None) -> Model:
        if trees is None or trees >= self.model.n_trees:
            return self.model
        return Model(self.model.run, trees)

    def about(self, part: Model) -> str:
        """A sentence for a picture that was made from only some of the trees."""
        if part.n_trees == self.model.n_trees:
            return ""
        return f"From the first {part.n_trees:,} of {self.model.n_trees:,} trees."


def features_of(model: Model, X: NDArray[Any]) -> NDArray[Any]:
    """Raw rows as the trees see them."""
    image = model.manifest.settings.image
    return image.describe(X, 1) if image else X


def spans(n_rows: int, step: int) -> Iterator[slice]:
    step = max(1, step)
    return (slice(first, first + step) for first in range(0, n_rows, step))


def _rows(schema: Schema, X: Any, y: Any) -> Rows:
    from bagwood.data.memory import matrix_for

    matrix = matrix_for(schema, X, whole=True)
    if not len(matrix):
        raise BagwoodError("X has no rows.")
    answers = np.full(len(matrix), np.nan) if y is None else np.asarray(y).ravel()
    if len(answers) != len(matrix):
        raise BagwoodError(f"X has {len(matrix):,} rows, and y has {len(answers):,}.")
    import pandas as pd

    missing = pd.isna(answers)
    if not schema.n_classes:
        return Rows(matrix, np.where(missing, np.nan, answers).astype(np.float64))
    places = pd.Index(schema.labels, dtype=object).get_indexer(pd.Index(answers, dtype=object))
    if (places < 0).all() and not missing.all():
        raise BagwoodError(
            f"No label in y is one of the model's classes, such as {schema.classes[0]!r}."
        )
    truth = np.where(missing, -1, np.where(places < 0, schema.n_classes, places))
    return Rows(matrix, truth.astype(np.int32))


def _score(model: Model, rows: Rows) -> Scores:
    X, truth, manifest = rows.X, rows.y, model.manifest
    assert isinstance(X, np.ndarray) and truth is not None
    task, centre = manifest.task, manifest.task.centre(truth)
    step = _VOTE_BYTES // (manifest.layout.block_trees * 16)
    tallies, losses = [], []
    for span in spans(len(X), step):
        features = features_of(model, X[span])
        tallies.append(tally := task.tally(len(features)))
        sums = []
        for trees in model.blocks():
            ballot = task.cast(trees, manifest.settings.learner.router(trees).leaves(features))
            sums.append(tally.add(ballot, truth[span], centre, trees))
        losses.append(np.concatenate(sums))
    return Scores(
        tallies[0].followed_by(tallies[1:]), truth, np.arange(len(X)), np.sum(losses, axis=0)
    )
