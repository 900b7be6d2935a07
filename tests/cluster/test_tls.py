import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from bagwood.cli.certs import command
from bagwood_cluster.errors import ClusterError
from bagwood_cluster.tls import FILES, certificates, load_security, make_certificates


def handshake(server_context, client_context):
    server, client = socket.socketpair()
    with server, client, ThreadPoolExecutor(1) as pool:
        answer = pool.submit(client_context.wrap_socket, client)
        with server_context.wrap_socket(server, server_side=True) as accepted, answer.result():
            return accepted.getpeercert()["subject"][0][0][1]


def test_certs_writes_private_keys_and_never_replaces_them(tmp_path):
    folder = tmp_path / "tls"
    result = CliRunner().invoke(command, [str(folder)])
    assert result.exit_code == 0
    files = {file.name: file.read_bytes() for file in folder.iterdir()}
    assert sorted(files) == sorted(FILES)
    for name, content in files.items():
        assert (b"PRIVATE KEY" in content) == name.endswith(".key")
    assert {file.stat().st_mode & 0o777 for file in folder.glob("*.key")} == {0o600}
    with pytest.raises(ClusterError, match="already holds"):
        make_certificates(folder)
    assert files == {file.name: file.read_bytes() for file in folder.iterdir()}


def test_a_scheduler_accepts_only_its_own_clients():
    with certificates(None) as ours, certificates(None) as theirs:
        scheduler = load_security(ours, "scheduler").get_listen_args("scheduler")["ssl_context"]
        member, stranger = (
            load_security(folder, "client").get_connection_args("client")["ssl_context"]
            for folder in (ours, theirs)
        )
        stranger.load_verify_locations(ours / "ca.pem")
    assert not ours.exists()
    assert handshake(scheduler, member).startswith("bagwood-client")
    with pytest.raises(ssl.SSLCertVerificationError):
        handshake(scheduler, stranger)


def test_a_damaged_key_is_one_line(tmp_path):
    make_certificates(tmp_path)
    (tmp_path / "client.key").write_text("")
    with pytest.raises(ClusterError, match="damaged"):
        load_security(tmp_path, "client")
