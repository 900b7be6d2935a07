"""The training table as small integers, and the codebook that gives them meaning.

An ordered value's code is its rank among the feature's values, a category's is its level, and a
missing value takes the next code after those. A feature takes one byte a row if its codes fit.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.simd.transpose import transpose

MAX_VALUES = 65_535
MAX_LEVELS = 65_000


class _PicklesFieldsOnly:
    def __getstate__(self: Any) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True, eq=False)
class Codebook(_PicklesFieldsOnly):
    """What each code of each feature stands for."""

    decoded: NDArray[np.float64]
    """Feature after feature: the value of each code, then NaN for the missing code."""
    starts: NDArray[np.int64]
    """Feature `j` owns `decoded[starts[j] : starts[j + 1]]`."""
    n_levels: NDArray[np.int64]
    """Per feature; 0 for an ordered one."""
    has_missing: NDArray[np.bool_]
    quantised: NDArray[np.bool_]
    """Whether a feature has too many values to give each a code.

    A code then stands for every value above that of the code before it, up to its own.
    """
    n_rows: int
    """The rows of the whole table, however few of them an `Encoded` holds."""

    def values(self, feature: int) -> NDArray[np.float64]:
        """Returns the value of each code but the missing one, in ascending order."""
        return self.decoded[self.starts[feature] : self.starts[feature + 1] - 1]

    def missing_code(self, feature: int) -> int:
        return len(self.values(feature))

    @property
    def n_features(self) -> int:
        return len(self.n_levels)

    @cached_property
    def is_wide(self) -> NDArray[np.bool_]:
        """Whether each feature takes two bytes a row."""
        return np.diff(self.starts) - 1 + self.has_missing > 256

    @cached_property
    def n_wide(self) -> int:
        return int(self.is_wide.sum())

    @cached_property
    def slots(self) -> NDArray[np.int64]:
        """Each feature's place among those of its width."""
        return np.where(self.is_wide, np.cumsum(self.is_wide), np.cumsum(~self.is_wide)) - 1

    @property
    def row_bytes(self) -> int:
        """The size of a packed row: the wide codes, the narrow ones, and padding to even."""
        used = self.n_features + self.n_wide
        return used + used % 2

    @property
    def nbytes(self) -> int:
        arrays = self.decoded, self.starts, self.n_levels, self.has_missing, self.quantised
        return sum(array.nbytes for array in arrays)


@dataclass(frozen=True, eq=False)
class Encoded(_PicklesFieldsOnly):
    """Some or all of a table's rows as codes, stored feature by feature."""

    codebook: Codebook
    narrow: NDArray[np.uint8]
    """(slot, row): the features of one byte a row. `Codebook.slots` gives each one's slot."""
    wide: NDArray[np.uint16]
    """(slot, row): the features of two bytes a row."""

    @classmethod
    def empty(cls, codebook: Codebook, n_rows: int) -> "Encoded":
        """Allocates room for the codes of `n_rows` rows."""
        narrow = np.empty((codebook.n_features - codebook.n_wide, n_rows), np.uint8)
        return cls(codebook, narrow, np.empty((codebook.n_wide, n_rows), np.uint16))

    @classmethod
    def from_packed(cls, codebook: Codebook, array: NDArray[np.uint8]) -> "Encoded":
        """Reads rows that `packed` wrote."""
        if array.dtype != np.uint8 or array.shape[1:] != (codebook.row_bytes,):
            raise ValueError(f"packed rows must be {codebook.row_bytes} bytes each")
        table = cls.empty(codebook, len(array))
        for packed, columns in table._parts(np.ascontiguousarray(array)):
            transpose(packed, columns)
        # Kernels index by code without a check.
        highest = np.empty(codebook.n_features, np.int64)
        highest[codebook.is_wide] = table.wide.max(axis=1, initial=0)
        highest[~codebook.is_wide] = table.narrow.max(axis=1, initial=0)
        if (highest >= np.diff(codebook.starts)).any():
            raise ValueError("packed rows hold codes that their codebook lacks")
        return table

    @property
    def n_rows(self) -> int:
        return self.narrow.shape[1]

    @property
    def n_features(self) -> int:
        return self.codebook.n_features

    @property
    def nbytes(self) -> int:
        return self.narrow.nbytes + self.wide.nbytes + self.codebook.nbytes

    def column(self, feature: int) -> NDArray[Any]:
        """Returns one feature's codes, without a copy."""
        columns = self.wide if self.codebook.is_wide[feature] else self.narrow
        return columns[self.codebook.slots[feature]]

    def packed(self) -> NDArray[np.uint8]:
        """Returns the codes as (row, byte). `from_packed` takes any selection of these rows."""
        array = np.zeros((self.n_rows, self.codebook.row_bytes), np.uint8)
        self.pack_into(array)
        return array

    def pack_into(self, array: NDArray[np.uint8]) -> None:
        """As `packed`, into an array whose rows may be longer by an even number of bytes."""
        for packed, columns in self._parts(array):
            transpose(columns, packed)

    def _parts(self, array: NDArray[np.uint8]) -> list[tuple[NDArray[Any], NDArray[Any]]]:
        n_wide = len(self.wide)
        return [
            (array.view(np.uint16)[:, :n_wide], self.wide),
            (array[:, 2 * n_wide : n_wide + self.n_features], self.narrow),
        ]
