"""A run leaves the user's scheduler and process as they were, however it ends."""

import copy
import gc
import logging
import os
import platform
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import dask
import numpy as np
import pytest
from distributed import Client, default_client

from bagwood_cluster.connect import connect
from bagwood_cluster.dask.runner import DaskRunner
from bagwood_cluster.process_settings import TRIM_BYTES
from bagwood_cluster.tasks import Batch, TaskCall
from tests.cluster import jobs
from tests.cluster.shared import extensions_of, users_cluster
from tests.faults.processes import wait_for

DRIVER = """
import sys
from pathlib import Path
from distributed import Client
from bagwood_cluster.dask.runner import DaskRunner
from bagwood_cluster.tasks import Batch, TaskCall
from tests.cluster import jobs

touches = [Batch(TaskCall("touch", i, jobs.touch, (Path(sys.argv[2]), 0.1))) for i in range(9999)]
jobs.run_all(DaskRunner(Client(sys.argv[1])), touches)
"""


@pytest.fixture(scope="module")
def cluster():
    with users_cluster(n_workers=1, processes=False, protocol="tcp") as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        yield client


def process_settings():
    loggers = [each for each in logging.root.manager.loggerDict.values() if hasattr(each, "level")]
    return {
        "environment": {k: v for k, v in os.environ.items() if k != "PYTEST_CURRENT_TEST"},
        "configuration": copy.deepcopy(dask.config.config),
        "levels": {logger.name: logger.level for logger in loggers if logger.level},
        "handlers": {(each, each.level) for logger in loggers for each in logger.handlers},
        "client": default_client(),
        "garbage": gc.get_threshold(),
    }


def interrupted(batches):
    yield from batches
    raise KeyboardInterrupt


@pytest.mark.parametrize("ending", [None, KeyError, KeyboardInterrupt])
def test_a_scheduler_after_a_run(cluster, client, ending):
    before, runner = extensions_of(cluster.scheduler), DaskRunner(client)
    batches = {
        None: jobs.squares(4, 2),
        KeyError: [Batch(TaskCall("refuse", 0, jobs.refuse, ("no",)))],
        KeyboardInterrupt: interrupted(jobs.squares(4, 2)),
    }
    runner.capacity()
    with pytest.raises(ending) if ending else ExitStack():
        jobs.run_all(runner, batches[ending])
    assert extensions_of(cluster.scheduler) == before
    wait_for(lambda: not cluster.scheduler.tasks)


def test_a_run_goes_on_when_one_that_began_before_it_ends(cluster, client):
    before, first, second = extensions_of(cluster.scheduler), DaskRunner(client), DaskRunner(client)
    with ExitStack() as earlier:
        list(first.run(earlier.enter_context(first.share({"offset": 1})), jobs.squares(1, 1)))
        with second.share({"offset": 1}) as shared:
            earlier.close()
            outcomes = list(second.run(shared, jobs.squares(2, 2)))
    assert jobs.flatten(outcomes) == jobs.expected_squares(2, 2)
    assert extensions_of(cluster.scheduler) == before


def test_a_scheduler_after_its_driver_is_killed(cluster, tmp_path):
    before = extensions_of(cluster.scheduler)
    command = [sys.executable, "-c", DRIVER, cluster.scheduler_address, tmp_path / "started"]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2]) as driver:
        try:
            wait_for(lambda: (tmp_path / "started").exists() or driver.poll())
            assert extensions_of(cluster.scheduler) != before
        finally:
            driver.kill()
    wait_for(lambda: extensions_of(cluster.scheduler) == before and not cluster.scheduler.tasks, 30)


def page_faults(*_):
    """Those of making an array of 2 MB a hundred times."""
    import resource

    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    for _ in range(100):
        np.ones(2**18)
    return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Dask tunes only glibc's allocator")
def test_a_workers_allocator_after_a_task_that_reused_its_memory(monkeypatch):
    monkeypatch.delenv("MALLOC_MMAP_THRESHOLD_", raising=False)
    monkeypatch.delenv("MALLOC_TRIM_THRESHOLD_", raising=False)
    with users_cluster(n_workers=1) as cluster, Client(cluster) as client:
        before = client.submit(page_faults, 0).result()
        ((_, ours),) = jobs.run_all(DaskRunner(client), [Batch(TaskCall("ones", 0, page_faults))])
        assert 10 * ours < min(before, client.submit(page_faults, 1).result())


@pytest.mark.parametrize(("left", "used"), [("65536", str(TRIM_BYTES)), ("1000000", "1000000")])
def test_any_threshold_but_dasks_default_overrides_that_of_local_workers(left, used, monkeypatch):
    monkeypatch.setenv(name := "MALLOC_TRIM_THRESHOLD_", left)
    with connect("local", workers=1, threads=1, dashboard_port=0) as connection:
        assert list(connection.client.run(os.getenv, name).values()) == [used]
    assert os.environ[name] == left


def test_this_process_after_two_local_clusters_that_overlap(client, monkeypatch):
    for name in (
        "OMP_NUM_THREADS",
        "MALLOC_TRIM_THRESHOLD_",
        "PYTHONHASHSEED",
        "__DASK_PARENT_PID",
    ):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("MKL_NUM_THREADS", "3")
    options = {"workers": 1, "threads": 1, "dashboard_port": 0}
    before = process_settings()
    with pytest.raises(KeyboardInterrupt), ExitStack() as earlier:
        earlier.enter_context(connect("local", **options))
        with connect("local", **options) as later:
            earlier.close()
            assert list(later.client.run(os.getenv, "OMP_NUM_THREADS").values()) == ["1"]
            assert gc.get_threshold()[1] > before["garbage"][1]
            raise KeyboardInterrupt
    after = process_settings()
    # The servers of earlier tests take their handlers away whenever they are garbage collected.
    assert after.pop("handlers") <= before.pop("handlers")
    assert after == before
