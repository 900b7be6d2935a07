"""Checks that every cluster beyond loopback must pass."""

# It trusts any server, so only the server can be the one that refuses.
_KNOCK = """
import socket, ssl, sys
context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
for port in sys.argv[2:]:
    with socket.create_connection((sys.argv[1], int(port)), 60) as plain:
        try:
            print(port, "answered" if context.wrap_socket(plain).recv(1) else "refused")
        except ssl.SSLError as error:
            print(port, "no TLS" if "VERSION" in str(error) else "refused")
        except ConnectionError:
            print(port, "refused")
"""
_FETCH = "import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())"


def open_ports(host, but=()):
    return {port for address, port in host.listening() if address != "127.0.0.1"} - set(but)


def assert_certificate_required(visitor, host, but=()):
    """Of every port that the host opens to its network. Dask's servers speak first."""
    ports = open_ports(host, but)
    assert ports
    answers = visitor.run("python", "-c", _KNOCK, host.address, *ports).splitlines()
    assert set(answers) == {f"{port} refused" for port in ports}


def assert_hardware_page_is_off(host, dashboard):
    visit = host.start("python", "-c", _FETCH, f"{dashboard}/hardware")
    assert visit.process.wait(120) and "403" in visit.text


def fetch(host, url):
    return host.run("python", "-c", _FETCH, url)
