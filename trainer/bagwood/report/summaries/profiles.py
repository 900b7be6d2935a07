"""What the columns hold, in a few figures each."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.data.dataset import ChunkedMatrix
from bagwood.data.schema import Schema
from bagwood.report.summaries.effects import LEAST_BIN_ROWS, rounded
from bagwood.store.picture_data import ColumnProfiles

_MOST_CELLS = 2**21


def column_profiles(schema: Schema, columns: NDArray[Any], X: Any, sample: Any) -> ColumnProfiles:
    """Describe these columns from `X` if it is in memory, or else from its `sample`."""
    if not isinstance(X, ChunkedMatrix):
        count = min(len(X), _MOST_CELLS // len(columns))
        rows = np.sort(np.random.default_rng(0).choice(len(X), count, replace=False))
        table = (
            X[np.ix_(rows, columns)]
            if isinstance(X, np.ndarray)
            else np.asarray(X[rows][:, columns])
        )
    else:
        table = sample[:, columns]
    missing, usual = np.empty(len(columns)), np.full((len(columns), 3), np.nan)
    for place, column in enumerate(columns):
        cells = table[:, place].astype(np.float64)
        missing[place], cells = np.isnan(cells).mean(), cells[np.isfinite(cells)]
        if len(cells) < 2 * LEAST_BIN_ROWS:
            continue
        if not schema.columns[column].levels:
            usual[place] = rounded(np.quantile(cells, [0.1, 0.5, 0.9]), cells)
        elif (counts := np.bincount(cells.astype(np.int64))).max() >= LEAST_BIN_ROWS:
            usual[place, :2] = counts.argmax(), counts.max() / len(table)
    return ColumnProfiles(np.array([len(table)]), columns, missing, usual)
