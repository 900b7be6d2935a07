import errno
import json
import os
import shutil
from dataclasses import asdict, make_dataclass, replace

import numpy as np
import pandas
import pytest
import xarray

from bagwood import load
from bagwood.data.load import load_dataset
from bagwood.engine.driver import default_address
from bagwood.engine.planning import plan
from bagwood.engine.save import save_run
from bagwood.errors import BagwoodError
from bagwood.learners.deep.learner import DeepTree
from bagwood.predict.model import Model
from bagwood.store.audit import audit
from bagwood.store.stored import open_run
from tests.support import contents, dataset_of, files_of, on_threads, toy, train


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run.zarr"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", [("a", "é", "z"), (-1, 5, 9), (0.5, 1.5, 2.5)])
def test_xarray_shows_the_votes(labels, out):
    data = toy()
    data = replace(data, schema=replace(data.schema, classes=labels, class_dtype="object"))
    train(data, 7, out)
    train(data, 70, out)
    run = xarray.open_zarr(out, consolidated=False)
    assert run.votes.sizes == {"tree": 70, "sample": 60}
    counts = (run.votes.values[:, :, None] == np.arange(3)).sum(axis=0)
    assert (run.vote_count.transpose("sample", "class").values == counts).all()
    assert run.prediction.values.tolist() == [labels[i] for i in counts.argmax(axis=1)]
    assert xarray.open_zarr(out, group="oob", consolidated=False).votes.shape == (70, 200)


def test_more_trees_extend_a_run_and_fewer_delete_nothing(out):
    fresh = train(toy(), 120)
    assert [train(toy(), n, out).trees_grown for n in (20, 20, 120)] == [20, 0, 100]
    before = files_of(out)
    fewer = train(toy(), 30, out)
    assert fewer.trees_grown == 0 and files_of(out) == before
    assert fewer.scores["test"].score == fresh.scores["test"].curve[29]
    assert contents(out) == contents(fresh.run)


def changed(data, side, **parts):
    return replace(data, **{side: replace(getattr(data, side), **parts)})


def nudged(X):
    X = X.copy()
    X[17, 3] += 1e-9
    return X


@pytest.mark.parametrize(
    ("change", "options", "named"),
    [
        (lambda d: changed(d, "train", X=nudged(d.train.X)), {}, "other training rows"),
        (lambda d: changed(d, "train", y=d.train.y[::-1].copy()), {}, "other target"),
        (lambda d: changed(d, "train", weights=np.arange(200.0)), {}, "other weights"),
        (lambda d: changed(d, "test", X=nudged(d.test.X)), {}, "other test rows"),
        (lambda d: replace(d, schema=replace(d.schema, classes=(4, 5, 6))), {}, "other columns"),
        (lambda d: d, {"seed": 3}, "seed 0, not 3"),
        (lambda d: d, {"max_depth": 3}, "max_depth null, not 3"),
        (lambda d: d, {"method": "cart"}, 'method "forest", not "cart"'),
    ],
)
def test_another_run_is_refused_by_name_and_gets_its_own_default_place(change, options, named, out):
    first = train(toy(), 5, out).run.manifest
    before = files_of(out)
    with pytest.raises(BagwoodError, match=named):
        train(change(toy()), 5, out, **options)
    assert files_of(out) == before
    assert default_address(train(change(toy()), 5, **options).run.manifest) != default_address(
        first
    )


@pytest.mark.parametrize("name", ["thesis.tex", "lease/flat.pdf", "a/b/c/d", "zarr.json", ""])
def test_a_place_that_holds_anything_else_is_left_untouched(name, out):
    (out / name).parent.mkdir(parents=True, exist_ok=True)
    (out / name).write_text(json.dumps({"zarr_format": 3, "node_type": "group", "attributes": {}}))
    before = files_of(out.parent), set(out.parent.rglob("*"))
    with pytest.raises(BagwoodError, match="not a Bagwood run"):
        train(toy(), 5, out)
    assert (files_of(out.parent), set(out.parent.rglob("*"))) == before


@pytest.mark.slow
def test_a_failure_at_any_write_loses_no_committed_tree(tmp_path, monkeypatch):
    expected, real_replace = contents(train(toy(), 60).run), os.replace
    allowed = [np.inf]

    def failing_replace(*paths):
        allowed[0] -= 1
        if allowed[0] < 0:
            raise OSError(errno.ENOSPC, "No space left on device")
        real_replace(*paths)

    monkeypatch.setattr(os, "replace", failing_replace)
    train(toy(), 20, tmp_path / "start")
    for writes in range(1000):
        out, allowed[0] = shutil.copytree(tmp_path / "start", tmp_path / str(writes)), writes
        try:
            train(toy(), 60, out, on_threads(1))
            break
        except BagwoodError as error:
            assert "No space left" in str(error)
        found, allowed[0] = audit(open_run(out)), np.inf
        assert not found.damage and sum(found.sound.values()) >= 20
        assert train(toy(), 60, out).trees_grown <= 60 - sum(found.sound.values())
        assert contents(out) == expected
    assert writes > 40


def test_an_unfinished_run_answers_only_for_trees_it_has(out):
    def stop(progress):
        if progress.done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(toy(), 1000, out, replace(on_threads(1), watcher=stop))
    with pytest.raises(BagwoodError, match="unfinished"):
        Model(open_run(out))
    with pytest.raises(BagwoodError, match="missing"):
        Model(open_run(out), 1000).tally(toy().test.X)
    assert train(toy(), 20, out).trees_grown == 0
    assert contents(out, 50) == contents(train(toy(), 50).run)


def test_a_refused_setting_does_not_take_the_place(out):
    with pytest.raises(BagwoodError, match="gini"):
        train(toy(0), 5, out, criterion="gini")
    assert not out.exists()


