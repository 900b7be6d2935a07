"""Reads a file to train on, step by step, and test rows in the same way."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bagwood.data.arrays import encode_groups
from bagwood.data.dataset import ChunkedMatrix, Dataset, Examples, RowPlaces
from bagwood.data.encode import advice
from bagwood.data.encode.encoder import Encoder, UnseenLevels
from bagwood.data.encode.matching import match_columns
from bagwood.data.encode.matrix import matrix_of
from bagwood.data.encode.new_styles import styled
from bagwood.data.infer.column_types import SpellingRules, category, choose_styles
from bagwood.data.infer.features import Features, find_features
from bagwood.data.infer.roles import Roles, assign_roles
from bagwood.data.infer.summary import ColumnSummary
from bagwood.data.infer.target import read_test_target
from bagwood.data.infer.targets import TargetReader, read_together, target_notes
from bagwood.data.infer.totals import without_totals
from bagwood.data.io.failures import reporting_errors
from bagwood.data.io.location import display_name
from bagwood.data.io.opening import open_new_data, open_source
from bagwood.data.names import counted, listed
from bagwood.data.options import TrainingOptions
from bagwood.data.parse.cells import as_text, distinct_texts
from bagwood.data.parse.levels import level_codes
from bagwood.data.schema import Column, Schema, TargetColumn
from bagwood.data.source import TableSource
from bagwood.errors import BagwoodError
from bagwood.sparse import Rows, SparseRows
from bagwood.tasks import task_for


def read_training_set(data: str, options: TrainingOptions) -> tuple[Dataset, list[Column]]:
    """The data set without test rows, and how each target's column was read."""
    with reporting_errors(display_name(data)):
        return training_set(without_totals(open_source(data, options).loaded()), options)


def with_test_rows(
    dataset: Dataset, data: str, targets: Sequence[Column], options: TrainingOptions
) -> Dataset:
    """Adds a file's test rows to a data set."""
    with reporting_errors(display_name(data)):
        source = open_new_data(data, dataset.schema, replace(options, sheet=None))
        return add_test_rows(dataset, without_totals(source.loaded()), targets, options)


def add_test_rows(
    dataset: Dataset, source: TableSource, targets: Sequence[Column], options: TrainingOptions
) -> Dataset:
    """Adds test rows to a data set, with notes on how they were read."""
    schema, remarks = dataset.schema, list[str]()
    positions, places = match_columns(schema, source)
    encoder = Encoder.plan(source, schema.columns, positions, advice.FOR_NEW_FILES)
    X = matrix_of(source, styled(encoder, source, remarks.append), options.gather_bytes)
    remarks += [f"Warning: {line}" for line in UnseenLevels(encoder).scan(source)]
    each = zip(schema.per_target, targets, places, strict=True)
    given = [read_test_target(source, own, column, positions, at) for own, column, at in each]
    y, caveat = _test_targets(schema, given, X.shape[0])
    note = f"{source.name}: {counted(X.shape[0], 'row')} to test on{caveat}."
    return replace(
        dataset, test=Examples(X, y, places=_places(source)), notes=(*dataset.notes, note, *remarks)
    )


def _test_targets(
    schema: Schema, given: Sequence[NDArray[Any] | None], n_rows: int
) -> tuple[NDArray[Any] | None, str]:
    """Joins the targets that the test rows have, and says which cannot be scored or be right."""
    absent = [name for name, y in zip(schema.target_names, given, strict=True) if y is None]
    lacking = f"since {listed(absent)} {'are' if len(absent) > 1 else 'is'} not given"
    if len(absent) == len(given):
        return None, f", not scored, {lacking}"
    unknown = task_for(schema.task).unknown_targets(n_rows)
    y = _as_table([unknown if own is None else own for own in given])
    caveat = f", scored only in part, {lacking}" * bool(absent)
    unseen = y.reshape(n_rows, -1) == [own.n_classes for own in schema.per_target]
    if schema.classes and (novel := int(unseen.any(axis=1).sum())):
        caveat += f", {novel:,} of a class that training lacks"
    return y, caveat


