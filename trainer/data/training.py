"""From an opened table to training rows, and test rows that are read the same way."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainer.data.advice import FOR_NEW_FILES, FOR_TARGETS, FOR_TRAINING_FILES, explain
from trainer.data.cells import BadCell
from trainer.data.dataset import ChunkedMatrix, Dataset, Rows
from trainer.data.encoder import Encoder, Loader, encode_cells
from trainer.data.features import chunks_of, find_features
from trainer.data.limits import GATHER_BYTES, check_classes
from trainer.data.matching import match_columns
from trainer.data.names import counted, find_name, listed
from trainer.data.roles import read_groups, read_weights
from trainer.data.schema import Column, Schema
from trainer.data.source import KeptPart, Source
from trainer.data.styles import Styles
from trainer.data.survey import Finding
from trainer.data.tally import Tally
from trainer.data.target import Target, choose_target, known_answers, read_target, survey_target
from trainer.errors import BagwoodError


@dataclass(frozen=True)
class Request:
    """What the user asked for; `load_dataset` describes it."""

    target: str | None = None
    task: str | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    weight: str | None = None
    group: str | None = None
    styles: Styles = field(default_factory=Styles)
    gather_bytes: int = GATHER_BYTES


def training_set(source: Source, request: Request) -> tuple[Dataset, Column]:
    """The data set without test rows, and how its target was read."""
    drop = _positions(request.drop, source, "--drop")
    keep = _positions(request.keep, source, "--keep")
    categorical = _positions(request.categorical, source, "--categorical")
    weight = None if request.weight is None else find_name(request.weight, source.names, "--weight")
    group = None if request.group is None else find_name(request.group, source.names, "--group")
    taken = drop | {position for position in (weight, group) if position is not None}
    if request.target is None:
        at, why = choose_target(source, taken)
    else:
        at, why = find_name(request.target, source.names, "--target"), ""
    name = source.names[at]
    if clash := ({at} & taken) | (keep & drop):
        raise BagwoodError(f"The column {source.names[min(clash)]!r} is given two roles. Pick one.")
    task = request.task or ("classification" if at in categorical else None)

    chunks = list(chunks_of(source, at))
    if not sum(map(len, chunks)):
        raise BagwoodError(f"{source.name} has no data rows.")
    try:
        answer = survey_target(name, tally := Tally.of(chunks), task)
        if answer.column.kind == "category" and not tally.complete:
            check_classes(len(tally.texts), name)
        present = _present(answer, chunks)
    except BadCell as cell:
        raise explain(cell, at, source.batches([at]), FOR_TARGETS) from None
    kept = _keep_rows(source, present)
    candidates = [p for p in range(len(source.names)) if p != at and p not in taken]
    features = find_features(kept, source, candidates, keep, categorical)
    settled = _settle({**features.findings, at: answer}, source, request.styles)
    target_column = settled.pop(at)
    try:
        target = read_target(target_column, chunks, task)
    except BadCell as cell:
        raise explain(cell, at, source.batches([at]), FOR_TARGETS) from None
    _check_learnable(source, name, target, settled, features.identifiers)

    columns, positions = tuple(settled.values()), list(settled)
    last = max(p for p, n in enumerate(source.names) if n not in set(features.empty[-1:]))
    n_fields = 0 if source.named or name != f"V{at + 1}" else last + 1
    schema = Schema(columns, name, target.classes, target.class_dtype, source.named, n_fields)
    encoder = Encoder.plan(kept, columns, positions, FOR_TRAINING_FILES)
    decimal = next((c.style for c in columns if c.kind == "number" and c.style), None)
    styles = replace(request.styles, commas_likely=source.commas_likely)
    rows = Rows(
        _matrix(kept, encoder, request.gather_bytes),
        target.y,
        None if weight is None else read_weights(kept, weight, styles, decimal),
        None if group is None else read_groups(kept, group),
    )
    notes = [
        f"{source.name}: {counted(len(target.y), 'row')} to train on.",
        *source.notes,
        f"Target: {name!r}" + (f", {why} (--target overrides)." if why else "."),
        f"Task: {target.task} (--task overrides).",
        *filter(None, [answer.note]),
        *features.notes(columns),
    ]
    if lacking := int((~present).sum()):
        notes.append(f"Left out {counted(lacking, 'row')} with no target.")
    if drop:
        notes.append(f"Left out by --drop: {listed([source.names[p] for p in sorted(drop)])}.")
    if rows.groups is not None:
        notes.append(f"Whole groups are sampled, of which there are {rows.groups.max() + 1:,}.")
    return Dataset(source.name, schema, rows, notes=tuple(notes)), target_column


def held_out_rows(source: Source, schema: Schema, target: Column, request: Request) -> Rows:
    positions, at = match_columns(schema, source)
    styles = replace(request.styles, commas_likely=source.commas_likely)
    encoder = Encoder.plan(source, schema.columns, positions, FOR_NEW_FILES)
    X = _matrix(source, encoder.adapted(source.head, styles), request.gather_bytes)
    if at is None:
        return Rows(X, None)
    # Read with the features, so that their decimal marks count as evidence for the target's.
    whole = Encoder.plan(source, [*schema.columns, target], [*positions, at], FOR_NEW_FILES)
    target = whole.adapted(source.head, styles).worded.get(len(positions), target)
    try:
        y = np.concatenate([known_answers(schema, target, c) for c in chunks_of(source, at)])
    except BadCell as cell:
        raise explain(cell, at, source.batches([at]), FOR_NEW_FILES) from None
    return Rows(X, None if (y < 0 if schema.classes else np.isnan(y)).all() else y)


def _positions(names: Sequence[str], source: Source, option: str) -> set[int]:
    """An item that is no column's name may be several names with commas between them."""
    items = [names] if isinstance(names, str) else names
    parts = [part for n in items for part in ([n] if n in source.names else n.split(","))]
    return {find_name(part, source.names, option) for part in parts}


