"""A runner's work is demand, to which an adaptive cluster answers."""

import time

from distributed import Client

from bagwood_cluster.connection import Connection
from tests.cluster import jobs
from tests.cluster.shared import users_cluster
from tests.faults.processes import wait_for


def test_it_grows_from_nothing_for_many_short_tasks_and_shrinks_after_them():
    with (
        users_cluster(n_workers=0, processes=False, protocol="tcp") as cluster,
        Client(cluster) as client,
    ):
        cluster.adapt(minimum=0, maximum=2, interval="100ms")
        with Connection(client, None, stall_timeout=30).runner() as runner:
            assert runner.capacity().threads == 1
            # The driver has work of its own, such as claiming a store, and the worker stays.
            (first,) = cluster.scheduler.workers
            time.sleep(1.5)
            assert list(cluster.scheduler.workers) == [first]
            # A few batches are a fraction of a second, which is no reason for a second worker.
            with runner.share({"offset": 1}) as shared:
                outcomes = runner.run(shared, jobs.squares(300, 2, 0.05))
                assert any(len(cluster.scheduler.workers) == 2 for _ in outcomes)
                outcomes.close()
        wait_for(lambda: not cluster.scheduler.workers, 60)
