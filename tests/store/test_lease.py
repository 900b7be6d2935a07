import json
import shutil

import pytest

from tests.support import toy, train
from trainer.errors import BagwoodError
from trainer.store import lease
from trainer.store.claim import claim
from trainer.store.location import Location


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "_BEAT_SECONDS", 0.3)
    return train(toy(), 2, tmp_path / "run").run


def test_a_second_driver_is_refused_until_the_first_ends(run):
    with claim(run.location, run.manifest), pytest.raises(BagwoodError, match="Another driver"):
        train(toy(), 3, run.name)
    assert train(toy(), 3, run.name).trees_grown == 1


def test_a_driver_elsewhere_is_known_by_its_heartbeat(run, monkeypatch):
    with claim(run.location, run.manifest):
        monkeypatch.setattr(lease, "_machine", lambda: "second machine")
        with pytest.raises(BagwoodError, match="Another driver"):
            train(toy(), 3, run.name)


@pytest.mark.parametrize("left", [json.dumps({"machine": "gone", "pid": 1, "beat": 0}), ""])
def test_a_silent_driver_is_taken_over(left, run):
    run.location.put(f"lease/{'0' * 32}.driver", left.encode())
    assert train(toy(), 3, run.name).trees_grown == 1
    assert not lease.holders(run.location)


def test_a_copy_of_a_live_run_is_free(run, tmp_path):
    with claim(run.location, run.manifest):
        assert train(toy(), 3, shutil.copytree(run.name, tmp_path / "copy")).trees_grown == 1


def test_a_ticket_is_good_only_for_the_live_store_of_its_driver(run, tmp_path):
    stale_copy = shutil.copytree(run.name, tmp_path / "copy")
    with claim(run.location, run.manifest) as held:
        ticket = held.ticket
        assert ticket.redeem().manifest.identity == run.manifest.identity
        for elsewhere in (stale_copy, tmp_path / "absent"):
            assert type(ticket)(str(elsewhere), ticket.lease).redeem() is None
    assert ticket.redeem() is None and not (tmp_path / "absent").exists()


def test_credentials_in_an_address_are_refused_without_being_repeated():
    with pytest.raises(BagwoodError, match="environment") as refusal:
        Location("s3://key:hunter2@bucket/run")
    assert "hunter2" not in str(refusal.value)
