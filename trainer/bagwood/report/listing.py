"""One of a model's trees as text. Importing this does not import matplotlib."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bagwood.learners.nodes import Node
from bagwood.learners.obstree.rules import Rule
from bagwood.learners.text import describe as text
from bagwood.report.subject import Subject

_DAY = 86_400
_LAST_DAY = 3_000_000


@dataclass(frozen=True)
class Vocabulary:
    """The features that a model's trees see, in the user's words."""

    names: list[str]
    levels: list[tuple[str, ...]]
    dates: frozenset[int]
    gaps: list[bool]

    @classmethod
    def of(cls, subject: Subject) -> "Vocabulary":
        names, columns = subject.model.feature_names, subject.schema.columns
        gaps = np.zeros(len(names), bool)
        if subject.model.manifest.settings.image:
            return cls(names, [()] * len(names), frozenset(), gaps.tolist())
        if subject.exhibits.gaps:
            gaps[subject.exhibits.gaps.column] = True
        dates = frozenset(j for j, column in enumerate(columns) if column.kind == "date")
        return cls(names, [column.levels for column in columns], dates, gaps.tolist())

    def value(self, column: int, days: float) -> str | None:
        if column not in self.dates or not abs(days) < _LAST_DAY:
            return None
        moment = str(np.datetime64(round(days * _DAY), "s"))
        return moment.replace("T", " ").removesuffix(":00").removesuffix(" 00:00")

    def goes_left(self, node: Node, gaps: bool = False) -> str:
        gaps = gaps or self.gaps[node.feature]
        return text.condition(node, True, self.names, self.levels, self.value, gaps)

    def conditions(self, rule: Rule) -> list[str]:
        return text.rule_conditions(rule, self.names, self.levels, self.value)


def tree_text(model: Any, index: int = 0, depth: int | None = None) -> str:
    """`depth` counts levels, or an OBSTree's rules. A deep tree shows four levels by default."""
    subject = Subject.of(model)
    words = Vocabulary.of(subject)
    return text.describe(
        subject.model.manifest.settings.learner,
        subject.model.tree(index),
        words.names,
        words.levels,
        subject.schema.classes,
        format_value=words.value,
        max_depth=depth,
        max_rules=depth,
        gaps=words.gaps,
    )
