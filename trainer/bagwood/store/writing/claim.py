"""Opens a store for writing, if it is empty or holds this same run."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from bagwood.data.schema import Schema
from bagwood.ensemble.scores import Scores
from bagwood.errors import BagwoodError, DamagedRunError
from bagwood.store import format as fmt
from bagwood.store.audit import audit
from bagwood.store.location import RunLocation
from bagwood.store.manifest import Manifest
from bagwood.store.page import remove_stale_page
from bagwood.store.run import ScoredRows
from bagwood.store.stored import StoredRun
from bagwood.store.writing.access import StoreAccess
from bagwood.store.writing.lease import FOLDER, is_held, lease

_PARTIAL = r"\.[0-9a-f]{32}\.partial"
"""How zarr ends the name of a file until it is whole."""
_DRIVER = "[0-9a-f]{32}"
_BEFORE_A_RUN = re.compile(
    rf"zarr{_PARTIAL}|{FOLDER}/(zarr\.json|{_DRIVER}\.driver|(zarr|{_DRIVER}){_PARTIAL})"
)


@dataclass
class Claim:
    run: StoredRun
    key: str
    resumed: bool

    @property
    def access(self) -> StoreAccess:
        return StoreAccess(self.run.location.url, self.key, self.run.capacity)

    def begin(self, n_trees: int, scored_rows: dict[str, ScoredRows]) -> dict[int, int]:
        """Makes the store ready for `n_trees`. Returns the sound trees that each block has."""
        self.run.lay_out(n_trees, scored_rows)
        if not self.resumed:
            return {}
        found = audit(self.run)
        for path in found.damaged_arrays:  # Written again at the end, or done without.
            del self.run.checksums[path]
        return found.sound

    def finish(self, n_trees: int, scores: dict[str, Scores]) -> None:
        """`scores` are of all the run's trees, and `n_trees` is the number that was asked for."""
        self.check()
        remove_stale_page(self.run, n_trees)
        self.run.finish(self.run.trees, scores)

    def tidy(self) -> None:
        """Removes what workers left if they were killed. Call it when no more blocks are due."""
        _remove_partial_files(self.run.location)

    def check(self) -> None:
        if not is_held(self.run.location, self.key):
            raise BagwoodError(f"{self.run.name} was removed, or another driver has taken it over.")


@contextmanager
def claim(
    location: RunLocation, manifest: Manifest, check: Callable[[], None] = lambda: None
) -> Iterator[Claim]:
    """`check` may still refuse the run, before anything is written."""
    _same_run_or_none(location, manifest)  # Before the lease, to leave a refused folder untouched.
    check()
    with lease(location) as key:
        run = _same_run_or_none(location, manifest)
        # In the lease's folder, drivers may be writing at this moment. Their files go last.
        in_lease = [name for name in location.below(FOLDER) if _is_partial(name)]
        _remove_partial_files(location)
        yield Claim(run, key, resumed=run.manifest is not manifest)
        for name in in_lease:
            location.remove(f"{FOLDER}/{name}")


def _same_run_or_none(location: RunLocation, manifest: Manifest) -> StoredRun:
    with location.access("read"):
        is_file = location.files.isfile(location.root)
    root, model = (None, None) if is_file else fmt.read_groups(location)
    if not (is_file or root or model):
        if not _holds_other_files(location):
            return StoredRun(location, manifest, {})
        root, model = fmt.read_groups(location)  # Another driver may have begun just now.
    stored = root or model
    if stored is None:
        raise BagwoodError(
            f"{location.name} holds something that is not a Bagwood run. Choose another place."
        )
    manifest.check_continues(stored["run"], location.name)
    schema = Schema.from_json(model["schema"]) if model and model["run"] == stored["run"] else None
    manifest = Manifest.from_header(stored["run"], schema or manifest.schema)
    run = StoredRun(location, manifest, root or {})
    if root is None:
        _recall_length(run)
    return run


def _recall_length(run: StoredRun) -> None:
    """From the ledger, for a run that has lost its root."""
    with suppress(DamagedRunError):
        run.capacity = run.location.array(fmt.LEDGER).shape[0]
        if blocks := run.recorded_blocks():
            run.finished = max(blocks) * run.manifest.layout.block_trees
            run.finished += len(run.committed(max(blocks)))


def _holds_other_files(location: RunLocation) -> bool:
    with location.access("read"):
        if not location.files.exists(location.root):
            return False
        entries = location.files.find(location.root, maxdepth=2, withdirs=True)
    names = {entry.removeprefix(location.root).strip("/") for entry in entries} - {"", FOLDER}
    return not all(_BEFORE_A_RUN.fullmatch(name) for name in names)


def _remove_partial_files(location: RunLocation) -> None:
    for name in location.below():
        if _is_partial(name) and not name.startswith(f"{FOLDER}/"):
            location.remove(name)


def _is_partial(name: str) -> bool:
    return bool(re.search(f"{_PARTIAL}$", name))
