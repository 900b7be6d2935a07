import pytest
from distributed import Client, LocalCluster

from tests.support import bagwood_json

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("method", "least"), [("bagging", 0.893), ("forest", 0.937)])
def test_a_thousand_tasks_reach_the_published_accuracy(method, least, data_folder, tmp_path):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **loopback) as cluster, Client(cluster) as client:
        options = "--method", method, "--trees", 1000, "--cluster", cluster.scheduler_address
        result = bagwood_json("train", "usps", *options, cwd=tmp_path)
        counts = client.run_on_scheduler(
            lambda dask_scheduler: dict(dask_scheduler.task_prefixes["grow-tree"].state_counts)
        )
    assert result["test_accuracy"] >= least and counts["memory"] == 1000
    assert bagwood_json("vote", result["run"], cwd=tmp_path)["confusion"] == result["confusion"]
