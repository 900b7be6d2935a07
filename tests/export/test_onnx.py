"""onnxruntime answers as Bagwood does."""

import json
import shutil
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from scipy.sparse import csr_array

from bagwood import (
    BagwoodError,
    CartClassifier,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    OBSTreeClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
    load,
)
from bagwood.data.memory import matrix_for
from bagwood.export import tree_operator
from bagwood.export.graph import Graph
from bagwood.trees import TreeBlock
from tests.docs.pages import ROOT, blocks
from tests.estimators.tables import arrays, customers

ODD_VALUES = [np.nan, np.inf, -np.inf, -0.0, -1, 0.5, 1.5, 2 + 1e-9, 64, 1001, 2.0**32 + 1, 1e300]
TRAINING, SERVING = (text for kind, text in blocks("docs/guides/serving.md") if kind == "python")


def served(model, rows):
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {"X": rows})


def metadata(model):
    return {entry.key: json.loads(entry.value) for entry in model.metadata_props}


def hard_rows(model, X):
    """The table, with rows on and just beside each threshold of a tree, and with odd values."""
    random, rows = np.random.default_rng(0), matrix_for(model.manifest.schema, X).astype(float)
    tree, found = model.tree(0), [rows]
    columns, thresholds = tree["feature"][tree["feature"] >= 0], tree["threshold"]
    for direction in (-np.inf, thresholds, np.inf):
        found.append(near := rows[random.integers(len(rows), size=len(columns))])
        near[np.arange(len(near)), columns] = np.nextafter(thresholds, direction)
    odd = random.choice(ODD_VALUES, rows.shape)
    return np.concatenate([*found, np.where(random.random(rows.shape) < 0.3, odd, rows)])


def assert_same_answers(estimator, X):
    model = estimator.model_
    rows = hard_rows(model, X)
    ours, theirs = model.tally(rows), served(estimator.to_onnx(), rows)
    if hasattr(estimator, "classes_"):
        np.testing.assert_allclose(theirs[-1], ours.shares, rtol=0, atol=1e-12, strict=True)
        assert theirs[0].tolist() == estimator.classes_[ours.prediction].tolist()
    else:
        np.testing.assert_allclose(theirs[-1], ours.prediction, rtol=0, atol=1e-5, strict=True)


def table(n_levels=8, n_rows=600):
    random = np.random.default_rng(0)
    codes = random.integers(n_levels, size=n_rows)
    columns = {
        "size": np.where(random.random(n_rows) < 0.1, np.nan, random.normal(size=n_rows)),
        "shop": pd.Categorical(codes.astype(str)),
        "colour": random.choice(["red", "green", "blue", None], n_rows),
        "grade": pd.Categorical(random.choice([*"CBA"], n_rows), [*"CBA"], ordered=True),
        "day": pd.date_range("2020-01-01", periods=n_rows, freq="7h"),
    }
    return pd.DataFrame(columns), codes, random


def forest(kind=RandomForestClassifier, trees=4, **parameters):
    return kind(trees, random_state=0, n_jobs=1, **parameters)


@pytest.mark.parametrize("n_classes", [1, 2, 100])
@pytest.mark.parametrize(
    "parameters",
    [{}, {"max_depth": 4}, {"max_depth": 4, "voting": "majority"}, {"min_samples_leaf": 500}],
    ids=str,
)
def test_classes(n_classes, parameters):
    X, codes, random = table()
    y = (codes * 13 + random.integers(13, size=len(X))) % n_classes
    assert_same_answers(forest(**parameters).fit(X, y), X)


def test_a_class_for_each_level():
    """onnxruntime would merge these tests, whose leaves differ only in their class."""
    X, codes, _ = table()
    assert_same_answers(forest().fit(X[["shop"]], codes), X)


@pytest.mark.parametrize(("n_levels", "scale"), [(8, 1e9), (200, 1), (8, 0)])
def test_quantities(n_levels, scale):
    X, codes, random = table(n_levels)
    y = scale * (np.sin(codes) + random.normal(size=len(X)) / 100)
    assert_same_answers(forest(RandomForestRegressor, max_features=1.0).fit(X, y), X)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        (ExtraTreesClassifier, {"min_samples_leaf": 2}),
        (ExtraTreesRegressor, {}),
        (RandomForestClassifier, {"max_leaf_nodes": 20}),
        (RandomForestRegressor, {"criterion": "absolute_error"}),
        (RandomForestRegressor, {"criterion": "poisson"}),
    ],
)
def test_extra_trees_and_other_criteria(kind, parameters):
    X, codes, random = table(40)
    y = codes % 5 + random.integers(2, size=len(X))
    assert_same_answers(forest(kind, **parameters).fit(X, y), X)


@pytest.mark.slow
def test_several_targets():
    X, codes, random = table()
    values = pd.DataFrame({"a": 1e6 * codes, "b": random.integers(2, size=len(X))})
    assert_same_answers(forest(RandomForestRegressor).fit(X, values), X)
    y = pd.DataFrame({"a": codes % 3 * 10, "b": random.choice(["no", "yes"], len(X))})
    fitted = forest(min_samples_leaf=4).fit(X, y)
    rows = matrix_for(fitted.model_.manifest.schema, X)
    *labels, shares = served(model := fitted.to_onnx(), rows)
    np.testing.assert_allclose(shares, np.hstack(fitted.predict_proba(X)), atol=1e-12)
    assert [each.tolist() for each in labels] == fitted.predict(X).T.tolist()
    assert metadata(model)["target"] == ["a", "b"]
    assert metadata(model)["labels"] == [[0, 10, 20], ["no", "yes"]]


