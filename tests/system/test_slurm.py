"""deploy/slurm.yaml against a real SLURM of one node."""

import os

import pytest
import yaml

from tests.faults.processes import wait_for
from tests.system.dask_hosts import assert_certificate_required, assert_hardware_page_is_off
from tests.system.lab import PROJECT, require

pytestmark = pytest.mark.system

SLURM_PORTS = ["6817", "6818"]
CONFIG = """
ClusterName=lab
SlurmctldHost=driver
SlurmUser=root
StateSaveLocation=/run/slurm
SlurmdSpoolDir=/run/slurm
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
NodeName=driver CPUs=2 RealMemory=8000
PartitionName=compute Nodes=driver Default=YES State=UP
"""
OUTLIVE_A_JOB = """
from bagwood_cluster.connect import connect
from bagwood_cluster.dask.runner import DaskRunner
from bagwood_cluster.tasks import Batch, TaskCall
import itertools, os, time

def job_number(shared):
    time.sleep(0.2)
    return os.environ["SLURM_JOB_ID"]

with connect("slurm.yaml") as slurm:
    runner, seen = DaskRunner(slurm.client, stall_timeout=120), set()
    with runner.share(None) as shared:
        batches = (Batch(TaskCall("ask", i, job_number)) for i in itertools.count())
        for _, job in runner.run(shared, batches):
            seen.add(job)
            if len(seen) == 2:
                break
    print(min(seen))
"""


@pytest.fixture
def node(lab):
    require("munged", "slurmctld", "slurmd", "sbatch")
    node = lab.driver
    (lab.folder / "slurm.conf").write_text(CONFIG)
    (lab.folder / "munge.key").write_bytes(os.urandom(128))
    (lab.folder / "munge.key").chmod(0o600)
    node.env["SLURM_CONF"] = str(lab.folder / "slurm.conf")
    node.run("mkdir", "/run/munge", "/run/slurm")
    files = ("--key-file=munge.key", "--seed-file=/run/munge/seed")
    munge = node.start("munged", "--foreground", "--force", *files)
    munge.wait_for(lambda: node.run("sh", "-c", "munge -n 2>/dev/null; true"))
    node.start("slurmctld", "-D")
    node.start("slurmd", "-D").wait_for(lambda: "idle\n" in node.run("sh", "-c", "sinfo -ho %t; :"))
    return node


def cluster_file(lab, **changes):
    settings = yaml.safe_load((PROJECT / "deploy/slurm.yaml").read_text())
    small = {"workers": 2, "threads": 1, "memory_limit": "2GB", "interface": "eth0"}
    settings |= small | {"shared_folder": "shared folder"} | changes
    (lab.folder / "slurm.yaml").write_text(yaml.safe_dump(settings))
    return "slurm.yaml"


def test_slurm_scales_up_gives_the_same_votes_and_cancels_its_jobs(lab, node, training):
    driver = training.start(node, "--cluster", cluster_file(lab), "--keep-dashboard")
    driver.wait_for_text("stays up")
    assert len(list(lab.folder.glob("shared folder/bagwood-*.log"))) == 2
    assert_certificate_required(node, node, but=SLURM_PORTS)
    assert_hardware_page_is_off(node, "http://127.0.0.1:8787")
    assert "PRIVATE KEY" not in node.command_lines()
    assert "ssh -N -L 8787:127.0.0.1:8787 driver" in driver.text

    driver.interrupt()
    training.check(driver, lab.folder / "run")
    wait_for(lambda: node.run("squeue", "--noheader") == "")
    assert not list(lab.folder.glob("shared folder/*/*.key"))


def test_a_worker_retires_before_its_walltime_and_is_replaced(lab, node):
    cluster_file(lab, workers=1, walltime="1:00")
    first = node.run("python", "-c", OUTLIVE_A_JOB).strip()
    log = (lab.folder / f"shared folder/bagwood-{first}.log").read_text()
    assert "worker-lifetime-reached" in log
    assert "TIME LIMIT" not in log


def test_a_job_that_slurm_refuses_is_one_line(lab, node, training):
    driver = training.start(node, "--cluster", cluster_file(lab, partition="gpu"))
    assert "invalid partition" in driver.failure()


def test_jobs_that_never_join_end_the_run_with_their_log(lab, node, training):
    broken = cluster_file(lab, prologue=["echo no such module", "exit 1"])
    complaint = training.start(node, "--cluster", broken).failure()
    assert "3 jobs in a row" in complaint and "no such module" in complaint
    assert str(max(lab.folder.glob("shared folder/*.log"))) in complaint


def test_a_job_that_hangs_is_reported_and_replaced(lab, node, training):
    hang_once = cluster_file(lab, workers=1, prologue=["mkdir once && sleep 900"], start_seconds=20)
    driver = training.start(node, "--cluster", hang_once)
    wait_for(lambda: "has run for 20 s" in driver.text, 120)
    assert str(min(lab.folder.glob("shared folder/*.log"))) in driver.text
    training.check(driver, lab.folder / "run")
    wait_for(lambda: node.run("squeue", "--noheader") == "")
