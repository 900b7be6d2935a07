"""What a pickle holds, and that `load` opens those of earlier releases without running their code.

`pickles-0.1.zip` holds pickles that release 0.1 wrote, their made-up table, and their answers then.
Its folder `ways` has each protocol and compression. `pickles-format2.zip` holds the same fits in
the form that followed. Never write either again.
"""

import copy
import io
import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score

import bagwood
from bagwood import BagwoodError, CartClassifier, RandomForestClassifier, load
from bagwood.estimators import fitted
from bagwood.store import format as fmt
from tests.estimators.tables import arrays, customers, trees_of

HOLDERS = ("pipeline", "search")
release_0_1 = pytest.mark.parametrize("release", ["0.1"], indirect=True)


@pytest.fixture(scope="module", params=["0.1", "format2"])
def release(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pickles")
    shutil.unpack_archive(Path(__file__).with_name(f"pickles-{request.param}.zip"), folder)
    return folder


@pytest.fixture
def then(release, monkeypatch):
    """The answers by name. The huge model's pickle finds its store in the working folder."""
    monkeypatch.chdir(release)
    return json.loads((release / "answers.json").read_text())


def table_for(model):
    table = pd.read_csv("table.csv", parse_dates=["day"])
    named = hasattr(model, "feature_names_in_")
    return table.iloc[:, :4] if named else table[["a", "b"]].to_numpy(), table.y.to_numpy()


def assert_as_it_was(model, was):
    assert type(model).__name__ == was["class"]
    parameters = model.get_params()
    for name, value in was.get("parameters", {}).items():
        assert repr(parameters[name]) == value
    if "labels" in was:
        X, _ = table_for(model)
        labels = model.predict(X)
        assert str(labels.dtype) == was["dtype"]
        text = labels if labels.dtype.kind == "T" else labels.astype(str)
        assert text.tolist() == was["labels"]
    if "shares" in was:
        assert model.predict_proba(X).tolist() == was["shares"]
    for name, value in was.get("attributes", {}).items():
        np.testing.assert_array_equal(getattr(model, name), value)


def test_every_kind_of_fit_is_as_it_was_and_can_be_pickled_and_saved(then, tmp_path):
    assert len(then) > 25
    for name in sorted(then.keys() - set(HOLDERS)):
        model = load(f"{name}.pkl")
        assert_as_it_was(model, then[name])
        joblib.dump(model, tmp_path / "again")
        assert_as_it_was(load(tmp_path / "again"), then[name])
        if name != "unfitted" and not name.startswith("labels-"):
            model.save(tmp_path / name)
            X, _ = table_for(model)
            np.testing.assert_array_equal(load(tmp_path / name).predict(X), model.predict(X))


@release_0_1
def test_every_protocol_and_compression_opens_under_any_name(then):
    files = sorted(Path("ways").iterdir())
    assert len(files) > 30
    for file in files:
        for trusted in (False, True):
            assert_as_it_was(load(file, trusted=trusted), then[file.stem])


@pytest.mark.parametrize("release", ["format2"], indirect=True)
def test_pickle_itself_opens_what_later_releases_wrote(then):
    for name, was in then.items():
        if name not in (*HOLDERS, "request"):  # Those depend on scikit-learn's version.
            assert_as_it_was(pickle.loads(Path(f"{name}.pkl").read_bytes()), was)


def test_parameters_that_are_objects_and_a_users_attributes_are_kept(then):
    assert load("metric.pkl").oob_score is balanced_accuracy_score
    assert load("frame.pkl").note == {"by": "survey", "folds": {1, 2}}
    assert load("request.pkl").get_metadata_routing().fit.requests["sample_weight"] == "w"
    generator, legacy = np.random.default_rng(3), np.random.RandomState(3)
    generator.integers(2**32), legacy.randint(2**32, dtype=np.int64)  # As the fits did.
    assert load("generator.pkl").random_state.random() == generator.random()
    assert load("random-state.pkl").random_state.rand() == legacy.rand()


@pytest.mark.parametrize("name", ["image", "bagged-cart"])
def test_a_warm_start_gives_the_forest_of_one_fit(name, then):
    model = load(f"{name}.pkl").set_params(n_estimators=8, store=None, warm_start=True)
    fresh = clone(model).fit(*table_for(model))
    assert trees_of(model.fit(*table_for(model))) == trees_of(fresh)
    assert getattr(model, "oob_score_", None) == getattr(fresh, "oob_score_", None)


@pytest.mark.parametrize("name", ["metric", "store", "huge"])
def test_a_warm_start_that_would_grow_other_trees_loses_nothing(name, then):
    model = load(f"{name}.pkl").set_params(n_estimators=8, store=None, warm_start=True)
    trees = trees_of(model)
    with pytest.raises(BagwoodError, match="version 1 of the growing algorithm"):
        model.fit(*table_for(model))
    assert trees_of(model) == trees


@pytest.mark.parametrize("name", ["frame", "huge"])
def test_the_first_trees_can_be_asked_for(name, then):
    whole, first = load(f"{name}.pkl"), load(f"{name}.pkl", n_estimators=2)
    assert whole.model_.run.in_memory == (name != "huge")
    for model in (first, copy.deepcopy(first)):
        assert (model.n_estimators, model.oob_score_) == (2, whole.oob_curve_[1])
        assert trees_of(model) == trees_of(whole)[:2]
    with pytest.raises(BagwoodError, match="99 cannot vote"):
        load(f"{name}.pkl", n_estimators=99)
    with pytest.raises(BagwoodError, match="just a fitted"):
        load("unfitted.pkl", n_estimators=2)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("file", ["pipeline.pkl", "search.pkl", "search.joblib"])
def test_a_pipeline_or_a_search_opens_only_if_it_is_trusted(file, then):
    was = then[Path(file).stem]
    with pytest.raises(BagwoodError, match=rf"sklearn\..*{was['class']}.*trusted=True"):
        load(file)
    assert_as_it_was(load(file, trusted=True), was)


@release_0_1
def test_the_users_own_trainer_is_not_imported(release, tmp_path, monkeypatch):
    (tmp_path / "trainer.py").write_text("raise SystemExit('It was imported.')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "trainer", raising=False)
    for trusted in (False, True):
        assert load(release / "pruned.pkl", trusted=trusted).n_leaves_ > 1
    (tmp_path / "other").write_bytes(b"ctrainer.engine.driver\nDriver\n.")
    with pytest.raises(BagwoodError, match="Driver, which is not a Bagwood estimator"):
        load(tmp_path / "other")


@release_0_1
@pytest.mark.parametrize("way", ["protocol0", "protocol5", "joblib", "by-zlib", "by-xz"])
def test_a_file_that_is_cut_short_is_refused(way, release, tmp_path):
    content = (release / "ways" / f"frame.{way}").read_bytes()
    for length in np.linspace(0, len(content) - 1, 25).astype(int):
        (tmp_path / "cut").write_bytes(content[:length])
        with pytest.raises(BagwoodError, match="cut short"):
            load(tmp_path / "cut")


@pytest.mark.parametrize(
    "content", [b"id,age\n1,2\n", b"class\n1\n", b"x,y\n", b"PK\x03\x04", b"{}"]
)
def test_another_kind_of_file_is_refused(content, tmp_path):
    (tmp_path / "other").write_bytes(content)
    with pytest.raises(BagwoodError, match="another kind of file"):
        load(tmp_path / "other")


class Call:
    """Unpickles as a call of a function, whose result is then given a state."""

    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


@pytest.mark.parametrize("where", ["alone", "attribute", "array"])
@pytest.mark.parametrize("library", [pickle, joblib])
def test_code_in_a_file_runs_only_if_it_is_trusted(where, library, tmp_path):
    call = Call(shutil.copy, (__file__, str(tmp_path / "made")))
    model = CartClassifier()
    model.extra = np.array([call]) if where == "array" else call
    with open(tmp_path / "model", "wb") as file:
        library.dump(call if where == "alone" else model, file)
    with pytest.raises(BagwoodError, match=r"shutil\.copy.*trusted=True"):
        load(tmp_path / "model")
    assert not (tmp_path / "made").exists()
    load(tmp_path / "model", trusted=True)
    assert (tmp_path / "made").exists()


def with_state(value, state):
    return Call(*value.__reduce__()[:2], state)


@pytest.mark.parametrize(
    "value",
    [
        with_state(np.dtype("O"), (3, "|", None, None, None, -1, -1, 0)),
        with_state(np.empty(0), (1, (3,), np.dtype("O"), False, [1])),
        Call(CartClassifier, (), {"__array_interface__": {}}),
        Call(CartClassifier, (), ({}, {"cp": 1})),
    ],
    ids=["objects-as-bytes", "too-few-objects", "special-name", "slots"],
)
def test_a_state_that_no_honest_pickle_has_is_refused(value, tmp_path):
    (tmp_path / "model").write_bytes(pickle.dumps(value))
    with pytest.raises(BagwoodError, match="an altered"):
        load(tmp_path / "model")


def test_a_file_cannot_change_our_classes(tmp_path):
    (tmp_path / "model").write_bytes(b"cbagwood\nCartClassifier\n(N(dVmark\nI1\nstb.")
    with pytest.raises(BagwoodError, match="an altered"):
        load(tmp_path / "model")
    assert not hasattr(CartClassifier, "mark")


@release_0_1
def test_votes_that_do_not_match_their_model_are_not_counted(release, tmp_path):
    content = (release / "ways" / "frame.protocol0").read_bytes()
    (tmp_path / "model").write_bytes(content.replace(b"Vsoft\n", b"Vmajority\n"))
    with pytest.raises(BagwoodError, match="votes do not match"):
        load(tmp_path / "model")


def test_plain_data_around_an_estimator_needs_trust_too(tmp_path):
    joblib.dump({"model": CartClassifier(cp=0.2)}, tmp_path / "model")
    with pytest.raises(BagwoodError, match=r"a dict.*trusted=True"):
        load(tmp_path / "model")
    assert load(tmp_path / "model", trusted=True)["model"].cp == 0.2


def globals_of(model):
    found = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            found.add(f"{module}.{name}")
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(model))).load()
    return {name for name in found if not name.startswith("numpy.")}


