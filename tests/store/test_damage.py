import json
import shutil

import numpy as np
import pytest

from bagwood.engine.reduce import reduce_votes
from bagwood.errors import BagwoodError, DamagedRunError
from bagwood.predict.model import Model
from bagwood.store.audit import audit
from bagwood.store.stored import open_run
from bagwood_cluster.threads import ThreadRunner
from tests.support import contents, files_of, toy, train


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 4
    path.write_bytes(content)


HARMS = {
    "deleted": lambda path: path.unlink(),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-7]),
    "emptied": lambda path: path.write_bytes(b""),
    "flipped": flip,
}
TREES_LOST = {
    "votes/c/1/0": 10,
    "oob/votes/c/0/0": 50,
    "model/threshold/c/1/0": 10,
    "model/leaf_value/c/0/0": 50,
    "model/ledger/c/1/0": 10,
    "vote_count/c/0/0": 0,
    "truth/c/0": 0,
    "votes/zarr.json": 0,
    "oob/zarr.json": 0,
    "model/zarr.json": 0,
    "zarr.json": 0,
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return train(toy(), 60, tmp_path_factory.mktemp("original") / "run")


@pytest.fixture
def out(original, tmp_path):
    return shutil.copytree(original.run.name, tmp_path / "run")


def answers(out):
    """The reducer's counts and the model's, or None from one that finds damage."""
    readers = (
        lambda run: reduce_votes(run, 60, ThreadRunner(1))["test"].tally,
        lambda run: Model(run).tally(toy().test.X),
    )
    for reader in readers:
        try:
            yield reader(open_run(out)).totals
        except DamagedRunError:
            yield None


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("path", TREES_LOST)
def test_damage_is_found_never_used_and_alone_regrown(path, harm, out, original):
    before = files_of(out)
    HARMS[harm](out / path)
    try:
        assert audit(open_run(out)).damage
    except DamagedRunError:
        assert path.endswith("zarr.json")
    for counts in answers(out):
        assert counts is None or (counts == original.scores["test"].tally.totals).all()
    assert train(toy(), 60, out).trees_grown == TREES_LOST[path]
    assert files_of(out).keys() == before.keys() and not audit(open_run(out)).damage
    assert contents(out) == contents(original.run)


@pytest.mark.parametrize("path", ["votes/c/0/0", "model/threshold/c/0/0"])
def test_a_sound_chunk_of_another_run_is_damage(path, out, tmp_path):
    train(toy(), 60, tmp_path / "other", seed=1)
    shutil.copy(tmp_path / "other" / path, out / path)
    assert audit(open_run(out)).damage == ["trees 0 to 49"]
    assert any(counts is None for counts in answers(out))


def test_a_run_that_lost_its_root_keeps_its_length(out):
    (out / "zarr.json").unlink()
    assert train(toy(), 20, out).trees_grown == 0 and open_run(out).finished == 60


def test_a_missing_regression_vote_is_not_an_abstention(tmp_path):
    run = train(toy(0), 5, tmp_path / "run").run
    assert np.isinf(run.read_votes("oob", 0, 5)["votes"]).any()
    (tmp_path / "run/oob/votes/c/0/0").unlink()
    with pytest.raises(DamagedRunError):
        reduce_votes(run, 5, ThreadRunner(1))


def test_a_newer_format_is_refused_and_left_alone(out):
    for path in (out / "zarr.json", out / "model/zarr.json"):
        node = json.loads(path.read_text())
        node["attributes"]["bagwood_format"] = 4
        path.write_text(json.dumps(node))
    before = files_of(out)
    for use in (lambda: open_run(out), lambda: train(toy(), 60, out)):
        with pytest.raises(BagwoodError, match=r"format 4.*Upgrade"):
            use()
    assert files_of(out) == before
