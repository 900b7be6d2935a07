"""What the columns and the target mean. Stored with a run, so later data is read the same way."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import groupby
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bagwood.data.limits import check_width
from bagwood.errors import BagwoodError

ORDERS = ("dmy", "mdy", "ymd")

FIRST_YEAR = 1969
_MANY_COLUMNS = 10_000
"""A table of this many columns is stored in a shorter form."""


class Column(NamedTuple):
    """The type of one feature, and how its text is read."""

    name: str
    kind: Literal["number", "date", "category", "ordered"] = "number"
    """A date is a number of days since 1970. Ordered levels are split as their indices are."""
    levels: tuple[str, ...] = ()
    style: str = ""
    """The decimal mark or date order that training text showed. It settles later ambiguity."""
    unit: str = ""
    """What stood beside every number in training text, such as "$" or "kg"."""
    grouped: bool = False
    """Whether training text had a point or comma between thousands."""
    first_year: int = FIRST_YEAR
    """Two-digit years stand for the hundred years from this one."""
    declared: bool = False
    """Whether the levels are those of a categorical type."""

    def to_json(self) -> dict[str, Any]:
        unsaid = (False, FIRST_YEAR)
        return {key: value for key, value in self._asdict().items() if value not in unsaid}


class NumberColumns(Sequence[Column]):
    """Columns of plain numbers. It equals a tuple of them, but is cheap for 50,000 columns."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: Any) -> Any:
        names = self.names[index]
        return NumberColumns(names) if isinstance(index, slice) else Column(names)

    def __iter__(self) -> Iterator[Column]:
        return map(Column, self.names)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple | NumberColumns) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return repr(tuple(self))


class TargetColumn(NamedTuple):
    """What a `Schema` says of one target."""

    name: str
    classes: tuple[Any, ...] = ()
    class_dtype: str = "object"


