import errno
import json
import os
import shutil
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from bagwood.errors import BagwoodError
from bagwood.store import format as fmt
from bagwood.store.location import RunLocation
from bagwood.store.writing import lease
from bagwood.store.writing.claim import claim
from tests.support import contents, toy, train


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


@pytest.mark.parametrize("apart", [False, True], ids=["one machine", "several machines"])
@pytest.mark.parametrize("drivers", [2, 4])
def test_of_drivers_that_start_together_exactly_one_trains(drivers, apart, run, monkeypatch):
    if apart:
        monkeypatch.setattr(lease, "_is_alive", lambda holder, location: None)
    monkeypatch.setattr(lease, "_SILENT_BEATS", 200)  # A loaded machine is not a dead driver.
    place = RunLocation(f"{run.name}-new")
    all_written, all_decided = (threading.Barrier(drivers, timeout=60) for _ in range(2))
    outlive_others = lease._outlive_others

    def look_at_the_same_moment(*arguments):
        all_written.wait()
        outlive_others(*arguments)

    def drive(_):
        try:
            with claim(place, run.manifest):
                all_decided.wait()
                return "trains"
        except BagwoodError as error:
            all_decided.wait()
            return str(error)[:14]

    monkeypatch.setattr(lease, "_outlive_others", look_at_the_same_moment)
    with ThreadPoolExecutor(drivers) as pool:
        outcomes = Counter(pool.map(drive, range(drivers)))
    assert outcomes == {"trains": 1, "Another driver": drivers - 1}
    assert not lease.holders(place)


def test_a_driver_that_waits_gives_way_to_one_that_has_not_seen_it(run):
    """The other sorts later, so it would withdraw, but it looked before our file was there."""
    key = f"lease/{'f' * 32}.driver"
    with claim(run.location, run.manifest) as held:
        other = json.loads(run.location.get(held.key))
    run.location.put(key, json.dumps(other | {"waiting": True}).encode())
    with ThreadPoolExecutor(1) as pool:
        ours = pool.submit(train, toy(), 3, run.name)
        while len(lease.holders(run.location)) < 2 and not ours.done():
            time.sleep(0.01)
        run.location.put(key, json.dumps(other).encode())
        with pytest.raises(BagwoodError, match="Another driver"):
            ours.result()


def test_a_run_that_begins_while_we_look_is_not_taken_for_other_files(run, monkeypatch):
    answers, read_groups = [(None, None)], fmt.read_groups
    monkeypatch.setattr(
        fmt, "read_groups", lambda place: answers.pop() if answers else read_groups(place)
    )
    assert train(toy(), 3, run.name).trees_grown == 1


def stale_at_first(function, folder):
    """Fails as NFS does after another machine has replaced a file: at every other use of it."""
    uses = Counter()

    def stale(path=".", *arguments, **options):
        if str(path).startswith(folder):
            uses[str(path)] += 1
            if uses[str(path)] % 2:
                raise OSError(errno.ESTALE, "Stale file handle")
        return function(path, *arguments, **options)

    return stale


def test_a_stale_handle_on_nfs_is_read_again(run, monkeypatch):
    expected = contents(train(toy(), 3).run)
    stale_open = stale_at_first(open, run.name)
    monkeypatch.setattr(
        "bagwood.store.location.open",
        lambda path, mode, **options: (stale_open if mode == "rb" else open)(path, mode, **options),
        raising=False,
    )
    assert train(toy(), 3, run.name).trees_grown == 1
    assert contents(run.name) == expected


def test_a_stale_listing_does_not_hide_the_other_driver(run, monkeypatch):
    with claim(run.location, run.manifest):
        monkeypatch.setattr(os, "scandir", stale_at_first(os.scandir, f"{run.name}/lease"))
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
        access = held.access
        assert access.open().manifest.identity == run.manifest.identity
        for elsewhere in (stale_copy, tmp_path / "absent"):
            assert type(access)(str(elsewhere), access.lease, access.capacity).open() is None
    assert access.open() is None and not (tmp_path / "absent").exists()


def test_credentials_in_an_address_are_refused_without_being_repeated():
    with pytest.raises(BagwoodError, match="environment") as refusal:
        RunLocation("s3://key:hunter2@bucket/run")
    assert "hunter2" not in str(refusal.value)
