import logging
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import psutil
import pytest

from bagwood_cluster import machine
from bagwood_cluster.connect import KINDS, connect
from bagwood_cluster.dask.runner import read_stall_timeout
from bagwood_cluster.errors import ClusterError
from tests.cluster.shared import users_cluster
from tests.faults.processes import wait_for

DRIVER = """
import sys
from pathlib import Path
from bagwood_cluster.connect import connect
from bagwood_cluster.dask.runner import DaskRunner
from bagwood_cluster.tasks import Batch, TaskCall
from tests.cluster import jobs

try:
    with connect("local", workers=1, dashboard_port=int(sys.argv[2]), preload=["wave"]) as local:
        while not all(local.client.run(lambda: "wave" in sys.modules).values()):
            pass
        print(local.dashboard_url, flush=True)
        task = TaskCall("touch", 0, jobs.touch, (Path(sys.argv[1]), 600))
        jobs.run_all(DaskRunner(local.client), [Batch(task)])
except KeyboardInterrupt:
    sys.exit(130)
"""


def start_driver(mark, port):
    return subprocess.Popen(
        [sys.executable, "-c", DRIVER, mark, port],
        cwd=Path(__file__).parents[2],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def refusal(spec, **options):
    with pytest.raises(ClusterError) as caught, connect(str(spec), **options):
        pass
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_every_socket_of_a_local_cluster_is_on_loopback(local):
    with urlopen(local.dashboard_url) as answer:
        assert b"Dask" in answer.read()
    processes = [psutil.Process(), *psutil.Process().children()]
    sockets = [each for process in processes for each in process.net_connections("inet")]
    assert sum(each.status == "LISTEN" for each in sockets) >= 6
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}


def test_dask_and_its_web_server_log_nothing(local):
    for name in ("distributed.nanny", "tornado.application", "tornado.access", "asyncio"):
        assert not logging.getLogger(name).isEnabledFor(logging.CRITICAL)


@pytest.mark.parametrize("ending", ["ctrl-c", "kill"])
def test_a_driver_with_a_busy_port_ends_quietly_and_leaves_no_process(tmp_path, ending):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = str(busy.getsockname()[1])
        driver = start_driver(tmp_path / "started", port)
        wait_for(lambda: (tmp_path / "started").exists() or driver.poll())
    children = psutil.Process(driver.pid).children(recursive=True)
    if ending == "kill":
        driver.kill()
    else:
        os.killpg(driver.pid, signal.SIGINT)
    # The children hold the pipes too, so this returns only when all have ended.
    url, errors = driver.communicate(timeout=30)
    assert children
    assert re.fullmatch(rf"http://127.0.0.1:(?!{port}/)\d+/status\n", url)
    if ending == "ctrl-c":
        assert (driver.returncode, errors) == (130, "")


def test_ctrl_c_while_the_workers_start_is_quiet(tmp_path):
    driver = start_driver(tmp_path / "started", "0")
    # The first child is multiprocessing's resource tracker.
    wait_for(lambda: len(psutil.Process(driver.pid).children()) > 1)
    os.killpg(driver.pid, signal.SIGINT)
    assert driver.communicate(timeout=30)[1] == ""
    assert driver.returncode == 130


