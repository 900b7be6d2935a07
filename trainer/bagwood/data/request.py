"""What the user asked of a table, and which columns that means."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bagwood.data.limits import GATHER_BYTES
from bagwood.data.names import find_listed, find_name
from bagwood.data.source import Source
from bagwood.data.styles import Styles
from bagwood.data.target import choose_target
from bagwood.errors import BagwoodError


@dataclass(frozen=True)
class Request:
    """What the user asked for; `load_dataset` describes it."""

    target: str | None = None
    task: str | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    weight: str | None = None
    group: str | None = None
    styles: Styles = field(default_factory=Styles)
    gather_bytes: int = GATHER_BYTES


@dataclass(frozen=True)
class Roles:
    """Positions in the table."""

    target: int
    why: str
    """The reason for that target, if the user named none."""
    features: list[int]
    drop: list[int]
    keep: set[int]
    categorical: set[int]
    weight: int | None
    group: int | None


def assign_roles(source: Source, request: Request) -> Roles:
    names = source.names
    drop = _positions(request.drop, source, "--drop")
    keep = _positions(request.keep, source, "--keep")
    categorical = _positions(request.categorical, source, "--categorical")
    weight = None if request.weight is None else find_name(request.weight, names, "--weight")
    group = None if request.group is None else find_name(request.group, names, "--group")
    taken = drop | {position for position in (weight, group) if position is not None}
    if request.target is None:
        target, why = choose_target(source, taken)
    else:
        target, why = find_name(request.target, names, "--target"), ""
    if clash := ({target} & taken) | (keep & drop):
        raise BagwoodError(f"The column {names[min(clash)]!r} is given two roles. Pick one.")
    features = [p for p in range(len(names)) if p != target and (p not in taken or p in keep)]
    return Roles(target, why, features, sorted(drop), keep, categorical, weight, group)


def _positions(names: Sequence[str], source: Source, option: str) -> set[int]:
    return set(find_listed(names, source.names, option))
