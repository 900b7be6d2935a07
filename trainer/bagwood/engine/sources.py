"""The training table as it travels to a worker, and as the worker then grows trees on it."""

import mmap
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bagwood.data.dataset import ChunkedMatrix
from bagwood.engine.fingerprints import hash_rows
from bagwood.engine.planning.plan import is_subsample, oob_row_count
from bagwood.ensemble.images import ImageTransform
from bagwood.ensemble.versions import TableTraits
from bagwood.errors import BagwoodError
from bagwood.kernels.encode.codebook import encode, encode_table
from bagwood.kernels.encode.encoded import MAX_VALUES, Codebook, Encoded
from bagwood.kernels.encode.gather import copy_bytes
from bagwood.kernels.sparse.encoded import SparseEncoded
from bagwood.kernels.sparse.index import index_bytes
from bagwood.learners.base import Learner
from bagwood.learners.contract import Sample, Table, TrainingSet, grow_block
from bagwood.tasks.base import Task
from bagwood.trees import Tree, TreeBlock

_WINDOW_BYTES = 2**23


@dataclass(frozen=True)
class TrainingSpec:
    """What a worker needs to know beside the table: the learner, and the targets."""

    learner: Learner
    y: NDArray[Any]
    task: Task
    oob_rows: NDArray[np.uint32]
    """The rows that trees vote on when they have not drawn them."""
    subsampled: bool
    """Whether each tree draws so few rows that a worker need not hold the whole table."""


class OpenTable(Protocol):
    """A table that a worker has made ready to grow trees on. All its threads share it."""

    oob_table: Table
    oob_rows: NDArray[np.uint32]
    """The places in `oob_table` of the rows that trees vote on."""

    def grow(self, samples: Sequence[Sample], seeds: Sequence[np.uint64]) -> TreeBlock: ...


class MatrixSource(Protocol):
    """The training table as it is sent to a worker."""

    @property
    def fingerprint(self) -> str: ...

    @property
    def traits(self) -> TableTraits: ...

    def open(self, spec: TrainingSpec, threads: int) -> OpenTable: ...

    def worker_bytes(self, rows_per_tree: int, threads: int) -> int:
        """The memory that a worker needs for the table."""


class _WholeTable:
    def __init__(self, table: Table, spec: TrainingSpec) -> None:
        self.oob_table, self.oob_rows = table, spec.oob_rows
        self._grower = spec.learner.grower(TrainingSet(table, spec.y, spec.task))

    def grow(self, samples: Sequence[Sample], seeds: Sequence[np.uint64]) -> TreeBlock:
        return grow_block(self._grower, samples, seeds)


@dataclass(frozen=True)
class EncodedSource:
    """A table that the driver has encoded."""

    table: Table
    fingerprint: str

    @property
    def traits(self) -> TableTraits:
        return TableTraits.of(self.table.codebook)

    def open(self, spec: TrainingSpec, threads: int) -> OpenTable:
        return _WholeTable(self.table, spec)

    @property
    def nbytes(self) -> int:
        return self.table.nbytes

    def worker_bytes(self, rows_per_tree: int, threads: int) -> int:
        table = self.table
        if isinstance(table, SparseEncoded):
            return table.nbytes + table.by_row_bytes + threads * index_bytes(table, rows_per_tree)
        return table.nbytes + copy_bytes(table.n_rows, table.codebook.row_bytes)


@dataclass(frozen=True)
class ImageSource:
    """Raw pixels. Each worker makes the same copies and features from the seed."""

    pixels: NDArray[Any]
    layer: ImageTransform
    seed: np.uint64
    fingerprint: str

    @property
    def traits(self) -> TableTraits:
        if self.layer.shape_features or self.layer.copies or self.pixels.itemsize == 1:
            return TableTraits()
        return TableTraits(len(self.pixels) > MAX_VALUES, bool(np.isnan(self.pixels).any()))

    def open(self, spec: TrainingSpec, threads: int) -> OpenTable:
        features = self.layer.expand(self.pixels, self.seed, threads)
        table = encode_table(features, np.zeros(self.layer.n_features, np.int64), threads)
        return _Images(table, spec, self.layer)

    def worker_bytes(self, rows_per_tree: int, threads: int) -> int:
        cells = (1 + (self.layer.copies or 0)) * len(self.pixels) * self.layer.n_features
        return self.pixels.nbytes + 2 * cells


