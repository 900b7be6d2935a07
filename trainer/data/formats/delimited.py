"""CSV, TSV and columns set apart by spaces, plain or compressed. Every cell is read as text."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO, Any

import chardet
import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from trainer.data.cells import flags
from trainer.data.formats.header import SAMPLE_ROWS, Layout, find_layout
from trainer.data.limits import check_width
from trainer.data.location import Location
from trainer.data.names import counted
from trainer.data.source import Batch, HeldPart, ReadOptions, Source
from trainer.errors import BagwoodError

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
SAMPLE_BYTES = 4 << 20
BLOCK_CHARACTERS = 4 << 20
SEPARATORS = ("\t", ";", ",", "|")


def open_source(location: Location, options: ReadOptions) -> Source:
    with _unpacked(location) as binary:
        sample = binary.read(SAMPLE_BYTES)
    encoding = (
        options.encoding
        or chardet.detect(sample, max_bytes=SAMPLE_BYTES, include_encodings=ENCODINGS)["encoding"]
    )
    if encoding is None:
        raise BagwoodError(f"{location.name} is not text, Parquet, xlsx, zarr or NetCDF.")
    with _text(location, encoding) as text:
        lines = list(islice(text, SAMPLE_ROWS))
        separator = _separator(lines)
        records = list(_records(location.name, lines, text, separator, 1))
    layout = find_layout(location.name, [row for _, _, row in records], options.header)
    check_width(len(layout.names))
    return TextSource(
        name=location.name,
        names=layout.names,
        named=layout.named,
        commas_likely=separator == ";",
        notes=layout.notes,
        location=location,
        encoding=encoding,
        separator=separator,
        layout=layout,
        skipped=records[layout.first - 1][1] if layout.first else 0,
    )


@dataclass(kw_only=True)
class TextSource(Source):
    location: Location
    encoding: str
    separator: str
    layout: Layout
    skipped: int
    """Lines before the first row of data."""

    def batches(self, positions: Sequence[int]) -> Iterator[Batch]:
        with _text(self.location, self.encoding) as text:
            line = 1 + sum(1 for _ in islice(text, self.skipped))
            while lines := text.readlines(max(BLOCK_CHARACTERS, 1000 * len(self.names))):
                batch, line = self._quickly(lines, line) or self._carefully(lines, text, line)
                yield HeldPart(batch).read(positions)

    def hold(self) -> Source:
        positions = range(len(self.names))
        batches = [batch for batch in self.batches(positions) if len(batch)]
        if not batches:
            raise BagwoodError(f"{self.name} has no data rows.")
        pieces = [dict(batch.columns) for batch in batches]
        origin, lines = batches[0].origin, np.concatenate([batch.lines for batch in batches])
        del batches  # So that each column's pieces are freed once they are joined.
        columns = {p: pa.concat_arrays([piece.pop(p) for piece in pieces]) for p in positions}
        return Source(
            name=self.name,
            names=self.names,
            named=self.named,
            parts=[HeldPart(Batch(columns, origin, lines))],
            commas_likely=self.commas_likely,
            notes=self.notes,
        )

    def _quickly(self, lines: list[str], first: int) -> tuple[Batch, int] | None:
        """Arrow's reader, for a block in which every line is one whole row."""
        spaced = self.separator == " "
        text = "\n".join(map(str.strip, lines)) if spaced else "".join(lines)
        if spaced and ("  " in text or "\t" in text):
            return None
        if '"' in text and (' "' in text or any(line.count('"') % 2 for line in lines)):
            return None
        names = [str(position) for position in range(len(self.names))]
        content = text.encode()
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(content),
                pyarrow.csv.ReadOptions(column_names=names, block_size=len(content) + 1),
                pyarrow.csv.ParseOptions(delimiter=self.separator),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            return None
        if table.num_rows != len(lines):
            return None
        columns = [column.combine_chunks() for column in table.columns]
        blank = np.ones(len(lines), bool)
        for cells in columns:
            blank &= flags(pc.equal(pc.utf8_trim_whitespace(cells), ""))
            if not blank.any():
                break
        numbers = first + np.arange(len(lines))
        batch = Batch(dict(enumerate(columns)), f"{self.name}, line", numbers)
        return batch.filter(~blank), first + len(lines)

    def _carefully(self, lines: list[str], rest: Iterable[str], first: int) -> tuple[Batch, int]:
        width, rows, numbers, end = len(self.names), [], [], first
        for start, end, row in _records(self.name, lines, rest, self.separator, first):  # noqa: B007
            if not any(map(str.strip, row)):
                continue
            if len(row) != width:
                if row[0].startswith(("# ", "##", "```", "\x1a")):
                    continue
                if len(row) < self.layout.least_fields or any(map(str.strip, row[width:])):
                    raise BagwoodError(
                        f"{self.name}, line {start} has {counted(len(row), 'field')} where the "
                        f"table has {width}. Complete or remove it, and put quotes around any "
                        "cell that holds the separator."
                    )
                row = (row + [""] * width)[:width]
            rows.append(row)
            numbers.append(start)
        cells = zip(*rows, strict=True) if rows else [()] * width
        columns = {position: pa.array(column, pa.string()) for position, column in enumerate(cells)}
        return Batch(columns, f"{self.name}, line", np.array(numbers, np.int64)), end + 1


