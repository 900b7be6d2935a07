"""Several targets in files, and in the commands."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from bagwood import load
from bagwood.cli import main
from bagwood.data.load import load_dataset
from bagwood.errors import BagwoodError


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, z = np.random.default_rng(0).normal(size=(2, 120)).round(3)
    table = pd.DataFrame({"price": (10 * x + z).round(2), "x": x, "rooms": (z > 0) + 2, "z": z})
    table["kind"] = np.where(x > 0, "flat", "house")
    table.to_csv("all.csv", index=False)
    return table


def test_counts_beside_a_quantity_are_quantities_and_words_are_refused(table):
    data = load_dataset("all.csv", target=["rooms", "Price"])
    np.testing.assert_array_equal(data.train.y, table[["rooms", "price"]])
    assert data.schema.names == ["x", "z", "kind"] and data.schema.family == "regression"
    assert "Task for 'rooms': regression, as 'price' is a quantity" in "".join(data.notes)
    assert load_dataset("all.csv", target="rooms,price").schema == data.schema
    with pytest.raises(BagwoodError, match="'kind' holds classes, and 'price' is a quantity"):
        load_dataset("all.csv", target=["price", "kind"])


def test_a_row_that_lacks_a_target_is_left_out_with_any_class_that_only_it_has(table):
    table = table.astype({"rooms": "Int64"})
    table.loc[0, ["rooms", "kind"]] = None, "castle"
    table.loc[1, "kind"] = None
    table.to_csv("gaps.csv", index=False, sep=";", decimal=",")
    data = load_dataset("gaps.csv", target=["kind", "rooms"], test="gaps.csv")
    assert [target.classes for target in data.schema.targets] == [("flat", "house"), (2, 3)]
    expected = np.column_stack([table.kind[2:] == "house", table.rooms[2:] == 3])
    np.testing.assert_array_equal(data.train.y, expected)
    np.testing.assert_array_equal(data.train.X, table[["price", "x", "z"]][2:])
    assert data.test.y[0].tolist() == [2, -1] and data.test.y[1, 0] == -1
    assert "Left out 2 rows with a target missing." in data.notes


def test_test_rows_may_lack_some_targets_or_a_header(table):
    table.drop(columns="rooms").to_csv("some.csv", index=False)
    data = load_dataset("all.csv", target=["rooms", "price"], test="some.csv")
    assert np.isnan(data.test.y[:, 0]).all() and (data.test.y[:, 1] == table.price).all()
    assert "'rooms' is not given" in data.notes[-1]
    table.drop(columns="kind").to_csv("bare.csv", index=False, header=False)
    table[["x", "z"]].to_csv("new.csv", index=False, header=False)
    with_targets, without = (
        load_dataset("bare.csv", target=["V3", "V1"], test=name) for name in ("bare.csv", "new.csv")
    )
    np.testing.assert_array_equal(with_targets.test.y, table[["rooms", "price"]])
    np.testing.assert_array_equal(without.test.X, table[["x", "z"]])


@pytest.fixture
def bagwood(capsys):
    def run(line, code=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        printed = capsys.readouterr()
        assert (stop.value.code or 0) == code, printed.err
        return json.loads(printed.out) if "--json" in line else printed.out + printed.err

    return run


TRAIN = "train all.csv --test all.csv --method forest --trees 9 --cluster threads --out run"


@pytest.mark.slow
def test_the_commands_score_and_predict_each_quantity(table, bagwood):
    facts = bagwood(f"{TRAIN} --target price --target rooms --json")
    bagwood("predict run all.csv --out out.csv")
    out = pd.read_csv("out.csv")
    assert list(out) == ["price_prediction", "price_spread", "rooms_prediction", "rooms_spread"]
    each = r2_score(table[["price", "rooms"]], out.iloc[:, ::2], multioutput="raw_values")
    assert [own["test_r2"] for own in facts["targets"].values()] == pytest.approx(each)
    assert facts["test_r2"] == pytest.approx(each.mean())
    assert f"Test R² of rooms {each[1]:.4f}" in " ".join(bagwood("vote run").split())
    assert "price, rooms" in bagwood("status run") and "rooms" in bagwood("show run")
    assert "takes one target" in bagwood("predict run all.csv --out x.csv --interval 0.9", 1)
    bagwood("predict run all.csv --out one.csv --target rooms --interval 0.9")
    one = pd.read_csv("one.csv")
    assert (one.prediction == out.rooms_prediction).all() and (one.lower <= one.upper).all()


@pytest.mark.slow
def test_the_commands_score_and_predict_each_targets_classes(table, bagwood):
    facts = bagwood(f"{TRAIN} --target kind --target rooms --no-report --max-depth 1 --json")
    bagwood("predict run all.csv --out out.parquet")
    out, model = pd.read_parquet("out.parquet"), load("run")
    right = out[["kind_prediction", "rooms_prediction"]].values == table[["kind", "rooms"]].values
    assert facts["test_accuracy"] == pytest.approx(right.all(axis=1).mean())
    assert facts["targets"]["rooms"]["test_accuracy"] == pytest.approx(right[:, 1].mean())
    np.testing.assert_allclose(
        out[["rooms_share_2", "rooms_share_3"]], model.predict_proba(table)[1]
    )
    assert "house" in bagwood("show run") and "index.html" in bagwood("report run")
    assert "CART takes one target" in bagwood(
        "train all.csv --target kind,rooms --method cart --cluster threads", 1
    )
