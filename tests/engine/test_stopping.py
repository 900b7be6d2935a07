"""A plain forest that chooses its own number of trees."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_digits

from bagwood import ExtraTreesClassifier, RandomForestClassifier, RandomForestRegressor, load
from bagwood.engine.planning import plan
from bagwood.ensemble import stopping
from bagwood.errors import BagwoodError
from bagwood.report.status import status_facts
from bagwood.store.stored import open_run
from tests.support import bagwood, contents, dataset_of, on_threads, toy, train

X, Y = toy(0).train.X, toy(0).train.y


@pytest.mark.parametrize("n_classes", [0, 3])
def test_the_gain_is_that_which_the_single_trees_show(n_classes, tmp_path):
    data = toy(n_classes)
    found = train(data, None, tmp_path / "run")
    blocks = found.run.manifest.layout.blocks(found.n_trees)
    votes = np.vstack([found.run.read_votes("oob", *block)["votes"] for block in blocks]).T
    vectors = (lambda labels: np.eye(3)[labels]) if n_classes else (lambda values: values[:, None])
    heard = [vectors(row[np.isfinite(row) & (row != -2)]) for row in votes]
    variances = np.array([each.var(axis=0, ddof=1).sum() for each in heard])
    errors = np.square([each.mean(axis=0) for each in heard] - vectors(data.train.y)).sum(axis=1)
    endless = (errors - variances / [len(each) for each in heard]).mean()
    assert found.stopping.possible_gain == pytest.approx(variances.mean() / found.n_trees / endless)
    assert found.stopping.converged and found.n_trees > stopping.LEAST_TREES


def test_it_is_the_run_of_that_many_trees_whatever_the_store_held(tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "_MOST_BLOCK_TREES", 37)  # So that each step ends inside a block.
    chosen = train(toy(), None, driver=on_threads(1))
    size, expected = chosen.n_trees, contents(train(toy(), chosen.n_trees).run)
    assert contents(chosen.run) == expected
    for held in (0, 130, size + 20):
        out, seen = tmp_path / str(held), []
        if held:
            train(toy(), held, out)
        again = train(toy(), None, out, replace(on_threads(2), watcher=seen.append))
        assert (again.stopping, again.trees_grown) == (chosen.stopping, max(0, size - held))
        assert contents(out, size) == expected and open_run(out).finished == max(size, held)
        assert [each.total for each in seen] == [None] * (len(seen) - 1) + [size]
        assert seen[-1].curves["oob"][-1] == chosen.scores["oob"].score
        assert len(seen[-1].curves["oob"]) == seen[-1].done == size


def test_it_resumes(tmp_path):
    def stop(progress):
        if progress.done > 100:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(toy(), None, tmp_path, replace(on_threads(1), watcher=stop))
    status = status_facts(open_run(tmp_path))
    assert (status["trees"], status["finished"]) == (None, False)
    resumed = train(toy(), None, tmp_path)
    assert resumed.trees_grown <= resumed.n_trees - 150
    assert contents(tmp_path) == contents(train(toy(), None).run)
    assert status_facts(open_run(tmp_path))["trees"] == resumed.n_trees


def test_noise_and_exact_targets_stop_early_and_units_do_not_matter():
    def size(y, **options):
        return train(dataset_of(X, y), None, **options).n_trees

    assert size(np.full(200, 0.1)) == size(X[:, 0] > 0, max_features=6) == stopping.LEAST_TREES
    assert size(np.random.default_rng(1).normal(size=200)) <= 250 < size(Y) == size(Y * 2.0**-30)


def test_it_stops_at_the_most_trees(monkeypatch):
    monkeypatch.setattr(stopping, "MOST_TREES", 150)
    found = train(toy(0), None)
    assert found.n_trees == 150 and not found.stopping.converged


@pytest.mark.slow
def test_the_target_with_most_to_gain_decides():
    def size(*targets):
        return len(RandomForestRegressor("auto", random_state=0).fit(X, np.column_stack(targets)))

    assert size(np.ones(200), np.zeros(200)) == stopping.LEAST_TREES < size(np.ones(200), Y / 1e6)


def test_an_estimator_turns_on_its_out_of_bag_score(tmp_path):
    images, labels = (part[:300] for part in load_digits(return_X_y=True))
    model = RandomForestClassifier(50, warm_start=True, random_state=0).fit(images, labels)
    model.set_params(n_estimators="auto").fit(images, labels).save(tmp_path / "saved")
    fixed = RandomForestClassifier(model.n_estimators_, oob_score=True, random_state=0)
    fixed.fit(images, labels)
    for same in (model, pickle.loads(pickle.dumps(model)), load(tmp_path / "saved")):
        assert same.oob_score_ == fixed.oob_score_
        assert (same.predict_proba(images) == fixed.predict_proba(images)).all()
    with pytest.raises(BagwoodError, match="whole number"):
        load(tmp_path / "saved", "auto")


def test_it_is_refused_without_out_of_bag_rows(tmp_path):
    with pytest.raises(BagwoodError, match="bootstrap=True"):
        ExtraTreesClassifier("auto").fit(X, Y > 0)
    with pytest.raises(BagwoodError, match="--no-oob"):
        train(toy(), None, tmp_path / "run", oob=False)
    assert not (tmp_path / "run").exists()
    with pytest.raises(BagwoodError, match="no row was out of bag"):
        RandomForestRegressor("auto").fit(X[:1], Y[:1])


@pytest.mark.slow
@pytest.mark.parametrize("method", ["forest", "auto"])
def test_the_command_promises_no_total_that_it_does_not_know(method, tmp_path):
    np.savetxt(tmp_path / "t.csv", np.c_[X, Y], delimiter=",", header="a,b,c,d,e,f,y", comments="")
    options = "--target", "y", "--method", method, "--cluster", "threads", "--no-report"
    done = bagwood("train", "t.csv", "--trees", "auto", *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    *going, last = (line for line in done.stderr.splitlines() if " trees" in line)
    assert going and all("so far" in line and "left" not in line for line in going)
    assert "so far" not in last
    assert ("more trees would lower" in done.stdout) == (method == "forest")
