"""What we ask Kubernetes for: a `DaskCluster` that requires TLS, and its certificates."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dask_kubernetes.operator import make_cluster_spec

from bagwood_cluster.cluster_file import memory_bytes
from bagwood_cluster.connection import ConnectOptions
from bagwood_cluster.tls import AUTHORITY, FILES
from bagwood_cluster.tuning import tuning_environment

SCHEDULER_PORT = 8786
DASHBOARD_PORT = 8787
CERTIFICATES = "/run/bagwood-tls"
USER = 1000
"""The user's id in the image, which deploy/Dockerfile sets."""


@dataclass(frozen=True)
class KubernetesSettings:
    """The settings in a cluster file of kind `kubernetes`."""

    image: str
    workers: int = 4
    threads: int = 4
    memory_limit: str | int = "8GB"
    scheduler_memory: str | int = "4GB"
    namespace: str | None = None
    context: str | None = None
    env_secrets: list[str] = field(default_factory=list)
    """Secrets whose keys become the workers' environment variables."""
    pod: dict[str, Any] = field(default_factory=dict)
    """More fields for every pod's spec."""
    tls: Path | None = None


def secret(name: str, folder: Path) -> dict[str, Any]:
    files = [file for file in FILES if not file.startswith("client.")]
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name},
        "stringData": {file: (folder / file).read_text() for file in files},
    }


def dask_cluster(
    name: str, namespace: str, settings: KubernetesSettings, options: ConnectOptions
) -> dict[str, Any]:
    threads = options.threads or settings.threads
    memory = memory_bytes(options.memory_limit or settings.memory_limit)
    address = f"tls://{name}-scheduler.{namespace}.svc:{SCHEDULER_PORT}"

    scheduler = _container("scheduler", settings, 1, memory_bytes(settings.scheduler_memory))
    scheduler["args"] += ["--host", "0.0.0.0", "--port", str(SCHEDULER_PORT)]
    scheduler["args"] += ["--dashboard-address", f"127.0.0.1:{DASHBOARD_PORT}"]
    scheduler["ports"] = [{"name": "tcp-comm", "containerPort": SCHEDULER_PORT, "protocol": "TCP"}]
    scheduler["readinessProbe"] = {"tcpSocket": {"port": "tcp-comm"}, "periodSeconds": 2}

    worker = _container("worker", settings, threads, memory)
    worker["args"] += [address, "--name", "$(DASK_WORKER_NAME)", "--nthreads", str(threads)]
    worker["args"] += ["--memory-limit", str(memory), "--death-timeout", "300"]
    worker["args"] += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker["args"] += [f"--preload={module}" for module in options.preload]
    worker["envFrom"] = [{"secretRef": {"name": each}} for each in settings.env_secrets]

    cluster = make_cluster_spec(name, n_workers=options.workers or settings.workers)
    for container in (scheduler, worker):
        cluster["spec"][container["name"]]["spec"] = _pod(name, container) | settings.pod
    service = cluster["spec"]["scheduler"]["service"]
    service["ports"] = [port for port in service["ports"] if port["port"] == SCHEDULER_PORT]
    return cluster


def _container(role: str, settings: KubernetesSettings, cores: int, memory: int) -> dict[str, Any]:
    environment = tuning_environment(role) | {"DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "True"}
    return {
        "name": role,
        "image": settings.image,
        "args": [
            *("dask", role, "--protocol", "tls"),
            *("--tls-ca-file", f"{CERTIFICATES}/{AUTHORITY}"),
            *("--tls-cert", f"{CERTIFICATES}/{role}.pem"),
            *("--tls-key", f"{CERTIFICATES}/{role}.key"),
        ],
        "env": [{"name": name, "value": value} for name, value in environment.items()],
        "resources": {
            "requests": {"cpu": str(cores), "memory": str(memory)},
            "limits": {"memory": str(memory)},
        },
        "volumeMounts": [{"name": "tls", "mountPath": CERTIFICATES, "readOnly": True}],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }


def _pod(name: str, container: dict[str, Any]) -> dict[str, Any]:
    files = (AUTHORITY, f"{container['name']}.pem", f"{container['name']}.key")
    items = [{"key": file, "path": file} for file in files]
    return {
        "containers": [container],
        "automountServiceAccountToken": False,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": USER,
            "fsGroup": USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "volumes": [
            {"name": "tls", "secret": {"secretName": name, "items": items, "defaultMode": 0o440}}
        ],
    }
