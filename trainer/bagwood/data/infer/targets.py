"""Reads a file's targets together, so that they have one task and the same rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bagwood.data.encode.advice import FOR_TARGETS, explained
from bagwood.data.infer.column_types import InferredColumn, SpellingRules
from bagwood.data.infer.roles import Roles
from bagwood.data.infer.summary import ColumnSummary
from bagwood.data.infer.target import Target, as_written, infer_target, read_target
from bagwood.data.names import CLASS_NAMES, fold, listed
from bagwood.data.raster.pixels import left_out, without_empty_pixels
from bagwood.data.source import TableSource
from bagwood.errors import BagwoodError


class TargetReader:
    """One target's cells and type. They are read later, once the decimal mark is known."""

    def __init__(self, source: TableSource, roles: Roles, at: int) -> None:
        self._source, self.name, self.task = source, source.names[at], roles.tasks[at]
        self._declared = at in roles.declared
        self._chunks, self.n_empty = without_empty_pixels(source, roles.features, at)
        if not sum(map(len, self._chunks)):
            raise BagwoodError(f"{source.name} has no data rows.")
        any_left = any(cells.null_count < len(cells) for cells in self._chunks)
        self.empty_notes = left_out(self.n_empty, any_left)
        self._summary = ColumnSummary.of(self._chunks)
        self._how = SpellingRules.of(source, at in roles.categorical).for_labels()
        with explained(source, FOR_TARGETS):
            self.inferred, self.present = infer_target(
                self.name, self._chunks, self._summary, self.task, self._how
            )

    def read(self, task: str | None = None) -> Target:
        task, marks = task or self.task, self._source.marks
        with explained(self._source, FOR_TARGETS):
            target = read_target(self.inferred, self._chunks, task, marks)
            if target.classes and (words := as_written(target.column, self._summary, self._how)):
                target = read_target(InferredColumn(words), self._chunks, task, marks)
        return replace(target, task=f"{task}, as the file declares") if self._declared else target

    @property
    def may_be_quantity(self) -> bool:
        known_as_classes = self.inferred.column.levels or fold(self.name) in CLASS_NAMES
        return not (self.task == "classification" or known_as_classes)


def read_together(readers: Sequence[TargetReader]) -> list[Target]:
    """Each target, on the rows that have them all. Counts beside a quantity are quantities too."""
    targets = [reader.read() for reader in readers]
    quantities = [target.column.name for target in targets if not target.classes]
    for index, reader in enumerate(readers):
        if quantities and targets[index].classes:
            if not reader.may_be_quantity:
                raise BagwoodError(
                    f"The target {reader.name!r} holds classes, and {quantities[0]!r} is a "
                    "quantity. One model's targets are all of one kind. Train a model for each, "
                    "or name their kind with --task."
                )
            words = f"regression, as {quantities[0]!r} is a quantity"
            targets[index] = replace(reader.read("regression"), task=words)
    rows = np.logical_and.reduce([target.present for target in targets])
    if not rows.any():
        names = listed([reader.name for reader in readers])
        raise BagwoodError(f"No row has all of the targets {names}. Train a model for each.")
    targets = [_on_rows(target, rows) for target in targets]
    for target in targets:
        if len(target.classes) == 1:
            raise BagwoodError(
                f"The target {target.column.name!r} is {target.classes[0]!r} in every row"
                f"{' that has all the targets' * (len(targets) > 1)}, so there is nothing to "
                f"learn. Name another column with --target. {target.gaps}".strip()
            )
    return targets


def _on_rows(target: Target, rows: NDArray[np.bool_]) -> Target:
    if (kept := rows[target.present]).all():
        return target
    y, classes = target.y[kept], target.classes
    if classes:  # Some may have been only in the other rows.
        left, places = np.unique(y, return_inverse=True)
        y, classes = places.astype(y.dtype), tuple(classes[index] for index in left)
    return replace(target, y=y, present=rows, classes=classes)


def target_notes(targets: Sequence[Target], why: str) -> list[str]:
    """Says what the targets are and how they were read. `why` is the reason for a guessed one."""
    names, by_task, several = [], defaultdict(list), len(targets) > 1
    for target in targets:
        names.append(target.column.name)
        by_task[target.task].append(target.column.name)
    return [
        f"Target{'s' * several}: {listed(names)}{f', {why} (--target overrides)' * bool(why)}.",
        *(
            f"Task{f' for {listed(alike)}' * several}: {task} (--task overrides)."
            for task, alike in by_task.items()
        ),
        *(target.note for target in targets),
    ]