@dataclass(frozen=True)
class Schema:
    """The features and the target, or targets, of a model."""

    columns: Sequence[Column]
    target: str
    classes: tuple[Any, ...] = ()
    """Sorted labels as they were given; empty for regression."""
    class_dtype: str = "object"
    named: bool = True
    """False where the names were made up, and later data is matched by position."""
    n_fields: int = 0
    """Width of the headerless table that was trained on, whose columns are V1, V2 and so on."""
    ordered: bool = True
    """False where the columns are a zarr store's variables, whose order nobody chose."""
    missing: tuple[str, ...] = ()
    """The marks of missing values, if the user named them."""
    named_task: str = ""
    """The task that the user asked for, if it is more particular than its family."""
    targets: tuple[TargetColumn, ...] = ()
    """Empty unless there are several. `target` and `classes` then hold theirs, side by side."""

    @classmethod
    def of(
        cls, columns: Sequence[Column], targets: Sequence[TargetColumn], **more: Any
    ) -> "Schema":
        """The schema of one target or of several."""
        if len(targets) == 1:
            return cls(columns, *targets[0], **more)
        names = ", ".join(target.name for target in targets)
        classes = tuple(label for target in targets for label in target.classes)
        return cls(columns, names, classes, targets=tuple(targets), **more)

    def of_target(self, target: int) -> "Schema":
        """The schema as it would be with only that target."""
        if not self.targets:
            return self
        name, classes, dtype = self.targets[target]
        return replace(self, target=name, classes=classes, class_dtype=dtype, targets=())

    @property
    def per_target(self) -> list["Schema"]:
        return [self.of_target(target) for target in range(len(self.target_names))]

    @property
    def target_names(self) -> list[str]:
        return [target.name for target in self.targets] or [self.target]

    def check_one_target(self, what: str, advice: str = "Train a model for each.") -> None:
        """Refuses several targets, in the name of something that takes only one."""
        if self.targets:
            shown = ", ".join(map(repr, self.target_names[:5])) + ", ..." * (len(self.targets) > 5)
            raise BagwoodError(
                f"{what} takes one target, and here there are {len(self.targets):,}: {shown}. "
                + advice
            )

    @property
    def task(self) -> str:
        """The name of its kind of target, in `bagwood.tasks`."""
        return self.named_task or self.family

    @property
    def family(self) -> str:
        return "classification" if self.classes else "regression"

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @cached_property
    def names(self) -> list[str]:
        if isinstance(self.columns, NumberColumns):
            return self.columns.names
        return [column.name for column in self.columns]

    @cached_property
    def labels(self) -> NDArray[Any]:
        if not self.targets:
            return np.array(self.classes, dtype=self.class_dtype)
        each = [schema.labels for schema in self.per_target]
        kinds = {labels.dtype.kind for labels in each}
        # NumPy would turn numbers into text if they stood beside it.
        return np.concatenate(each, dtype=None if len(kinds) == 1 or kinds <= {*"biuf"} else object)

    @cached_property
    def n_levels(self) -> NDArray[np.int64]:
        """Per column; 0 for an ordered one."""
        if self.all_numbers:
            return np.zeros(len(self.columns), np.int64)
        return np.array([len(c.levels) * (c.kind == "category") for c in self.columns], np.int64)

    @cached_property
    def all_numbers(self) -> bool:
        plain = isinstance(self.columns, NumberColumns)
        return plain or all(column.kind == "number" for column in self.columns)

    def meanings(self) -> list[tuple[str, str, tuple[str, ...]]]:
        """Each column's name, kind and levels."""
        if self.all_numbers:
            return [(name, "number", ()) for name in self.names]
        return [(column.name, column.kind, column.levels) for column in self.columns]

    def to_json(self) -> dict[str, Any]:
        unsaid = [("ordered", True), ("missing", ()), ("named_task", ""), ("targets", ())]
        pairs = ((field.name, getattr(self, field.name)) for field in fields(self))
        stored = dict(pair for pair in pairs if pair not in unsaid)
        return {**stored, "columns": _columns_to_json(self.columns)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Schema":
        columns = _columns_from_json(stored["columns"])
        lists = {key: tuple(stored.get(key, ())) for key in ("classes", "missing")}
        targets = (TargetColumn(n, tuple(c), d) for n, c, d in stored.get("targets", ()))
        return cls(**{**stored, "columns": columns, "targets": tuple(targets), **lists})


def _columns_to_json(columns: Sequence[Column]) -> list[dict[str, Any]]:
    """An entry for each column. In a very wide table, a run of plain numbers shares one."""
    if len(columns) < _MANY_COLUMNS:
        return [column.to_json() for column in columns]
    if isinstance(columns, NumberColumns):
        return [{"numbers": packed_names(columns.names)}]
    entries: list[dict[str, Any]] = []
    for is_plain, run in groupby(columns, lambda column: column == Column(column.name)):
        if is_plain:
            entries.append({"numbers": packed_names([column.name for column in run])})
        else:
            entries += (column.to_json() for column in run)
    return entries


def _columns_from_json(entries: list[dict[str, Any]]) -> Sequence[Column]:
    runs = [
        NumberColumns(unpacked_names(entry["numbers"]))
        if "numbers" in entry
        else (Column(**{**entry, "levels": tuple(entry["levels"])}),)
        for entry in entries
    ]
    return runs[0] if len(runs) == 1 else tuple(column for run in runs for column in run)


def packed_names(names: list[str]) -> list[str] | dict[str, Any]:
    """Very many names that count up, such as V1, V2 and V3, as a rule. Others stay a list."""
    if len(names) >= _MANY_COLUMNS and (match := re.fullmatch(r"(\D*)(\d{1,9})", names[0])):
        rule = {"prefix": match[1], "first": int(match[2]), "count": len(names)}
        if unpacked_names(rule) == names:
            return rule
    return names


def unpacked_names(packed: list[str] | dict[str, Any]) -> list[str]:
    if isinstance(packed, list):
        return packed
    check_width(packed["count"], is_sparse=True)
    prefix, first = packed["prefix"], packed["first"]
    return [f"{prefix}{number}" for number in range(first, first + packed["count"])]


def made_up_names(count: int) -> list[str]:
    """V1, V2 and so on, as R names the columns of a table with no header."""
    return [f"V{number}" for number in range(1, count + 1)]
