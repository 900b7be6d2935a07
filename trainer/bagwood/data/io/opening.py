"""Opens whatever the user named as one source of rows."""

import importlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from bagwood.data.dataset import Dataset
from bagwood.data.io.failures import reporting_errors
from bagwood.data.io.formats import FORMATS
from bagwood.data.io.formats.streams import COMPRESSED, start_of
from bagwood.data.io.location import FileLocation, display_name, locate
from bagwood.data.io.scenes import (
    SIDECARS,
    Paths,
    listed_paths,
    needs_labels,
    open_scene,
    scene_name,
    several_tables,
)
from bagwood.data.limits import CHUNK_BYTES
from bagwood.data.named import NAMED
from bagwood.data.names import find_names, listed
from bagwood.data.options import ReadOptions
from bagwood.data.schema import Schema
from bagwood.data.source import CellBatch, MemoryPart, Part, TableSource
from bagwood.errors import BagwoodError


def open_source(data: str, options: ReadOptions) -> TableSource:
    """Opens a file, a folder, a glob, a URL or a named data set as one table."""
    source = _open(data, options)
    source.options = options
    return source


def _open(data: str, options: ReadOptions) -> TableSource:
    if data in NAMED:
        return _from_dataset(NAMED[data](), prefer_test=bool(options.trained))
    with reporting_errors(display_name(data)):
        locations = locate(data)
        kinds = [format_of(location) for location in locations]
        if "GeoTIFF" in kinds or locations[0].name.lower().endswith((".gpkg", ".shp", ".geojson")):
            raise needs_labels(display_name(data))
        if "LIBSVM" in kinds:
            return _module("LIBSVM").open_files(display_name(data), locations, options)
    sources = []
    for location, kind in zip(locations, kinds, strict=True):
        with reporting_errors(location.name):
            sources.append(_module(kind).open_source(location, options))
    if len(sources) == 1 and not locations[0].partition:
        return sources[0]
    return _join(display_name(data), sources, locations)


def open_new_data(data: str, schema: Schema, options: ReadOptions) -> TableSource:
    """Opens test rows or rows to predict. What training saw helps to tell a header from data."""
    header = (schema.named or None) if options.header is None else options.header
    options = replace(options, header=header, target=schema.target_names[0], trained=schema.names)
    source = open_source(data, replace(options, missing=(*schema.missing, *options.missing)))
    if header is None and source.named:
        levels = {level for column in schema.columns for level in column.levels}
        if levels.intersection(source.names):
            return open_source(data, replace(source.options, header=False))
    return source


def open_cube(data: Paths, trained: Sequence[str] = ()) -> Any:
    """A cube to predict, in chunks, or None for a plain table. `trained` are the model's bands."""
    if (arrays := open_grids(data, trained)) is None:
        return None
    if "files" in arrays.encoding:
        return _module("GeoTIFF").in_chunks(arrays)
    import dask

    from bagwood.data.raster.cf import decoded
    from bagwood.data.raster.variables import sample_dimensions

    with reporting_errors(scene_name(data)), dask.config.set({"array.chunk-size": CHUNK_BYTES}):
        dims = sample_dimensions(arrays)
        arrays = arrays.chunk({dim: "auto" if dim in dims else -1 for dim in arrays.dims})
        bands = {key: array for key, array in arrays.data_vars.items() if array.ndim}
        return arrays.assign({key: decoded(array).variable for key, array in bands.items()})


def open_grids(
    data: Paths, trained: Sequence[str] = (), without: Sequence[FileLocation] = ()
) -> Any:
    """A lazy xarray Dataset whose samples span several dimensions, or None for a plain table.

    A pattern may match files that are no part of the scene, such as its labels: `without`.
    """
    name, paths = scene_name(data), listed_paths(data)
    tables = tuple(s for kind in FORMATS.values() if not kind.holds_cubes for s in kind.suffixes)
    is_table = name.lower().endswith((*tables, *COMPRESSED, ".txt"))
    if len(paths) == 1 and (is_table or paths[0] in NAMED or paths[0].startswith("/dev/")):
        return None
    with reporting_errors(name):
        locations = [location for path in paths for location in locate(path)]
        wanted = [each for each in locations if not each.name.lower().endswith(SIDECARS)]
        others = [each.url for each in without]
        locations = [each for each in wanted if not each.is_among(others)] or wanted or locations
        if (kind := format_of(locations[0])) == "GeoTIFF":
            return open_scene(locations, len(paths) > 1, trained)
        if len(paths) > 1:
            raise several_tables(paths)
        if len(locations) > 1 or not FORMATS[kind].holds_cubes:
            return None
        from bagwood.data.raster.variables import sample_dimensions

        arrays = _module(kind).open_arrays(locations[0])
        filled = any(array.ndim for array in arrays.data_vars.values())
        return arrays if filled and len(sample_dimensions(arrays)) > 1 else None


