"""Migrates the pickles of release 0.1, which named the inner classes of its package `trainer`.

Each such object is read as a `StandIn`, and today's objects are made from its attributes.
"""

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np

from bagwood.data.schema import Column, NumberColumns, Schema
from bagwood.estimators.fitted import Fitted
from bagwood.estimators.pickles.state import run_in_store
from bagwood.predict.model import Model
from bagwood.store.manifest import Manifest
from bagwood.store.run import MemoryRun, ScoredRows, VotedBlock
from bagwood.trees import TreeBlock

_LEARNERS = {"DeepTree": "deep", "Cart": "cart", "ObsTree": "obstree"}
OLD_MODULES = re.compile(
    r"trainer\.(data\.schema|engine\.model|estimators\.(ensembles|fitted|single)"
    r"|ensemble\.(images|importance|sampling|scores|settings|votes)"
    r"|learners\.(block|cart|deep|obstree)|store\.(location|manifest|run|stored))"
)
"""Those that its pickles name. Any other module of a package `trainer` is the user's own."""


class StandIn:
    """Keeps the arguments and attributes that a pickle gives to an object, and does nothing."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments


def migrated(fitted: Any) -> Fitted:
    old, manifest = fitted.model.run, _manifest(fitted.model.manifest)
    if hasattr(old, "location"):
        run = run_in_store(old.location.arguments[0], manifest, vars(old))
    else:
        run = _memory_run(old, manifest)
    return Fitted(Model(run, fitted.model.n_trees), custom_oob_score=fitted.custom_oob_score)


def _manifest(old: Any) -> Manifest:
    names = ("target", "classes", "class_dtype", "named", "n_fields", "ordered")
    kept = old.schema.columns  # They lack the fields that were added later.
    plain = hasattr(kept, "names")
    columns = NumberColumns(kept.names) if plain else tuple(Column(*each) for each in kept)
    schema = Schema(columns, **{name: getattr(old.schema, name) for name in names})
    if hasattr(old, "header"):  # A store's checksums depend on it.
        return Manifest.from_header(old.header, schema)
    keys = ("dataset", "settings", "fingerprints", "n_rows", "side_rows", "layout", "image_shape")
    parts = json.loads(json.dumps({key: getattr(old, key) for key in keys}, default=_plain))
    parts["settings"]["learner"]["name"] = _LEARNERS[type(old.settings.learner).__name__]
    return replace(Manifest.from_header(parts, schema))  # The copy works out a whole header.


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else vars(value)


def _memory_run(old: Any, manifest: Manifest) -> MemoryRun:
    """Release 0.1 kept every tree's votes. They are added up here."""
    scored_rows = {side: ScoredRows(**vars(old._answers[side])) for side in manifest.sides}
    task, run = manifest.task, MemoryRun(manifest, scored_rows, old.trees)
    for index, block in old._blocks.items():
        trees = TreeBlock(block.trees.arrays, block.trees.starts)
        for side, votes in block.ballots.items():  # The compiled counting checks no bounds.
            size = len(trees), len(scored_rows[side].rows)
            shapes = {name: size + task.row_shape(name) for name in task.vote_dtypes}
            fits = shapes == {name: values.shape for name, values in votes.items()}
            known = not task.n_classes or votes["votes"].max() < task.n_classes
            if not (fits and known and scored_rows[side].truth.shape == size[1:]):
                raise ValueError("the votes do not match the model")
        run.commit(index, 0, VotedBlock(trees, block.ballots))
    run.finished = old.finished
    return run
