"""One pass over a chunked table, for its codebook and its fingerprint."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cluster.tasks import Batch, Runner, Task
from cluster.threads import ThreadRunner
from trainer.data.dataset import ChunkedMatrix
from trainer.engine.fingerprints import fingerprint_of, hash_rows
from trainer.engine.sources import ChunkedSource, EncodedSource, Source
from trainer.errors import BagwoodError
from trainer.kernels.codebook import codebook_of, merge, summarise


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
    except (OSError, BagwoodError) as error:
        raise _Unreadable(str(error)) from error
    return summarise(X, first_row, survey.n_rows, survey.n_levels), hash_rows(X, first_row)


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

    summary, hashes = None, {}
    with (
        runner.share(_Survey(matrix.shape[0], n_levels)) as shared,
        closing(runner.run(shared, batches())) as results,
    ):
        for batch, (part, hashed) in results:
            summary = part if summary is None else merge(summary, part)
            hashes[batch.final.index] = hashed
    assert summary is not None
    source = ChunkedSource(matrix, codebook_of(summary), dict(sorted(hashes.items())))
    return source, fingerprint_of(matrix.shape, sum(hashes.values()))
