"""A run in a zarr store: reads that notice missing chunks, and the commit of one block."""

import os
import threading
from contextlib import nullcontext
from typing import Any

import numpy as np

from bagwood.data.schema import Schema
from bagwood.ensemble.scores import Scores
from bagwood.ensemble.settings import Settings
from bagwood.errors import BagwoodError
from bagwood.store import chunks
from bagwood.store import format as fmt
from bagwood.store.location import ArraySpec, RunLocation
from bagwood.store.manifest import Manifest
from bagwood.store.run import ALL_ROWS, Run, ScoredRows, VotedBlock
from bagwood.tasks.base import Votes
from bagwood.tasks.classification import with_mixed_leaves
from bagwood.trees import TreeBlock

Named = dict[str, tuple[tuple[str, ...], np.ndarray]]
"""Arrays by path, each with its dimensions."""

_CHECKING = threading.Lock()
"""So that threads which commit at once do not all check the same array."""
_OPTIONAL_STATE = ("saved", "open_ended", "calibration", "choices")


def open_run(address: str | os.PathLike[str]) -> "StoredRun":
    location = RunLocation(address)
    root, model = fmt.read_groups(location)
    if root is None and model is None:
        raise BagwoodError(f"There is no Bagwood run at {location.name}.")
    if root is None or model is None or root["run"] != model["run"]:
        raise location.damage("model/zarr.json" if root else "zarr.json")
    manifest = Manifest.from_header(root["run"], Schema.from_json(model["schema"]))
    return StoredRun(location, manifest, root)


def stored_settings(address: str | os.PathLike[str]) -> Settings | None:
    """None if no run can be opened there."""
    try:
        return open_run(address).manifest.settings
    except BagwoodError:
        return None


def _by_row(side: str, arrays: dict[str, np.ndarray]) -> Named:
    return {
        fmt.side_path(side, name): (fmt.row_dimensions(name)[: values.ndim], values)
        for name, values in arrays.items()
    }


