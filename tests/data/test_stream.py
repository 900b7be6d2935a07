import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from bagwood.data.io.formats import delimited
from bagwood.data.load import load_dataset
from bagwood.data.memory import matrix_for
from bagwood.data.schema import Schema
from bagwood.data.stream import stream_table
from bagwood.errors import BagwoodError
from tests.data.tables import streamed


@pytest.fixture
def schema_of(saved):
    return lambda text, **options: load_dataset(saved(text, "train.csv"), **options).schema


def test_every_row_comes_in_order_with_its_identifier(saved, schema_of, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 1)
    schema = schema_of("x,hue,class\n1,red,a\n2,blue,b\n")
    rows = [f"{i:04},red,{i}" for i in range(1000)] + ["NA,mauve,NA"]
    pieces = list(
        stream_table(saved("\n".join(["id,hue,x", *rows])), schema, carry=["ID"], batch_rows=64)
    )
    assert all(len(X) == len(carried) <= 64 for X, carried in pieces)
    X = np.concatenate([X for X, _ in pieces])
    np.testing.assert_array_equal(X, [*([i, 1] for i in range(1000)), [np.nan, np.nan]])
    ids = pa.concat_tables([carried for _, carried in pieces])["id"].to_pylist()
    assert ids == [row.split(",")[0] for row in rows]


def test_the_file_is_read_only_as_far_as_is_needed(saved, schema_of, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 1)
    stream = stream_table(saved("x\n" + "1\n" * 5000 + "oops\n"), schema_of("x,class\n1,a\n2,b\n"))
    assert len(next(stream)[0]) < 5000
    with pytest.raises(BagwoodError, match="line 5002, column 'x': 'oops'"):
        list(stream)


@pytest.mark.parametrize(
    ("text", "carry", "message"),
    [("red\n1\n", [], "'nir'"), ("red,nir\n1,2\n", ["id"], "'id'"), ("red,nir\n", [], "no data")],
)
def test_the_call_itself_reports_what_is_missing(saved, schema_of, text, carry, message):
    schema = schema_of("red,nir,class\n1,2,a\n3,4,b\n")
    with pytest.raises(BagwoodError, match=message):
        stream_table(saved(text), schema, carry=carry)


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("x;day\n1.234;02/01/1970\n", [1234, 1]),
        ("x;day\n1,234;02/01/1970\n", [1.234, 1]),
        ("x,day\n1.25,01/13/1970\n", [1.25, 12]),
        ("x,day\n1,1970-01-03\n", [1, 2]),
    ],
)
def test_training_settles_what_a_new_file_leaves_open(saved, schema_of, text, row):
    schema = schema_of("x;day;class\n1,5;13/01/2024;a\n2;14/01/2024;b\n")
    assert streamed(saved(text), schema).tolist() == [row]


def test_what_neither_file_settles_is_asked(saved, schema_of):
    schema = schema_of("day,class\n2024-01-01,a\n2024-01-02,b\n")
    with pytest.raises(BagwoodError, match="--date-order"):
        streamed(saved("day\n02/01/1970\n"), schema)
    assert streamed(saved("day\n02/01/1970\n"), schema, date_order="mdy").tolist() == [[31]]


def test_a_lone_column_may_hold_spaces_and_commas(saved, schema_of):
    schema = schema_of("home town,class\nNew York,a\nOslo,b\n")
    assert streamed(saved("home town\nNew York\nNew York\n"), schema).tolist() == [[0], [0]]
    assert streamed(
        saved("x\n1,5\n2,25\n"), schema_of("x,y2\n1,a\n2,b\n", target="y2")
    ).tolist() == [[1.5], [2.25]]


@pytest.mark.parametrize("text", ["0 5 6 7\n", "5 6 7\n", "5 7\n", "V4,V2\n7,5\n", "0,5,6,7,\n"])
def test_headerless_rows_with_or_without_the_target(saved, schema_of, text):
    schema = schema_of("0 1.5 2 3\n1 4.5 5 6\n", drop=["V3"])
    assert streamed(saved(text), schema).tolist() == [[5, 7]]


