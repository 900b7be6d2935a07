"""Answers that Amazon's S3 gives and SeaweedFS cannot, from a small server on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import bagwood

pytest.importorskip("s3fs")

DENIED = b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"


class Bucket(BaseHTTPRequestHandler):
    def do_GET(self):
        denied = self.path.startswith("/unlisted")
        self.send_response(403 if denied else 200)
        self.send_header("Content-Length", len(DENIED) if denied else 1000)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(DENIED if denied else b"{")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "key")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield
        server.shutdown()


def complaint(*arguments):
    done = bagwood(*arguments)
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    return done.stderr.splitlines()[-1]


def test_a_refusal_names_the_permissions_that_a_run_needs():
    said = complaint("status", "s3://unlisted/run")
    assert all(f"s3:{name}" in said for name in ("ListBucket", "GetObject", "PutObject", "Delete"))


@pytest.mark.slow
def test_a_broken_transfer_is_not_a_traceback_nor_taken_for_damage():
    assert "Cannot read s3://flaky/run: the connection broke" in complaint("vote", "s3://flaky/run")