@pytest.mark.parametrize("name", ["a::b", "file:x", "[50%] #1?"])
def test_a_folder_may_have_any_name(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [train(toy(), 2, name).trees_grown for _ in range(2)] == [2, 0]
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_the_same_table_in_another_file_is_the_same_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pandas.DataFrame(toy().train.X.round(2), columns=list("abcdef")).assign(y=toy().train.y)
    table.to_csv("first.csv", index=False, sep=";", decimal=",")
    table.to_parquet("second.parquet")
    runs = [train(load_dataset(f), 2, default_address) for f in ("first.csv", "second.parquet")]
    assert [run.trees_grown for run in runs] == [2, 0]


def test_a_tree_that_votes_the_first_class_everywhere_counts(out):
    X = np.zeros((9, 1))
    data = dataset_of(X, np.array([0] * 8 + [1]), (X, np.zeros(9)))
    train(data, 3, out)
    again = train(data, 3, out)
    assert again.trees_grown == 0 and (again.scores["test"].tally.totals == [3, 0]).all()


def test_a_saved_forest_gets_its_votes_when_it_is_extended(out):
    fitted = train(toy(), 55)
    save_run(fitted.run, 55, out)
    assert not audit(open_run(out)).damage
    assert contents(out) == contents(train(replace(toy(), test=None), 55).run)
    train(toy(), 60, out)
    assert contents(out) == contents(train(toy(), 60).run)
    assert open_run(out).read_votes("oob", 0, 50)["votes"].shape == (50, 200)
    with pytest.raises(BagwoodError, match="already holds 60"):
        save_run(fitted.run, 55, out)


@pytest.mark.parametrize("trees", [9, 20])
def test_a_forest_is_saved_over_its_own_earlier_copy_in_another_layout(trees, out, monkeypatch):
    data, soft = replace(toy(), test=None), {"voting": "soft", "min_samples_leaf": 5}
    with monkeypatch.context() as patch:
        patch.setattr(plan, "_stores_leaves", lambda task: False)
        patch.setattr(plan, "_MOST_BLOCK_TREES", 7)
        save_run(train(data, 9, **soft).run, 9, out)
    fitted = train(data, trees, **soft).run
    save_run(fitted, trees, out)
    assert contents(out) == contents(fitted) and not audit(open_run(out)).damage


@pytest.mark.parametrize("saved", [False, True])
def test_an_interrupted_extension_leaves_the_finished_trees_to_load(saved, out):
    def stop(progress):
        if progress.grown:
            raise KeyboardInterrupt

    finished = train(toy(), 70, None if saved else out)
    save_run(finished.run, 70, out)
    with pytest.raises(KeyboardInterrupt):
        train(toy(), 5000, out, replace(on_threads(1), watcher=stop))
    loaded = load(out)
    assert load(out, 10).oob_score_ == finished.scores["oob"].curve[9]
    assert len(contents(out)) == 70 and not audit(open_run(out)).damage
    assert (loaded.n_estimators, loaded.oob_score_) == (70, finished.scores["oob"].score)
    assert (loaded.model_.tally(toy().test.X).totals == finished.scores["test"].tally.totals).all()


def test_saving_does_not_mix_a_model_into_a_training_run(out):
    train(toy(), 10, out)
    before = files_of(out)
    with pytest.raises(BagwoodError, match="training run"):
        save_run(train(toy(), 20).run, 20, out)
    assert files_of(out) == before


def test_weights_that_grow_the_same_trees_as_ever_keep_the_first_algorithm():
    equal = changed(toy(), "train", weights=np.full(200, 3.0))
    assert train(equal, 1).run.manifest.algorithm == 1
    assert train(toy(), 1, method="cart", class_weight=(1, 2, 3)).run.manifest.algorithm == 1
    assert train(toy(), 1, class_weight=(1, 2, 3)).run.manifest.algorithm == 2


@pytest.mark.parametrize(
    ("options", "version"),
    [
        ({}, 3),
        ({"min_samples_leaf": 2}, 4),
        ({"min_samples_leaf": 0.1}, 4),
        ({"min_samples_leaf": 0.001}, 3),
        ({"min_samples_leaf": 2, "min_weight_fraction_leaf": 0.1}, 1),
        ({"method": "extra"}, 1),
        ({"method": "cart"}, 1),
    ],
)
def test_gaps_need_a_later_algorithm_only_where_it_grows_other_trees(options, version):
    X = toy().train.X.astype(float)
    X[0, 0] = np.nan
    assert train(changed(toy(), "train", X=X), 1, **options).run.manifest.algorithm == version


def test_gaps_in_a_category_alone_do_not_need_the_fourth_algorithm(tmp_path):
    table = pandas.DataFrame({"kind": ["a", "b", None, "c"] * 9, "x": range(36), "y": [0, 1] * 18})
    table.to_parquet(tmp_path / "table.parquet")
    dataset = load_dataset(str(tmp_path / "table.parquet"), target="y")
    assert np.isnan(dataset.train.X).any()
    assert train(dataset, 1, min_samples_leaf=2).run.manifest.algorithm == 3


def test_a_setting_at_its_default_is_no_part_of_the_identity():
    manifest = train(toy(), 1).run.manifest
    later = make_dataclass("Later", [("new", int, 0)], bases=(DeepTree,), frozen=True)

    def identity(**new):
        learner = later(**asdict(manifest.settings.learner), **new)
        return replace(manifest, settings=replace(manifest.settings, learner=learner)).identity

    assert identity() == manifest.identity != identity(new=1)
    assert replace(manifest, algorithm=2).identity != manifest.identity
