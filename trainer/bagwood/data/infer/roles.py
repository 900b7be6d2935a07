"""Decides which columns are the target, the weights, the groups and the candidate features."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from bagwood.data.infer.column_types import SpellingRules, infer_column
from bagwood.data.infer.summary import ColumnSummary
from bagwood.data.infer.target import FEW_CLASSES
from bagwood.data.names import find_listed, find_name, find_names, listed, named_like_target
from bagwood.data.options import TrainingOptions
from bagwood.data.parse.numbers import read_numbers
from bagwood.data.source import TableSource
from bagwood.errors import BagwoodError


@dataclass(frozen=True)
class Roles:
    """Each role's columns, as positions in the table."""

    targets: list[int]
    why: str
    """The reason for that target, if the user named none."""
    tasks: dict[int, str | None]
    """Each target's task, if the user or the file declares it."""
    declared: set[int]
    """The targets whose task is the file's word."""
    features: list[int]
    drop: list[int]
    keep: set[int]
    categorical: set[int]
    weight: int | None
    group: int | None


def assign_roles(source: TableSource, options: TrainingOptions) -> Roles:
    """Finds the columns that the options name, and chooses a target if none is named."""
    names = source.names
    drop = set(find_listed(options.drop, names, "--drop"))
    keep = set(find_listed(options.keep, names, "--keep"))
    categorical = set(find_listed(options.categorical, names, "--categorical"))
    weight = None if options.weight is None else find_name(options.weight, names, "--weight")
    group = None if options.group is None else find_name(options.group, names, "--group")
    taken = drop | {position for position in (weight, group) if position is not None}
    if options.target is None:
        target, why = choose_target(source, taken)
        targets = [target]
    else:
        targets, why = _find_targets([options.target, *options.other_targets], names), ""
    if clash := ({*targets} & taken) | (keep & drop):
        raise BagwoodError(f"The column {names[min(clash)]!r} is given two roles. Pick one.")
    tasks = {p: options.task or ("classification" if p in categorical else None) for p in targets}
    declared = {p for p in targets if source.declared and p in source.dtypes and not tasks[p]}
    tasks |= dict.fromkeys(declared, "regression")
    features = [p for p in range(len(names)) if p not in tasks and (p not in taken or p in keep)]
    return Roles(
        targets, why, tasks, declared, features, sorted(drop), keep, categorical, weight, group
    )


def _find_targets(wanted: list[str], names: Sequence[str]) -> list[int]:
    """A name that has commas stands for several only if no column is spelled much like it."""
    found = (find_names([name], names)[0] for name in wanted)
    spelled = [name if at is None else names[at] for name, at in zip(wanted, found, strict=True)]
    return find_listed(spelled, names, "--target")


def choose_target(source: TableSource, taken: set[int]) -> tuple[int, str]:
    """The target's position and the reason, where one column stands out."""
    free = [position for position in range(len(source.names)) if position not in taken]
    if source.label in source.names:
        return source.names.index(source.label), "the data's own label"
    if name := named_like_target([source.names[position] for position in free]):
        return source.names.index(name), "chosen by its name"
    head = source.head.slice(0, 1000)
    worded = []
    for position in (p for p in free if p not in source.dtypes):
        cells = head.column(position)
        if pa.types.is_nested(cells.type):
            worded.append(position)
            continue
        cells = source.marks.blank_cells(cells)
        parsed = read_numbers((summary := ColumnSummary.of([cells])).texts)
        if not parsed.present.any():
            free.remove(position)
        elif 2 * summary.counts[parsed.bad].sum() > summary.counts[parsed.present].sum():
            worded.append(position)
    if free and not worded and not source.named:
        first, last = (len(head.column(p).unique()) for p in (free[0], free[-1]))
        if not last <= FEW_CLASSES < first:  # Otherwise the last looks more like the labels.
            return free[0], "the first column of a table with no header"
    if len(worded) == 1 and worded[0] in (free[0], free[-1]):
        cells = head.column(worded[0])
        if not pa.types.is_nested(cells.type):
            levels = infer_column(
                "", ColumnSummary.of([cells]), SpellingRules.of(source)
            ).column.levels
            if 0 < 2 * len(levels) <= len(head):
                return worded[0], "the only column of words"
    raise BagwoodError(
        f"Name the column to predict with --target. {source.name} has {listed(source.names, 100)}."
    )
