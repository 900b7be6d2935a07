"""Dask arrays and data frames as matrices whose chunks are computed where they are needed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed
from dask.optimization import cull
from dask.tokenize import tokenize
from distributed import Client, Future, futures_of, get_client
from numpy.typing import NDArray

from bagwood.data.dataset import ChunkedMatrix
from bagwood.data.encode.encoder import Encoder
from bagwood.data.infer.summary import ColumnSummary
from bagwood.data.schema import Column, NumberColumns, made_up_names
from bagwood.errors import BagwoodError
from bagwood_cluster.dask.internals import shuffle_methods


@dataclass(frozen=True)
class ChunkConverter:
    """From a computed chunk to its rows as numbers."""

    n_rows: int
    dtype: np.dtype[Any]
    encoder: Encoder | None = None
    keep: bytes | None = None
    """Packed bits, if only some rows are wanted."""

    def __call__(self, chunk: Any) -> NDArray[Any]:
        if len(chunk) != self.n_rows:
            raise BagwoodError("A chunk of X changes each time it is computed. Persist X first.")
        if self.encoder is not None:
            from bagwood.data.io.frames import frame_source

            chunk = self.encoder.encode(frame_source(chunk).head)
        elif np.ma.isMaskedArray(chunk):
            chunk = np.ma.filled(chunk.astype(self.dtype), np.nan)
        if self.keep is not None:
            chunk = chunk[np.unpackbits(np.frombuffer(self.keep, np.uint8), count=len(chunk)) > 0]
        return np.ascontiguousarray(chunk, self.dtype)


@dataclass(frozen=True)
class ComputedChunk:
    graph: dict[Any, Any]
    """Only what this chunk needs, unless a cluster holds the table."""
    key: Any
    convert: ChunkConverter
    client: Client | None = None
    """Of the cluster that holds the table. Then only the driver may call this, since it waits."""

    def __call__(self) -> NDArray[Any]:
        if self.client is None:
            return self.convert(dask.get(self.graph, self.key))
        return self.convert(self.client.get(cull(self.graph, [self.key])[0], self.key))

    @property
    def delayed(self) -> Delayed:
        return Delayed(self.key, self.graph)


@dataclass(frozen=True)
class DaskMatrix(ChunkedMatrix):
    loaders: Sequence[ComputedChunk]

    @property
    def client(self) -> Client | None:
        return self.loaders[0].client

    @property
    def name(self) -> str:
        """The same for the same rows of the same collection."""
        return tokenize([(each.key, each.convert) for each in self.loaders])


def chunked(X: Any) -> tuple[ChunkedMatrix, Sequence[Column], bool]:
    """The matrix, its columns and whether their names are real ones."""
    is_array = not hasattr(X, "columns")
    if is_array:
        if np.isnan(X.shape[1]) or (X.numblocks[1] > 1 and np.isnan(X.shape[0])):
            X = X.copy().compute_chunk_sizes()
        X = X.rechunk({1: -1}) if X.numblocks[1] > 1 else X
        # Optimising an array's graph drops the futures of persisted chunks from it.
        pieces = list(np.ravel(X.to_delayed(optimize_graph=not futures_of(X))))
    else:
        pieces = X.to_delayed()
    pieces = _shuffled_once(pieces)
    columns: Sequence[Column]
    encoder = None
    if is_array and X.dtype.kind in "biuf":
        columns, named = NumberColumns(made_up_names(X.shape[1])), False
        dtype = np.dtype(np.uint8) if X.dtype == bool else X.dtype
        if dtype == np.float16 or np.ma.isMaskedArray(X._meta):
            dtype = np.result_type(dtype, np.float32)
        sizes = X.chunks[0]
        if np.isnan(sizes).any():
            sizes = dask.compute(*map(dask.delayed(len), pieces))
    else:
        from bagwood.data.infer.frames import infer_frame
        from bagwood.data.io.frames import frame_source

        layout = frame_source(np.empty((0, X.shape[1]), X.dtype) if is_array else X._meta)
        summaries = dask.compute(*map(dask.delayed(_summary), pieces))
        sizes = [size for size, _, _ in summaries]
        # A partition may differ from what Dask declares: a gap turns integers into floats.
        dtypes = {
            position: np.result_type(dtype, *(found[position] for _, found, _ in summaries))
            for position, dtype in layout.dtypes.items()
            if all(position in found for _, found, _ in summaries)
        }
        merged = {
            p: ColumnSummary.merge(found[p] for _, _, found in summaries if p in found)
            for p in range(len(layout.names))
            if p not in dtypes
        }
        columns, encoder = infer_frame(replace(layout, dtypes=dtypes), merged)
        dtype, named = encoder.dtype, layout.named
    graph = dict(pieces[0].__dask_graph__())
    client = _client_holding(graph)
    loaders = [
        ComputedChunk(
            graph if client else cull(graph, [piece.key])[0],
            piece.key,
            ChunkConverter(int(size), dtype, encoder),
            client,
        )
        for piece, size in zip(pieces, sizes, strict=True)
        if size
    ]
    starts = np.cumsum([0, *(loader.convert.n_rows for loader in loaders)]).tolist()
    return DaskMatrix(loaders, starts, len(columns)), columns, named


def keep_rows(X: ChunkedMatrix, keep: NDArray[np.bool_]) -> ChunkedMatrix:
    loaders, starts = [], [0]
    for loader, flags in zip(X.loaders, np.split(keep, X.starts[1:-1]), strict=True):
        assert isinstance(loader, ComputedChunk)
        if flags.any():
            convert = replace(loader.convert, keep=np.packbits(flags).tobytes())
            loaders.append(replace(loader, convert=convert))
            starts.append(starts[-1] + int(flags.sum()))
    return DaskMatrix(loaders, starts, X.n_columns)


def _client_holding(graph: dict[Any, Any]) -> Client | None:
    """None if the graph is whole, so that any process can compute it."""
    futures = [task for task in graph.values() if isinstance(task, Future)]
    needed = (key for task in graph.values() for key in getattr(task, "dependencies", ()))
    if not futures and all(key in graph for key in needed):
        return None
    return next((future.client for future in futures if future.client), None) or get_client()


def _shuffled_once(pieces: list[Delayed]) -> list[Delayed]:
    """Dask's shuffle between workers makes every chunk at once, and works only on a cluster."""
    if "p2p" not in shuffle_methods(pieces[0]):
        return pieces
    futures = get_client().compute(pieces, optimize_graph=False)
    graph = {future.key: future for future in futures}
    return [Delayed(future.key, graph) for future in futures]


def _summary(chunk: Any) -> tuple[int, dict[int, np.dtype[Any]], dict[int, ColumnSummary]]:
    from bagwood.data.infer.frames import summarise_columns
    from bagwood.data.io.frames import frame_source

    source = frame_source(chunk)
    return len(chunk), dict(source.dtypes), summarise_columns(source)
