"""Writes a table that appears whole or not at all, and is safe to open in a spreadsheet."""

import bz2
import csv
import glob
import gzip
import io
import lzma
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from bagwood.data.io.location import is_url, local_path
from bagwood.data.parse.cells import as_text, is_date, is_number, plain
from bagwood.errors import BagwoodError

SEPARATORS = {".csv": ",", ".tsv": "\t"}
PARQUET = (".parquet", ".pq")
COMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", 6, file, mtime=0),
    ".bz2": lambda file: bz2.BZ2File(file, "wb"),
    ".xz": lambda file: lzma.LZMAFile(file, "wb"),  # noqa: SIM115
    ".zst": lambda file: pa.CompressedOutputStream(file, "zstd"),
}

_FORMULA = r"^[\s\x00\x{a0}\x{feff}]*[-=+@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}](?s:.)|^[\t\r]"
_NUMBER = r"^\s*[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*$"

AnyPath = str | os.PathLike[str]


class TableWriter:
    def __init__(self, file: Any, separator: str | None, closing: ExitStack) -> None:
        self._file, self._separator, self._closing = file, separator, closing
        self._parquet: pyarrow.parquet.ParquetWriter | None = None
        self.started = False

    def write(self, table: pa.Table) -> None:
        if self._separator is None:
            self._write_parquet(table)
        else:
            self._write_text(table, self._separator)
        self.started = True

    def _write_parquet(self, table: pa.Table) -> None:
        if self._parquet is None:
            writer = pyarrow.parquet.ParquetWriter(self._file, table.schema)
            self._parquet = self._closing.enter_context(writer)
        if table.schema != self._parquet.schema:  # Input files may differ in a carried type.
            table = table.cast(self._parquet.schema)
        self._parquet.write_table(table)

    def _write_text(self, table: pa.Table, separator: str) -> None:
        if not self.started:
            line = io.StringIO()
            names = _inert(pa.array(table.column_names, pa.string())).to_pylist()
            csv.writer(line, delimiter=separator).writerow(names)
            self._file.write(line.getvalue().removesuffix("\r\n").encode() + b"\n")
        columns = [_inert(column.combine_chunks()) for column in table.columns]
        # Arrow quotes all text or none.
        quoted = any(
            pc.any(pc.match_substring_regex(cells, r'[",;\t\r\n]|^$')).as_py()
            for cells in columns
            if pa.types.is_string(cells.type)
        )
        options = pyarrow.csv.WriteOptions(
            include_header=False, delimiter=separator, quoting_style="needed" if quoted else "none"
        )
        sink = pa.BufferOutputStream()
        pyarrow.csv.write_csv(pa.table(columns, names=table.column_names), sink, options)
        self._file.write(sink.getvalue())


@contextmanager
def table_writer(path: AnyPath, *, inputs: Iterable[AnyPath]) -> Iterator[TableWriter]:
    """The format follows from the suffix. An earlier file stays until the new one is whole."""
    path = os.fspath(path)
    stem, suffix = os.path.splitext(path.lower())
    compress = COMPRESSORS.get(suffix)
    separator = SEPARATORS.get(os.path.splitext(stem)[1] if compress else suffix)
    if separator is None and suffix not in PARQUET:
        raise BagwoodError(
            f"The format of {os.path.basename(path)!r} is not known. End the name in .parquet, "
            "or in .csv or .tsv with or without .gz, .bz2, .xz or .zst."
        )
    destination = check_output(path, inputs)
    with replacing(destination, path) as partial, ExitStack() as closing:
        partial.touch(0o600 if destination.exists() else 0o666, exist_ok=False)
        sink = closing.enter_context(open(partial, "wb"))
        sink = closing.enter_context(compress(sink)) if compress else sink
        yield (writer := TableWriter(sink, separator, closing))
        if not writer.started:
            raise BagwoodError(f"There are no rows to write to {path}.")


@contextmanager
def replacing(destination: Path, name: str) -> Iterator[Path]:
    """Gives a path to write a file or a folder at, which becomes `destination` once it is whole."""
    partial = destination.with_name(f".{destination.name[:100]}.{secrets.token_hex(4)}.partial")
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        for file in filter(Path.is_file, (partial, *partial.rglob("*"))):
            with open(file, "r+b") as written:  # Windows syncs no file opened to read.
                os.fsync(written.fileno())
        if destination.exists():
            partial.chmod(destination.stat().st_mode & 0o777)
        partial.replace(destination)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise BagwoodError(f"{name} could not be written: {cause}.") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        if os.path.isfile(partial):
            partial.unlink()


def check_output(path: AnyPath, inputs: Iterable[AnyPath]) -> Path:
    """Where `path` really is, provided that writing there leaves every input as it is."""
    path = os.fspath(path)
    if is_url(path):
        raise BagwoodError("The output must be a path on this machine, not a URL.")
    destination = Path(os.path.realpath(local_path(path)))
    if destination.exists() and not destination.is_file():
        raise BagwoodError(f"{path} is not a file. Choose another name for the output.")
    around = [place for place in (destination, *destination.parents) if place.exists()]
    items: Iterable[AnyPath] = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    for given in (os.fspath(item) for item in items):
        if is_url(given):
            continue
        pattern = local_path(given)
        matches = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)
        for match in filter(os.path.exists, matches):
            if any(place.samefile(match) for place in around) or _links_to(match, destination):
                raise BagwoodError(
                    f"Writing {path} would change the input {given}. Choose another output."
                )
    return destination


def _links_to(folder: str, destination: Path) -> bool:
    if not (os.path.isdir(folder) and destination.exists()):
        return False
    return any(file.exists() and file.samefile(destination) for file in Path(folder).rglob("*"))


def _inert(cells: pa.Array) -> pa.Array:
    """A leading apostrophe makes a spreadsheet show text that it would otherwise run."""
    cells = plain(cells)
    if is_number(cells.type) or is_date(cells.type) or pa.types.is_boolean(cells.type):
        return cells
    nested = pa.types.is_nested(cells.type) or isinstance(cells.type, pa.BaseExtensionType)
    text = pa.array(map(str, cells.to_pylist()), pa.string()) if nested else as_text(cells)
    runs = pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NUMBER)
    )
    return pc.if_else(runs, pc.utf8_replace_slice(text, 0, 0, "'"), text)
