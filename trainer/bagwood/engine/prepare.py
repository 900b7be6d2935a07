"""Turns a data set and settings into a job, and the manifest that identifies it."""

from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.data.dataset import ChunkedMatrix, Dataset
from bagwood.engine.chunked import gathered, summarise_chunks
from bagwood.engine.constraints import matched_to
from bagwood.engine.fingerprints import fingerprint
from bagwood.engine.job import TreeJob, seed_for
from bagwood.engine.planning import plan
from bagwood.engine.sources import EncodedSource, ImageSource, MatrixSource, TrainingSpec
from bagwood.ensemble.sampling import Sampler
from bagwood.ensemble.settings import Settings
from bagwood.ensemble.versions import algorithm_version
from bagwood.errors import BagwoodError
from bagwood.kernels.encode.codebook import encode_table
from bagwood.kernels.sample import draw_distinct
from bagwood.kernels.sparse.encoded import encode_sparse
from bagwood.learners.contract import TrainingSet
from bagwood.sparse import SparseRows, contiguous
from bagwood.store.manifest import Manifest
from bagwood.store.run import ScoredRows
from bagwood.tasks import task_of
from bagwood_cluster.tasks import Runner

_MOST_ROWS = 2**31 - 1


@dataclass(frozen=True)
class Prepared:
    job: TreeJob
    manifest: Manifest
    scored_rows: dict[str, ScoredRows]
    tree_seconds: float
    """A rough guess of the time that one tree takes."""
    tree_bytes: int

    def try_learner(self) -> None:
        """Has the learner refuse a task or a target that it cannot take, before any task runs."""
        y = self.job.spec.y
        table = encode_table(np.zeros((2, 1)), np.zeros(1, np.int64), 1)
        extremes = np.array([y.min(axis=0), y.max(axis=0)])
        self.job.settings.learner.grower(TrainingSet(table, extremes, self.manifest.task))


def prepare(dataset: Dataset, settings: Settings, runner: Runner, threads: int) -> Prepared:
    """Encodes the table and chooses the scored rows, on that many of the driver's own `threads`."""
    schema, train = dataset.schema, dataset.train
    _check(dataset, settings)
    settings = matched_to(dataset, settings)
    assert train.y is not None
    n_rows = len(train.y)
    task = task_of(schema, settings.voting == "soft")
    sampler = Sampler(
        settings.sampling,
        train.y,
        schema.n_classes,
        train.weights,
        train.groups,
        train.always_drawn,
    )
    drawn = n_rows if settings.learner.adds_scores else sampler.rows_in(sampler.n_draws)
    subsampled = plan.is_subsample(n_rows, drawn)
    source = _source(dataset, settings, runner, threads, subsampled)
    if isinstance(source, ImageSource):
        settings = replace(settings, image=source.layer)
    image = settings.image

    parts: dict[str, Any] = {"target": train.y, "weights": train.weights, "groups": train.groups}
    parts["rows that every tree draws"] = train.always_drawn
    scored_rows, test = {}, None
    if dataset.test is not None and dataset.test.X.shape[0]:
        test, truth = gathered(dataset.test.X), dataset.test.y
        parts |= {"test rows": test, "test target": truth}
        truth = task.unknown_targets(len(test)) if truth is None else truth
        grouping = {} if dataset.test.groups is None else {"groups": dataset.test.groups}
        scored_rows["test"] = ScoredRows(np.arange(len(test)), truth, grouping)
        test = image.describe(test, threads) if image else contiguous(test)

    oob_rows = np.empty(0, np.uint32)
    if settings.oob or settings.permutation_importance:
        sampler.check_all_classes_are_left_out()
        oob_rows = _oob_rows(n_rows, plan.oob_row_count(n_rows, drawn))
    if settings.oob:
        truth = train.y[oob_rows]
        if train.weights is not None:
            truth[train.weights[oob_rows] == 0] = task.unknown
        if train.always_drawn is not None:
            truth[train.always_drawn[oob_rows]] = task.unknown
        given = {"weights": None if schema.n_classes else train.weights, "groups": train.groups}
        weighting = {name: part[oob_rows] for name, part in given.items() if part is not None}
        scored_rows["oob"] = ScoredRows(oob_rows.astype(np.int64), truth, weighting)

    side_rows = {s: len(scored_rows[s].rows) if s in scored_rows else 0 for s in ("test", "oob")}
    rows_per_tree = settings.with_copies(drawn)
    n_features = image.n_features if image else len(schema.columns)
    manifest = Manifest(
        dataset.name,
        schema,
        settings,
        {"training rows": source.fingerprint}
        | {name: fingerprint(part) for name, part in parts.items() if part is not None},
        n_rows,
        side_rows,
        plan.plan_layout(settings, task, rows_per_tree, n_features, sum(side_rows.values())),
        (image.height, image.width) if image else dataset.image_shape,
        algorithm=algorithm_version(settings, sampler, source.traits, n_rows),
    )
    spec = TrainingSpec(settings.learner, train.y, task, oob_rows, subsampled)
    job = TreeJob(settings, sampler, source, spec, test)
    seconds = plan.tree_seconds(settings, task, rows_per_tree, n_features)
    size = plan.stored_bytes(task, rows_per_tree, sum(side_rows.values()))
    return Prepared(job, manifest, scored_rows, seconds, size)


