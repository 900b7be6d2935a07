"""What the leaves of a block of trees answer."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.simd.span import Span, frozen


class LeafTable(NamedTuple):
    """A sparse (leaf, output) matrix. Leaf `i` has the entries `starts[i]` to `starts[i + 1]`."""

    starts: Span
    outputs: Span
    """A leaf names an output at most once, and answers 0 for the others."""
    values: Span
    n_outputs: int


def sparse_table(starts: Span, outputs: Span, values: Span, n_outputs: int) -> LeafTable:
    """Makes a table in the dtypes that the kernels are compiled for."""
    arrays = frozen(starts, np.uint32), frozen(outputs, np.int32), frozen(values, np.float64)
    return LeafTable(*arrays, int(n_outputs))


def dense_table(answers: NDArray[Any]) -> LeafTable:
    """Makes a table of answers that are given as (leaf,) or as (leaf, output)."""
    width = answers.size // len(answers)
    outputs = np.tile(np.arange(width, dtype=np.int32), len(answers))
    return sparse_table(np.arange(0, answers.size + 1, width), outputs, answers.ravel(), width)