def _records(
    name: str, lines: list[str], rest: Iterable[str], separator: str, first: int
) -> Iterator[tuple[int, int, list[str]]]:
    """Each row that starts in `lines`, after the numbers of its first and last line."""
    ended = False

    def feed() -> Iterator[str]:
        nonlocal ended
        for line in chain(lines, rest):
            yield line.replace("\t", " ").strip() + "\n" if separator == " " else line
        ended = True

    reader = csv.reader(feed(), delimiter=separator, skipinitialspace=True)
    while (done := reader.line_num) < len(lines):
        try:
            row = next(reader)
        except csv.Error:  # The cell has outgrown any real one.
            ended = True
        if ended:
            raise BagwoodError(
                f"{name}, line {first + done} opens a quote that is not closed. Close or remove it."
            )
        yield first + done, first + reader.line_num - 1, row


def _separator(lines: list[str]) -> str:
    if lines and (hint := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        return hint[1]
    table = [line[:2000].rstrip("\r\n") for line in lines if line.strip() and line[:2] != "# "]
    bare = [re.sub(r'"[^"]*("|$)', "q", line) for line in table]
    # Only a mark on nearly every line can be it; the others are in titles and inside cells.
    common = [s for s in SEPARATORS if 2 * sum(s in line for line in bare) > len(bare)]
    if (
        common == [","]
        and all(re.fullmatch(r"[^,]*|\s*(-?\d+(,\d+)?\s+)+-?\d+(,\d+)?\s*", line) for line in bare)
        and "," not in bare[0]
    ):
        return " "
    if len(common) > 1:
        counts = {s: {line.count(s) for line in bare if s in line} for s in common}
        everywhere = [s for s in common if all(s in line for line in bare) and len(counts[s]) == 1]
        if everywhere:
            return everywhere[0]
        found = clevercsv.Detector().detect("\n".join(table[:40]), delimiters=common)
        return found.delimiter if found and found.delimiter else common[0]
    if common:
        return common[0]
    widths = [len(line.split()) for line in bare]
    spaced = widths and min(widths[len(widths) // 2 :]) > 1 and 2 * widths.count(1) < len(widths)
    return " " if spaced and (widths[0] > 1 or widths[-1] > 3) else ","


@contextmanager
def _unpacked(location: Location) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        file: Any = stack.enter_context(location.open())
        start = file.read(6)
        file.seek(0)
        if start.startswith(b"\x1f\x8b"):
            file = gzip.GzipFile(fileobj=file)
        elif re.match(rb"BZh\d1A", start):
            file = bz2.BZ2File(file)
        elif start.startswith(b"\xfd7zXZ"):
            file = stack.enter_context(lzma.LZMAFile(file))
        elif start.startswith(b"\x28\xb5\x2f\xfd"):
            file = pa.CompressedInputStream(file, "zstd")
        elif start.startswith(b"PK\3\4"):
            archive = zipfile.ZipFile(file)
            members = [n for n in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", n)]
            if len(members) != 1:
                raise BagwoodError(
                    f"{location.name} holds {len(members)} files. Unpack it and name one."
                )
            file = archive.open(members[0])
        yield stack.enter_context(file)


@contextmanager
def _text(location: Location, encoding: str) -> Iterator[IO[str]]:
    try:
        with _unpacked(location) as binary:
            yield io.TextIOWrapper(binary, encoding)
    except UnicodeError:
        raise BagwoodError(
            f"{location.name} is not {encoding} throughout. Save it as UTF-8, or give --encoding."
        ) from None
