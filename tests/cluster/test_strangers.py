"""What another user of the machine can do to a local cluster that has the default settings."""

import asyncio
import json
import os
import ssl
import subprocess
import sys
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import dask
import pytest
from distributed import rpc
from tornado.web import RequestHandler

from bagwood_cluster.connect import connect
from bagwood_cluster.tls import certificates
from bagwood_cluster.tuning import tuning_environment
from tests.faults.processes import free_port, wait_for


@pytest.fixture(scope="module")
def local():
    """For a user whose own configuration turns Dask's HTTP API on."""
    routes = dask.config.get("distributed.scheduler.http.routes")
    with (
        dask.config.set(
            {"distributed.scheduler.http.routes": [*routes, "distributed.http.scheduler.api"]}
        ),
        connect("local", workers=1, threads=1, dashboard_port=0) as connection,
    ):
        yield connection


def kind_of_server(address, context=None, timeout=0.3):
    async def ask():
        arguments = {"ssl_context": context}
        async with rpc(address, connection_args=arguments, timeout=timeout) as server:
            return (await server.identity())["type"]

    return asyncio.run(ask())


def status(url, body=None):
    try:
        with urlopen(Request(url, body)) as answer:
            return answer.status
    except HTTPError as error:
        return error.code


def test_every_port_that_runs_code_wants_this_runs_certificate(local):
    ((address, worker),) = local.client.scheduler_info()["workers"].items()
    ports = {"Scheduler": local.client.scheduler.address, "Worker": address}
    ports["Nanny"] = worker["nanny"]
    member = local.client.security.get_connection_args("client")["ssl_context"]
    anonymous, foreign = (ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) for _ in range(2))
    with certificates(None) as folder:
        foreign.load_cert_chain(folder / "client.pem", folder / "client.key")
    for context in (anonymous, foreign):  # So that it is the server that refuses.
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE

    for kind, address in ports.items():
        with pytest.raises(OSError):
            kind_of_server(address.replace("tls://", "tcp://"))
        for context in (anonymous, foreign):
            with pytest.raises(OSError):
                kind_of_server(address, context)
        assert kind_of_server(address, member, timeout=30).endswith(kind)


def test_the_dashboard_serves_only_what_reads(local):
    root = local.dashboard_url.removesuffix("/status")
    for path in ("status", "workers", "info/main/workers.html", "json/counts.json", "health"):
        assert status(f"{root}/{path}") == 200

    ((address, worker),) = local.client.scheduler_info()["workers"].items()
    port = worker["services"]["dashboard"]
    retire = json.dumps({"workers": [address]}).encode()
    assert status(f"{root}/api/v1/retire_workers", retire) in (403, 404)
    assert status(f"{root}/proxy/{port}/127.0.0.1/health") == 404
    assert status(f"{root}/eventstream") == 404
    for path in ("hardware", "hardware/", "hardware/ws", "hardware/autoload.js"):
        assert status(f"{root}/{path}") == 403
    assert list(local.client.nthreads()) == [address]

    with urlopen(f"http://127.0.0.1:{port}/sitemap.json") as answer:
        assert json.load(answer) == {"paths": ["/sitemap.json"]}


def test_no_route_takes_anything_but_get():
    from bagwood_cluster.dashboard.routes import routes

    for _, handler, _ in routes:
        for method in ("post", "put", "patch", "delete"):
            assert getattr(handler, method, None) in (None, getattr(RequestHandler, method))


@pytest.mark.slow
def test_a_scheduler_that_is_set_up_by_its_environment_has_the_same_routes(tmp_path):
    """As on Kubernetes."""
    port, file = free_port(), tmp_path / "scheduler.json"
    command = [sys.executable, "-m", "dask", "scheduler", "--host=127.0.0.1", "--port=0"]
    command += [f"--dashboard-address=127.0.0.1:{port}", f"--scheduler-file={file}"]
    with subprocess.Popen(command, env=os.environ | tuning_environment("scheduler")) as scheduler:
        try:
            wait_for(lambda: file.exists() or scheduler.poll())
            paths = "status", "hardware", "eventstream"
            assert [status(f"http://127.0.0.1:{port}/{path}") for path in paths] == [200, 403, 404]
        finally:
            scheduler.kill()
