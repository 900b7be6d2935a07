"""Targets, tasks, identifiers, weights, groups, test rows and limits."""

import json

import numpy as np
import pandas as pd
import pytest

from bagwood.data import limits
from bagwood.data.load import load_dataset
from bagwood.data.memory import dataset_from
from bagwood.data.schema import Schema
from bagwood.errors import BagwoodError
from bagwood.kernels.encode import encoded
from tests.data.tables import survey


@pytest.fixture
def load(saved):
    def load(columns, **options):
        return load_dataset(saved(pd.DataFrame(columns).to_csv(index=False)), **options)

    return load


@pytest.mark.parametrize(
    ("values", "task", "classes"),
    [
        (["b", "A"] * 15, None, ("A", "b")),
        (["+", "-"] * 15, None, ("+", "-")),
        ([10, 9, 2] * 10, None, (2, 9, 10)),
        (["07", "08"] * 15, None, ("07", "08")),
        ([0.5, 1.5] * 15, None, ()),
        (np.arange(30) * 7, None, ()),
        ([0.5, 1.5] * 15, "classification", (0.5, 1.5)),
        ([0, 1] * 15, "regression", ()),
        (["1"] * 29 + ["many"], "classification", ("1", "many")),
    ],
)
def test_tasks(load, values, task, classes):
    dataset = load({"x": np.arange(30) / 2, "t": values}, target="t", task=task)
    assert dataset.schema.classes == classes
    y = dataset.schema.labels[dataset.train.y] if classes else dataset.train.y
    assert y.tolist() == list(values)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--target.*'depth', 'soil'"),
        ({"target": "crops"}, "Did you mean 'crop'"),
        ({"target": "crop", "drop": ["nope"]}, "--drop names the column 'nope'"),
        ({"target": "crop", "drop": ["crop"]}, "two roles"),
        ({"target": "crop", "drop": ["depth,soil", "taken", "worms"]}, "no column to learn"),
        ({"target": "crop", "task": "regression"}, "needs numbers"),
        ({"target": "crop", "task": "ranking"}, "--task is"),
        ({"target": "taken"}, "holds dates"),
        ({"target": "crop", "weight": "depth"}, "line 3, column 'depth': a weight"),
        ({"target": "crop", "group": "soil"}, "line 6, column 'soil': the group is missing"),
        ({"target": "crop", "date_order": "ydm"}, "--date-order is"),
    ],
)
def test_a_request_that_cannot_be_met(load, options, message):
    with pytest.raises(BagwoodError, match=message):
        load(survey(), **options)


def test_weights_and_groups_follow_the_rows_that_have_a_target(load):
    columns = {"x": [5, 6, 7, 8], "w": [1.5, None, 2, 0], "g": ["q", None, "p", "q"]}
    dataset = load({**columns, "class": ["a", ".", "b", "a"]}, weight="w", group="g")
    assert dataset.train.X.tolist() == [[5], [7], [8]]
    assert dataset.train.weights.tolist() == [1.5, 2, 0]
    assert dataset.train.groups.tolist() == [0, 1, 0]
    assert "Left out 1 row with no target." in dataset.notes


def test_identifiers_are_left_out_and_can_be_kept(load):
    rng = np.random.default_rng(0)
    columns = {
        "customerID": rng.permutation(40) + 700,
        "n": np.arange(1, 41),
        "name": [f"person {i}" if i % 3 else "" for i in range(40)],
        "shop_id": np.arange(40) % 4,
        "humid": rng.permutation(40),
        "year": np.arange(1980, 2020),
        "class": [*[0, 1] * 19, None, 0],
    }
    dataset = load(columns)
    assert dataset.schema.names == ["shop_id", "humid", "year"]
    assert any("'customerID', 'name', 'n' (--keep" in note for note in dataset.notes)
    assert load(columns, keep=["N", "name"]).schema.names[:2] == ["n", "name"]
    assert load({"x": np.arange(40), "target": np.arange(40) + 0.5}).schema.names == ["x"]


def test_test_rows_share_the_training_classes(saved):
    train = saved("6.0000 1.5 \n7.0000 2.5 \n" * 2, "train.txt")
    dataset = load_dataset(train, test=saved("7 1\n6 2\n9 3\nNA 4\n", "test.txt"))
    assert dataset.schema.classes == (6, 7) and type(dataset.schema.classes[0]) is int
    assert dataset.test.y.tolist() == [1, 0, 2, -1]
    assert load_dataset(train, test=saved("1\n2\n", "bare.txt")).test.y is None


