"""Each fault befalls a real run, whose trees and votes must equal an undisturbed run's."""

import contextlib
import os
import random
import resource
import signal
import time

import pytest

from bagwood.data.load import load_dataset
from bagwood.store.audit import audit
from bagwood.store.stored import open_run
from tests.faults.processes import Link, Stage, alive, committed, wait_for
from tests.support import bagwood, bagwood_json, contents, train

pytestmark = pytest.mark.slow
TREES = 3000
IMPATIENT = {**os.environ, "BAGWOOD_PATIENCE": "15"}


@pytest.fixture(scope="module")
def undisturbed():
    return contents(train(load_dataset("digits"), 4 * TREES).run)


@pytest.fixture
def stage(tmp_path):
    with contextlib.closing(Stage(tmp_path)) as stage:
        yield stage


@pytest.fixture
def finishes(stage, undisturbed):
    def check(driver, trees=TREES):
        result = driver.result()
        assert contents(stage.out) == undisturbed[:trees]
        return result

    return check


def test_one_worker_is_killed(stage, finishes):
    _, address = stage.scheduler()
    workers = [stage.worker(address) for _ in range(2)]
    driver = stage.driver("--trees", TREES, "--cluster", address)
    stage.wait_for_more_trees(driver)
    (stage.out / "votes" / f"0.{'a' * 32}.partial").touch()  # As if it was killed while writing.
    workers[0].kill()
    finishes(driver)
    assert not list(stage.out.rglob("*.partial"))


def test_every_worker_is_killed_in_turn(stage, finishes):
    _, address = stage.scheduler()
    driver = stage.driver("--trees", TREES, "--cluster", address)
    for _ in range(6):
        worker = stage.worker(address)
        stage.wait_for_more_trees(driver)
        worker.kill()
    stage.worker(address)
    finishes(driver)


def test_workers_join_late_and_share_the_work(stage, finishes):
    from distributed import Client

    _, address = stage.scheduler()
    driver = stage.driver("--trees", 2 * TREES, "--cluster", address)
    wait_for(lambda: "worker" in driver.log)
    stage.worker(address)
    stage.wait_for_more_trees(driver)
    stage.worker(address)
    finishes(driver, 2 * TREES)
    with Client(address) as client:
        counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(counts) == 2 and min(counts.values()) > 50


def test_a_link_is_cut(stage, finishes):
    _, address = stage.scheduler()
    with contextlib.closing(Link(int(address.rpartition(":")[2]))) as link:
        cut_off = stage.worker(link.address)
        driver = stage.driver("--trees", TREES, "--cluster", address, env=IMPATIENT)
        stage.wait_for_more_trees(driver)
        link.cut = True
        stage.worker(address)
        finishes(driver)
        cut_off.kill()


def test_the_scheduler_is_killed(stage, finishes):
    scheduler, address = stage.scheduler()
    stage.worker(address)
    driver = stage.driver("--trees", TREES, "--cluster", address)
    stage.wait_for_more_trees(driver)
    scheduler.kill()
    assert "scheduler" in driver.complaint()
    assert 0 < finishes(stage.driver("--trees", TREES))["trees_grown"] < TREES


def test_a_second_driver_is_refused_and_a_killed_one_is_not_in_the_way(stage, finishes):
    _, address = stage.scheduler()
    worker = stage.worker(address)
    first = stage.driver("--trees", TREES, "--cluster", address)
    stage.wait_for_more_trees(first)
    worker.send_signal(signal.SIGSTOP)
    assert "Another driver" in stage.driver("--trees", TREES, "--cluster", "threads").complaint()
    assert f"process {first.pid}" in bagwood("status", stage.out).stdout
    first.kill()
    kept = committed(stage.out)
    second = stage.driver("--trees", TREES, "--workers", 3)
    stage.wait_for_more_trees(second)
    worker.send_signal(signal.SIGCONT)  # It wakes with the dead driver's tasks in hand.
    assert finishes(second)["trees_grown"] <= TREES - kept


def test_twenty_kills_at_random_moments(stage, finishes):
    chance, kept, trees = random.Random(0), {}, 4 * TREES
    for kill in range(20):
        cluster = ("--workers", 1 + kill % 3) if kill % 2 else ("--cluster", "threads")
        driver = stage.driver("--trees", trees, *cluster)
        if chance.random() < 0.3 or not kill:
            wait_for(lambda d=driver: any(str(d.pid) in text for text in _leases(stage.out)))
        else:
            stage.wait_for_more_trees(driver)
        time.sleep(chance.uniform(0, 0.15))
        family = driver.family()
        driver.kill()
        assert driver.wait() == -signal.SIGKILL
        wait_for(lambda family=family: not alive(family))
        if committed(stage.out) or kept:
            found = audit(open_run(stage.out))
            assert not found.damage
            assert all(found.sound.get(block, 0) >= count for block, count in kept.items())
            kept = found.sound
    assert 0 < sum(kept.values()) < trees
    result = finishes(stage.driver("--trees", trees), trees)
    assert result["trees_grown"] == trees - sum(kept.values())


def _leases(out):
    for path in out.glob("lease/*.driver"):
        with contextlib.suppress(FileNotFoundError):
            yield path.read_text()


@pytest.mark.parametrize("cluster", ["local", "threads"])
def test_the_disk_fills(cluster, stage, finishes):
    def small_files_only():
        resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000))

    stage.driver("--trees", 5, "--cluster", "threads").result()
    driver = stage.driver("--trees", 200, "--cluster", cluster, preexec_fn=small_files_only)
    assert "Cannot write" in driver.complaint()
    assert bagwood_json("status", stage.out)["trees_done"] == 5
    assert finishes(stage.driver("--trees", 200, "--cluster", cluster), 200)["trees_grown"] == 195


def test_ctrl_c_leaves_no_process_and_a_run_that_resumes(stage, finishes):
    driver = stage.driver("--trees", TREES)
    stage.wait_for_more_trees(driver)
    family = driver.family()
    os.killpg(driver.pid, signal.SIGINT)
    assert driver.wait(60) == 130 and "Traceback" not in driver.log, driver.log
    wait_for(lambda: not alive(family), 10)
    assert len(family) >= 2 and not list(stage.out.glob("lease/*.driver"))
    assert finishes(stage.driver("--trees", TREES))["trees_grown"] < TREES


def test_no_workers_is_a_message(stage):
    _, address = stage.scheduler()
    assert "worker" in stage.driver("--cluster", address, env=IMPATIENT).complaint()


def test_a_frozen_cluster_is_a_message(stage):
    _, address = stage.scheduler()
    worker = stage.worker(address)
    driver = stage.driver("--trees", TREES, "--cluster", address, env=IMPATIENT)
    stage.wait_for_more_trees(driver)
    worker.send_signal(signal.SIGSTOP)
    assert "worker" in driver.complaint()


def test_a_run_that_cannot_fit_is_refused_before_it_writes(stage):
    driver = stage.driver("--image", "8x8", "--copies", 400, "--memory-limit", "400MB")
    assert "--memory-limit" in driver.complaint() and not stage.out.exists()
