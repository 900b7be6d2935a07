"""What the columns and the target mean. Stored with a run, so later data is read the same way."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Column:
    name: str
    kind: Literal["number", "date", "category"] = "number"
    levels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    target: str
    classes: tuple[Any, ...] = ()
    """Sorted labels as they were given; empty for regression."""
    class_dtype: str = "object"
    named: bool = True
    """False where the names were made up, and later data is matched by position."""

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def labels(self) -> NDArray[Any]:
        return np.array(self.classes, dtype=self.class_dtype)

    @cached_property
    def n_levels(self) -> NDArray[np.int64]:
        """Per column; 0 for an ordered one."""
        return np.array([len(column.levels) for column in self.columns], dtype=np.int64)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Schema":
        columns = tuple(Column(**{**c, "levels": tuple(c["levels"])}) for c in stored["columns"])
        return cls(**{**stored, "columns": columns, "classes": tuple(stored["classes"])})


def made_up_names(count: int) -> list[str]:
    """What R calls the columns of a table with no header."""
    return [f"V{number}" for number in range(1, count + 1)]