@pytest.mark.parametrize(
    "name", [n for n in bagwood.__all__ if hasattr(getattr(bagwood, n), "fit")]
)
def test_a_pickle_names_only_the_public_class(name, tmp_path, monkeypatch):
    X, y = customers()
    model = getattr(bagwood, name)()
    wanted = {"n_estimators": 3, "bootstrap": True, "oob_score": True, "starts": 2}
    model.set_params(**{key: value for key, value in wanted.items() if key in model.get_params()})
    y = np.arange(len(X)) if name.endswith("Regressor") else y
    assert model.fit(X, y).feature_importances_.any()
    stored = clone(model).set_params(store=str(tmp_path / "run")).fit(X, y)
    in_search = clone(clone(model).set_params(client="local"))
    monkeypatch.setattr(fitted, "_MOST_WHOLE_BYTES", 0)
    for each in (model, stored, in_search):
        assert globals_of(each) == {f"bagwood.{name}"}
    assert not copy.deepcopy(stored).model_.run.in_memory
    assert copy.deepcopy(in_search)._clone_history.depth == 1


class Mine(RandomForestClassifier):
    pass


def test_a_users_subclass_keeps_its_name_and_needs_trust(tmp_path):
    X, y = arrays()
    model = Mine(3).fit(X, y)
    joblib.dump(model, tmp_path / "model")
    with pytest.raises(BagwoodError, match=r"test_pickles\.Mine.*trusted=True"):
        load(tmp_path / "model")
    for again in (load(tmp_path / "model", trusted=True), joblib.load(tmp_path / "model", "r")):
        assert type(again) is Mine
        np.testing.assert_array_equal(again.predict_proba(X), model.predict_proba(X))


def test_a_pickle_of_a_later_format_asks_for_an_upgrade():
    state = CartClassifier().fit(*arrays()).__getstate__()
    assert state["_fitted"]["bagwood_format"] == fmt.FORMAT
    state["_fitted"]["bagwood_format"] += 1
    with pytest.raises(BagwoodError, match="Upgrade Bagwood"):
        CartClassifier().__setstate__(state)


def test_a_users_own_package_named_trainer_is_not_taken_for_the_old_one(tmp_path):
    (tmp_path / "trainer").mkdir()
    (tmp_path / "trainer/steps.py").write_text("class Settings:\n    def size(self): return 7\n")
    code = (
        "import pickle, pathlib, bagwood; from trainer.steps import Settings;"
        "pathlib.Path('m.pkl').write_bytes(pickle.dumps([Settings(), bagwood.CartClassifier()]));"
        "print(bagwood.load('m.pkl', trusted=True)[0].size())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).strip() == b"7"
