"""Values that the cluster derives from chunks, when a worker that held some of them is lost."""

import time

import dask
import pytest
from distributed import Client

from bagwood_cluster.dask.runner import DaskRunner
from bagwood_cluster.tasks import Batch, TaskCall
from tests.cluster.shared import TaskLog, in_time, users_cluster
from tests.faults.processes import wait_for


def scaled(factor, chunk):
    time.sleep(0.3)  # So that a reader comes before a lost piece is back.
    return factor * chunk


def joined(factor, parts):
    return parts


def read(shared):
    time.sleep(0.05)
    return list(shared["table"])


@pytest.mark.parametrize("final", [TaskCall("join", 0, joined), None], ids=["joined", "in pieces"])
def test_a_derived_value_outlives_a_worker_and_goes_with_the_run(final):
    options = {"n_workers": 2, "threads_per_worker": 4, "processes": False, "protocol": "tcp"}
    with users_cluster(**options) as cluster, Client(cluster) as client:
        scheduler, runner = cluster.scheduler, DaskRunner(client)
        chunks = client.persist([dask.delayed(abs)(-number) for number in range(6)])
        parts = [TaskCall("scale", i, scaled, chunk=chunk) for i, chunk in enumerate(chunks)]
        readers = [Batch(TaskCall("read", i, read)) for i in range(16)]
        task_log = TaskLog(scheduler)

        with runner.share({"table": runner.derive(10, parts, final)}) as shared:
            outcomes = in_time(list, runner.run(shared, readers))
            assert task_log.count("scale") == 6
            victim = max(cluster.workers.values(), key=lambda worker: len(worker.data))
            cluster.sync(scheduler.remove_worker, victim.address, stimulus_id="test")
            outcomes += in_time(list, runner.run(shared, readers))

        assert [table for _, table in outcomes] == [[0, 10, 20, 30, 40, 50]] * 32
        wait_for(lambda: len(scheduler.tasks) == len(chunks), 30)