def training_set(source: TableSource, options: TrainingOptions) -> tuple[Dataset, list[Column]]:
    """As `read_training_set`, for a table that is open."""
    roles = assign_roles(source, options)
    readers = [TargetReader(source, roles, at) for at in roles.targets]

    def infer_features(rows: NDArray[np.bool_]) -> Features:
        found = find_features(source.filtered(rows), source, roles)
        with advice.explained(source, advice.FOR_TRAINING_FILES):
            # The targets share the features' decimal mark.
            choose_styles([*found.columns.values(), *(each.inferred for each in readers)], source)
        return found

    expected = np.logical_and.reduce([reader.present for reader in readers])
    features = infer_features(expected)
    targets = read_together(readers)
    present, names = targets[0].present, [reader.name for reader in readers]
    if (present != expected).any():  # Other rows may bring other levels.
        features = infer_features(present)
    if not features.columns:
        hint = f" --keep brings back {listed(features.identifiers)}." * bool(features.identifiers)
        raise BagwoodError(
            f"{source.name} has no column to learn from beside {listed(names)}.{hint}"
        )

    columns = tuple(each.column for each in features.columns.values())
    ends_in_separator = source.names[-1] in features.empty
    made_up = not source.named and names == [f"V{at + 1}" for at in roles.targets]
    schema = Schema.of(
        columns,
        [TargetColumn(each.column.name, each.classes, each.class_dtype) for each in targets],
        named=source.named,
        n_fields=len(source.names) - ends_in_separator if made_up else 0,
        ordered=source.ordered,
        missing=source.marks.texts,
    )
    kept = source.filtered(present)
    encoder = Encoder.plan(kept, columns, list(features.columns), advice.FOR_TRAINING_FILES)
    X = matrix_of(kept, encoder, options.gather_bytes)
    if infinity := _first_infinity(X):
        row, index = infinity  # The kernel refuses it too, but cannot say where.
        raise BagwoodError(
            f"{kept.place(row)}, column {columns[index].name!r}: "
            "infinity cannot be learned from. Correct or empty that cell."
        )
    weights = None if roles.weight is None else _weights(kept, roles.weight, columns)
    groups = None if roles.group is None else _groups(kept, roles.group)

    notes = [
        f"{source.name}: {counted(int(present.sum()), 'row')} to train on.",
        *source.notes,
        *target_notes(targets, roles.why),
        *features.notes(),
        *readers[0].empty_notes,
    ]
    if lacking := int((~present).sum()) - readers[0].n_empty:
        lack = "a target missing" if schema.targets else "no target"
        notes += [f"Left out {counted(lacking, 'row')} with {lack}."]
        notes += dict.fromkeys(target.gaps for target in targets)
    if source.marks:
        notes.append(f"Missing values: {listed(source.marks.texts)} and empty cells (--missing).")
    if roles.drop:
        notes.append(f"Left out by --drop: {listed([source.names[p] for p in roles.drop])}.")
    if groups is not None:
        notes.append(f"Whole groups are sampled, of which there are {groups.max() + 1:,}.")
    rows = Examples(
        X, _as_table([target.y for target in targets]), weights, groups, places=_places(kept)
    )
    dataset = Dataset(source.name, schema, rows, notes=tuple(filter(None, notes)))
    unused = _columns_left_out(source.names, roles, features)
    dataset = replace(dataset, left_out=unused, rows_without_target=lacking)
    return dataset, [target.column for target in targets]


def _as_table(targets: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return np.column_stack(targets) if len(targets) > 1 else targets[0]


def _places(source: TableSource) -> RowPlaces:
    return RowPlaces.of_pieces((batch.origin, batch.lines) for batch in source.batches([]))


def _columns_left_out(names: list[str], roles: Roles, features: Features) -> dict[str, list[str]]:
    def unless_kept(position: int | None) -> list[str]:
        return [] if position is None or position in roles.keep else [names[position]]

    return {
        "Identifies the rows (--keep overrides)": features.identifiers,
        "Empty": features.empty,
        "Named by --drop": [names[position] for position in roles.drop],
        "Holds the rows' weights": unless_kept(roles.weight),
        "Holds the rows' groups": unless_kept(roles.group),
    }


def _first_infinity(X: Rows | ChunkedMatrix) -> tuple[int, ...] | None:
    if isinstance(X, np.ndarray) and X.dtype.kind == "f" and (infinite := np.isinf(X)).any():
        return tuple(np.argwhere(infinite)[0])
    return X.first_infinity() if isinstance(X, SparseRows) else None


def _weights(source: TableSource, position: int, features: Sequence[Column]) -> NDArray[np.float64]:
    decimal = next((c.style for c in features if c.kind == "number" and c.style), "")
    column = Column(source.names[position], style=decimal)
    encoder = styled(Encoder.plan(source, [column], [position], advice.FOR_NEW_FILES), source)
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


def _groups(source: TableSource, position: int) -> NDArray[np.int32]:
    """Numbers the groups in order of appearance, so that their spelling changes nothing."""
    chunks = list(source.chunks(position))
    if all(pa.types.is_integer(chunk.type) and not chunk.null_count for chunk in chunks):
        return encode_groups(np.concatenate(chunks))
    cells = pa.concat_arrays([as_text(chunk) for chunk in chunks])
    summary = ColumnSummary(*distinct_texts(cells), chunks[0].type)
    how = SpellingRules.of(source).for_labels()
    codes = level_codes(cells, category("", summary, how)[0].levels, remember=False)
    if (codes < 0).any():
        raise BagwoodError(
            f"{source.place(int(np.argmax(codes < 0)))}, column {source.names[position]!r}: the "
            "group is missing. Every row needs one; a row on its own can have a group of its own."
        )
    return encode_groups(codes)
