"""deploy/ssh.yaml against two hosts with a real sshd."""

import re

import dask
import pytest
import yaml

from tests.faults.processes import wait_for
from tests.system.dask_hosts import (
    assert_certificate_required,
    assert_hardware_page_is_off,
    fetch,
    open_ports,
)
from tests.system.lab import PROJECT, kill, require

pytestmark = pytest.mark.system


def serve(lab, host, temporary, **options):
    options |= {
        "HostKey": lab.folder / "host_key",
        "AuthorizedKeysFile": lab.folder / "user_key.pub",
        "StrictModes": "no",
        "PasswordAuthentication": "no",
        "SetEnv": f'"TMPDIR={temporary}" "PYTHONPATH={PROJECT}"',
        "PidFile": "none",
    }
    arguments = [f"-o{name}={value}" for name, value in options.items()]
    server = host.start("/usr/sbin/sshd", "-De", "-f/dev/null", *arguments)
    host.wait_for_port(server, options.get("Port", 22))


@pytest.fixture
def hosts(lab):
    require("sshd", "ssh-keygen")
    for key in ("host_key", "user_key"):
        lab.driver.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    (lab.folder / "known").write_text("* " + (lab.folder / "host_key.pub").read_text())
    (lab.folder / "runs").mkdir()
    hosts = [lab.add_host("head"), lab.add_host("node")]
    for host in hosts:
        (temporary := lab.folder / f"{host.name} tmp").mkdir()
        host.hide(lab.folder / "runs")
        host.run("mkdir", "/run/sshd")
        serve(lab, host, temporary, ListenAddress=host.address)
    return hosts


def cluster_file(lab, **changes):
    settings = yaml.safe_load((PROJECT / "deploy/ssh.yaml").read_text())
    settings |= {"hosts": ["head", "node"], "key": "user_key", "known_hosts": "known"} | changes
    (lab.folder / "ssh.yaml").write_text(yaml.safe_dump(settings))
    return "ssh.yaml"


def assert_nothing_is_left(lab, hosts):
    for host in hosts:
        wait_for(lambda host=host: "python" not in host.command_lines())
        assert not open_ports(host, but=["22"])
    assert not list(lab.folder.glob("* tmp/bagwood-tls-*"))


def test_an_ssh_cluster_gives_the_same_votes_and_shows_no_secret(lab, hosts, training):
    secret = {"DASK_STORAGE__TOKEN": "a-users-secret"}
    options = ("--cluster", cluster_file(lab), "--keep-dashboard")
    driver = training.start(lab.driver, *options, out="runs/run", env=secret)
    driver.wait_for_text("stays up")

    for host in hosts:
        assert_certificate_required(lab.driver, host, but=["22"])
        assert "PRIVATE KEY" not in host.command_lines()
        environment = host.run("sh", "-c", r"cat /proc/[0-9]*/environ | tr '\0' '\n'")
        sent = re.findall(r"DASK_INTERNAL_INHERIT_CONFIG=(\S+)", environment)
        assert sent
        assert not any("a-users-secret" in str(dask.config.deserialize(each)) for each in sent)
    keys = {key.name: key.stat().st_mode & 0o777 for key in lab.folder.glob("node tmp/*/*.key")}
    assert keys == {"worker.key": 0o600}
    assert not open_ports(lab.driver)
    assert "ssh -N -L 8787:127.0.0.1:8787 head" in driver.text
    assert "finished" in fetch(lab.driver, "http://127.0.0.1:8787/bagwood.json")
    assert_hardware_page_is_off(lab.driver, "http://127.0.0.1:8787")

    driver.interrupt()
    training.check(driver, lab.folder / "runs/run")
    assert_nothing_is_left(lab, hosts)


def test_a_killed_driver_leaves_nothing_on_the_hosts(lab, hosts, training):
    driver = training.start(lab.driver, "--cluster", cluster_file(lab, workers=1))
    driver.wait_for_text("Dashboard")
    assert all("--spec" in host.command_lines() for host in hosts)
    kill(driver)
    assert_nothing_is_left(lab, hosts)


def behind_a_gateway(lab, hosts):
    """The driver then reaches the hosts only by jumping. Returns its environment."""
    gateway = lab.add_host("gateway")
    gateway.run("mkdir", "/run/sshd")
    serve(lab, gateway, lab.folder, ListenAddress=gateway.address)
    for host in hosts:
        lab.driver.ip(f"route add unreachable {host.address}")
    (lab.folder / ".ssh").mkdir()
    (lab.folder / ".ssh/config").write_text(
        f"IdentityFile {lab.folder}/user_key\nUserKnownHostsFile {lab.folder}/known\n"
        "Host head node\nProxyJump gateway\n"
    )
    return {"HOME": str(lab.folder)}


def test_hosts_behind_a_jump_host_give_the_same_votes(lab, hosts, training):
    env = behind_a_gateway(lab, hosts)
    options = "--cluster", cluster_file(lab, workers=1)
    driver = training.start(lab.driver, *options, out="runs/run", env=env)
    training.check(driver, lab.folder / "runs/run")
    assert_nothing_is_left(lab, hosts)


def test_a_network_that_cannot_work_is_named(lab, hosts, training):
    head, node = hosts
    node.ip(f"route add unreachable {head.address}")
    complaint = training.start(lab.driver, "--cluster", cluster_file(lab, workers=1)).failure()
    assert (
        f"node did not start: that host cannot reach the scheduler at tls://{head.address}"
        in complaint
    )

    for host in hosts:
        serve(lab, host, lab.folder, Port=2222, AllowTcpForwarding="no")
    env = behind_a_gateway(lab, hosts)
    driver = training.start(lab.driver, "--cluster", cluster_file(lab, port=2222), env=env)
    assert "head refuses a tunnel" in driver.failure()


def test_each_mistake_is_one_line(lab, hosts, training):
    (lab.folder / "empty").touch()
    (lab.folder / "broken").write_text("#!/bin/sh\necho 'GLIBC_2.38 not found' >&2; exit 1")
    (lab.folder / "broken").chmod(0o755)
    for changes, message in [
        ({"known_hosts": "empty"}, "Host key is not trusted"),
        ({"key": "host_key"}, "Permission denied"),
        ({"python": "/no such/python"}, "Set `python`"),
        ({"python": "/bin/false"}, "does not have bagwood"),
        ({"python": str(lab.folder / "broken")}, "It says: GLIBC_2.38 not found"),
        ({"interface": "ib9"}, "did not start: 'ib9' is not a valid network interface"),
    ]:
        driver = training.start(lab.driver, "--cluster", cluster_file(lab, **changes))
        assert message in driver.failure()
    assert_nothing_is_left(lab, hosts)
