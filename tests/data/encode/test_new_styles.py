"""A row's numbers do not depend on the other rows, their order or the chunks."""

from datetime import date, datetime

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from bagwood import RandomForestClassifier
from bagwood.data.io.formats import delimited
from bagwood.data.load import load_dataset
from bagwood.data.memory import dataset_from, matrix_for
from bagwood.errors import BagwoodError
from tests.data.tables import streamed

DATES = [
    *("02/11/2021", "11/02/2021", "05/05/2021", "25/12/2021", "12/25/2021", "01/31/2021"),
    *("2021-11-02", "2021-11-02T09", "20211102T0930", "3 Feb 2021", "13/01/24", "01/13/24"),
    *("03/04/05", "99/01/13", "31-Jan-24", "NA", ""),
]
NUMBERS = ["1.234", "1,234", "2.5", "2,5", "1.234,5", "1,234.5", "1.234.567", "856", "0.125", "NA"]
LEVELS = ["red", "RED", "blue", "1", "1.0", "01", "NA", "new"]
CASES = [
    *((trained, DATES) for trained in ["25/12/2021", "12/25/2021", "2021-12-25", "99/12/25"]),
    *((trained, NUMBERS) for trained in ["1.5", "1,5", "1,000.5", "1.000,5", "7"]),
    ("red", LEVELS),
]
OBJECTS = [1.234, 2.0, 7, date(2021, 3, 4), datetime(2021, 3, 4, 12), None]


def schema_of(*cells):
    X = pd.DataFrame({"x": cells})
    return dataset_from(X, np.arange(len(X)), task="regression").schema


def or_refusal(read, *arguments, **options):
    try:
        return read(*arguments, **options)[:, 0]
    except BagwoodError:
        return None


def in_frame(schema, cells):
    return or_refusal(matrix_for, schema, pd.DataFrame({"x": pd.Series(cells, dtype=object)}))


def file_of(cells):
    return "x,k\n" + "".join(f'"{cell}",k\n' for cell in cells)


def days(texts):
    return (np.array(texts, "datetime64[D]") - np.datetime64(0, "D")).astype(float)


@pytest.mark.parametrize(("trained", "pool"), CASES, ids=[trained for trained, _ in CASES])
def test_a_row_of_a_frame_is_read_as_if_it_were_alone(trained, pool):
    schema, random, pool = schema_of(trained, trained), np.random.default_rng(0), pool + OBJECTS
    alone = [in_frame(schema, [cell]) for cell in pool]
    n_read = 0
    for _ in range(120):
        rows = random.integers(len(pool), size=random.integers(2, 5))
        if (together := in_frame(schema, cells := [pool[row] for row in rows])) is not None:
            assert all(alone[row] is not None for row in rows), cells
            assert_array_equal(together, [alone[row][0] for row in rows], str(cells))
            n_read += 1
    assert n_read > 10


@pytest.mark.parametrize(("trained", "pool"), CASES, ids=[trained for trained, _ in CASES])
def test_a_file_is_read_alike_in_any_order_and_chunks(tmp_path, trained, pool):
    schema, random, n_read = schema_of(trained, trained), np.random.default_rng(1), 0
    for case in range(25):
        cells = random.choice(random.choice(pool, 3), 7)
        results = []
        for order, size in [(np.arange(7), 7), (random.permutation(7), 2)]:
            (folder := tmp_path / f"{case}-{size}").mkdir()
            for start in range(0, 7, size):
                (folder / f"{start}.csv").write_text(file_of(cells[order][start : start + size]))
            values = or_refusal(streamed, str(folder / "*.csv"), schema)
            results.append(None if values is None else values[np.argsort(order)])
        assert_array_equal(*results, str(cells))
        n_read += results[0] is not None
    assert n_read > 3


def test_a_forests_answers_survive_shuffling_and_partitions():
    random = np.random.default_rng(2)
    moments = pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(365, size=300), "D")
    amounts = [f"{amount:,}".replace(",", ".") for amount in random.integers(5000, size=300)]
    X = pd.DataFrame({"day": moments.strftime("%d/%m/%Y"), "amount": ["0,5", *amounts[1:]]})
    forest = RandomForestClassifier(n_estimators=5, random_state=0).fit(X, moments.month)
    whole = forest.predict_proba(X)
    for size in (1, 2, 7, 300):
        rows = random.permutation(300)[:size]
        assert_array_equal(forest.predict_proba(X.iloc[rows]), whole[rows])
    assert_array_equal(forest.predict_proba(dd.from_pandas(X, npartitions=40)).compute(), whole)


