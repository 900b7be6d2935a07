"""Notices a column of new data in which no level is one that training saw."""

from collections.abc import Sequence

import numpy as np

from bagwood.data.cells import as_text
from bagwood.data.encoder import Encoder
from bagwood.data.levels import UNSEEN, codes_of
from bagwood.data.names import listed
from bagwood.data.source import Batch

_FIRST_LOOK = 64


class UnseenLevels:
    """Such a column counts as missing throughout, which mostly means that it is coded otherwise."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._examples = {index: "" for index, column in encoder.worded.items() if column.levels}
        """For the columns that have shown no known level so far."""

    @property
    def positions(self) -> Sequence[int]:
        return [self._encoder.positions[index] for index in self._examples]

    def add(self, batch: Batch) -> None:
        for index in list(self._examples):
            column, cells = self._encoder.worded[index], self._encoder.cells(index, batch)
            codes = codes_of(column, cells[:_FIRST_LOOK])
            if (codes >= 0).any() or ((codes := codes_of(column, cells)) >= 0).any():
                del self._examples[index]
            elif not self._examples[index] and (unseen := codes == UNSEEN).any():
                self._examples[index] = as_text(cells)[np.argmax(unseen)].as_py()

    def warnings(self) -> list[str]:
        found = [(self._encoder.worded[i], text) for i, text in self._examples.items() if text]
        return [
            f"Every level of {column.name!r} is unseen in training, so the column counts as "
            f"missing. It holds {text[:60]!r}, where training had {listed(column.levels, 4)}."
            for column, text in found
        ]
