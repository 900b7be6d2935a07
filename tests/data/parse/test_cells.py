"""How a column's cells are understood."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bagwood.data.load import load_dataset
from bagwood.data.parse.dates import parse_dates, typed_days
from bagwood.data.parse.numbers import parse_numbers
from bagwood.errors import BagwoodError
from tests.data.tables import read_column

quick = settings(max_examples=30, derandomize=True, deadline=None, database=None)


def days(*dates):
    return (np.array(dates, "datetime64[s]") - np.datetime64(0, "s")) / np.timedelta64(1, "D")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1e3", "+2", " .5 "], [1000, 2, 0.5]),
        (["0:01", "13:00:02.5", ""], [60, 46802.5, np.nan]),
        (["1,234.5", "12,34,567", "1'000"], [1234.5, 1234567, 1000]),
        (["1.234,5", "1\N{NO-BREAK SPACE}234,5", "2.000"], [1234.5, 1234.5, 2000]),
        (["1,710", "856"], [1710, 856]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["(1.5)", "2-", "\N{MINUS SIGN}3", "\N{FULLWIDTH DIGIT FOUR}"], [-1.5, -2, -3, 4]),
        (["$1,200.50", "-$3", "7"], [1200.5, -3, 7]),
        (["12%", "7.5 %"], [12, 7.5]),
        ([f"{i}.5 kg" for i in range(30)], np.arange(30) + 0.5),
        (["1", "None", "-", "NULL", "#DIV/0!", "?", "Na"], [1, *[np.nan] * 6]),
    ],
)
def test_numbers(saved, cells, values):
    column, X = read_column(saved, cells)
    assert column.kind == "number"
    assert_array_equal(X, values)


@quick
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_every_float_is_read_exactly(values):
    for mark, swap in [(".", {}), (",", str.maketrans(".,", ",."))]:
        parsed, bad = parse_numbers(pa.array([f"{v:,}".translate(swap) for v in values]), mark)
        assert parsed.tolist() == values and not bad.any()


@pytest.mark.parametrize(("cell", "separator"), [("1,234", ","), ("1.234", ";"), ("1,234", ";")])
def test_an_ambiguous_mark_is_asked_about(saved, cell, separator):
    with pytest.raises(BagwoodError, match=r"line 3, column 'x'.*--decimal"):
        read_column(saved, ["5", cell], separator)
    read = {read_column(saved, ["5", cell], separator, decimal=mark)[1][1] for mark in ".,"}
    assert read == {1.234, 1234}


def test_other_columns_settle_a_mark_or_an_order(saved):
    path = saved("a;b;c;d;class\n1.234;0,5;01/02/2024;13/02/2024;x\n2;1;01/02/2024;1/2/2024;y\n")
    assert load_dataset(path).train.X[0, :3].tolist() == [1234, 0.5, *days("2024-02-01")]


@pytest.mark.parametrize(
    ("cells", "dates"),
    [
        (["2024-01-31", "2024/2/1", "NA"], ["2024-01-31", "2024-02-01", "NaT"]),
        (["1/31/99", "2/1/07"], ["1999-01-31", "2007-02-01"]),
        (["31.01.2024 18:00", "1.2.2024"], ["2024-01-31T18", "2024-02-01"]),
        (["31-Jan-24", "Feb 1st, 2024 6:00 PM"], ["2024-01-31", "2024-02-01T18"]),
        (["2024-01-31T11:30+05:30", "2024-01-31 06:00"], ["2024-01-31T06"] * 2),
        (["2024-01", "Feb 2024"], ["2024-01-01", "2024-02-01"]),
    ],
)
def test_dates(saved, cells, dates):
    column, X = read_column(saved, cells)
    assert column.kind == "date"
    assert_array_equal(X, days(*dates))


@quick
@given(st.lists(st.datetimes(datetime(1700, 1, 1), datetime(2200, 1, 1)), min_size=1, max_size=5))
def test_a_moment_is_one_number_however_it_is_written(moments):
    stored = typed_days(pa.array(moments, pa.timestamp("ns")))
    np.testing.assert_allclose(stored * 86400, [m.replace(tzinfo=UTC).timestamp() for m in moments])
    for pattern in ("%Y-%m-%dT%H:%M:%S.%f", "%d/%m/%Y %I:%M:%S.%f %p"):
        texts = pa.array([moment.strftime(pattern) for moment in moments])
        assert_array_equal(parse_dates(texts, "dmy")[0], stored)


def test_day_and_month_are_never_guessed(saved):
    cells = ["01/01/2024", "01/02/2024"]
    with pytest.raises(BagwoodError, match=r"line 3, column 'x': '01/02/2024'.*--date-order"):
        read_column(saved, cells)
    assert read_column(saved, cells, date_order="mdy")[1][1] == days("2024-01-02")
    with pytest.raises(BagwoodError, match="'13/01/2024' is not a date"):
        read_column(saved, [*cells, "13/01/2024"], date_order="mdy")
    with pytest.raises(BagwoodError, match="--date-order"):
        read_column(saved, ["24/01/05", "24/02/27", "24/03/14"])


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["b", " b ", "A", "None", "NA", "-"], ("-", "A", "b", "None")),
        (["Male", "MALE", "Male", "male", "male ", "male"], ("male",)),
        (["AA", "Aa", "aa"] * 3, ("AA", "Aa", "aa")),
        (["y"] * 9 + ["Y"], ("y",)),
        (["0", "1", "1.0", "3+", "3+", "2"], ("0", "1", "2", "3+")),
        (["1Story", "2Story"], ("1Story", "2Story")),
    ],
)
def test_levels(saved, cells, levels):
    assert read_column(saved, cells)[0].levels == levels


@pytest.mark.parametrize("cells", [["1", "2", "two"], [*map(str, range(30)), *["<1"] * 9]])
def test_a_stray_word_does_not_make_categories(saved, cells):
    with pytest.raises(BagwoodError, match="is not a number"):
        read_column(saved, cells)
    assert read_column(saved, cells, categorical=["X"])[0].kind == "category"