class _Images(_WholeTable):
    def __init__(self, table: Encoded, spec: TrainingSpec, layer: ImageTransform) -> None:
        self._layer, self._n_images = layer, len(spec.y)
        y = np.concatenate([spec.y] * (table.n_rows // len(spec.y)))
        super().__init__(table, replace(spec, y=y))

    def grow(self, samples: Sequence[Sample], seeds: Sequence[np.uint64]) -> TreeBlock:
        pairs = zip(samples, seeds, strict=True)
        widened = [self._layer.widen(sample, self._n_images, seed) for sample, seed in pairs]
        return super().grow(widened, seeds)


@dataclass(frozen=True)
class _Summarised:
    """A table of which the driver has seen only summaries."""

    starts: Sequence[int]
    codebook: Codebook
    fingerprint: str

    @property
    def traits(self) -> TableTraits:
        return TableTraits.of(self.codebook)

    @property
    def nbytes(self) -> int:
        """Its size once it is encoded."""
        return self.codebook.nbytes + self.starts[-1] * self.codebook.row_bytes

    def worker_bytes(self, rows_per_tree: int, threads: int) -> int:
        n_rows, n_columns = self.starts[-1], self.codebook.n_features
        reading = 4 * 8 * n_columns * int(np.diff(self.starts).max())
        held = 2 * n_rows
        if is_subsample(n_rows, rows_per_tree):
            held = oob_row_count(n_rows, rows_per_tree) + 3 * threads * rows_per_tree
        return self.codebook.nbytes + reading + held * self.codebook.row_bytes


def encode_summarised(
    chunk: NDArray[Any], first_row: int, hashed: int, codebook: Codebook, threads: int
) -> Encoded:
    if hash_rows(chunk, first_row) != hashed:
        raise BagwoodError("The training table changed during the run, or between workers.")
    return encode(chunk, codebook, threads)


@dataclass(frozen=True)
class ChunkedSource(_Summarised):
    """Read and encoded by each worker, a chunk at a time, so it depends on no other worker."""

    matrix: ChunkedMatrix
    hashes: dict[int, int]
    """The hash of each chunk that has rows, in order."""
    _encoded: list[Encoded] = field(default_factory=list)
    """The encoded table, which a worker keeps for the later fits of a search."""

    def open(self, spec: TrainingSpec, threads: int) -> OpenTable:
        if spec.subsampled:
            return _ScratchFile(self._packed_chunks(threads), self.codebook, spec)
        if not self._encoded:
            self._encoded.append(self.whole(threads))
        return _WholeTable(self._encoded[0], spec)

    def whole(self, threads: int) -> Encoded:
        packed = np.empty((self.matrix.shape[0], self.codebook.row_bytes), np.uint8)
        for index, chunk in zip(self.hashes, self._packed_chunks(threads), strict=True):
            first = self.starts[index]
            packed[first : first + len(chunk)] = chunk
        return Encoded.from_packed(self.codebook, packed)

    def _packed_chunks(self, threads: int) -> Iterator[NDArray[np.uint8]]:
        for index, hashed in self.hashes.items():
            try:
                chunk = self.matrix.loaders[index]()
            except OSError as error:
                raise BagwoodError(
                    f"A worker cannot read the training table ({error}). Put it where all can."
                ) from error
            first = self.starts[index]
            yield encode_summarised(chunk, first, hashed, self.codebook, threads).packed()


Codes = tuple[NDArray[np.uint8], NDArray[np.uint16]]
"""An `Encoded` without its codebook."""


@dataclass(frozen=True)
class JoinedSource(_Summarised):
    """Encoded where the cluster holds its chunks, and joined there. Each worker gets the codes."""

    codes: Codes

    def open(self, spec: TrainingSpec, threads: int) -> OpenTable:
        return _WholeTable(Encoded(self.codebook, *self.codes), spec)


@dataclass(frozen=True)
class OutOfCoreSource(_Summarised):
    """Encoded where the cluster holds its chunks, and too large for one worker's memory."""

    chunks: Iterable[Codes]

    def open(self, spec: TrainingSpec, threads: int) -> OpenTable:
        packed = (Encoded(self.codebook, *codes).packed() for codes in self.chunks)
        return _ScratchFile(packed, self.codebook, spec)


class _ScratchFile:
    """The encoded rows in a nameless local file, of which each tree reads its sample."""

    def __init__(
        self, chunks: Iterator[NDArray[np.uint8]], codebook: Codebook, spec: TrainingSpec
    ) -> None:
        self._codebook, self._spec = codebook, spec
        self._file = tempfile.TemporaryFile(prefix="bagwood-")  # noqa: SIM115
        try:
            for chunk in chunks:
                self._file.write(np.ascontiguousarray(chunk).data)
            self._file.flush()
        except OSError as error:
            raise BagwoodError(
                f"A worker has no room for the encoded table in {tempfile.gettempdir()} "
                f"({error.strerror}). Set its TMPDIR to a larger disk."
            ) from error
        self.oob_rows = np.arange(len(spec.oob_rows), dtype=np.uint32)
        self.oob_table: Table = self._gather(spec.oob_rows)

    def __del__(self) -> None:
        self._file.close()

    def grow(self, samples: Sequence[Sample], seeds: Sequence[np.uint64]) -> TreeBlock:
        return TreeBlock.of(list(map(self._grow_one, samples, seeds)))

    def _grow_one(self, sample: Sample, seed: np.uint64) -> Tree:
        spec = self._spec
        data = TrainingSet(self._gather(sample.rows), spec.y[sample.rows], spec.task)
        renumbered = replace(sample, rows=np.arange(len(sample.rows), dtype=np.uint32))
        return spec.learner.grower(data).grow(renumbered, seed)

    def _gather(self, rows: NDArray[np.uint32]) -> Encoded:
        """Maps one window at a time, because touched pages count against a worker's limit."""
        width = self._codebook.row_bytes
        packed = np.empty((len(rows), width), np.uint8)
        done = 0
        while done < len(rows):
            first = int(rows[done])
            end = np.searchsorted(rows, min(2**32 - 1, first + max(1, _WINDOW_BYTES // width)))
            skipped = first * width % mmap.ALLOCATIONGRANULARITY
            length = (int(rows[end - 1]) + 1 - first) * width + skipped
            offset = first * width - skipped
            with mmap.mmap(
                self._file.fileno(), length, access=mmap.ACCESS_READ, offset=offset
            ) as window:
                view = np.frombuffer(window, np.uint8, offset=skipped).reshape(-1, width)
                view.take(rows[done:end] - first, axis=0, out=packed[done:end], mode="clip")
                del view
            done = int(end)
        return Encoded.from_packed(self._codebook, packed)