def test_a_script_with_no_main_guard_is_told_so(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from bagwood_cluster.connect import connect\n"
        "with connect('local', workers=1, dashboard_port=0):\n"
        "    print('ran')\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (1, "")
    assert 'if __name__ == "__main__"' in done.stderr.partition("ClusterError")[2]


def test_an_address_needs_no_scheme():
    with (
        users_cluster(n_workers=1, processes=False, protocol="tcp") as cluster,
        connect(cluster.scheduler_address.removeprefix("tcp://")) as second,
    ):
        assert list(second.client.nthreads()) == list(cluster.scheduler.workers)
        assert second.dashboard_url == cluster.dashboard_link


@pytest.mark.parametrize("listens", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_an_unreachable_scheduler_is_one_line(listens):
    with socket.socket() as mute:
        mute.bind(("127.0.0.1", 0))
        if listens:
            mute.listen()
        address = f"tcp://127.0.0.1:{mute.getsockname()[1]}"
        assert refusal(address).startswith(f"Cannot reach a scheduler at {address}")


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("locale", {}, "is not a cluster"),
        ("missing.yaml", {}, "Cannot read the cluster file"),
        ("http://127.0.0.1:9", {}, "Cannot reach"),
        ("tcp://127.0.0.1", {}, "Cannot reach"),
        ("tls://127.0.0.1:9", {}, "--tls FOLDER"),
        ("tls://127.0.0.1:9", {"tls": "missing"}, "bagwood certs"),
        ("tcp://127.0.0.1:9", {"tls": "missing"}, "is not encrypted"),
        ("local", {"workers": 0}, "at least 1"),
        ("local", {"memory_limit": "lots"}, "such as 4GB"),
        ("local", {"memory_limit": "4"}, "such as 4GB"),
        ("local", {"dashboard_port": 70_000}, "65535"),
    ],
)
def test_bad_arguments_are_one_line(spec, options, message):
    assert message in refusal(spec, **options)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must hold `name: value` lines"),
        ("workers: 2", "needs a line `kind:`"),
        ("kind: pbs", "local, address, ssh, slurm, kubernetes"),
        ("kind: local\n  workers: [", "not valid YAML at line 2"),
        ("Kind: Local\nwrokers: 2", "Did you mean workers?"),
        ("kind: local\nworkers: two", "`workers` must be a whole number"),
        ("kind: local\nworkers: yes", "`workers` must be a whole number"),
        ("\ufeffkind: local\r\nmemory-limit: 0\r\n", "`memory_limit` must be"),
        ("kind: address", "needs the setting `address`"),
    ],
)
def test_a_bad_cluster_file_is_one_line(tmp_path, text, message):
    (tmp_path / "cluster.yaml").write_text(text)
    assert message in refusal(tmp_path / "cluster.yaml")


@pytest.mark.parametrize("kind", [kind for kind, module in KINDS.items() if module])
def test_a_missing_extra_is_named(tmp_path, monkeypatch, kind):
    monkeypatch.setitem(sys.modules, KINDS[kind], None)
    (tmp_path / "cluster.yaml").write_text(f"kind: {kind}")
    assert f"pip install '.[{kind}]'" in refusal(tmp_path / "cluster.yaml")


@pytest.mark.parametrize("text", ["soon", "0", "nan"])
def test_a_bad_stall_timeout_is_refused(monkeypatch, text):
    monkeypatch.setenv("BAGWOOD_PATIENCE", text)
    with pytest.raises(ClusterError, match="BAGWOOD_PATIENCE"):
        read_stall_timeout()


def test_large_machines_get_few_processes_with_many_threads():
    layouts = [machine.layout(cores, None, None) for cores in (1, 2, 8, 11, 64)]
    assert layouts == [(1, 1), (2, 1), (2, 4), (2, 6), (8, 8)]
    assert machine.layout(8, 4, None) == machine.layout(8, None, 2) == (4, 2)


@pytest.mark.parametrize(
    ("line", "file"), [("0::/a/b", "a/memory.max"), ("4:memory:/a", "memory/memory.limit_in_bytes")]
)
def test_a_control_groups_memory_limit_counts(tmp_path, line, file):
    (tmp_path / "groups").write_text(f"3:cpu:/\n{line}\n")
    assert machine.memory_limit(tmp_path, tmp_path / "groups") == psutil.virtual_memory().total
    (tmp_path / file).parent.mkdir()
    (tmp_path / file).write_text("123456\n")
    assert machine.memory_limit(tmp_path, tmp_path / "groups") == 123456


@pytest.mark.parametrize(("quota", "limited"), [("50000 100000", True), ("max 100000", False)])
def test_a_control_groups_cpu_quota_counts(tmp_path, quota, limited):
    (tmp_path / "groups").write_text("0::/\n")
    unlimited = machine.usable_cores(tmp_path, tmp_path / "groups")
    (tmp_path / "cpu.max").write_text(quota)
    assert machine.usable_cores(tmp_path, tmp_path / "groups") == (1 if limited else unlimited)


def test_threads_and_connect_import_no_dask():
    code = (
        "import sys\nfrom bagwood_cluster import connect, threads\nsys.exit('dask' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
