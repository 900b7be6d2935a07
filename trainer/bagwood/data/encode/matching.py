"""Finds a schema's columns in a new file or DataFrame, by name or else by position."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bagwood.data.encode.advice import FOR_ARRAYS
from bagwood.data.encode.encoder import Encoder, UnseenLevels
from bagwood.data.encode.new_styles import styled
from bagwood.data.encode.plain_frames import encode_plain_frame
from bagwood.data.io.frames import frame_source
from bagwood.data.names import counted, find_names, listed, near_names
from bagwood.data.options import ReadOptions
from bagwood.data.parse.cells import as_text, quantity_text
from bagwood.data.schema import Schema, made_up_names
from bagwood.data.source import TableSource
from bagwood.errors import BagwoodError
from bagwood.sparse import Rows

LEAST_WHOLE_ROWS = 10
"""A smaller frame is more likely a few rows of a table than a table with a style of its own."""


Positions = tuple[Sequence[int], Sequence[int | None]]
"""Those of the features, and of each target that is there."""


def match_columns(schema: Schema, source: TableSource) -> Positions:
    """Finds the features, which must all be there, and the targets, which need not."""
    if source.named:
        places = find_names([*schema.names, *schema.target_names], source.names)
        found, targets = places[: len(schema.names)], places[len(schema.names) :]
        if None not in found:
            positions = [position for position in found if position is not None]
            return positions, [None if at in positions else at for at in targets]
        if schema.named:
            absent = [name for name, at in zip(schema.names, found, strict=True) if at is None]
            taken = {*places}
            spare = [name for at, name in enumerate(source.names) if at not in taken]
            raise BagwoodError(
                f"{source.name} lacks {counted(len(absent), _noun(source))} that the model was "
                f"trained on: {listed(absent, 20)}. It has {listed(source.names)}."
                f"{near_names(absent, spare)}"
            )
    return _by_position(schema, source)


def _noun(source: TableSource) -> str:
    return "band" if source.is_map else "column"


def _by_position(schema: Schema, source: TableSource) -> Positions:
    width, n_features = len(source.names), len(schema.columns)
    no_targets = [None] * len(schema.target_names)
    layouts: dict[int, Positions] = {n_features: (range(n_features), no_targets)}
    if source.label in source.names and source.names[-1] == source.label and not schema.targets:
        layouts[n_features + 1] = range(n_features), [n_features]
    elif schema.n_fields:
        fields = {name: position for position, name in enumerate(made_up_names(schema.n_fields))}
        positions = [fields[name] for name in schema.names]
        targets = [fields[name] for name in schema.target_names]
        closed_up = [p - sum(p > at for at in targets) for p in positions]
        layouts[schema.n_fields - len(targets)] = closed_up, no_targets
        layouts[schema.n_fields] = positions, targets
    fits = [layouts[width]] if width in layouts else []
    if width - 1 in layouts and _ends_in_separator(source):
        fits.append(layouts[width - 1])
    if not fits:
        hint = f", or {schema.n_fields:,} as in the training file" if schema.n_fields else ""
        raise BagwoodError(
            f"{source.name} has {counted(width, _noun(source))}, but the model takes {n_features:,}"
            f"{hint}. Without names on both sides, {_noun(source)}s are matched by position."
        )
    if list(fits[0][0]) != list(fits[-1][0]):
        raise BagwoodError(
            f"The last column of {source.name} is empty, so it is unclear whether the target is "
            "among the others. Remove the separator that ends each line, or write NA after it."
        )
    return fits[0]


def _ends_in_separator(source: TableSource) -> bool:
    last = len(source.names) - 1
    if last in source.dtypes:
        return False
    cells = source.head.column(last)
    if quantity_text(cells).null_count < len(cells):
        return False
    return all(
        text is not None and not text.strip() for text in as_text(cells).unique().to_pylist()
    )


def encode_frame(
    schema: Schema, X: Any, names: list[str] | None, whole: bool
) -> tuple[Rows, list[str]]:
    """The matrix, and the warnings that a `whole` table calls for."""
    if names is None and (plain := encode_plain_frame(schema, X)) is not None:
        return plain, []
    encoder, source = plan_frame(schema, X, names)
    lines: list[str] = []
    encoder = styled(encoder, source, lines.append, whole and len(X) >= LEAST_WHOLE_ROWS)
    matrix = encoder.encode(source.head)
    # With no gap in the first row, no column has only unseen levels.
    if whole and encoder.non_numeric and np.isnan(matrix[:1]).any():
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
