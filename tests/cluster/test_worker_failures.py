"""Real processes are killed, frozen and starved. A run recovers, or ends in a message."""

import importlib.metadata
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import dask
import pytest

from bagwood_cluster.connect import connect
from bagwood_cluster.dask.runner import DaskRunner
from bagwood_cluster.errors import ClusterError
from bagwood_cluster.tasks import Batch, TaskCall
from tests.cluster import jobs
from tests.faults.processes import wait_for

pytestmark = pytest.mark.slow

PROJECT = Path(__file__).parents[2]
VERSION = importlib.metadata.version("bagwood")


class Processes:
    """A scheduler and workers with Dask's own defaults, as a user would start them."""

    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack

    def start(self, *arguments, path=()):
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", *arguments, *loopback],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (*path, PROJECT)))},
        )
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def start_scheduler(self, path=()):
        file = self.folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port=0", f"--scheduler-file={file}", path=path)
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = self.stack.enter_context(connect(self.address)).client

    def start_worker(self, path=()):
        before = set(self.client.nthreads())
        worker = self.start("worker", self.address, "--no-nanny", "--nthreads=1", path=path)
        (worker.address,) = wait_for(lambda: set(self.client.nthreads()) - before)
        return worker

    def with_package(self, name, version):
        info = self.folder / f"{name}-{version}" / f"{name}-{version}.dist-info"
        info.mkdir(parents=True, exist_ok=True)
        (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
        return [info.parent]


@pytest.fixture
def unstarted(tmp_path):
    with ExitStack() as stack:
        yield Processes(tmp_path, stack)


@pytest.fixture
def cluster(unstarted):
    unstarted.start_scheduler()
    return unstarted


def run_with_fault(runner, fault, batches=12):
    outcomes = []
    with runner.share({"offset": 1}) as shared:
        for outcome in runner.run(shared, jobs.squares(batches, 10, 0.02)):
            outcomes.append(outcome)
            if len(outcomes) == 2:
                fault()
    assert jobs.flatten(outcomes) == jobs.expected_squares(batches, 10)


def pretend_to_be(monkeypatch, package, version):
    monkeypatch.setattr("bagwood_cluster.versions.PACKAGE", package)
    monkeypatch.setattr("bagwood_cluster.versions.VERSION", version)


def pause(client, worker):
    def stop_taking_tasks(dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = 1e-9

    client.run(stop_taking_tasks, workers=[worker.address])


def test_the_shared_value_outlives_every_worker(cluster):
    first = cluster.start_worker()
    run_with_fault(DaskRunner(cluster.client), lambda: (first.kill(), cluster.start_worker()))


def test_killing_every_worker_again_and_again_does_not_fail_a_run():
    # With no failure allowed, each death ends in a KilledWorker for the runner to absorb.
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        connect("local", workers=1, threads=1, dashboard_port=0) as local,
    ):
        runner, done, killed = DaskRunner(local.client), [], set()
        batches = (Batch(TaskCall("visit", i, jobs.visit, (0.02,))) for i in range(100))
        with runner.share({}) as shared:
            for batch, (pid, _) in runner.run(shared, batches):
                done.append(batch.final.index)
                if len(killed) < 15 and pid not in killed:
                    os.kill(pid, signal.SIGKILL)
                    killed.add(pid)
    assert sorted(done) == list(range(100))
    assert len(killed) == 15


def test_a_late_worker_takes_a_share(cluster):
    cluster.start_worker()
    runner, visitors = DaskRunner(cluster.client), set()
    batches = (Batch(TaskCall("visit", i, jobs.visit, (0.02,))) for i in range(100))
    with runner.share({}) as shared:
        for batch, (pid, _) in runner.run(shared, batches):
            visitors.add(pid)
            if batch.final.index == 1:
                late = cluster.start_worker()
    assert late.pid in visitors


@pytest.mark.parametrize("fault", ["frozen", "paused"])
def test_others_take_over_from_a_stuck_worker(cluster, fault):
    stuck, _ = cluster.start_worker(), cluster.start_worker()
    faults = {
        "frozen": lambda: stuck.send_signal(signal.SIGSTOP),
        "paused": lambda: pause(cluster.client, stuck),
    }
    run_with_fault(DaskRunner(cluster.client, stall_timeout=8), faults[fault])


def test_a_silent_worker_with_someone_elses_data_is_spared_and_the_run_goes_on(cluster):
    silent, _ = cluster.start_worker(), cluster.start_worker()
    theirs = cluster.client.scatter(b"irreplaceable", workers=[silent.address])
    silent.send_signal(signal.SIGSTOP)
    notices = []
    runner = DaskRunner(cluster.client, stall_timeout=8, on_notice=notices.append)
    run_with_fault(runner, lambda: None, batches=4)
    assert notices == [f"The worker at {silent.address} is silent; others take over its work."]
    silent.send_signal(signal.SIGCONT)
    assert theirs.result(30) == b"irreplaceable"
    assert silent.address in cluster.client.nthreads()


@pytest.mark.parametrize(
    ("fault", "message"),
    [("frozen", "frozen or cut off"), ("paused", "lack of memory"), ("killed", "has left")],
)
def test_a_stall_of_all_workers_ends_in_a_message(cluster, fault, message):
    only = cluster.start_worker()
    faults = {
        "frozen": lambda: only.send_signal(signal.SIGSTOP),
        "paused": lambda: pause(cluster.client, only),
        "killed": only.kill,
    }
    with pytest.raises(ClusterError, match=f"No progress for 3 s.*{message}"):
        run_with_fault(DaskRunner(cluster.client, stall_timeout=3), faults[fault])


def test_a_slow_task_is_no_stall(cluster):
    cluster.start_worker()
    outcomes = jobs.run_all(DaskRunner(cluster.client, stall_timeout=3), jobs.squares(1, 1, 9.0))
    assert jobs.flatten(outcomes) == [1]


def test_no_workers_ends_in_a_message(cluster, monkeypatch):
    monkeypatch.setenv("BAGWOOD_PATIENCE", "4")
    notices = []
    runner = DaskRunner(cluster.client, on_notice=notices.append)
    with pytest.raises(ClusterError, match=f"no workers. Start some.*{cluster.address}"):
        runner.capacity()
    assert notices == ["Waiting for a worker, for up to 4 s."]
    with pytest.raises(ClusterError, match="no workers"):
        jobs.run_all(runner, jobs.squares(1, 1))


def test_a_task_that_cannot_fit_ends_in_a_message():
    def hoard(shared):
        held = b"x" * 400_000_000
        time.sleep(60)
        return len(held)

    with (
        connect("local", workers=1, memory_limit="300MB", dashboard_port=0) as local,
        pytest.raises(ClusterError, match="more memory"),
    ):
        jobs.run_all(DaskRunner(local.client), [Batch(TaskCall("hoard", 0, hoard))])


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_scheduler_ends_in_a_message(cluster, number):
    cluster.start_worker()
    runner = DaskRunner(cluster.client, stall_timeout=3)
    with pytest.raises(ClusterError, match=f"Lost the scheduler at {cluster.address}"):
        run_with_fault(runner, lambda: cluster.scheduler.send_signal(number))


def test_a_late_worker_of_another_version_is_refused(cluster):
    cluster.start_worker()
    other = cluster.with_package("bagwood", "99.0")
    with pytest.raises(ClusterError, match=f"has bagwood 99.0, and this machine has {VERSION}"):
        run_with_fault(DaskRunner(cluster.client), lambda: cluster.start_worker(other))


def test_a_worker_without_the_package_is_refused(unstarted, monkeypatch):
    path = unstarted.with_package("sapling", "1.0")
    pretend_to_be(monkeypatch, "sapling", "1.0")
    unstarted.start_scheduler(path)
    bare = unstarted.start_worker()
    with pytest.raises(ClusterError, match=f"{bare.address} does not have sapling"):
        jobs.run_all(DaskRunner(unstarted.client), jobs.squares(2, 2))


@pytest.mark.parametrize("package", ["bagwood", "sapling"])
def test_a_scheduler_with_another_version_or_none_is_refused(unstarted, monkeypatch, package):
    pretend_to_be(monkeypatch, package, "1.0")
    unstarted.start_scheduler(unstarted.with_package("bagwood", "99.0"))
    with pytest.raises(ClusterError, match=r"scheduler at .* (bagwood 99.0|not have sapling)"):
        DaskRunner(unstarted.client).capacity()