class StoredRun(Run):
    """Any process may read and commit blocks. Only the driver writes anything else."""

    def __init__(self, location: RunLocation, manifest: Manifest, state: dict[str, Any]) -> None:
        self.location, self.manifest, self.name = location, manifest, location.name
        self.trees: int = state.get("trees", 0)
        self.finished: int = state.get("finished", 0)
        self.capacity: int = state.get("capacity", 0)
        """Trees that the arrays have room for."""
        self.checksums: dict[str, int] = state.get("checksums", {})
        """A checksum of each array that is written whole, and not a block at a time."""
        self.saved: bool = state.get("saved", False)
        """Whether the finished trees were written without their votes."""
        self.open_ended: bool = state.get("open_ended", False)
        """Whether the forest is choosing its size, so that it may go on past `trees`."""
        self.calibration, self.choices = state.get("calibration"), state.get("choices")
        self._arrays: dict[str, ArraySpec] = {}
        """Those whose stored descriptions have been checked."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_arrays": {}}

    @property
    def most_trees(self) -> int:
        return self.capacity

    @property
    def has_votes(self) -> bool:
        return self._has_targets and not self.manifest.task.adds_scores

    @property
    def _has_targets(self) -> bool:
        """A saved model has neither votes nor targets, until an extension of it has finished."""
        sides = self.manifest.sides
        return not self.saved and all(fmt.side_path(s, "truth") in self.checksums for s in sides)

    def needs_counting(self, n_trees: int) -> bool:
        return self.has_votes and not (n_trees == self.finished and self._summed_sides())

    def kept_scores(self, n_trees: int) -> dict[str, Scores]:
        if n_trees > self.finished:
            raise self.location.damage(f"the record of trees {self.finished} to {n_trees - 1}")
        return {side: self._read_scores(side).first(n_trees) for side in self._summed_sides()}

    def _summed_sides(self) -> list[str]:
        return [s for s in self.manifest.sides if fmt.side_path(s, "losses") in self.checksums]

    def _read_scores(self, side: str) -> Scores:
        def read(name: str) -> np.ndarray:
            return self.read_whole(fmt.side_path(side, name))

        task, voters = self.manifest.task, read("voters")
        tally = task.tally(len(voters))
        tally.restore(tally.stored_totals(read), voters)
        truth = read("truth") if self._has_targets else task.unknown_targets(len(voters))
        return Scores(tally, truth, read("sample"), read("losses"))

    def committed(self, block: int) -> np.ndarray:
        """The ledger's rows for the block's committed trees."""
        first = block * self.manifest.layout.block_trees
        if first >= self.capacity:
            return np.empty((0, 0), np.int64)
        rows = self._read(fmt.LEDGER, block)[: self.capacity - first]
        return rows[: np.append(rows[:, 0], fmt.UNWRITTEN).argmin()]

    def recorded_blocks(self) -> set[int]:
        """The blocks that the ledger, the array that records finished trees, has a chunk for."""
        folders = (name.split("/")[0] for name in self.location.below(f"{fmt.LEDGER}/c"))
        return {int(name) for name in folders if name.isdigit()}

    def model_bytes(self, block: int) -> int:
        fields = self.manifest.layout.fields
        sizes = [np.dtype(fields[name]).itemsize for name in sorted(fields)]
        return int((self._ledger(block, 1)[:, 1 : 1 + len(sizes)] @ sizes).sum())

    def read_trees(self, block: int, count: int) -> TreeBlock:
        ledger, fields = self._ledger(block, count)[:count], self.manifest.layout.fields
        arrays, starts = {}, {}
        for column, name in enumerate(sorted(fields), 1):
            starts[name] = np.cumsum(np.append(0, ledger[:, column]))
            length = int(starts[name][-1])
            arrays[name] = (
                self._read(f"model/{name}", block, slice(length))[0]
                if length
                else np.empty(0, fields[name])
            )
        trees = TreeBlock(arrays, starts)
        if self._checksums(block, trees) != ledger[:, 0].tolist():
            raise self._damage(block, count, "the model of")
        return trees

    def read_votes(self, side: str, block: int, count: int, rows: slice = ALL_ROWS) -> Votes:
        """`rows` is one of the manifest's `vote_chunks`, or all."""
        ledger, manifest = self._ledger(block, count)[:count], self.manifest
        votes = {
            name: self._read(fmt.side_path(side, name), block, rows)[:count]
            for name in manifest.vote_dtypes
        }
        for column, (owner, chunk) in enumerate(manifest.vote_chunks, -len(manifest.vote_chunks)):
            if owner == side and rows in (chunk, ALL_ROWS):
                found = self._vote_checksums(block, votes, chunk if rows == ALL_ROWS else ALL_ROWS)
                if found != ledger[:, column].tolist():
                    raise self._damage(block, count, "the vote of")
        return votes

    def scored_rows(self, side: str) -> ScoredRows:
        rows, truth = (self.read_whole(fmt.side_path(side, name)) for name in ("sample", "truth"))
        return ScoredRows(rows, truth)

    def groups(self, side: str) -> np.ndarray | None:
        path = fmt.side_path(side, "groups")
        return self.read_whole(path) if path in self.checksums else None

    def oob_weighting(self) -> dict[str, np.ndarray]:
        paths = {name: fmt.side_path("oob", name) for name in ("weights", "groups")}
        return {name: self.read_whole(p) for name, p in paths.items() if p in self.checksums}

    def read_whole(self, path: str) -> np.ndarray:
        values = self.location.read(self.location.array(path))
        if fmt.array_checksum(values) != self.checksums.get(path):
            raise self.location.damage(f"the array {path}")
        return values

    def commit(self, block: int, kept: int, grown: VotedBlock) -> None:
        manifest = self.manifest
        stored = with_mixed_leaves if manifest.layout.mixed_leaves else manifest.task.as_stored
        grown = VotedBlock(grown.trees, {s: stored(grown.trees, b) for s, b in grown.votes.items()})
        earlier = [self.read_block(block, kept)] if kept else []
        self.write_block(block, VotedBlock.joined([*earlier, grown]))

    def write_block(self, block: int, content: VotedBlock) -> None:
        """Replaces whole chunks, without reading them, so it also mends damaged ones.

        A block that grows keeps its first trees' bytes in place, so the old ledger stays true
        until the new one, written last, replaces it.
        """
        layout, trees = self.manifest.layout, content.trees
        arrays = {f"model/{name}": part[None] for name, part in trees.arrays.items() if len(part)}
        for side, votes in content.votes.items():
            arrays |= {fmt.side_path(side, name): values for name, values in votes.items()}
        self._write(block, arrays)
        columns: list[Any] = [
            self._checksums(block, trees),
            *(np.diff(trees.starts[name]) for name in sorted(layout.fields)),
            *(
                self._vote_checksums(block, content.votes[side], rows)
                if content.votes
                else np.full(len(trees), fmt.UNWRITTEN)
                for side, rows in self.manifest.vote_chunks
            ),
        ]
        self._write(block, {fmt.LEDGER: np.column_stack(columns)})

    def lay_out(
        self, n_trees: int, scored_rows: dict[str, ScoredRows], for_votes: bool = True
    ) -> None:
        """Makes room for `n_trees`, and writes again all that can be known without trees."""
        self.trees = max(n_trees, self.finished)
        self._write_state()
        schema = self.manifest.schema
        self.location.put_group("model", {**self._header(), "schema": schema.to_json()})
        self.location.put_group("oob")
        capacity = max(self.capacity, self.trees)
        for spec in fmt.block_arrays(self.manifest, capacity):
            if for_votes or spec.path.startswith("model/"):
                self.location.declare(spec)
        self.capacity, self._arrays = capacity, {}
        fixed: Named = {}
        for side, known in scored_rows.items():
            fixed |= self._coordinates(side, known.rows)
            fixed |= _by_row(side, {"truth": known.truth, **known.weighting})
        self._write_wholes(fixed)

    def _coordinates(self, side: str, rows: np.ndarray) -> Named:
        named: Named = {fmt.side_path(side, "sample"): (("sample",), rows)}
        if self.manifest.schema.n_classes:
            named[fmt.side_path(side, "class")] = ("class",), self._labels()
        if self.manifest.schema.targets:
            names = np.array(self.manifest.schema.target_names, object)
            named[fmt.side_path(side, "target")] = ("target",), names
        return named

    def finish(self, n_trees: int, scores: dict[str, Scores]) -> None:
        summary: Named = {}
        if not self.saved:  # A saved model was extended, and its calibration was of fewer trees.
            self.calibration = None
        for side, scored in scores.items():
            tally, prediction = scored.tally, scored.tally.prediction
            if side == "test":  # An out-of-bag row may have no vote, which no label can say.
                prediction = scored.task.labelled(prediction, self._labels())
            arrays = {"prediction": prediction, "voters": tally.voters.astype(np.int32)}
            summary |= _by_row(side, tally.stored() | arrays)
            summary[fmt.side_path(side, "losses")] = ("forest_size", "sum"), scored.losses
            if fmt.side_path(side, "sample") not in self.checksums:
                summary |= self._coordinates(side, scored.rows)
        self.replace_wholes(summary, finished=n_trees)

    def replace_wholes(self, arrays: Named, finished: int | None = None) -> None:
        """The old checksums go first, so that a crash here does not look like damage."""
        if self.checksums.keys() & arrays.keys():
            self.checksums = {p: sum_ for p, sum_ in self.checksums.items() if p not in arrays}
            self._write_state()
        self._write_wholes(arrays, finished)

    def _write_wholes(self, arrays: Named, finished: int | None = None) -> None:
        for path, (dimensions, values) in arrays.items():
            self.location.write_whole(path, dimensions, values)
            self.checksums[path] = fmt.array_checksum(values)
        self.finished = finished or self.finished
        self._write_state()

    def _labels(self) -> np.ndarray:
        """The labels in a dtype that zarr has: numbers and booleans as they are, else as text."""
        given = self.manifest.schema.labels
        labels = np.array(given.tolist()) if given.dtype == object else given
        if labels.dtype.kind in "biuf" and labels.tolist() == given.tolist():
            return labels
        return np.array(list(map(str, given)), object)

    def _header(self) -> dict[str, Any]:
        return {"bagwood_format": fmt.FORMAT, "run": self.manifest.header}

    def _write_state(self) -> None:
        state = {n: getattr(self, n) for n in ("trees", "finished", "capacity", "checksums")}
        state |= {name: kept for name in _OPTIONAL_STATE if (kept := getattr(self, name))}
        self.location.put_group("", {**self._header(), **state})

    def _array(self, path: str) -> ArraySpec:
        with nullcontext() if path in self._arrays else _CHECKING:
            if path not in self._arrays:
                specs = fmt.block_arrays(self.manifest, self.capacity)
                spec = next(each for each in specs if each.path == path)
                if not spec.describes(self.location.array(path)):
                    raise self.location.damage(f"the array {path}")
                self._arrays[path] = spec
        return self._arrays[path]

    def _read(self, path: str, block: int, columns: slice = ALL_ROWS) -> np.ndarray:
        spec = self._array(path)
        return chunks.read(self.location, spec, block, range(spec.shape[1])[columns])

    def _write(self, block: int, arrays: dict[str, np.ndarray]) -> None:
        files: dict[str, bytes] = {}
        for path, values in arrays.items():
            files |= chunks.encoded(self._array(path), block, values)
        self.location.put_all(files)

    def _ledger(self, block: int, count: int) -> np.ndarray:
        ledger = self.committed(block)
        if len(ledger) < count:
            raise self._damage(block, count, "the record of")
        return ledger

    def _damage(self, block: int, count: int, what: str) -> Exception:
        first = block * self.manifest.layout.block_trees
        return self.location.damage(f"{what} trees {first} to {first + count - 1}")

    def _checksums(self, block: int, trees: TreeBlock) -> list[int]:
        arrays = [(trees.arrays[name], trees.starts[name]) for name in sorted(trees.arrays)]
        return fmt.tree_checksums(self.manifest, block, arrays)

    def _vote_checksums(self, block: int, votes: Votes, rows: slice) -> list[int]:
        parts = [votes[name][:, rows] for name in sorted(votes)]
        arrays = [(part, np.arange(len(part) + 1) * part[0].size) for part in parts]
        return fmt.tree_checksums(self.manifest, block, arrays)
