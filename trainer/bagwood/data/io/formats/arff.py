"""Weka's ARFF, dense or sparse. Each column has the type that the file declares."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import IO, Any

import arff
import numpy as np
import pyarrow as pa

from bagwood.data.io.formats.streams import open_text
from bagwood.data.io.location import FileLocation
from bagwood.data.limits import check_width
from bagwood.data.names import distinct_names, named_like_target
from bagwood.data.options import ReadOptions
from bagwood.data.source import CellBatch, MemoryPart, TableSource
from bagwood.errors import BagwoodError
from bagwood.sparse import check_dense

BLOCK_CELLS = 1 << 20

_QUOTED = r"""(?:'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+")"""
_VALUE = rf"""(?:{_QUOTED}|[^\s,'"{{}}]++)"""
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^\s%]%?|\s)*+")
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\w*)\s*(.*)")
_LEVELS = re.compile(rf"\{{\s*({_VALUE}(?:\s*,\s*{_VALUE})*+)[\s,]*\}}")
_JAVA_DATE = {
    letters: f"%{code}"
    for code, spellings in [
        *[("Y", "yyyy"), ("y", "yy"), ("m", "M MM"), ("b", "MMM"), ("B", "MMMM"), ("d", "d dd")],
        *[("j", "D DDD"), ("a", "E EEE"), ("A", "EEEE"), ("H", "H HH"), ("I", "h hh"), ("p", "a")],
        *[("M", "m mm"), ("S", "s ss"), ("f", "SSS"), ("z", "Z X XX XXX"), ("Z", "z")],
    ]
    for letters in spellings.split()
}
_FAULTS = {
    arff.BadNominalValue: "has a value that its attribute does not declare",
    arff.BadNumericalValue: "has a word where a number is declared",
    arff.BadDataFormat: "does not have one value for each attribute",
}


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: str
    date_format: str = ""


@dataclass
class _ArffLines:
    """The file as liac-arff needs it: it knows no dates, cuts integers short and wants spaces."""

    name: str
    text: IO[str]
    number: int = 0
    attributes: list[_Attribute] = field(default_factory=list)

    def __iter__(self) -> Iterator[str]:
        yield "@relation table"
        for line in self.text:
            self.number += 1
            if "%" in line and (before := _BEFORE_COMMENT.match(line)):
                line = before[0]
            line = line.strip()
            if declared := _ATTRIBUTE.fullmatch(line):
                kind = self._declare(*declared.groups())
                yield f"@attribute a{len(self.attributes)} {kind}"
            elif not line.lower().startswith("@relation"):
                yield self._with_commas(line)

    def _with_commas(self, line: str) -> str:
        """Weka takes any run of commas and spaces for one separator."""
        if line.startswith(("@", "{")) or line.count(",") == len(self.attributes) - 1:
            return line
        values = re.findall(_VALUE, line)
        whole = len(values) == len(self.attributes) and not line.endswith("}")
        return ",".join(values) if whole else line

    def _declare(self, name: str, kind: str, rest: str) -> str:
        name, kind = _unquoted(name), kind.lower()
        if kind in ("numeric", "real", "integer"):
            self.attributes.append(_Attribute(name, "number"))
            return "numeric"
        if kind == "date":
            self.attributes.append(_Attribute(name, "date", _unquoted(rest)))
            return "string"
        levels = None if kind else _LEVELS.fullmatch(rest)
        if kind != "string" and not levels:
            raise BagwoodError(
                f"{self.name}, line {self.number}: the type of {name!r} must be numeric, string, "
                "date or a list such as {low,'very high'}, with quotes around spaces."
            )
        self.attributes.append(_Attribute(name, "category"))
        return f"{{{levels[1]}}}" if levels else "string"


def open_source(location: FileLocation, options: ReadOptions) -> TableSource:
    with open_text(location, options.encoding) as text:
        lines = _ArffLines(location.name, text)
        try:
            batches = list(_batches(lines))
        except (arff.ArffException, ValueError) as error:
            if isinstance(error, UnicodeError | BagwoodError):
                raise
            fault = _FAULTS.get(type(error), "is not ARFF, or gives its row a weight")
            raise BagwoodError(
                f"{location.name}, line {lines.number} {fault}. Correct that line."
            ) from None
    names = distinct_names(attribute.name for attribute in lines.attributes)
    numbers = [p for p, attribute in enumerate(lines.attributes) if attribute.kind == "number"]
    return TableSource(
        name=location.name,
        names=names,
        parts=[MemoryPart(batch) for batch in batches],
        dtypes=dict.fromkeys(numbers, np.dtype(np.float64)),
        declared=True,
        label=named_like_target(names) or names[-1],  # Weka takes the last.
    )


def _batches(lines: _ArffLines) -> Iterator[CellBatch]:
    data = arff.load(iter(lines), return_type=arff.DENSE_GEN)["data"]
    check_width(width := len(lines.attributes))
    numbered, n_rows = ((lines.number, row) for row in data), 0
    while block := list(islice(numbered, max(256, BLOCK_CELLS // width))):
        check_dense(lines.name, n_rows := n_rows + len(block), width, 16)  # Here, and as a matrix.
        numbers, rows = zip(*block, strict=True)
        origin, cells = f"{lines.name}, line", zip(*rows, strict=True)
        columns = [
            _column(attribute, values, origin, numbers)
            for attribute, values in zip(lines.attributes, cells, strict=True)
        ]
        yield CellBatch(dict(enumerate(columns)), origin, np.array(numbers))


def _column(
    attribute: _Attribute, values: Sequence[Any], origin: str, lines: Sequence[int]
) -> pa.Array:
    if attribute.kind == "number":
        return pa.array(values, pa.float64(), from_pandas=True)
    if attribute.kind == "category":
        return pa.array(values, pa.string()).dictionary_encode()
    import pandas as pd

    pattern = re.sub(
        r"'([^']*)'|([A-Za-z])\2*",
        lambda found: found[1] or _JAVA_DATE.get(found[0], found[0]),
        attribute.date_format,
    )
    text = pd.Series(values, dtype=object)
    dates = pd.to_datetime(text, format=pattern or "ISO8601", utc=True, errors="coerce")
    dates = dates.dt.tz_localize(None).dt.as_unit("us")
    for row in np.flatnonzero(dates.isna() & text.notna()).tolist():
        value = values[row]
        try:  # pandas 2 reads only the years from 1678 to 2261.
            date = datetime.strptime(value, pattern) if pattern else datetime.fromisoformat(value)
        except ValueError:
            raise BagwoodError(
                f"{origin} {lines[row]}, column {attribute.name!r}: {value!r} is not a date of "
                f"the declared form {attribute.date_format or 'ISO 8601'!r}. Correct one of them."
            ) from None
        dates[row] = pd.Timestamp(date).to_datetime64()
    return pa.array(dates)


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if re.fullmatch(_QUOTED, text) else text
