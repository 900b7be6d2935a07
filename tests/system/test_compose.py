"""The commands of deploy/Dockerfile and deploy/compose.yaml, run as plain processes."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from packaging.utils import canonicalize_name

from tests.deploy.image import DEPLOY, PROJECT, instructions, pins
from tests.system.dask_hosts import assert_certificate_required, assert_hardware_page_is_off, fetch
from tests.system.lab import require

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """The programs of a new environment, in which the Dockerfile's steps were taken."""
    root, work = tmp_path_factory.mktemp("image"), tmp_path_factory.mktemp("build")
    subprocess.run([sys.executable, "-m", "venv", root], check=True)
    for *sources, target in instructions("COPY"):
        for source in (PROJECT / source for source in sources):
            (shutil.copytree if source.is_dir() else shutil.copy)(source, work / target)
    path = f"{root / 'bin'}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHONPATH": "", "PIP_NO_COMPILE": "0"}
    for (command,) in instructions("RUN"):
        subprocess.run(command, shell=True, check=True, cwd=work, env=environment)
    yield root / "bin"
    shutil.rmtree(root)


def start_container(host, project, service, image):
    """As the service's user, who may read this machine's Python wherever it is, but not write."""
    home = host.lab.folder / "home"
    home.mkdir(exist_ok=True)
    home.chmod(0o777)
    host.hide(host.lab.folder / "runs")
    for secret in service["secrets"]:
        source = project["secrets"][secret["source"]]["file"]
        host.run("install", "-D", "-m600", f"-o{service['user']}", source, secret["target"])
    variables = [
        f"{value[0]}={value[1]}".replace("/tmp", str(home)) for value in instructions("ENV")
    ]
    given = service.get("environment", {}).items()
    variables += [f"{name}={value}" for name, value in given if value is not None]
    return host.start(
        *("setpriv", f"--reuid={service['user']}", "--regid=0", "--clear-groups"),
        *("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"),
        *("env", "-i", f"--chdir={home}", f"PATH={image}", *variables, *service["command"]),
    )


def test_every_package_in_the_image_is_pinned(image):
    listing = subprocess.check_output([image / "pip", "list", "--format=json"], env={})
    installed = {canonicalize_name(each["name"]): each["version"] for each in json.loads(listing)}
    for name in ("bagwood", "pip", "setuptools"):
        installed.pop(name, None)
    assert installed.items() <= pins().items()


def test_the_composed_cluster_gives_the_same_votes(lab, image, training):
    require("docker-compose", "setpriv")
    (lab.folder / "runs").mkdir()
    lab.driver.run(image / "bagwood", "certs", "tls")
    config = ("docker-compose", "-f", DEPLOY / "compose.yaml", "config", "--format", "json")
    project = json.loads(lab.driver.run(*config, env={"BAGWOOD_TLS": str(lab.folder / "tls")}))
    services = project["services"]
    published = [port for service in services.values() for port in service.get("ports", ())]
    assert {port["host_ip"] for port in published} == {"127.0.0.1"}

    hosts = {name: lab.add_host(name) for name in ("scheduler", "worker")}
    programs = {
        name: start_container(hosts[name], project, services[name], image) for name in hosts
    }
    programs["worker"].wait_for_text("Registered to")
    assert_certificate_required(lab.driver, hosts["scheduler"], but=["8787"])
    assert_certificate_required(lab.driver, hosts["worker"])

    options = ("--cluster", "tls://scheduler:8786", "--tls", "tls")
    driver = training.start(lab.driver, *options, "--keep-dashboard", out="runs/run")
    driver.wait_for_text("stays up")
    driver.wait_for(lambda: "finished" in fetch(lab.driver, "http://scheduler:8787/bagwood.json"))
    assert_hardware_page_is_off(lab.driver, "http://scheduler:8787")
    driver.interrupt()
    training.check(driver, lab.folder / "runs/run")