def test_several_blocks_and_a_cart_tree():
    X, y = customers()
    assert_same_answers(forest(trees=120, min_samples_leaf=3).fit(X, y), X)
    assert_same_answers(CartClassifier(xval=0, cp=0).fit(X, y).prune(0.01), X)


@pytest.mark.parametrize(
    "labels",
    [[False, True], [0.5, 2.0], np.uint8([3, 9]), ["é", "=1"], np.array([1, 2**70], object)],
    ids=str,
)
def test_labels(labels):
    X, y = arrays(2)
    fitted = forest().fit(X, np.array(labels)[y])
    text = str if fitted.classes_.dtype == object else lambda label: label
    assert metadata(model := fitted.to_onnx())["labels"] == [*map(text, fitted.classes_.tolist())]
    assert served(model, X)[0].tolist() == [*map(text, fitted.predict(X).tolist())]


def chain(depth):
    """A tree in which a row of the value `i` reaches leaf `i`."""
    tree = {
        "feature": np.int32([0, -1] * depth + [-1]),
        "threshold": np.arange(depth) + 0.5,
        "missing_left": np.zeros(depth, np.uint8),
        "level_count": np.int32([]),
        "levels": np.uint16([]),
    }
    return TreeBlock.of([tree | dict.fromkeys(["leaf_value", "leaf_weight"], np.ones(depth + 1))])


@pytest.mark.parametrize(("depth", "n_outputs"), [(0, 2), (2, 1), (2, 3), (10_000, 1)])
def test_the_operator_gives_any_outputs_of_the_leaves(depth, n_outputs):
    outputs, graph = np.random.default_rng(0).normal(size=(depth + 1, n_outputs)), Graph(1)
    node = tree_operator.tree_operator([(chain(depth), csr_array(outputs))], n_outputs, "X", "sums")
    graph.output("y", graph.add(node), float, (n_outputs,))
    assert np.array_equal(served(graph.model("chain", "", {}), np.c_[: depth + 1.0])[0], outputs)


def test_what_cannot_be_exported_is_named(monkeypatch):
    X, y = arrays()
    with pytest.raises(BagwoodError, match="OBSTree cannot be exported"):
        OBSTreeClassifier(xval=0).fit(X[:30], y[:30]).to_onnx()
    images = forest(image_shape=(2, 3), shape_features=False, image_copies=0).fit(X, y)
    assert_same_answers(images, X)
    with pytest.raises(BagwoodError, match="model of images"):
        images.set_params(image_copies=1).fit(X, y).to_onnx()
    with pytest.raises(BagwoodError, match="depth 10,001"):
        tree_operator.tree_operator([(chain(10_001), csr_array((10_002, 1)))], 1, "X", "sums")
    fitted = forest().fit(X, y)
    monkeypatch.setattr(
        tree_operator, "_MOST_BYTES", fitted.to_onnx().graph.node[0].ByteSize() - 400
    )
    with pytest.raises(BagwoodError, match="2 GB"):
        fitted.to_onnx()
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(BagwoodError, match="`onnx` extra"):
        fitted.to_onnx()


def served_as_in_the_guide(estimator, rows):
    """From raw cells, as JSON would bring them."""
    onnx.save(estimator.to_onnx(), "churn.onnx")
    exec(SERVING.partition("prediction, probabilities =")[0], names := {})
    cells = rows.astype(object).where(rows.notna(), None).to_dict("records")
    return names["predict"](json.loads(json.dumps(cells, default=str)))[-1]


def test_the_metadata_are_enough_to_encode_raw_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, codes, _ = table()
    fitted = forest().fit(X, (codes + X.index // 50) % 3)
    X.loc[::7, "colour"], X.loc[::5, "day"] = "mauve", pd.NaT
    X.loc[::11, "colour"], X["shop"] = " RED ", X["shop"].astype(float)
    assert np.array_equal(served_as_in_the_guide(fitted, X), fitted.predict_proba(X))


@pytest.mark.parametrize("name", ["forest", "weighted"])
def test_a_run_of_release_0_1(name, tmp_path):
    shutil.unpack_archive(ROOT / "tests/store/release-0.1.zip", tmp_path)
    assert_same_answers(load(tmp_path / f"{name}.zarr"), pd.read_csv(tmp_path / "table.csv"))


@pytest.mark.slow
def test_the_public_tables(data_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    index = pd.read_csv(data_folder / "quality/index.csv")
    assert len(index) >= 20
    for name, task in zip(index.name, index.task, strict=True):
        X = pd.read_csv(data_folder / f"quality/{name}.csv.gz")
        y, kind = X.pop("target"), RandomForestRegressor if task == "regression" else None
        fitted = forest(kind or RandomForestClassifier, min_samples_leaf=2).fit(X[300:], y[300:])
        assert_same_answers(fitted, X := X[:300].copy())
        X.loc[::9, X.select_dtypes(exclude=["number", "bool"]).columns] = "unseen"
        ours = getattr(fitted, "predict_proba", fitted.predict)(X)
        np.testing.assert_allclose(served_as_in_the_guide(fitted, X), ours, rtol=0, atol=1e-5)


@pytest.mark.slow
def test_the_guide_serves_with_only_onnxruntime_and_numpy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(TRAINING, {})
    uv, python = [sys.executable, "-m", "uv", "-q"], tmp_path / "server/bin/python"
    subprocess.run([*uv, "venv", "--python", sys.executable, "server"], check=True)
    subprocess.run([*uv, "pip", "install", "-p", python, "onnxruntime>=1.23", "numpy"], check=True)
    check = "import importlib.util as u; assert not any(map(u.find_spec, ['bagwood', 'onnx']))"
    printed = subprocess.check_output([python, "-I", "-c", f"{SERVING}\n{check}"], text=True)
    assert ("text", printed) in blocks("docs/guides/serving.md")
