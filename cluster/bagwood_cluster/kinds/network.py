"""Small questions about hosts and ports that several kinds of cluster ask."""

import ipaddress
import socket
from contextlib import suppress


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def is_listening(host: str, port: int, timeout: float) -> bool:
    """Tell whether this machine can open a connection to that port within `timeout` seconds."""
    with suppress(OSError), socket.create_connection((host, port), timeout):
        return True
    return False


def tunnel_note(host: str, port: int, ssh_port: int | None = None) -> str:
    """Return a line that tells the user how to reach a dashboard on the loopback of `host`."""
    login = f"-p {ssh_port} {host}" if ssh_port else host
    return f"To see the dashboard from another machine: ssh -N -L {port}:127.0.0.1:{port} {login}"
