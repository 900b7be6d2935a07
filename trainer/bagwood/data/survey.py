"""Decides from its values whether a column holds numbers, dates or categories."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from bagwood.data.categories import Spelling, are_codes, category
from bagwood.data.cells import BadCell, is_date, is_number
from bagwood.data.centuries import with_century
from bagwood.data.dates import may_be_dates, read_dates
from bagwood.data.evidence import parse, styles_of
from bagwood.data.limits import MAX_LEVELS
from bagwood.data.numbers import CLOCK, MANY_VALUES, Reading, common_unit, read_numbers
from bagwood.data.schema import Column
from bagwood.data.styles import Styles
from bagwood.data.tally import Tally
from bagwood.errors import BagwoodError


@dataclass(frozen=True)
class Finding:
    column: Column
    reading: Reading | None = None
    """For numbers and dates that are written as text."""
    note: str = ""
    dates: pa.Array | None = None
    """A date column's distinct values as text."""


def survey(name: str, tally: Tally, how: Spelling, categorical: bool = False) -> Finding:
    """Raises BadCell for a stray word among numbers or dates."""

    def as_category() -> Finding:
        column, note = category(name, tally, how)
        return Finding(column, note=note)

    if categorical or pa.types.is_dictionary(tally.kind) or pa.types.is_boolean(tally.kind):
        return as_category()
    if is_number(tally.kind) or not len(tally.texts):
        return Finding(Column(name))
    if is_date(tally.kind):
        return Finding(Column(name, "date"), dates=tally.texts)
    unit, numbers = "", read_numbers(tally.texts)
    if numbers.bad.any() and (unit := common_unit(tally.texts)):
        numbers = read_numbers(tally.texts, unit)
    if not numbers.present.any():  # Perhaps "-" and "None", which are levels among words.
        return as_category()
    if are_codes(tally, numbers, unit, how):
        note = f"{name!r} is read as categories, since some of its codes would be equal as numbers."
        return replace(as_category(), note=note)
    if _holds(name, "number", tally, numbers):
        what = "times, in seconds" if unit == CLOCK else f"numbers without their {unit!r}"
        note = f"{name!r} is read as {what}." if unit else ""
        return Finding(Column(name, unit=unit), numbers, note)
    if len(tally.texts) > MANY_VALUES:
        _refuse_mixture(Column(name, unit=unit), tally, numbers)
    if may_be_dates(tally.texts):
        _refuse_mixture(Column(name, "date"), tally, dates := read_dates(tally.texts))
        if _holds(name, "date", tally, dates):
            return Finding(Column(name, "date"), dates, dates=tally.texts)
    finding = as_category()
    if 2 * tally.counts[numbers.bad].sum() <= tally.counts[numbers.present].sum():
        word = tally.texts[np.argmax(numbers.bad)].as_py()
        note = f"{name!r} mixes numbers with words such as {word!r}, so it is read as categories."
        return Finding(finding.column, note=note)
    return finding


def settle(findings: Mapping[int, Finding], styles: Styles) -> dict[int, Finding]:
    """With each column's decimal mark, date order and century. Raises BadCell."""
    columns = styles.settle({p: (f.column, f.reading) for p, f in findings.items() if f.reading})
    settled = dict(findings)
    for position, finding in findings.items():
        if finding.dates is not None:
            column, note = with_century(columns.get(position, finding.column), finding.dates)
            settled[position] = replace(finding, column=column, note=note)
        elif position in columns:
            settled[position] = replace(finding, column=columns[position])
    return settled


def check_levels(column: Column, tally: Tally) -> None:
    if column.levels and (len(column.levels) > MAX_LEVELS or not tally.complete):
        raise BagwoodError(
            f"The column {column.name!r} has more than {MAX_LEVELS:,} levels, which is the limit. "
            "Leave it out, or merge its rare levels."
        )


def _refuse_mixture(column: Column, tally: Tally, reading: Reading) -> None:
    """Cells that all are numbers or dates, in more than one style, are no categories."""
    misfits = tally.texts.filter(reading.bad)
    for cells in (misfits[:20], misfits):  # A first look spares words the parsing.
        bad = [parse(column, cells, style)[1] for style in styles_of(column)]
        if not len(cells) or np.logical_and.reduce(bad).any():
            return
    raise BadCell(column.name, misfits[0].as_py(), f"mixed {column.kind}s")


def _holds(name: str, fault: str, tally: Tally, reading: Reading) -> bool:
    """Whether all cells fit. Those that don't are strays, unless the column is one of codes."""
    if not reading.bad.any():
        return True
    n_bad, n_present = tally.counts[reading.bad].sum(), tally.counts[reading.present].sum()
    if 2 * n_bad > n_present:
        return False
    rare = n_bad <= max(1, 0.05 * n_present)
    measures = (reading.present & ~reading.bad).sum() > MANY_VALUES and reading.bad.sum() <= 10
    if rare or measures:
        raise BadCell(name, tally.texts[np.argmax(reading.bad)].as_py(), fault)
    return False
