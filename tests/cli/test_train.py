import json
import os
import shutil
import subprocess
import sys

import pytest

from bagwood.cli import main
from tests.faults.processes import free_port
from tests.support import bagwood, bagwood_json, files_of

NO_DATA = {name: value for name, value in os.environ.items() if name != "BAGWOOD_DATA"}


@pytest.fixture
def call(capsys, tmp_path, monkeypatch):
    """Runs a command in this process; gives its exit code, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def call(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        return ended.value.code or 0, *capsys.readouterr()

    return call


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    done = bagwood("train", "digits", "--method", "forest", "--trees", 60, "--json", cwd=folder)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    return folder / result["run"], result, done.stderr


def test_train_on_a_local_cluster_tells_all(trained):
    run, result, said = trained
    assert (result["dataset"], result["trees"], result["trees_grown"]) == ("digits", 60, 60)
    assert result["test_single_tree_accuracy"] + 0.1 < result["test_accuracy"] > 0.9
    assert result["oob_accuracy"] > 0.9 and result["seconds"] > 0
    for words in ("http://127.0.0.1:", "60/60 trees", "trees/s", "Confusion", result["run"]):
        assert words in said
    assert "\x1b" not in said and "Warning" not in said
    assert (run / "report/index.html").stat().st_size > 10_000


def test_vote_gives_the_same_answer_from_the_store_alone(trained, call):
    run, result, _ = trained
    before = files_of(run)
    voted = json.loads(call("vote", run, "--json")[1])
    assert {**result, **voted, "run": result["run"]} == result
    first = json.loads(call("vote", run, "--trees", 20, "--json")[1])
    options = "--method", "forest", "--trees", 20, "--cluster", "threads", "--no-report", "--json"
    fresh = json.loads(call("train", "digits", *options)[1])
    assert {**fresh, **first, "run": fresh["run"]} == fresh
    assert first["oob_accuracy"] != voted["oob_accuracy"] and files_of(run) == before
    assert "has 60 trees" in call("vote", run, "--trees", 61)[2]


def test_status_exits_with_1_on_damage(trained, call, tmp_path):
    run = shutil.copytree(trained[0], tmp_path / "copy")
    code, said, _ = call("status", run)
    assert code == 0 and "60 of 60" in said and "max_features=sqrt" in said
    (run / "votes/c/1/0").unlink()
    code, said, _ = call("status", run)
    assert code == 1 and "50 of 60" in said and "DAMAGED: trees 50 to 59" in said
    code, said, error = call("vote", run)
    assert code == 1 and not said and "damaged" in error


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train digits --trees 0", "at least 1"),
        ("train digits --trees many", "many"),
        ("train absent.csv", "absent.csv"),
        ("train digits --method boosting", "boosting"),
        ("train digits --cp 0.1", "--cp does not apply"),
        ("train digits --max-features most", "--max-features"),
        ("train digits --seed -1", "seed"),
        ("train digits --image 16x16 --cluster threads", "64"),
        ("train digits --copies 2", "--image"),
        ("train digits --cluster elsewhere", "not a cluster"),
        (f"train digits --cluster tcp://127.0.0.1:{free_port()}", "scheduler"),
        ("vote absent", "no Bagwood run"),
        ("status absent", "no Bagwood run"),
    ],
    ids=lambda text: text.partition("://")[0],
)
def test_bad_input_gets_one_line_and_writes_nothing(arguments, cause, call, tmp_path):
    code, said, error = call(*arguments.split())
    complaint = error.splitlines()[-1]
    assert code and not said and complaint.startswith("bagwood: ") and cause in complaint
    assert not list(tmp_path.iterdir())


def test_usps_falls_back_only_when_asked_to(tmp_path):
    place = {"cwd": tmp_path, "env": {**NO_DATA, "XDG_CACHE_HOME": str(tmp_path / "cache")}}
    options = "--trees", 3, "--cluster", "threads", "--no-report"
    refused = bagwood("train", "usps", *options, **place)
    assert refused.returncode == 1 and "BAGWOOD_DATA" in refused.stderr
    result = bagwood_json("train", "usps", "--fallback", "digits", *options, **place)
    assert result["dataset"] == "digits" and "digits" in result["run"]


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from bagwood.cli import bagwood; bagwood(['--help'], standalone_mode=False)", {"numpy"}),
        ("import bagwood.engine.worker", {"sklearn", "pandas", "xarray", "matplotlib"}),
    ],
)
def test_help_and_workers_import_nothing_slow(code, unwanted):
    script = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "bagwood.errors" in loaded and not unwanted & set(loaded)


@pytest.mark.parametrize(
    ("options", "voting"),
    [
        ("", "majority"),
        ("--method cart", "majority"),
        ("--min-samples-split 2 --max-features 3", "majority"),
        ("--max-depth 4", "soft"),
        ("--min-samples-leaf 5", "soft"),
        ("--method forest --min-samples-split 3", "soft"),
        ("--method cart --cp 0.1", "soft"),
        ("--max-depth 4 --voting majority", "majority"),
    ],
)
def test_it_votes_softly_once_trees_stop_early_and_says_so(options, voting, call):
    quick = "--trees", 2, "--cluster", "threads", "--no-report", "--json"
    _, out, said = call("train", "digits", *options.split(), *quick)
    assert json.loads(out)["voting"] == voting
    assert ("soft, the mean of the leaves' probabilities" in said) == (voting == "soft")


def test_a_class_that_is_never_out_of_bag_is_named(call, tmp_path):
    labels = ["lone", *["a", "b"] * 20]
    rows = "".join(f"{i % 7},{y}\n" for i, y in enumerate(labels))
    (tmp_path / "t.csv").write_text("x,y\n" + rows)
    quick = "train", "t.csv", "--target", "y", "--cluster", "threads", "--no-report"
    assert "lone: no row was out of bag" in call(*quick, "--sampling", "stratified")[1]
    code, _, said = call(*quick, "--sampling", "balanced", "--no-bootstrap")
    assert code == 1 and "--no-oob" in said


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [("--n-estimators", "--trees"), ("--random_state", "--seed"), ("--mtry", "--max-features")],
)
def test_another_librarys_name_for_an_option_is_answered_with_ours(theirs, ours, call):
    code, _, said = call("train", "digits", f"{theirs}=3")
    assert code == 2 and said.strip().endswith(f"Did you mean '{ours}'?")
