"""Certificates for mutual TLS: one folder holds all that a cluster needs."""

import datetime
import os
import secrets
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from bagwood_cluster.errors import ClusterError

if TYPE_CHECKING:
    from distributed import Security

AUTHORITY = "ca.pem"
ROLES = ("scheduler", "worker", "client")
FILES = (AUTHORITY, *(f"{role}.{suffix}" for role in ROLES for suffix in ("pem", "key")))


def make_certificates(folder: Path, days: int = 365) -> None:
    """The authority's key is never written, so nobody can add a member later."""
    if taken := [name for name in FILES if os.path.lexists(folder / name)]:
        raise ClusterError(f"{folder} already holds {taken[0]}. Name a new folder, or delete it.")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, content in _issue(days).items():
            mode = 0o600 if name.endswith(".key") else 0o644
            descriptor = os.open(folder / name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
            with open(descriptor, "wb") as file:
                file.write(content)
    except OSError as error:
        raise ClusterError(f"Cannot write certificates to {folder}: {error.strerror}.") from error


@contextmanager
def certificates(given: Path | None, parent: Path | None = None) -> Iterator[Path]:
    """The given folder, or a new one inside `parent` that lasts as long as the context."""
    if given:
        yield given
        return
    with tempfile.TemporaryDirectory(prefix="bagwood-tls-", dir=parent) as folder:
        make_certificates(Path(folder))
        yield Path(folder)


def temporary_security() -> "Security":
    """New certificates that stay in memory, so that a process that is killed leaves no key."""
    from distributed import Security

    texts = {name: content.decode() for name, content in _issue(365).items()}
    options: dict[str, str | bool] = {"require_encryption": True, "tls_ca_file": texts[AUTHORITY]}
    for role in ROLES:
        options[f"tls_{role}_cert"] = texts[f"{role}.pem"]
        options[f"tls_{role}_key"] = texts[f"{role}.key"]
    return Security(**options)


def security_options(folder: os.PathLike[str], *roles: str) -> dict[str, str | bool]:
    """Arguments for Dask's `Security`. They are paths, so they are safe on a command line."""
    options: dict[str, str | bool] = {"require_encryption": True}
    options["tls_ca_file"] = os.path.join(folder, AUTHORITY)
    for role in roles:
        options[f"tls_{role}_cert"] = os.path.join(folder, f"{role}.pem")
        options[f"tls_{role}_key"] = os.path.join(folder, f"{role}.key")
    return options


def load_security(folder: Path, *roles: str) -> "Security":
    from distributed import Security

    security = Security(**security_options(folder, *roles))
    for role in roles:
        try:
            security.get_connection_args(role)
        except OSError as error:
            problem = "they are damaged" if isinstance(error, ssl.SSLError) else error.strerror
            raise ClusterError(
                f"Cannot load {AUTHORITY}, {role}.pem and {role}.key from {folder}: {problem}. "
                "Give the folder that `bagwood certs` made."
            ) from error
    return security


def _issue(days: int) -> dict[str, bytes]:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives import serialization as pem
    from cryptography.hazmat.primitives.asymmetric import ec

    label = secrets.token_hex(4)
    now = datetime.datetime.now(datetime.UTC)
    keys = {role: ec.generate_private_key(ec.SECP256R1()) for role in ("ca", *ROLES)}
    names = {role: x509.Name.from_rfc4514_string(f"CN=bagwood-{role}-{label}") for role in keys}
    files = {}
    for role, key in keys.items():
        certificate = (
            x509.CertificateBuilder()
            .subject_name(names[role])
            .issuer_name(names["ca"])
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(days=1))  # Machines' clocks differ.
            .not_valid_after(now + datetime.timedelta(days=days))
            .add_extension(x509.BasicConstraints(role == "ca", None), critical=True)
            .sign(keys["ca"], hashes.SHA256())
        )
        files[f"{role}.pem"] = certificate.public_bytes(pem.Encoding.PEM)
        if role != "ca":
            files[f"{role}.key"] = key.private_bytes(
                pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()
            )
    return files
