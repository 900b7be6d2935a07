"""Which columns are dates, in which century, and which are surely identifiers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from bagwood.data.load import load_dataset
from bagwood.data.schema import Schema
from bagwood.errors import BagwoodError
from tests.data.parse.test_cells import days
from tests.data.tables import read_column, streamed

ROWS = np.arange(200)
WORDS = ["Brass", "Cork", "Felt", "Glass", "Hemp", "Jute", "Linen", "Nylon", "Oak", "Steel"]
DAYS = pd.date_range("2022-03-01", periods=200)


@pytest.mark.parametrize(
    ("name", "values", "kept"),
    [
        ("material", [*WORDS * 19, *map(str.lower, WORDS)], True),
        ("remark", [*WORDS, *[""] * 190], True),
        ("index", DAYS, True),
        ("index", ROWS * 7 % 150, True),
        ("index", ROWS**2, True),
        ("key", DAYS.strftime("%d %b %Y"), True),
        ("date_id", DAYS, True),
        ("", DAYS, True),
        ("", ROWS + 1801, True),
        ("Unnamed: 0", DAYS, True),
        ("Unnamed: 0", WORDS * 20, True),
        ("ID ratio", [f"{row},5" for row in ROWS], True),
        ("patient_id", ROWS * 2 // 3, True),
        ("day", ROWS + 1, True),
        ("index", ROWS[::-1], False),
        ("Unnamed: 0", ROWS % 50, False),
        ("", ROWS**2, False),
        ("order_id", ["A1", *ROWS[1:] ** 2], False),
        ("order_id", 20220301 + ROWS * 3, False),
        ("name", [f"person {row}" for row in ROWS], False),
    ],
)
def test_only_what_is_surely_an_identifier_is_left_out(saved, name, values, kept):
    table = pd.DataFrame({name: values, "x": ROWS % 7, "class": ROWS // 100})
    assert len(load_dataset(saved(table.to_csv(index=False))).schema.columns) == 1 + kept


@pytest.mark.parametrize(
    ("cells", "dates"),
    [
        (["1790-01", "Feb 1659", "2150-12"], ["1790-01-01", "1659-02-01", "2150-12-01"]),
        (["1850/01", "02/1850"], ["1850-01-01", "1850-02-01"]),
        (["20210101T000000", "20210106T1230"], ["2021-01-01", "2021-01-06T12:30"]),
        (["20210101T060000Z", "20210101T070000+0100"], ["2021-01-01T06"] * 2),
        (["2021-W01-1", "2021-W02"], ["2021-01-04", "2021-01-11"]),
    ],
)
def test_more_spellings_of_dates(saved, cells, dates):
    column, X = read_column(saved, cells)
    assert column.kind == "date"
    assert_array_equal(X, days(*dates))


@pytest.mark.parametrize("cells", [["1/1000", "1/2000"], ["4711-01", "4711-02"]])
def test_fractions_and_part_numbers_are_no_months(saved, cells):
    assert read_column(saved, cells)[0].kind == "category"


@pytest.mark.parametrize("pattern", ["%m/%d/%y", "%d-%b-%y", "%d.%m.%y 09:00"])
@pytest.mark.parametrize(
    "years",
    [
        range(1950, 2000),
        range(1946, 1965),
        range(1925, 2011, 2),
        range(1995, 2056),
        [1970, 2020, 2024],
    ],
)
def test_two_digit_years_are_in_order(saved, pattern, years):
    dates = pd.to_datetime([f"{year}-10-27" for year in years])
    assert_array_equal(read_column(saved, dates.strftime(pattern))[1] // 1, days(*dates))


def test_years_that_fill_a_century_are_asked_about(saved):
    with pytest.raises(BagwoodError, match=r"line 70, column 'x'.*four digits"):
        read_column(saved, [f"10/27/{year:02}" for year in range(100)])


@pytest.mark.parametrize("pattern", ["%m/%d/%y", "%Y-%m-%d"])
def test_the_century_belongs_to_the_model(saved, pattern):
    dates = pd.to_datetime([f"{year}-10-27" for year in range(1950, 2000)]).strftime(pattern)
    dataset = load_dataset(saved(pd.DataFrame({"x": dates, "target": 0.5}).to_csv(index=False)))
    X = streamed(saved("x\n10/27/45\n10/27/03\n"), Schema.from_json(dataset.schema.to_json()))
    assert_array_equal(X[:, 0], days("1945-10-27", "2003-10-27"))


def test_a_schema_that_learned_no_century_reads_1969_to_2068(saved):
    column = {"name": "x", "kind": "date", "levels": [], "style": "mdy", "unit": ""}
    schema = Schema.from_json({"columns": [column], "target": "y", "classes": []})
    X = streamed(saved("x\n10/27/68\n10/27/69\n"), schema)
    assert_array_equal(X[:, 0], days("2068-10-27", "1969-10-27"))


@pytest.mark.parametrize(
    "cells",
    [
        [*DAYS[:60].strftime("%d/%m/%Y"), *DAYS[:60].strftime("%m/%d/%Y")],
        [f"{row}{mark}5" for row in range(40) for mark in ".,"],
    ],
)
def test_a_mixture_of_styles_is_no_category(saved, cells):
    with pytest.raises(BagwoodError, match="Write the whole column in one way"):
        read_column(saved, cells * 2)
