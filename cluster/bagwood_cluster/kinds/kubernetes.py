"""Pods that the Dask operator manages, reached through the API server's port forwarding.

The operator's own client, `KubeCluster`, cannot speak TLS, so this creates its resource directly.
"""

import asyncio
import secrets
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import kr8s.asyncio
from kr8s.asyncio.objects import Secret, new_class

from bagwood_cluster.connection import Connection, ConnectOptions, open_client
from bagwood_cluster.dask.internals import event_loop
from bagwood_cluster.dask.runner import read_stall_timeout
from bagwood_cluster.errors import ClusterError, one_line
from bagwood_cluster.kinds import kubernetes_objects as objects
from bagwood_cluster.kinds.kubernetes_objects import KubernetesSettings
from bagwood_cluster.tls import ROLES, certificates, load_security

START_SECONDS = 600
"""This is long enough for a node to be added and an image pulled."""
OPERATOR_SECONDS = 60
API_SECONDS = 15
_FATAL_REASONS = ("ImagePullBackOff", "InvalidImageName", "CrashLoopBackOff")
_FAILURES = (kr8s.ServerError, kr8s.APITimeoutError, httpx.HTTPError, OSError, ValueError, KeyError)
_DaskCluster = new_class("DaskCluster", "kubernetes.dask.org/v1")


@contextmanager
def start(settings: KubernetesSettings, options: ConnectOptions) -> Iterator[Connection]:
    name = f"bagwood-{secrets.token_hex(4)}"
    stall_timeout = read_stall_timeout(START_SECONDS)
    with ExitStack() as stack:
        folder = stack.enter_context(certificates(options.tls or settings.tls))
        security = load_security(folder, *ROLES)
        run = stack.enter_context(event_loop())
        undo = AsyncExitStack()
        stack.callback(run, undo.aclose)
        try:
            api = run(_create, name, folder, settings, options, undo)
            pod = run(_ready_scheduler, api, name, stall_timeout)
        except _FAILURES as error:
            cause = str(error).partition("\n")[0] or one_line(error)
            raise ClusterError(
                f"Kubernetes did not start the cluster ({cause}). Check that "
                "`kubectl get daskclusters` works: it needs the Dask operator and your login."
            ) from error
        port = run(_forward, pod, objects.SCHEDULER_PORT, 0, undo)
        shown = run(_forward, pod, objects.DASHBOARD_PORT, options.dashboard_port, undo)
        advice = "Check that you may run `kubectl port-forward` in this namespace."
        client = stack.enter_context(open_client(f"tls://127.0.0.1:{port}", security, advice))
        kubectl = f"kubectl -n {api.namespace}"
        notes = (
            f"To see the dashboard from another machine: {kubectl} port-forward "
            f"deployment/{name}-scheduler {objects.DASHBOARD_PORT}",
            f"If this process is killed, remove its pods: {kubectl} delete daskcluster {name}",
        )
        yield Connection(client, f"http://127.0.0.1:{shown}/status", notes, stall_timeout)


async def _create(
    name: str,
    folder: Path,
    settings: KubernetesSettings,
    options: ConnectOptions,
    undo: AsyncExitStack,
) -> Any:
    async with asyncio.timeout(API_SECONDS):
        api = await kr8s.asyncio.api(namespace=settings.namespace, context=settings.context)
        wanted = objects.dask_cluster(name, api.namespace, settings, options)
        cluster = await _DaskCluster(wanted, api=api)
        undo.push_async_callback(_delete, cluster)
        await cluster.create()
        secret = await Secret(objects.secret(name, folder), api=api)
        owner = {key: wanted[key] for key in ("apiVersion", "kind")}
        owner |= {"name": name, "uid": cluster.metadata.uid}
        secret.raw["metadata"]["ownerReferences"] = [owner]
        undo.push_async_callback(_delete, secret)
        await secret.create()
    return api


async def _delete(resource: Any) -> None:
    with suppress(kr8s.NotFoundError, *_FAILURES):
        await asyncio.wait_for(resource.delete(), API_SECONDS)


async def _ready_scheduler(api: Any, name: str, stall_timeout: float) -> Any:
    labels = {"dask.org/cluster-name": name, "dask.org/component": "scheduler"}
    began = time.monotonic()
    while True:
        async with asyncio.timeout(API_SECONDS):
            pods = [pod async for pod in api.get("pods", label_selector=labels)]
        waited = time.monotonic() - began
        if not pods and waited > min(stall_timeout, OPERATOR_SECONDS):
            raise ClusterError(
                "The Dask operator made no scheduler pod. Check that it is running and watches "
                f"the namespace {api.namespace}, and see `kubectl get events`."
            )
        for pod in pods:
            status = pod.raw.get("status", {})
            container = (status.get("containerStatuses") or [{}])[0]
            if container.get("ready"):
                return pod
            reason = container.get("state", {}).get("waiting", {}).get("reason")
            if reason in _FATAL_REASONS or waited > stall_timeout:
                raise ClusterError(
                    f"The scheduler's pod did not start ({reason or status.get('phase')}). Check "
                    "`image` and the memory in the cluster file, and see `kubectl get events`."
                )
        await asyncio.sleep(0.5)


async def _forward(pod: Any, port: int, wanted: int, undo: AsyncExitStack) -> int:
    with suppress(OSError):
        return await undo.enter_async_context(pod.portforward(port, local_port=wanted))
    return await undo.enter_async_context(pod.portforward(port, local_port="auto"))