def _check(dataset: Dataset, settings: Settings) -> None:
    n_rows, n_columns = dataset.train.X.shape
    if not n_rows or not n_columns:
        raise BagwoodError(
            f"{dataset.name} has no {'columns' if n_rows else 'rows'} to learn from."
        )
    if n_rows > _MOST_ROWS:
        raise BagwoodError(f"A table can have at most {_MOST_ROWS:,} rows.")
    sampling, by_class = settings.sampling, dataset.schema.family == "classification"
    if not by_class and (sampling.strategy != "plain" or sampling.class_weight is not None):
        raise BagwoodError("Class weights and sampling by class need a classification task.")
    if not by_class and settings.voting == "soft":
        raise BagwoodError("Soft voting needs a classification task.")
    if not settings.learner.takes_several_targets:
        dataset.schema.check_one_target(settings.learner.title)
    if sampling.strategy != "plain":
        dataset.schema.check_one_target(f"{sampling.strategy.capitalize()} sampling")
    if settings.image and dataset.schema.n_levels.any():
        column = dataset.schema.names[np.flatnonzero(dataset.schema.n_levels)[0]]
        raise BagwoodError(f"Images hold numbers only, and the column {column!r} holds text.")


def _source(
    dataset: Dataset, settings: Settings, runner: Runner, threads: int, subsampled: bool
) -> MatrixSource:
    """The table in the form that workers get. A search's later fits on it reuse that."""
    X, n_levels = dataset.train.X, dataset.schema.n_levels
    if isinstance(X, ChunkedMatrix) and not settings.image:
        return summarise_chunks(X, n_levels, runner, threads, subsampled)
    rows, size = gathered(X), attrgetter("nbytes")
    hashed = fingerprint(rows, threads)
    if not settings.learner.takes_sparse:
        rows = np.asarray(rows)  # This refuses a sparse table that would not fit.
    if settings.image:
        rows = np.asarray(rows)
        # A copy, since the caller may change the array while a later fit still relies on it.
        pixels = (
            runner.keep(("pixels", hashed, rows.dtype), rows.copy, size) if runner.remote else rows
        )
        return ImageSource(
            pixels, settings.image.fitted(rows), seed_for(settings, "copies"), hashed
        )

    def encoded() -> EncodedSource:
        if isinstance(rows, SparseRows):
            return EncodedSource(encode_sparse(rows, n_levels, threads), hashed)
        return EncodedSource(encode_table(rows, n_levels, threads), hashed)

    form = "sparse codes" if isinstance(rows, SparseRows) else "codes"
    return runner.keep((form, hashed, n_levels.tobytes()), encoded, size)


def _oob_rows(n_rows: int, count: int) -> NDArray[np.uint32]:
    if count == n_rows:
        return np.arange(n_rows, dtype=np.uint32)
    return draw_distinct(np.zeros(1, np.uint64), n_rows, count)
