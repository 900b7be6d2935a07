"""CSV, TSV and columns set apart by spaces, plain or compressed.

Every cell is read as text. `bagwood.data.infer.column_types` decides the columns' types.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bagwood.data.io.formats.header import SAMPLE_ROWS, find_header
from bagwood.data.io.formats.streams import open_text
from bagwood.data.io.location import FileLocation
from bagwood.data.limits import MAX_COLUMNS, check_width
from bagwood.data.names import counted, find_names
from bagwood.data.options import ReadOptions
from bagwood.data.parse.cells import flags
from bagwood.data.source import CellBatch, MemoryPart, TableSource
from bagwood.errors import BagwoodError

BLOCK_CHARACTERS = 4 << 20
SAMPLE_CHARACTERS = 32 << 20


SEPARATORS = ("\t", ";", ",", "|")
SPACES = " "
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d+|\.)?|\.\d+)([eE][-+]?\d+)?|NA|nan")


def open_source(location: FileLocation, options: ReadOptions) -> TableSource:
    with open_text(location, options.encoding) as text:
        lines = _sample(text)
        separator = find_separator(lines, options.trained)
        records = list(_records(location.name, lines, text, separator, 1))
    # A sentence has a space after its comma, and most tables have none.
    spaced = {i for i, (start, _, _) in enumerate(records) if _is_sentence(lines[start - 1])}
    prose = spaced if separator == "," and 2 * len(spaced) < len(records) else set()
    header = find_header(location.name, [row for _, _, row in records], options, prose)
    check_width(len(header.table.names))
    return TextSource(
        **vars(replace(header.table, commas_likely=separator == ";")),
        location=location,
        encoding=text.encoding,
        separator=separator,
        least_fields=header.least_fields,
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
    """A text file, which is parsed again each time that it is read."""

    location: FileLocation
    encoding: str
    separator: str
    least_fields: int
    skipped: int
    """Lines before the first row of data."""

    def batches(self, positions: Sequence[int]) -> Iterator[CellBatch]:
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
        return self.with_parts([MemoryPart(CellBatch(columns, origin, lines))], dtypes=dtypes)

    def _read_with_arrow(self, lines: list[str], first: int) -> tuple[CellBatch, int] | None:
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
        batch = CellBatch(dict(enumerate(columns)), f"{self.name}, line", numbers)
        return batch.filter(~blank), first + len(lines)

    def _read_by_record(
        self, lines: list[str], rest: Iterable[str], first: int
    ) -> tuple[CellBatch, int]:
        width, rows, numbers, end = len(self.names), [], [], first
        for start, end, row in _records(self.name, lines, rest, self.separator, first):  # noqa: B007
            if not any(map(str.strip, row)):
                continue
            if len(row) != width:
                if row[0].startswith(("# ", "##", "```", "\x1a")):
                    continue
                if len(row) < self.least_fields or any(map(str.strip, row[width:])):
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
        return CellBatch(columns, f"{self.name}, line", np.array(numbers, np.int64)), end + 1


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


def find_separator(lines: Sequence[str], trained: Sequence[str] = ()) -> str:
    """The mark that is on most lines, or else spaces.

    Of several such marks, it is one that every line has equally often; failing that, CleverCSV
    decides. A file with just a model's only column, `trained`, has no separator.
    """
    if lines and (hint := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        return hint[1]
    table = [line.rstrip("\r\n") for line in lines if line.strip() and line[:2] != "# "]
    if not table or (len(trained) == 1 and find_names(trained, [table[0].strip('"')]) == [0]):
        return "\t"
    bare = [re.sub(r'"[^"]*"', "q", line) for line in table]
    if _are_spaced_numbers(bare[len(bare) // 2 :]) and not re.search(r"[;|]|\D,", bare[0]):
        return SPACES
    common = [mark for mark in SEPARATORS if 2 * sum(mark in line for line in bare) > len(bare)]
    common = common or [m for m in SEPARATORS if all(m in line for line in bare[len(bare) // 2 :])]
    if len(common) > 1:
        for mark in common:
            if len({line.count(mark) for line in bare}) == 1:
                return mark
        import clevercsv

        sample = "\n".join(line[:2000] for line in table[-50:])
        dialect = clevercsv.Detector().detect(sample, delimiters=common)
        return dialect.delimiter if dialect and dialect.delimiter else common[0]
    if common:
        return common[0]
    return SPACES if 2 * sum(len(line.split()) > 1 for line in bare) > len(bare) else ","


def _are_spaced_numbers(lines: Sequence[str]) -> bool:
    """Tabs may be among the spaces, and commas inside the numbers."""
    rows = [line.split() for line in lines]
    return (
        len({len(row) for row in rows}) == 1
        and all(re.search(r"\d +[-\d]", line) for line in lines)
        and all(_NUMBER.fullmatch(cell) for row in rows for cell in row[:100])
    )
