"""A scheduler that is already running."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from distributed.comm import unparse_host_port

from bagwood_cluster.connection import Connection, ConnectOptions, open_client
from bagwood_cluster.errors import ClusterError
from bagwood_cluster.kinds.network import is_listening, is_loopback, tunnel_note
from bagwood_cluster.tls import load_security


@dataclass(frozen=True)
class AddressSettings:
    """The settings in a cluster file of kind `address`."""

    address: str
    tls: Path | None = None


@contextmanager
def start(settings: AddressSettings, options: ConnectOptions) -> Iterator[Connection]:
    folder = options.tls or settings.tls
    address = settings.address
    if "://" not in address:
        address = f"{'tls' if folder else 'tcp'}://{address}"
    if folder and address.startswith("tcp://"):
        raise ClusterError(f"{address} is not encrypted. With certificates, write tls:// instead.")
    security = load_security(folder, "client") if folder else None
    advice = (
        "Check the address, that the scheduler is running, and that the certificates are its own."
        if folder
        else "Check the address and that the scheduler is running. If it uses TLS, write tls:// "
        "and give its certificates with --tls FOLDER."
    )
    with open_client(address, security, advice, options.preload) as client:
        host = urlsplit(address).hostname or ""
        notes = []
        if options.workers or options.threads or options.memory_limit:
            notes.append("A running cluster keeps its own workers, threads and memory limits.")
        url = None
        if port := client.scheduler_info().get("services", {}).get("dashboard"):
            if is_listening(host, port, timeout=0.5):
                url = f"http://{unparse_host_port(host, port)}/status"
            else:
                url = f"http://127.0.0.1:{port}/status"
                notes.append(tunnel_note(host, port))
        if address.startswith("tcp://") and not is_loopback(host):
            notes.append("This cluster has no TLS: anyone who can reach it can run code on it.")
        yield Connection(client, url, tuple(notes))
