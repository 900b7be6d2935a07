"""From an opened table to training rows, and test rows that are read the same way."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bagwood.data.arrays import encode_groups
from bagwood.data.dataset import ChunkedMatrix, Dataset, Examples
from bagwood.data.encode.advice import (
    FOR_NEW_FILES,
    FOR_TARGETS,
    FOR_TRAINING_FILES,
    Advice,
    explain,
)
from bagwood.data.encode.encoder import ChunkLoader, Encoder, UnseenLevels, encode_cells
from bagwood.data.encode.matching import match_columns
from bagwood.data.encode.new_styles import for_file
from bagwood.data.infer.categories import SpellingRules, category
from bagwood.data.infer.column_types import InferredColumn, settle
from bagwood.data.infer.features import Features, chunks_of, find_features
from bagwood.data.infer.roles import ColumnOptions, assign_roles
from bagwood.data.infer.summary import ColumnSummary
from bagwood.data.infer.target import (
    Target,
    as_written,
    encode_test_target,
    infer_target,
    read_target,
)
from bagwood.data.names import counted, listed
from bagwood.data.parse.cells import BadCell, as_text
from bagwood.data.parse.levels import level_codes
from bagwood.data.parse.styles import StyleOptions
from bagwood.data.raster.pixels import left_out, without_empty_pixels
from bagwood.data.schema import Column, Schema
from bagwood.data.source import FilteredPart, TableSource
from bagwood.errors import BagwoodError


def training_set(source: TableSource, request: ColumnOptions) -> tuple[Dataset, Column]:
    """The data set without test rows, and how its target was read."""
    roles = assign_roles(source, request)
    at, name = roles.target, source.names[roles.target]
    task = request.task or ("classification" if at in roles.categorical else None)
    if declared := task is None and source.declared and at in source.dtypes:
        task = "regression"
    chunks, n_empty = without_empty_pixels(source, roles.features, list(chunks_of(source, at)))
    if not sum(map(len, chunks)):
        raise BagwoodError(f"{source.name} has no data rows.")
    no_data = left_out(n_empty, any(cells.null_count < len(cells) for cells in chunks))
    how = SpellingRules.of(source, at in roles.categorical).for_labels()
    with _explained(source, at, FOR_TARGETS):
        answer = infer_target(name, summary := ColumnSummary.of(chunks), task, how)
        present = _present(answer, chunks)

    def infer_columns(rows: NDArray[np.bool_]) -> tuple[Features, Column]:
        """The target is settled with the features, since they share a decimal mark."""
        kept = _keep_rows(source, rows)
        found = find_features(kept, source, roles.features, roles.keep, roles.categorical)
        found.inferred_columns = _settle(
            {**found.inferred_columns, at: answer}, source, request.styles
        )
        return found, found.inferred_columns.pop(at).column

    features, target_column = infer_columns(present)
    with _explained(source, at, FOR_TARGETS):
        target = read_target(target_column, chunks, task, source.marks)
        if target.classes and (worded := as_written(target_column, summary, how)):
            answer, target_column = InferredColumn(worded), worded
            target = read_target(worded, chunks, task, source.marks)
    if (target.present != present).any():  # Other rows may bring other levels.
        features, _ = infer_columns(target.present)
    kept, gaps = _keep_rows(source, target.present), _gaps(chunks, target.present)
    settled = {
        position: inferred.column for position, inferred in features.inferred_columns.items()
    }
    _check_learnable(source, name, target, settled, features.identifiers, gaps)

    columns, positions = tuple(settled.values()), list(settled)
    width = len(source.names) - (
        source.names[-1] in features.empty
    )  # Lines may end in a separator.
    n_fields = 0 if source.named or name != f"V{at + 1}" else width
    schema = Schema(
        columns, name, target.classes, target.class_dtype, source.named, n_fields, source.ordered
    )
    schema = replace(schema, missing=source.marks.texts if source.marks else ())
    encoder = Encoder.plan(kept, columns, positions, FOR_TRAINING_FILES)
    decimal = next((c.style for c in columns if c.kind == "number" and c.style), None)
    styles = replace(request.styles, commas_likely=source.commas_likely)
    _check_finite(X := _matrix(kept, encoder, request.gather_bytes), kept, positions)
    rows = Examples(
        X,
        target.y,
        None if roles.weight is None else read_weights(kept, roles.weight, styles, decimal),
        None if roles.group is None else read_groups(kept, roles.group),
    )
    task_in_words = "regression, as the file declares" if declared else target.task
    notes = [
        f"{source.name}: {counted(len(target.y), 'row')} to train on.",
        *source.notes,
        f"Target: {name!r}" + (f", {roles.why} (--target overrides)." if roles.why else "."),
        f"Task: {task_in_words} (--task overrides).",
        *filter(None, [answer.note]),
        *features.notes(columns),
        *no_data,
    ]
    if lacking := int((~target.present).sum()) - n_empty:
        notes.append(f"Left out {counted(lacking, 'row')} with no target.")
        notes += filter(None, [gaps])
    if source.marks:
        notes.append(f"Missing values: {listed(source.marks.texts)} and empty cells (--missing).")
    if roles.drop:
        notes.append(f"Left out by --drop: {listed([source.names[p] for p in roles.drop])}.")
    if rows.groups is not None:
        notes.append(f"Whole groups are sampled, of which there are {rows.groups.max() + 1:,}.")
    return Dataset(source.name, schema, rows, notes=tuple(notes)), target_column


def held_out_rows(
    source: TableSource,
    schema: Schema,
    target: Column,
    request: ColumnOptions,
    tell: Callable[[str], object],
) -> Examples:
    positions, at = match_columns(schema, source)
    styles = replace(request.styles, commas_likely=source.commas_likely)
    encoder = Encoder.plan(source, schema.columns, positions, FOR_NEW_FILES)
    X = _matrix(source, for_file(encoder, source, styles, tell), request.gather_bytes)
    unseen = UnseenLevels(encoder)
    for part in source.parts:
        if unseen.positions:
            unseen.add(part.read(unseen.positions))
    for line in unseen.warnings():
        tell(f"Warning: {line}")
    if at is None:
        return Examples(X, None)
    if not target.levels and at not in source.dtypes:
        # Read with the features, so that their decimal marks count as evidence for the target's.
        whole = Encoder.plan(source, [*schema.columns, target], [*positions, at], FOR_NEW_FILES)
        target = for_file(whole, source, styles).non_numeric[len(positions)]
    with _explained(source, at, FOR_NEW_FILES):
        chunks, _ = without_empty_pixels(source, positions, list(chunks_of(source, at)))
        y = np.concatenate([encode_test_target(schema, target, c, source.marks) for c in chunks])
    return Examples(X, None if (y < 0 if schema.classes else np.isnan(y)).all() else y)


def _gaps(chunks: Sequence[pa.Array], present: NDArray[np.bool_]) -> str:
    """Says which words were taken for a missing target, since one may be a class."""
    if present.all():
        return ""
    cells = pa.concat_arrays([as_text(chunk) for chunk in chunks]).filter(~present)
    words = [text for text in cells.drop_null().unique().to_pylist() if text.strip()]
    if not words:
        return ""
    return (
        f"Taken for a missing target: {listed(words)}. --missing sets the marks; "
        'with --missing "" only an empty cell is one.'
    )


@contextmanager
def _explained(source: TableSource, position: int, advice: Advice) -> Iterator[None]:
    try:
        yield
    except BadCell as cell:
        raise explain(cell, position, source.batches([position]), advice) from None


def _present(answer: InferredColumn, chunks: Sequence[Any]) -> NDArray[np.bool_]:
    """Which rows have a target. That is known before its decimal mark is."""
    style = answer.parsed.style if answer.parsed else ""
    column = answer.column._replace(style=style if style == "," else ".")
    return np.concatenate([~np.isnan(encode_cells(column, cells)) for cells in chunks])


def _keep_rows(source: TableSource, keep: NDArray[np.bool_]) -> TableSource:
    ends = np.cumsum([part.n_rows for part in source.parts])
    pieces = zip(source.parts, np.split(keep, ends[:-1]), strict=True)
    return TableSource(
        name=source.name,
        names=source.names,
        parts=[FilteredPart.of(part, flags) for part, flags in pieces if flags.any()],
        portable=source.portable,
        dtypes=source.dtypes,
        block_width=source.block_width,
        typed_text=source.typed_text,
        marks=source.marks,
    )


def _settle(
    inferred_columns: dict[int, InferredColumn], source: TableSource, styles: StyleOptions
) -> dict[int, InferredColumn]:
    try:
        return settle(inferred_columns, replace(styles, commas_likely=source.commas_likely))
    except BadCell as cell:
        position = source.names.index(cell.column)
        raise explain(cell, position, source.batches([position]), FOR_TRAINING_FILES) from None


def _check_learnable(
    source: TableSource,
    name: str,
    target: Target,
    columns: dict[int, Column],
    identifiers: list[str],
    gaps: str,
) -> None:
    if len(target.classes) == 1:
        raise BagwoodError(
            f"The target {name!r} is {target.classes[0]!r} in every row, so there is nothing to "
            f"learn. Name another column with --target. {gaps}".strip()
        )
    if not columns:
        hint = f" --keep brings back {listed(identifiers)}." if identifiers else ""
        raise BagwoodError(f"{source.name} has no column to learn from beside {name!r}.{hint}")


def _check_finite(
    X: NDArray[Any] | ChunkedMatrix, source: TableSource, positions: Sequence[int]
) -> None:
    """The kernel refuses infinity too, but cannot say on which line it stands."""
    if isinstance(X, np.ndarray) and X.dtype.kind == "f" and (infinite := np.isinf(X)).any():
        row, index = np.argwhere(infinite)[0]
        raise BagwoodError(
            f"{source.place(row)}, column {source.names[positions[index]]!r}: "
            "infinity cannot be learned from. Correct or empty that cell."
        )


def _matrix(
    source: TableSource, encoder: Encoder, gather_bytes: int
) -> NDArray[Any] | ChunkedMatrix:
    loaders = [ChunkLoader(part, encoder) for part in source.parts]
    starts = np.cumsum([0, *(part.n_rows for part in source.parts)]).tolist()
    shape = starts[-1], len(encoder.positions)
    if source.portable and shape[0] * shape[1] * encoder.dtype.itemsize > gather_bytes:
        return ChunkedMatrix(loaders, starts, shape[1])
    if len(loaders) == 1:
        return loaders[0]()
    X = np.empty(shape, encoder.dtype)
    for loader, start in zip(loaders, starts, strict=False):
        X[start : start + loader.part.n_rows] = loader()
    return X


def read_weights(
    source: TableSource, position: int, styles: StyleOptions, decimal: str | None
) -> NDArray[np.float64]:
    column = Column(source.names[position], style=decimal or "")
    encoder = for_file(Encoder.plan(source, [column], [position], FOR_NEW_FILES), source, styles)
    pieces = []
    for batch in source.batches([position]):
        weights = encoder.encode(batch)[:, 0].astype(np.float64)
        if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
            raise BagwoodError(
                f"{batch.place(int(np.argmax(bad)))}, column {column.name!r}: "
                "a weight must be a number that is not negative. Correct that cell."
            )
        pieces.append(weights)
    if not any(piece.any() for piece in pieces):
        raise BagwoodError(f"Every weight in {column.name!r} is zero. Some must be positive.")
    return np.concatenate(pieces)


def read_groups(source: TableSource, position: int) -> NDArray[np.int32]:
    """Numbered in order of appearance, so that the way they are spelled changes nothing."""
    chunks = list(chunks_of(source, position))
    if all(pa.types.is_integer(chunk.type) and not chunk.null_count for chunk in chunks):
        return encode_groups(np.concatenate(chunks))
    cells = pa.concat_arrays([as_text(chunk) for chunk in chunks])
    found = cells.drop_null().value_counts()
    summary = ColumnSummary(found.field(0), found.field(1).to_numpy(), chunks[0].type)
    how = SpellingRules.of(source).for_labels()
    codes = level_codes(cells, category("", summary, how)[0].levels, remember=False)
    if (codes < 0).any():
        raise BagwoodError(
            f"{source.place(int(np.argmax(codes < 0)))}, column {source.names[position]!r}: the "
            "group is missing. Every row needs one; a row on its own can have a group of its own."
        )
    return encode_groups(codes)
