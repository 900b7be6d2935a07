"""A scheduler and three workers on separate hosts, with TLS and no shared folder."""

import pytest

from tests.system.dask_hosts import assert_certificate_required
from tests.system.lab import kill

pytestmark = pytest.mark.system

ADDRESS = "tls://scheduler:8786"


def start_dask(host, role, *arguments):
    host.hide(host.lab.folder / "runs")
    return host.start(
        *("dask", role, *arguments, "--protocol", "tls", "--dashboard-address", "127.0.0.1:8787"),
        *("--tls-ca-file", "tls/ca.pem", "--tls-cert", f"tls/{role}.pem"),
        *("--tls-key", f"tls/{role}.key", "--no-dashboard"),
    )


@pytest.fixture
def scheduler(lab):
    (lab.folder / "runs").mkdir()
    lab.driver.run("python", "-m", "bagwood", "certs", "tls")
    host = lab.add_host("scheduler")
    host.wait_for_port(start_dask(host, "scheduler"), 8786)
    return host


def test_a_killed_worker_and_a_cut_link_change_no_vote(lab, scheduler, training):
    hosts = [lab.add_host(f"worker{number}") for number in range(3)]
    workers = [start_dask(host, "worker", ADDRESS, "--nthreads", "1") for host in hosts]
    for worker in workers:
        worker.wait_for_text("Registered to")
    for host in (scheduler, *hosts):
        assert_certificate_required(lab.driver, host)

    options = ("--cluster", ADDRESS, "--tls", "tls")
    patience = {"BAGWOOD_PATIENCE": "40"}
    driver = training.start_until_midway(lab.driver, *options, out="runs/run", env=patience)
    kill(workers[0])
    lab.cut_off(hosts[1])

    training.check(driver, lab.folder / "runs/run")
    assert "ssh -N -L 8787:127.0.0.1:8787 scheduler" in driver.text
    assert f"{hosts[1].address}:" in driver.text, "the cut link was never noticed"
    assert hosts[2].run("find", "runs", "-type", "f") == ""


def test_a_client_without_the_clusters_certificate_is_refused(lab, scheduler, training):
    lab.driver.run("python", "-m", "bagwood", "certs", "other")
    for options in (["tcp://scheduler:8786"], [ADDRESS], [ADDRESS, "--tls", "other"]):
        refusal = training.start(lab.driver, "--cluster", *options).failure()
        assert "Cannot reach a scheduler" in refusal
        assert "certificates" in refusal
    assert not (lab.folder / "run").exists()


def test_a_cut_link_to_the_scheduler_ends_in_a_message(lab, scheduler, training):
    start_dask(lab.add_host("worker"), "worker", ADDRESS).wait_for_text("Registered to")
    options = ("--cluster", ADDRESS, "--tls", "tls")
    patience = {"BAGWOOD_PATIENCE": "15"}
    driver = training.start_until_midway(lab.driver, *options, out="runs/run", env=patience)
    lab.cut_off(scheduler)
    assert "Lost the scheduler" in driver.failure()
