"""Reads a chunked table once, to find its codebook and its fingerprint."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from bagwood.data.dataset import ChunkedMatrix
from bagwood.engine.fingerprints import fingerprint_of, hash_rows
from bagwood.engine.sources import (
    ChunkedSource,
    Codes,
    EncodedSource,
    JoinedSource,
    MatrixSource,
    OutOfCoreSource,
    encode_summarised,
)
from bagwood.errors import BagwoodError
from bagwood.kernels.encode.codebook import codebook_of, merge_all, summarise
from bagwood.kernels.encode.encoded import Codebook
from bagwood.kernels.encode.summary import ValueSummary
from bagwood.sparse import Rows
from bagwood_cluster.machine import memory_limit
from bagwood_cluster.tasks import Batch, Runner, TaskCall
from bagwood_cluster.threads import ThreadRunner

if TYPE_CHECKING:
    from bagwood.data.lazy import DaskMatrix
    from bagwood_cluster.dask.runner import DaskRunner

JOINED_SHARE = 16
"""Codes that take at most one part in this many of a worker's memory need no scratch file."""


def gathered(X: Rows | ChunkedMatrix) -> Rows:
    return np.concatenate([load() for load in X.loaders]) if isinstance(X, ChunkedMatrix) else X


class _Unreadable(BagwoodError):
    pass


@dataclass(frozen=True)
class _TableFacts:
    n_rows: int
    n_levels: NDArray[np.int64]


def _summarise_chunk(
    table: _TableFacts, load: Callable[..., NDArray[Any]], first_row: int, *chunk: Any
) -> Any:
    try:
        X = load(*chunk)
    except (OSError, BagwoodError) as error:
        raise _Unreadable(str(error)) from error
    return summarise(X, first_row, table.n_rows, table.n_levels), hash_rows(X, first_row)


def summarise_chunks(
    matrix: ChunkedMatrix,
    n_levels: NDArray[np.int64],
    runner: Runner,
    threads: int,
    subsampled: bool = False,
) -> MatrixSource:
    """Runs on the workers if they can reach the table. If not, the driver encodes and sends it."""

    def summarised() -> EncodedSource | ChunkedSource | JoinedSource | OutOfCoreSource:
        if not runner.remote:
            return _summarise_by_reading(runner, matrix, n_levels)
        cluster, holder = cast("DaskRunner", runner), getattr(matrix, "client", None)
        if holder is None:
            with suppress(_Unreadable):
                return _summarise_by_reading(runner, matrix, n_levels)
        elif cluster.runs_beside(holder):
            return _summarise_in_place(cluster, cast("DaskMatrix", matrix), n_levels, subsampled)
        here = _summarise_by_reading(ThreadRunner(threads), matrix, n_levels)
        return EncodedSource(here.whole(threads), here.fingerprint)

    if runner.remote and (name := getattr(matrix, "name", None)):
        return runner.keep((name, n_levels.tobytes(), subsampled), summarised, attrgetter("nbytes"))
    return summarised()


def _summarise_by_reading(
    runner: Runner, matrix: ChunkedMatrix, n_levels: NDArray[np.int64]
) -> ChunkedSource:
    def batches() -> Iterator[Batch]:
        for index, load in enumerate(matrix.loaders):
            if matrix.starts[index] < matrix.starts[index + 1]:
                yield Batch(
                    TaskCall("survey-chunk", index, _summarise_chunk, (load, matrix.starts[index]))
                )

    with runner.share(_TableFacts(matrix.shape[0], n_levels)) as shared:
        codebook, hashes = _merged(runner.run(shared, batches()))
    fingerprint = fingerprint_of(matrix.shape, sum(hashes.values()))
    return ChunkedSource(matrix.starts, codebook, fingerprint, matrix, hashes)


def _summarise_in_place(
    runner: "DaskRunner", matrix: "DaskMatrix", n_levels: NDArray[np.int64], subsampled: bool
) -> JoinedSource | OutOfCoreSource:
    """Each task depends on its chunk, so Dask runs it where the chunk lies."""
    starts, chunks = matrix.starts, list(enumerate(matrix.loaders))
    summaries = [
        Batch(
            TaskCall("survey-chunk", i, _summarise_chunk, (each.convert, starts[i]), each.delayed)
        )
        for i, each in chunks
    ]
    with runner.share(_TableFacts(matrix.shape[0], n_levels)) as shared:
        codebook, hashes = _merged(runner.run(shared, summaries, together=True))
    encodings = [
        TaskCall(
            "encode-chunk", i, _encode_chunk, (each.convert, starts[i], hashes[i]), each.delayed
        )
        for i, each in chunks
    ]
    derive = partial(runner.derive, codebook, encodings)
    room = (runner.capacity().worker_memory or memory_limit()) // JOINED_SHARE
    fingerprint = fingerprint_of(matrix.shape, sum(hashes.values()))
    if subsampled and starts[-1] * codebook.row_bytes > room:
        return OutOfCoreSource(starts, codebook, fingerprint, derive(None))
    return JoinedSource(starts, codebook, fingerprint, derive(TaskCall("join-chunks", 0, _join)))


def _merged(results: Generator[tuple[Batch, Any]]) -> tuple[Codebook, dict[int, int]]:
    hashes = {}

    def summaries() -> Iterator[ValueSummary]:
        for batch, (summary, hashed) in results:
            hashes[batch.final.index] = hashed
            yield summary

    with closing(results):
        return codebook_of(merge_all(summaries())), dict(sorted(hashes.items()))


def _encode_chunk(
    codebook: Codebook, convert: Callable[[Any], NDArray[Any]], first: int, hashed: int, chunk: Any
) -> Codes:
    encoded = encode_summarised(convert(chunk), first, hashed, codebook, 1)
    return encoded.narrow, encoded.wide


def _join(codebook: Codebook, chunks: list[Codes]) -> Codes:
    narrow, wide = zip(*chunks, strict=True)
    return np.concatenate(narrow, axis=1), np.concatenate(wide, axis=1)