def _present(answer: Finding, chunks: Sequence[Any]) -> NDArray[np.bool_]:
    """Which rows have a target. That is known before its decimal mark is."""
    style = answer.reading.style if answer.reading else ""
    column = answer.column._replace(style=style if style == "," else ".")
    return np.concatenate([~np.isnan(encode_cells(column, cells)) for cells in chunks])


def _keep_rows(source: Source, keep: NDArray[np.bool_]) -> Source:
    ends = np.cumsum([part.n_rows for part in source.parts])
    pieces = zip(source.parts, np.split(keep, ends[:-1]), strict=True)
    return Source(
        name=source.name,
        names=source.names,
        parts=[KeptPart.of(part, flags) for part, flags in pieces if flags.any()],
        portable=source.portable,
        dtypes=source.dtypes,
        block_width=source.block_width,
    )


def _settle(findings: dict[int, Finding], source: Source, styles: Styles) -> dict[int, Column]:
    written = {p: (found.column, found.reading) for p, found in findings.items() if found.reading}
    try:
        settled = replace(styles, commas_likely=source.commas_likely).settle(written)
    except BadCell as cell:
        position = source.names.index(cell.column)
        raise explain(cell, position, source.batches([position]), FOR_TRAINING_FILES) from None
    return {p: settled.get(p, finding.column) for p, finding in findings.items()}


def _check_learnable(
    source: Source, name: str, target: Target, columns: dict[int, Column], identifiers: list[str]
) -> None:
    if len(target.classes) == 1:
        raise BagwoodError(
            f"The target {name!r} is {target.classes[0]!r} in every row, so there is nothing to "
            "learn. Name another column with --target."
        )
    if not columns:
        hint = f" --keep brings back {listed(identifiers)}." if identifiers else ""
        raise BagwoodError(f"{source.name} has no column to learn from beside {name!r}.{hint}")


def _matrix(source: Source, encoder: Encoder, gather_bytes: int) -> NDArray[Any] | ChunkedMatrix:
    loaders = [Loader(part, encoder) for part in source.parts]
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