@pytest.mark.parametrize(
    ("text", "message"), [("1 2 3 4\n", "has 4 columns"), ("5,7,\n", "unclear")]
)
def test_headerless_rows_that_do_not_fit(saved, schema_of, text, message):
    with pytest.raises(BagwoodError, match=message):
        streamed(saved(text), schema_of("0 1.5 2\n1 4.5 5\n"))


def test_a_lone_headerless_row_of_words_is_data(saved, schema_of):
    schema = schema_of("red,big,yes\nblue,small,no\n" * 4, target="V3")
    assert streamed(saved("red,small\n"), schema).tolist() == [[1, 1]]


@pytest.mark.parametrize(
    ("trained", "new", "value"),
    [
        ("1,5", "x,k\n1.234,u\n", 1.234),
        ("1.5", "x;k\n1,234;u\n", None),
        ("1.5", "x\tk\n1,234\tu\n", None),
        ("1,000.5", 'x,k\n"1,234",u\n', 1234),
        ("1.000,5", "x\tk\n1.234\tu\n", 1234),
    ],
)
def test_a_decimal_mark_in_training_makes_no_thousands_mark(saved, schema_of, trained, new, value):
    schema = Schema.from_json(schema_of(f"x;class\n{trained};a\n2;b\n").to_json())
    if value is None:
        with pytest.raises(BagwoodError, match=r"line 2.*--decimal"):
            streamed(saved(new), schema)
    else:
        assert streamed(saved(new), schema).tolist() == [[value]]


@pytest.mark.parametrize("trained", ["12%", "13:45"])
def test_a_spreadsheets_fraction_is_not_taken_for_per_cent_or_seconds(schema_of, tmp_path, trained):
    schema = schema_of(f"x,class\n{trained},a\n{trained},b\n")
    frame = pd.DataFrame({"x": [0.12, 0.5, 1.5, 0], "k": "u"})
    frame.to_excel(tmp_path / "new.xlsx", index=False)
    with pytest.raises(BagwoodError, match=r"row 2, column 'x'.*fraction"):
        streamed(tmp_path / "new.xlsx", schema)
    with pytest.raises(BagwoodError, match="fraction"):
        matrix_for(schema, frame)
    assert matrix_for(schema, frame.assign(x=[12, 50, 1, 0])).ravel().tolist() == [12, 50, 1, 0]


def test_small_percentages_with_their_sign_are_read(saved, schema_of):
    schema = schema_of("x,class\n12%,a\n5%,b\n")
    assert streamed(saved("x,k\n0.5%,u\n"), schema).tolist() == [[0.5]]


@pytest.mark.parametrize(
    ("levels", "cells"),
    [
        (["1.5", "2.25"], ["1,5", "2,25"]),
        (["2020-01-13", "2020-02-13"], pd.to_datetime(["2020-01-13", "2020-02-13"])),
        (["2020-01-13", "2020-02-13"], ["13.01.2020", "Feb 13, 2020"]),
    ],
)
def test_a_level_that_is_a_number_or_a_date_is_found_in_any_spelling(schema_of, levels, cells):
    schema = schema_of(f"x,class\n{levels[0]},a\n{levels[1]},b\n", categorical=["x"])
    assert matrix_for(schema, pd.DataFrame({"x": cells})).tolist() == [[0], [1]]


def test_a_workbooks_long_identifiers_are_copied_whole(schema_of, tmp_path):
    pd.DataFrame({"id": [1234567890123, None], "x": 1}).to_excel(tmp_path / "new.xlsx", index=False)
    schema = schema_of("x,class\n1,a\n2,b\n")
    ((_, carried),) = stream_table(tmp_path / "new.xlsx", schema, carry=["id,x"])
    assert carried["id"].cast(pa.string()).to_pylist() == ["1234567890123", None]
    assert carried.column_names == ["id", "x"]
