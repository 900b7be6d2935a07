"""One pass over a table: its fingerprint, and its encoding."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cluster.tasks import Batch, Runner, Task
from cluster.threads import ThreadRunner
from trainer.data.dataset import ChunkedMatrix
from trainer.engine.sources import ChunkedSource, EncodedSource, Source
from trainer.errors import BagwoodError
from trainer.kernels.codebook import codebook_of, merge, summarise
from trainer.kernels.fingerprint import hash_cells

_TILE_CELLS = 2**17


def fingerprint(X: NDArray[Any], threads: int = 1) -> str:
    step = -(-len(X) // threads) or 1
    parts = [Batch(Task("hash", row, _hash_part, (row, step))) for row in range(0, len(X), step)]
    runner = ThreadRunner(threads)
    with runner.share(X) as shared:
        return _fingerprint(X.shape, sum(total for _, total in runner.run(shared, parts)))


def _hash_part(X: NDArray[Any], first_row: int, n_rows: int) -> int:
    return _hash_rows(X[first_row : first_row + n_rows], first_row)


def _hash_rows(X: NDArray[Any], first_row: int) -> int:
    """Widens a tile at a time, never the table."""
    n_columns, total = X[:1].size, 0
    step = max(1, _TILE_CELLS // max(1, n_columns))
    for row in range(0, len(X), step):
        tile = np.require(X[row : row + step], np.float64, "CW").reshape(-1)
        total += int(hash_cells(tile, (first_row + row) * n_columns))
    return total


def _fingerprint(shape: tuple[int, ...], total: int) -> str:
    return hashlib.sha256(f"{shape}:{total % 2**64}".encode()).hexdigest()[:16]


def gathered(X: NDArray[Any] | ChunkedMatrix) -> NDArray[Any]:
    return np.concatenate([load() for load in X.loaders]) if isinstance(X, ChunkedMatrix) else X


class _Unreadable(BagwoodError):
    pass


@dataclass(frozen=True)
class _Survey:
    n_rows: int
    n_levels: NDArray[np.int64]


def _survey_chunk(survey: _Survey, load: Callable[[], NDArray[Any]], first_row: int) -> Any:
    try:
        X = load()
    except OSError as error:
        raise _Unreadable(f"Cannot read the training table: {error}") from error
    return summarise(X, first_row, survey.n_rows, survey.n_levels), _hash_rows(X, first_row)


def survey_chunks(
    matrix: ChunkedMatrix, n_levels: NDArray[np.int64], runner: Runner, threads: int
) -> tuple[Source, str]:
    """On the workers if they can read the table. If not, the driver encodes it and sends it."""
    try:
        return _survey_on(runner, matrix, n_levels)
    except _Unreadable:
        if not runner.remote:
            raise
    source, mark = _survey_on(ThreadRunner(threads), matrix, n_levels)
    return EncodedSource(source.whole(threads)), mark


def _survey_on(
    runner: Runner, matrix: ChunkedMatrix, n_levels: NDArray[np.int64]
) -> tuple[ChunkedSource, str]:
    def batches() -> Iterator[Batch]:
        for index, load in enumerate(matrix.loaders):
            if matrix.starts[index] < matrix.starts[index + 1]:
                yield Batch(
                    Task("survey-chunk", index, _survey_chunk, (load, matrix.starts[index]))
                )

    summary, total = None, 0
    with (
        runner.share(_Survey(matrix.shape[0], n_levels)) as shared,
        closing(runner.run(shared, batches())) as results,
    ):
        for _, (part, hashed) in results:
            summary, total = part if summary is None else merge(summary, part), total + hashed
    assert summary is not None
    return ChunkedSource(matrix, codebook_of(summary)), _fingerprint(matrix.shape, total)
