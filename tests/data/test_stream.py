import numpy as np
import pyarrow as pa
import pytest

from tests.data.tables import streamed
from trainer.data.formats import delimited
from trainer.data.load import load_dataset
from trainer.data.stream import stream_table
from trainer.errors import BagwoodError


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
