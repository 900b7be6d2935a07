"""A table of our own, built as the OBSTree study describes its toy example."""

import numpy as np

from bagwood.data.dataset import Dataset, Examples
from bagwood.data.schema import Column, Schema
from bagwood.learners.obstree.rules import rules
from bagwood.predict.model import Model

_ROWS = {
    "A": ("11000", "11001", "11100", "11101", "11010", "11011"),
    "B": ("00110", "10111", "01110", "00111"),
    "C": ("10100", "01011", "10010", "01101", "00100", "00011"),
}
_PLANTED = {(0, (0, 1)), (1, (2, 3))}
"""Class A is X1 and X2, and class B is X3 and X4."""


def toy_table() -> Dataset:
    X = np.array([list(map(int, row)) for rows in _ROWS.values() for row in rows], np.uint8)
    y = np.repeat(np.arange(len(_ROWS), dtype=np.int32), list(map(len, _ROWS.values())))
    columns = tuple(Column(f"X{number + 1}") for number in range(X.shape[1]))
    return Dataset("toy", Schema(columns, "class", tuple(_ROWS)), Examples(X, y))


def planted_rules_found(model: Model) -> int:
    found = {
        (rule.label, tuple(sorted(feature.column for feature in rule.present)))
        for rule in rules(model.tree(0), len(_ROWS))
        if not rule.absent
    }
    return len(found & _PLANTED)