def test_test_targets_are_read_in_their_files_style(saved):
    train = saved("x,target\n1.5,2.5\n2.5,3.5\n", "train.csv")
    dataset = load_dataset(train, test=saved("Target;x\n1,250;0,5\n;1\n", "test.csv"))
    np.testing.assert_array_equal(dataset.test.y, [1.25, np.nan])
    assert dataset.test.X.tolist() == [[0.5], [1]]


def test_a_schema_survives_json(saved):
    path = saved(survey().to_csv(index=False, sep=";", decimal=",", date_format="%d/%m/%Y"))
    schema = load_dataset(path, target="crop").schema
    assert Schema.from_json(json.loads(json.dumps(schema.to_json()))) == schema


def test_limits(load):
    assert limits.MAX_LEVELS == encoded.MAX_LEVELS
    n = limits.MAX_LEVELS + 1
    words = pd.Series(np.arange(n)).map("w{}".format)
    with pytest.raises(BagwoodError, match="'w' has more than 65,000 levels"):
        load({"w": words, "class": np.arange(n) % 2}, keep=["w"])
    with pytest.raises(BagwoodError, match="more than 10,000 classes"):
        load({"x": 0.5, "class": words[: limits.MAX_CLASSES + 1]})
    with pytest.raises(BagwoodError, match="limit is 1,000,000"):
        dataset_from(np.zeros((1, limits.MAX_COLUMNS + 1), np.int8), [0], task="regression")


def test_a_bare_table_whose_labels_may_be_last_is_asked_about(saved):
    with pytest.raises(BagwoodError, match="--target"):
        load_dataset(saved("".join(f"{i}.5,3,{i % 2}\n" for i in range(40))))


def test_whole_numbers_in_text_stay_narrow_and_exact(saved):
    X = load_dataset(saved("a,b,class\n0,2,x\n255,1,y\n")).train.X
    assert X.dtype == np.uint8 and X.tolist() == [[0, 2], [255, 1]]
    X = load_dataset(saved("a,b,class\n-1,255,x\n128,3000000000,y\n")).train.X
    assert X.tolist() == [[-1, 255], [128, 3e9]]


@pytest.mark.parametrize(
    "labels",
    [
        ("1.1", "1.10"),
        ("10%", "5%"),
        ("08:00", "09:30"),
        ("(1)", "(2)"),
        ("1", "1-"),
        ("1E5", "2E3"),
    ],
)
def test_classes_that_only_look_like_numbers_stay_as_written(saved, labels):
    path = saved("x,class\n" + "".join(f"0.5,{label}\n" for label in [*labels, "NA"] * 3))
    dataset = load_dataset(path, test=path, task="classification")
    assert dataset.schema.classes == labels
    assert dataset.train.y.tolist() == [0, 1] * 3
    assert dataset.test.y.tolist() == [0, 1, -1] * 3


SERIALS = np.delete(np.arange(501, 562), 7)


@pytest.mark.parametrize(
    ("name", "values", "kept"),
    [
        ("customerid", SERIALS, False),
        ("CUSTOMER_NO", SERIALS[::-1], False),
        ("Patient Number", SERIALS, False),
        ("customer", np.arange(1001, 1061), False),
        ("liquid", SERIALS**2, True),
        ("cell number", SERIALS // 2, True),
        ("NO", SERIALS / 7, True),
        ("year", np.arange(1961, 2021), True),
        ("age", np.arange(18, 78), True),
    ],
)
def test_serial_numbers_do_not_give_a_sorted_table_away(load, name, values, kept):
    columns = {name: values, "x": np.arange(60) % 7, "class": np.arange(60) // 30}
    assert (name in load(columns).schema.names) == kept
    assert name in load(columns, keep=[name]).schema.names


@pytest.mark.parametrize("task", [None, "classification"])
@pytest.mark.parametrize("large", [2**60, 2**63])
def test_classes_that_no_float_tells_apart_stay_apart(tmp_path, task, large):
    classes, path = (7, large + 1, large + 2), tmp_path / "table.parquet"
    pd.DataFrame({"x": 0.5, "y": np.array(classes * 3, np.uint64)}).to_parquet(path)
    dataset = load_dataset(path, test=path, target="y", task=task)
    assert tuple(dataset.schema.labels.tolist()) == classes
    assert dataset.train.y.tolist() == dataset.test.y.tolist() == [0, 1, 2] * 3
