"""What a run is: its data, its settings, and how it is cut into blocks."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bagwood.data.schema import Schema
from bagwood.ensemble.settings import Settings
from bagwood.errors import BagwoodError
from bagwood.tasks import task_of
from bagwood.tasks.base import Task
from bagwood.tasks.summed import summed


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Layout:
    """How a run is cut into stored chunks."""

    block_trees: int
    """The number of trees that are committed together."""
    vote_rows: int
    """The number of rows in one chunk of votes, which one reducer task counts."""
    model_chunk: int
    fields: dict[str, str]
    """Name and dtype of each array of a tree."""
    mixed_leaves: bool = False
    """Whether a soft vote is stored as the number of its leaf, and not as each class's share."""

    def blocks(self, n_trees: int) -> Iterator[tuple[int, int]]:
        """Each block that holds some of the first `n_trees`, and how many."""
        for first in range(0, n_trees, self.block_trees):
            yield first // self.block_trees, min(self.block_trees, n_trees - first)


@dataclass(frozen=True)
class Manifest:
    dataset: str
    schema: Schema
    settings: Settings
    fingerprints: dict[str, str]
    """A hash of each part of the data, under the words that a message calls that part."""
    n_rows: int
    side_rows: dict[str, int]
    """How many rows the trees vote on. The two sides are "test" and "oob" (out of bag)."""
    layout: Layout
    image_shape: tuple[int, int] | None = None
    algorithm: int = 1
    """See `bagwood.ensemble.versions`."""

    @cached_property
    def task(self) -> Task:
        task: Any = task_of(self.schema, self.settings.voting == "soft")
        if task.family == "regression" and getattr(self.settings.learner, "monotonic_cst", None):
            task = replace(task, monotonic=True)
        return summed(task) if self.settings.learner.adds_scores else task

    @cached_property
    def vote_dtypes(self) -> dict[str, np.dtype[Any]]:
        """The arrays in which the votes are stored."""
        if self.layout.mixed_leaves:
            return {"votes": self.task.vote_dtypes["votes"], "mixed_leaves": np.dtype("int32")}
        return self.task.vote_dtypes

    @property
    def sides(self) -> list[str]:
        return [side for side in ("test", "oob") if self.side_rows[side]]

    @cached_property
    def vote_chunks(self) -> list[tuple[str, slice]]:
        """Each side's rows, as they are cut for storing and counting."""
        step = self.layout.vote_rows
        return [
            (side, slice(first, first + step))
            for side in self.sides
            for first in range(0, self.side_rows[side], step)
        ]

    @property
    def n_features(self) -> int:
        """The number of columns that the trees see, which for images is not that of the pixels."""
        image = self.settings.image
        return image.n_features if image else len(self.schema.columns)

    @cached_property
    def header(self) -> dict[str, Any]:
        """The manifest as it is stored, without the schema, which can be large."""
        # Not how a file spelt its values: the same table in another format is the same run.
        meaning = [self.schema.meanings(), self.schema.classes]
        meaning += filter(None, [self.schema.missing, self.schema.named_task])
        fingerprints = {**self.fingerprints, "columns": digest_of(meaning)}
        return {
            "dataset": self.dataset,
            "settings": self.settings.to_json(),
            "algorithm": self.algorithm,
            "fingerprints": fingerprints,
            "identity": digest_of([self.settings.changed(), self.algorithm, fingerprints]),
            "n_rows": self.n_rows,
            "side_rows": self.side_rows,
            "layout": asdict(self.layout),
            "image_shape": self.image_shape and list(self.image_shape),
        }

    @cached_property
    def identity(self) -> str:
        """The same for the same data, settings and algorithm. Format 1 did not store it."""
        header = self.header
        return header.get("identity") or digest_of([header["settings"], header["fingerprints"]])

    @classmethod
    def from_header(cls, header: dict[str, Any], schema: Schema) -> "Manifest":
        parts = {
            **header,
            "settings": Settings.from_json(header["settings"]),
            "layout": Layout(**header["layout"]),
            "image_shape": header["image_shape"] and tuple(header["image_shape"]),
        }
        parts.pop("identity", None)
        manifest = cls(schema=schema, **parts)
        vars(manifest)["header"] = header  # As stored, since its checksums start from its identity.
        return manifest

    def check_continues(self, stored: dict[str, Any], name: str) -> None:
        """Refuses to add this run's trees to those at `name`, whose header is `stored`."""
        if differences := self.differences(stored):
            raise BagwoodError(
                f"{name} holds a different run, with {'; '.join(differences)}. "
                "Choose another place, or use that run's data and settings."
            )
        if (version := stored.get("algorithm", 1)) != self.algorithm:
            raise BagwoodError(
                f"{name} holds trees of version {version} of the growing algorithm, and this "
                f"Bagwood would add trees of version {self.algorithm}. The run still opens and "
                "predicts. Train afresh in another place, or extend it with the release of "
                "Bagwood that began it."
            )

    def differences(self, stored: dict[str, Any]) -> list[str]:
        """How this differs from the run with the header `stored`, in words."""
        ours, theirs = self.header["fingerprints"], stored["fingerprints"]
        data = [name for name in {**theirs, **ours} if ours.get(name) != theirs.get(name)]
        now = _flat(self.header["settings"])
        before = _flat(Settings.from_json(stored["settings"]).to_json())
        changed = [name for name in now if name in before and now[name] != before[name]]
        return [f"other {name}" for name in data] + [
            f"{name} {before[name]}, not {now[name]}" for name in changed
        ]


def _flat(settings: dict[str, Any]) -> dict[str, str]:
    """Values as JSON, since 1 and 1.0 are different settings."""
    flat: dict[str, str] = {}
    for name, value in settings.items():
        if isinstance(value, dict):
            flat |= {name: json.dumps(value.get("name", "on")), **_flat(value)}
        elif name != "name":
            flat[name] = json.dumps(value)
    return flat
