"""Where a run came from: its commands, what they left out, and where its rows are in their files.

Only `bagwood train` writes it, in the run's group `provenance`.
"""

from dataclasses import asdict, dataclass, field

from bagwood.data.dataset import Dataset, RowPlaces
from bagwood.store.stored import Named, StoredRun

_GROUP = "provenance"
_MOST_COMMANDS, _MOST_NAMES = 10, 100


@dataclass(frozen=True)
class Command:
    """One command that grew some of the trees."""

    line: str
    """Without any secret."""
    finished: str
    """In UTC, as ISO 8601."""
    seconds: float
    trees_grown: int
    versions: dict[str, str]


@dataclass(frozen=True)
class LeftOut:
    """The columns that were not learnt from, for one reason."""

    why: str
    count: int
    first_names: list[str]


@dataclass(frozen=True)
class Provenance:
    commands: list[Command] = field(default_factory=list)
    """The latest ones, oldest first."""
    left_out: list[LeftOut] = field(default_factory=list)
    rows_without_target: int = 0
    origins: dict[str, list[str]] = field(default_factory=dict)
    """For each side whose rows have places, the `origins` of its `RowPlaces`."""


def write_provenance(run: StoredRun, dataset: Dataset, command: Command) -> None:
    """A command that grew no tree is recorded only if no other is."""
    commands = read_provenance(run).commands
    if command.trees_grown or not commands:
        commands = [*commands, command][-_MOST_COMMANDS:]
    left_out = [
        LeftOut(why, len(names), list(names[:_MOST_NAMES]))
        for why, names in dataset.left_out.items()
        if names
    ]
    arrays: Named = {}
    origins = {}
    for side, table in (("test", dataset.test), ("oob", dataset.train)):
        if side in run.manifest.sides and table and table.places:
            places = table.places.among(run.scored_rows(side).rows)
            arrays[f"{_GROUP}/{side}_places"] = (f"{side}_stretch", "entry"), places.stretches
            origins[side] = list(places.origins)
    # Never the new lines under the old files' names, even after a crash.
    run.location.put_group(_GROUP, asdict(Provenance(commands)))
    run.replace_wholes(arrays)
    record = Provenance(commands, left_out, dataset.rows_without_target, origins)
    run.location.put_group(_GROUP, asdict(record))


def read_provenance(run: StoredRun) -> Provenance:
    """It is empty if the run has none."""
    if not (kept := run.location.attributes(_GROUP)):
        return Provenance()
    commands = [Command(**each) for each in kept["commands"]]
    left_out = [LeftOut(**each) for each in kept["left_out"]]
    return Provenance(commands, left_out, kept["rows_without_target"], kept["origins"])


def read_places(run: StoredRun, side: str) -> RowPlaces | None:
    origins, path = read_provenance(run).origins.get(side), f"{_GROUP}/{side}_places"
    if not origins or path not in run.checksums:
        return None
    return RowPlaces(tuple(origins), run.read_whole(path))
