"""Encodes the rows of a DataFrame, or of an array that is not all numbers, for prediction."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bagwood.data.encode.advice import FOR_ARRAYS
from bagwood.data.encode.encoder import Encoder, UnseenLevels
from bagwood.data.encode.matching import match_columns
from bagwood.data.encode.new_styles import styled
from bagwood.data.io.frames import frame_source
from bagwood.data.options import ReadOptions
from bagwood.data.schema import Schema
from bagwood.data.source import TableSource

LEAST_WHOLE_ROWS = 10
"""A smaller frame is more likely a few rows of a table than a table with a style of its own."""


def encode_frame(
    schema: Schema, X: Any, names: list[str] | None, whole: bool
) -> tuple[NDArray[Any], list[str]]:
    """The matrix, and the warnings that a `whole` table calls for."""
    encoder, source = plan_frame(schema, X, names)
    lines: list[str] = []
    encoder = styled(encoder, source, lines.append, whole and len(X) >= LEAST_WHOLE_ROWS)
    matrix = encoder.encode(source.head)
    if whole and encoder.non_numeric and np.isnan(matrix[:1]).any():  # Else no level is unseen.
        lines += UnseenLevels(encoder).scan(source)
    return matrix, lines


def plan_frame(
    schema: Schema, X: Any, names: list[str] | None = None
) -> tuple[Encoder, TableSource]:
    """Finds the schema's columns in `X`, and reads no cell. `names` replace those of `X`."""
    quantities: set[int] = set()  # Filled in below, before any column is converted.
    source = frame_source(X, quantities)
    source.options = ReadOptions(missing=schema.missing)
    if names is not None:
        source.names, source.named = names, True
    elif isinstance(X, pd.DataFrame) and source.named != schema.named:
        # pandas' own labels are names after all, if they changed places.
        numbers = list(map(str, range(len(source.names))))
        if schema.named and set(schema.names) <= set(numbers):
            source.names, source.named = numbers, True
        elif len(numbers) == len(schema.names) and source.named and {*source.names} == {*numbers}:
            source.names = [schema.names[int(name)] for name in source.names]
    positions, _ = match_columns(schema, source)
    encoder = Encoder.plan(source, schema.columns, positions, FOR_ARRAYS)
    quantities.update(positions[i] for i, c in encoder.non_numeric.items() if not c.levels)
    return encoder, source
