"""Decoded columns on local disk. A Parquet row group can only be decoded from its start."""

import tempfile
import threading
import weakref
from collections.abc import Iterator

import pyarrow as pa

from bagwood.errors import BagwoodError

Piece = tuple[int, pa.Array]
"""Some consecutive cells, after the number of their first row."""


class Spill:
    """Its file has no name, so nothing is left behind however the process ends."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._index: dict[int, list[tuple[range, int, int]]] = {}

    def pieces(self, column: int, decoded: Iterator[Piece], first_row: int) -> Iterator[Piece]:
        """From `first_row` on. `decoded` is consumed only the first time a column is asked for."""
        with self._lock:
            if column not in self._index:
                self._index[column] = [self._write(*piece) for piece in decoded]
        for rows, offset, size in self._index[column]:
            if rows.stop > first_row:
                with self._lock:
                    self._file.seek(offset)
                    content = self._file.read(size)
                yield rows.start, pa.ipc.open_stream(content).read_next_batch().column(0)

    def _write(self, start: int, cells: pa.Array) -> tuple[range, int, int]:
        batch, sink = pa.RecordBatch.from_arrays([cells], ["cells"]), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema) as stream:
            stream.write_batch(batch)
        rest = content = memoryview(sink.getvalue())
        offset = self._file.seek(0, 2)
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            raise BagwoodError(
                f"A large Parquet row group could not be unpacked in {tempfile.gettempdir()} "
                f"({error.strerror}). Set TMPDIR, or save the file with smaller row groups."
            ) from None
        return range(start, start + len(cells)), offset, len(content)
