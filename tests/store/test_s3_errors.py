"""Answers that Amazon's S3 gives and SeaweedFS cannot, from a small server on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import toy, train
from trainer.errors import BagwoodError
from trainer.store.stored import open_run

s3fs = pytest.importorskip("s3fs")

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
        monkeypatch.setattr(s3fs.S3FileSystem, "cachable", False)
        monkeypatch.setattr(s3fs.S3FileSystem, "retries", 1)
        yield
        server.shutdown()


def test_a_refusal_names_the_permissions_that_a_run_needs():
    needed = r"s3:ListBucket.*s3:GetObject, s3:PutObject and s3:DeleteObject"
    with pytest.raises(BagwoodError, match=needed):
        train(toy(), 2, "s3://unlisted/run")
    with pytest.raises(BagwoodError, match=needed):
        open_run("s3://unlisted/run")


def test_a_broken_transfer_is_not_a_traceback_nor_taken_for_damage():
    with pytest.raises(BagwoodError, match="Cannot read s3://flaky/run: the connection broke"):
        open_run("s3://flaky/run")
