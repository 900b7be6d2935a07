"""Certificates for mutual TLS: one folder holds all that a cluster needs."""

import datetime
import os
import secrets
import ssl
import tempfile
from collections.abc import Callable, Iterable, Iterator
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
    """Write new certificates to a folder. The authority's key is dropped, so none can be added."""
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
    """Give the folder `given`, or else a new one in `parent` that lasts as long as the context."""
    if given:
        yield given
        return
    with tempfile.TemporaryDirectory(prefix="bagwood-tls-", dir=parent) as folder:
        make_certificates(Path(folder))
        yield Path(folder)


def temporary_security() -> "Security":
    """Make certificates that stay in memory, so that a process that is killed leaves no key."""
    from distributed import Security

    files = _issue(365)
    return Security(**_options(ROLES, lambda name: files[name].decode()))


def security_options(folder: os.PathLike[str], *roles: str) -> dict[str, str | bool]:
    """Return arguments for Dask's `Security`. They are paths, so safe on a command line."""
    return _options(roles, lambda name: os.path.join(folder, name))


def _options(roles: Iterable[str], file: Callable[[str], str]) -> dict[str, str | bool]:
    """Return arguments for `Security`. `file` turns a file's name into its path or its text."""
    options: dict[str, str | bool] = {"require_encryption": True, "tls_ca_file": file(AUTHORITY)}
    for role in roles:
        options |= {f"tls_{role}_cert": file(f"{role}.pem"), f"tls_{role}_key": file(f"{role}.key")}
    return options


def load_security(folder: Path, *roles: str) -> "Security":
    """Load the certificates of those roles from a folder, and check that they can be used."""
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
    """Make an authority and a certificate for each role. Return the files' contents by name."""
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
