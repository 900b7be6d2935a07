"""Dask arrays and data frames as matrices whose chunks are computed where they are needed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import dask
import numpy as np
from dask.optimization import cull
from dask.task_spec import DataNode
from distributed import Future, futures_of, get_worker, worker_client
from numpy.typing import NDArray

from trainer.data.advice import FOR_ARRAYS
from trainer.data.dataset import ChunkedMatrix
from trainer.data.encoder import Encoder
from trainer.data.schema import Column, NumberColumns, made_up_names
from trainer.data.tally import Tally
from trainer.errors import BagwoodError


@dataclass(frozen=True)
class ComputedChunk:
    graph: dict[Any, Any]
    """Only what this chunk needs."""
    key: Any
    n_rows: int
    dtype: np.dtype[Any]
    encoder: Encoder | None = None
    keep: bytes | None = None
    """Packed bits, if only some rows are wanted."""

    def __call__(self) -> NDArray[Any]:
        chunk = self._compute()
        if len(chunk) != self.n_rows:
            raise BagwoodError("A chunk of X changes each time it is computed. Persist X first.")
        if self.encoder is not None:
            from trainer.data.frames import frame_source

            chunk = self.encoder.encode(frame_source(chunk).head)
        elif np.ma.isMaskedArray(chunk):
            chunk = np.ma.filled(chunk.astype(self.dtype), np.nan)
        if self.keep is not None:
            chunk = chunk[np.unpackbits(np.frombuffer(self.keep, np.uint8), count=len(chunk)) > 0]
        return np.ascontiguousarray(chunk, self.dtype)

    def _compute(self) -> Any:
        held = {key: value for key, value in self.graph.items() if isinstance(value, Future)}
        if not held:
            return dask.get(self.graph, self.key)
        try:
            get_worker()
        except ValueError:
            values = next(iter(held.values())).client.gather(held)
        else:
            with worker_client() as client:  # It frees this thread's slot while it waits.
                values = {k: client.submit(_same, f, pure=False) for k, f in held.items()}
                values = client.gather(values)
        return dask.get({**self.graph, **{k: DataNode(k, v) for k, v in values.items()}}, self.key)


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
        from trainer.data.frames import frame_source, understand

        layout = frame_source(np.empty((0, X.shape[1]), X.dtype) if is_array else X._meta)
        summaries = dask.compute(*map(dask.delayed(_summary), pieces))
        sizes = [size for size, _, _ in summaries]
        # A partition may differ from what Dask declares: a gap turns integers into floats.
        dtypes = {
            position: np.result_type(dtype, *(found[position] for _, found, _ in summaries))
            for position, dtype in layout.dtypes.items()
            if all(position in found for _, found, _ in summaries)
        }
        tallies = {
            position: Tally.merge(found[position] for _, _, found in summaries if position in found)
            for position in range(len(layout.names))
            if position not in dtypes
        }
        columns, named = understand(layout.names, tallies), layout.named
        layout = replace(layout, dtypes=dtypes)
        encoder = Encoder.plan(layout, columns, range(len(columns)), FOR_ARRAYS)
        dtype = encoder.dtype
    graph = dict(pieces[0].__dask_graph__())
    loaders = [
        ComputedChunk(cull(graph, [piece.key])[0], piece.key, int(size), dtype, encoder)
        for piece, size in zip(pieces, sizes, strict=True)
        if size
    ]
    starts = np.cumsum([0, *(loader.n_rows for loader in loaders)]).tolist()
    return ChunkedMatrix(loaders, starts, len(columns)), columns, named


def keep_rows(X: ChunkedMatrix, keep: NDArray[np.bool_]) -> ChunkedMatrix:
    loaders, starts = [], [0]
    for loader, flags in zip(X.loaders, np.split(keep, X.starts[1:-1]), strict=True):
        assert isinstance(loader, ComputedChunk)
        if flags.any():
            loaders.append(replace(loader, keep=np.packbits(flags).tobytes()))
            starts.append(starts[-1] + int(flags.sum()))
    return ChunkedMatrix(loaders, starts, X.n_columns)


def _summary(chunk: Any) -> tuple[int, dict[int, np.dtype[Any]], dict[int, Tally]]:
    from trainer.data.frames import frame_source, tally_columns

    source = frame_source(chunk)
    return len(chunk), dict(source.dtypes), tally_columns(source)


def _same(value: Any) -> Any:
    return value