def format_of(location: FileLocation) -> str:
    """The format's name in `FORMATS`, by the file's suffix or else by how it starts."""
    if location.is_zarr:
        return "zarr"
    name = location.name.lower()
    inner = name.rpartition(".")[0] if name.endswith(COMPRESSED) else name
    for kind, about in FORMATS.items():
        if (name if about.magic else inner).endswith(about.suffixes):
            return kind
    if inner == name:
        with location.open(read_ahead=False) as file:
            start = file.read(8)
        for kind, about in FORMATS.items():
            if start.startswith(about.magic):
                return kind
    start = start_of(location)
    return next((k for k, about in FORMATS.items() if about.opening.match(start)), "text")


def _module(kind: str) -> Any:
    return importlib.import_module(f"bagwood.data.io.formats.{FORMATS[kind].module}")


def _from_dataset(dataset: Dataset, prefer_test: bool) -> TableSource:
    schema = dataset.schema
    rows = dataset.test if prefer_test and dataset.test else dataset.train
    assert isinstance(rows.X, np.ndarray) and rows.y is not None
    labels, lines = schema.labels[rows.y], np.arange(1, len(rows.y) + 1)
    origin = f"{dataset.name}, row"
    if schema.named:
        names = [*schema.names, schema.target]
        batch = CellBatch({len(schema.names): pa.array(labels)}, origin, lines, rows.X)
    else:
        names = [schema.target, *schema.names]
        batch = CellBatch({}, origin, lines, np.column_stack([labels.astype(rows.X.dtype), rows.X]))
    return TableSource(
        name=dataset.name,
        names=names,
        named=schema.named,
        parts=[MemoryPart(batch)],
        dtypes=dict.fromkeys(range(batch.block_width), rows.X.dtype),
        block_width=batch.block_width,
        label=schema.target,
    )


@dataclass(frozen=True)
class _ColumnOrder:
    """Puts one file's columns in the first file's order, followed by those of its folders."""

    order: Sequence[int]
    extra: tuple[str, ...]
    """The values that the names of the file's folders give."""

    def own(self, positions: Sequence[int]) -> list[int]:
        return [self.order[p] for p in positions if p < len(self.order)]

    def apply(self, batch: CellBatch, positions: Sequence[int]) -> CellBatch:
        width = len(self.order)
        if not isinstance(self.order, range):
            moved = {p: batch.column(self.order[p]) for p in positions if p < width}
            batch = replace(batch, columns=moved, block=None)
        added = {p: pa.repeat(self.extra[p - width], len(batch)) for p in positions if p >= width}
        return replace(batch, columns={**batch.columns, **added})


@dataclass(frozen=True)
class _ArrangedPart:
    part: Part
    arrangement: _ColumnOrder
    n_rows: int

    def read(self, positions: Sequence[int]) -> CellBatch:
        return self.arrangement.apply(self.part.read(self.arrangement.own(positions)), positions)


@dataclass(kw_only=True)
class _JoinedSource(TableSource):
    """Several files that are read as one table."""

    members: list[tuple[TableSource, _ColumnOrder]]

    def batches(self, positions: Sequence[int]) -> Iterator[CellBatch]:
        for source, arrangement in self.members:
            for batch in source.batches(arrangement.own(positions)):
                yield arrangement.apply(batch, positions)

    def loaded(self) -> TableSource:
        held = [(source.loaded(), arrangement) for source, arrangement in self.members]
        parts = [_ArrangedPart(p, how, p.n_rows) for source, how in held for p in source.parts]
        return self.with_parts(parts)


def _join(name: str, sources: list[TableSource], locations: list[FileLocation]) -> TableSource:
    first = sources[0]
    keys = [key for key, _ in locations[0].partition if key not in first.names]
    members = []
    for source, location in zip(sources, locations, strict=True):
        found = find_names(first.names, source.names)
        order = [position for position in found if position is not None]
        if not len(order) == len(first.names) == len(source.names):
            odd = [n for n, position in zip(first.names, found, strict=True) if position is None]
            odd += [n for position, n in enumerate(source.names) if position not in order]
            raise BagwoodError(
                f"{first.name} and {source.name} differ in the columns {listed(odd)}. "
                "Files that are read together need the same columns."
            )
        constants = tuple(dict(location.partition).get(key, "") for key in keys)
        in_order = order == sorted(order)
        members.append((source, _ColumnOrder(range(len(order)) if in_order else order, constants)))
    dtypes = {}
    for position in first.dtypes:
        kinds = {source.dtypes.get(how.order[position], "") for source, how in members}
        if "" not in kinds:
            dtypes[position] = np.result_type(*kinds)
    joined = first.with_parts(
        (),
        name=name,
        names=first.names + keys,
        portable=all(source.portable for source in sources),
        dtypes=dtypes,
        commas_likely=any(source.commas_likely for source in sources),
        typed_text=all(source.typed_text for source in sources),
        notes=[f"Read {len(sources):,} files in the order of their names.", *first.notes],
    )
    return _JoinedSource(**vars(replace(joined, block_width=0, ordered=True)), members=members)
