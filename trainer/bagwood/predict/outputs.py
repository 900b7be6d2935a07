"""What a model can be asked of each row: an attribute of its tally, or quantiles."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.data.schema import Schema
from bagwood.ensemble.intervals.calibration import Calibration
from bagwood.ensemble.intervals.levels import interval_levels
from bagwood.tasks.base import Task

_SLAB_ROWS = 2**14


class Quantiles:
    """An output of one quantile for each row, or with a tuple of levels, of several.

    It carries its calibration to the workers, which are sent only a model's trees.
    """

    def __init__(
        self, name: str, calibration: Calibration, levels: float | tuple[float, ...]
    ) -> None:
        self.name, self.calibration, self.levels = name, calibration, levels

    def __str__(self) -> str:
        return self.name

    def of(self, tally: Any) -> NDArray[np.float64]:
        levels = np.ravel(self.levels).tolist()
        values = np.empty((len(tally.voters), len(levels)))
        for first in range(0, len(values), _SLAB_ROWS):
            rows = slice(first, first + _SLAB_ROWS)
            part = tally.part(rows)
            values[rows] = self.calibration.quantiles(
                levels, part.prediction, part.spread, part.voters
            )
        return values if isinstance(self.levels, tuple) else values[:, 0]


Output = str | Quantiles
"""`str` of one is its name."""


def interval_bounds(calibration: Calibration, coverage: float) -> list[Output]:
    """The two ends of an interval, as outputs of their own."""
    low, high = interval_levels(coverage)
    return [Quantiles("lower", calibration, low), Quantiles("upper", calibration, high)]


def read_output(tally: Any, output: Output) -> NDArray[Any]:
    return output.of(tally) if isinstance(output, Quantiles) else getattr(tally, output)


def row_shape(task: Task, output: Output) -> tuple[int, ...]:
    return np.shape(output.levels) if isinstance(output, Quantiles) else task.row_shape(output)


def last_axis(schema: Schema, output: Output) -> tuple[str, NDArray[Any]]:
    """The name and the labels of the columns of an output that has several for each row."""
    if isinstance(output, Quantiles):
        return "quantile", np.array(output.levels)
    if output != "shares":
        return "target", np.array(schema.target_names, object)
    # Two targets may have a label in common, so theirs are numbered until `listed_by_target`.
    return "class", np.arange(schema.n_classes) if schema.targets else schema.labels


def listed_by_target(task: Task, schema: Schema, shares: Any) -> list[Any]:
    """Cuts an array or a frame of several targets' shares into one for each target."""
    if not hasattr(shares, "columns"):
        return task.by_target(shares)
    each = zip(task.by_target(np.arange(schema.n_classes)), schema.per_target, strict=True)
    renamings = (dict(zip(own.tolist(), of.labels, strict=True)) for own, of in each)
    return [shares[list(labels)].rename(columns=labels) for labels in renamings]