@pytest.mark.parametrize(
    ("trained", "cells", "message"),
    [
        ("25/12/2021", ["02/11/2021", "12/25/2021"], "'02/11/2021' is one date in training's"),
        ("25/12/2021", ["25/12/2021", "12/25/2021"], "'12/25/2021' is not a date in the same"),
        ("1.000,5", ["1.234", "2.5"], "'1.234' is one number with training's"),
        ("1.5", ["1.234", "2,5"], "'1.234' is one number with training's"),
        ("1.5", ["2.5", "2,5"], "'2,5' is not a number with the same"),
    ],
)
def test_a_mixture_is_refused(saved, trained, cells, message):
    schema = schema_of(trained, trained)
    with pytest.raises(BagwoodError, match=message):
        matrix_for(schema, pd.DataFrame({"x": cells}))
    with pytest.raises(BagwoodError, match=message):
        streamed(saved(file_of(cells)), schema)


def test_another_column_does_not_change_a_frames_number():
    X = pd.DataFrame({"a": ["1.5", "2.5"], "b": ["1.5", "2.5"]})
    schema = dataset_from(X, [0, 1], task="regression").schema
    with pytest.raises(BagwoodError, match=r"column 'a': '1\.234'"):
        matrix_for(schema, pd.DataFrame({"a": ["1.234", "7"], "b": ["7", "0,5"]}))


def test_a_frame_in_another_style_is_read_if_each_cell_is_clear():
    cells = ["12/25/2021", "2021-03-04", "01/31/2021"]
    expected = days(["2021-12-25", "2021-03-04", "2021-01-31"])
    assert_array_equal(in_frame(schema_of("25/12/2021", "NA"), cells), expected)


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_whole_frame_may_be_in_another_style():
    moments = pd.date_range("2021-01-01", "2021-12-31", freq="3D")
    X, other = (pd.DataFrame({"x": moments.strftime(f)}) for f in ("%d/%m/%Y", "%m/%d/%Y"))
    forest = RandomForestClassifier(n_estimators=5, random_state=0).fit(X, moments.month)
    for method in (forest.predict_proba, forest.apply):
        with pytest.warns(UserWarning, match="'x' is read month first"):
            answers = method(other)
        assert_array_equal(answers, method(X))
    stray = pd.DataFrame({"x": ["02/11/2021"] * 20 + ["12/25/2021", "12/26/2021"]})
    for rows in (pd.concat([X, other]), stray, other[:9]):
        with pytest.raises(BagwoodError, match="order of day and month"):
            forest.predict(rows)
    with pytest.raises(BagwoodError, match="to_datetime"):  # Another partition may show nothing.
        forest.predict(dd.from_pandas(other, npartitions=2)).compute()


@pytest.mark.parametrize("trained", ["25/12/2021", "2021-12-25"])
def test_a_whole_file_may_be_in_another_style_that_shows_late(saved, monkeypatch, trained):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 1)
    moments = pd.date_range("2021-02-01", "2021-02-28").repeat(30)
    path, said = saved(file_of(moments.strftime("%m/%d/%Y"))), []
    X = streamed(path, schema_of(trained, trained), tell=said.append)
    assert_array_equal(X[:, 0], days(moments))
    assert said == ["'x' is read month first, unlike in training."] * (trained == "25/12/2021")


def test_every_test_file_counts_for_the_style(saved, tmp_path):
    train = saved("x,class\n25/12/2021,a\n26/12/2021,b\n", "train.csv")
    saved(file_of(["02/11/2021"]), "test1.csv")
    saved(file_of(["12/25/2021", "12/26/2021"]), "test2.csv")
    dataset = load_dataset(train, test=tmp_path / "test*.csv")
    assert_array_equal(dataset.test.X[:, 0], days(["2021-02-11", "2021-12-25", "2021-12-26"]))
    assert "'x' is read month first, unlike in training." in dataset.notes


def test_a_chunk_of_small_percentages_is_judged_with_its_file(saved, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 1)
    values = [0.5] * 500 + [12] * 600
    assert streamed(saved(file_of(values)), schema_of("5%", "12%")).ravel().tolist() == values


def test_a_word_among_test_classes_leaves_the_others_be(saved):
    train = saved("x;class\n1,5;1.000\n2;2.000\n", "train.csv")
    dataset = load_dataset(train, test=saved("x;class\n1,5;2.000\n1;other\n", "test.csv"))
    assert dataset.schema.classes == (1000, 2000) and dataset.test.y.tolist() == [1, 2]
