"""CSV, TSV and columns set apart by spaces, plain or compressed. Every cell is read as text."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bagwood.data.io.formats.header import SAMPLE_ROWS, Header, find_header
from bagwood.data.io.formats.separator import SEPARATORS, SPACES, find_separator
from bagwood.data.io.formats.streams import open_text
from bagwood.data.io.location import FileLocation
from bagwood.data.limits import MAX_COLUMNS, check_width
from bagwood.data.names import counted
from bagwood.data.options import ReadOptions
from bagwood.data.parse.cells import flags
from bagwood.data.source import MemoryPart, RowBatch, TableSource
from bagwood.errors import BagwoodError

BLOCK_CHARACTERS = 4 << 20
SAMPLE_CHARACTERS = 32 << 20


def open_source(location: FileLocation, options: ReadOptions) -> TableSource:
    with open_text(location, options.encoding) as text:
        lines = _sample(text)
        separator = find_separator(lines, options.trained)
        records = list(_records(location.name, lines, text, separator, 1))
    # A sentence has a space after its comma, and most tables have none.
    spaced = {i for i, (start, _, _) in enumerate(records) if _is_sentence(lines[start - 1])}
    prose = spaced if separator == "," and 2 * len(spaced) < len(records) else set()
    header = find_header(location.name, [row for _, _, row in records], options, prose)
    check_width(len(header.names))
    return TextSource(
        name=location.name,
        names=header.names,
        named=header.named,
        commas_likely=separator == ";",
        has_row_names=header.has_row_names,
        notes=header.notes,
        location=location,
        encoding=text.encoding,
        separator=separator,
        header=header,
        skipped=records[header.first - 1][1] if header.first else 0,
    )


def _sample(text: Iterable[str]) -> list[str]:
    """The first lines; fewer if they are very long. Too wide a line is refused unparsed."""
    lines, size = [], 0
    for line in islice(text, SAMPLE_ROWS):
        if len(line) > MAX_COLUMNS:
            words = len(line.split(None, MAX_COLUMNS))
            check_width(max(1 + line.count(mark) for mark in SEPARATORS))
            check_width(words if words <= MAX_COLUMNS else max(words, line.count(" ")))
        lines.append(line)
        if (size := size + len(line)) > SAMPLE_CHARACTERS and len(lines) > 2:
            break
    return lines


def _is_sentence(line: str) -> bool:
    return '"' not in line and 0 < line.count(", ") == line.count(",")


@dataclass(kw_only=True)
class TextSource(TableSource):
    location: FileLocation
    encoding: str
    separator: str
    header: Header
    skipped: int
    """Lines before the first row of data."""

    def batches(self, positions: Sequence[int]) -> Iterator[RowBatch]:
        with open_text(self.location, self.encoding) as text:
            line = 1 + sum(1 for _ in islice(text, self.skipped))
            while lines := text.readlines(max(BLOCK_CHARACTERS, 1000 * len(self.names))):
                batch, line = self._read_with_arrow(lines, line) or self._read_by_record(
                    lines, text, line
                )
                yield MemoryPart(batch).read(positions)

    def loaded(self) -> TableSource:
        positions = range(len(self.names))
        batches = [batch for batch in self.batches(positions) if len(batch)]
        if not batches:
            raise BagwoodError(f"{self.name} has no data rows.")
        pieces = [dict(batch.columns) for batch in batches]
        origin, lines = batches[0].origin, np.concatenate([batch.lines for batch in batches])
        del batches  # So that each column's pieces are freed once they are joined.
        columns, dtypes = {}, {}
        for position in positions:
            columns[position] = pa.concat_arrays([piece.pop(position) for piece in pieces])
            if (integers := _integers(columns[position])) is not None:
                columns[position], dtypes[position] = integers, np.dtype(str(integers.type))
        return self.with_parts([MemoryPart(RowBatch(columns, origin, lines))], dtypes=dtypes)

    def _read_with_arrow(self, lines: list[str], first: int) -> tuple[RowBatch, int] | None:
        """Arrow's reader, for a block in which every line is one whole row."""
        spaced = self.separator == SPACES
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
        batch = RowBatch(dict(enumerate(columns)), f"{self.name}, line", numbers)
        return batch.filter(~blank), first + len(lines)

    def _read_by_record(
        self, lines: list[str], rest: Iterable[str], first: int
    ) -> tuple[RowBatch, int]:
        width, rows, numbers, end = len(self.names), [], [], first
        for start, end, row in _records(self.name, lines, rest, self.separator, first):  # noqa: B007
            if not any(map(str.strip, row)):
                continue
            if len(row) != width:
                if row[0].startswith(("# ", "##", "```", "\x1a")):
                    continue
                if len(row) < self.header.least_fields or any(map(str.strip, row[width:])):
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
        return RowBatch(columns, f"{self.name}, line", np.array(numbers, np.int64)), end + 1


def _integers(cells: pa.Array) -> pa.Array | None:
    """The narrowest integers that are spelled exactly so. Genotypes then take a byte each."""
    if not all(text.removeprefix("-").isdecimal() for text in cells[:8].to_pylist()):
        return None
    try:
        integers = cells.cast(pa.int32())
    except pa.ArrowInvalid:
        return None
    if not integers.cast(pa.string()).equals(cells):
        return None
    low, high = pc.min_max(integers).as_py().values()
    dtype = np.min_scalar_type(high if low >= 0 else min(low, -high - 1))
    return integers.cast(pa.from_numpy_dtype(dtype))


def _records(
    name: str, lines: list[str], rest: Iterable[str], separator: str, first: int
) -> Iterator[tuple[int, int, list[str]]]:
    """Each row that starts in `lines`, after the numbers of its first and last line."""
    ended = False

    def feed() -> Iterator[str]:
        nonlocal ended
        for line in chain(lines, rest):
            yield line.replace("\t", " ").strip() + "\n" if separator == SPACES else line
        ended = True

    reader = csv.reader(feed(), delimiter=separator, skipinitialspace=True)
    while (done := reader.line_num) < len(lines):
        try:
            row = next(reader)
        except csv.Error:  # The cell has outgrown any real one.
            ended = True
        if ended:
            raise BagwoodError(
                f"{name}, line {first + done} opens a quote that is not closed, or has a "
                f"cell of over {csv.field_size_limit():,} characters. Correct that cell."
            )
        yield first + done, first + reader.line_num - 1, row
