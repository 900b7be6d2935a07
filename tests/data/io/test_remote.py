"""Data behind a proxy or in S3. The servers are on loopback, and can be made to misbehave."""

import hashlib
import os
import re
import socket
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
from fsspec.implementations.http import HTTPFileSystem

from bagwood.data.load import load_dataset
from bagwood.data.named import download
from bagwood.errors import BagwoodError
from tests.data.tables import assert_is_survey, gathered, survey


@pytest.fixture
def behind_proxy(tmp_path, serve, monkeypatch):
    """A URL that only the proxy can answer, from tmp_path. Its own port refuses connections."""

    class Proxy(SimpleHTTPRequestHandler):
        def translate_path(self, path):
            return str(tmp_path) + urlsplit(path).path

        def log_message(self, *args):
            pass

    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("http_proxy", serve(Proxy))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{closed.getsockname()[1]}"
    HTTPFileSystem.clear_instance_cache()


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_urls_follow_the_proxy_variables(tmp_path, behind_proxy, monkeypatch):
    survey().to_csv(tmp_path / "a.csv", index=False)
    assert_is_survey(load_dataset(f"{behind_proxy}/a.csv", target="crop"))
    survey()[["depth", "worms"]].to_xarray().to_zarr(tmp_path / "a.zarr")
    X = load_dataset(f"{behind_proxy}/a.zarr", target="worms", gather_bytes=0).train.X
    np.testing.assert_array_equal(gathered(X)[:, 0], survey()["depth"])
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with pytest.raises(BagwoodError, match="could not be fetched"):
        load_dataset(f"{behind_proxy}/a.csv")


def test_the_downloader_follows_them_too(tmp_path, behind_proxy, monkeypatch):
    (tmp_path / "set.bin").write_bytes(b"abc")
    monkeypatch.setenv("BAGWOOD_MIRROR", behind_proxy)
    monkeypatch.setattr(download, "cache_folder", lambda name: tmp_path / "cache")
    url, digest = f"{behind_proxy}/set.bin", hashlib.sha256(b"abc").hexdigest()
    file = download.PublicFile("set.bin", url, lambda p: np.fromfile(p, "u1"), np.asarray, digest)
    assert download.fetch("set", file).tobytes() == b"abc"


@pytest.fixture
def bucket(tmp_path, serve, monkeypatch):
    """S3 for keys that may get objects but not list them. It counts what it sends."""
    s3fs = pytest.importorskip("s3fs")
    state = SimpleNamespace(sent=[], breaks=False)

    class S3(BaseHTTPRequestHandler):
        def do_GET(self):
            path = tmp_path / urlsplit(self.path).path.removeprefix("/bucket").lstrip("/")
            status, body = 403, b"<Error><Code>AccessDenied</Code><Message>No</Message></Error>"
            if path.is_file():
                status, body = 200, path.read_bytes()
                if span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
                    status, body = 206, body[int(span[1]) : int(span[2]) + 1]
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", '"1"')
            self.end_headers()
            if self.command == "GET":
                state.sent.append(len(body))
                self.wfile.write(body[: len(body) // 2] if state.breaks and status != 403 else body)

        do_HEAD = do_GET

        def log_message(self, *args):
            pass

    for name in [name for name in os.environ if name.startswith("AWS_") and "METADATA" not in name]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ENDPOINT_URL", serve(S3))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "made-up")
    monkeypatch.setattr(s3fs.S3FileSystem, "retries", 1)
    s3fs.S3FileSystem.clear_instance_cache()
    yield state
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.mark.parametrize("key", ["absent.csv", "folder", "*.parquet", "cube.zarr"])
def test_a_refusal_names_the_permissions(bucket, key):
    with pytest.raises(BagwoodError, match=r"s3:GetObject.*s3:ListBucket"):
        load_dataset(f"s3://bucket/{key}")


def test_a_broken_transfer_is_called_one(bucket, tmp_path):
    survey().to_csv(tmp_path / "a.csv", index=False)
    survey().to_parquet(tmp_path / "a.parquet")
    assert_is_survey(load_dataset("s3://bucket/a.csv", target="crop"))
    assert_is_survey(
        chunked := load_dataset("s3://bucket/a.parquet", target="crop", gather_bytes=0)
    )
    bucket.breaks = True
    for read in (lambda: load_dataset("s3://bucket/a.csv"), chunked.train.X.loaders[0]):
        with pytest.raises(BagwoodError, match=r"transfer of a\.\w+ failed or broke off"):
            read()


@pytest.mark.parametrize("chunk_rows", [2000, 1000])
def test_parquet_fetches_only_the_ranges_that_it_needs(bucket, tmp_path, chunk_rows):
    frame = pd.DataFrame(np.random.default_rng(0).random((20_000, 20))).add_prefix("c")
    frame.to_parquet(path := tmp_path / f"{chunk_rows}.parquet", row_group_size=2000)
    drop, size = list(frame)[11:], chunk_rows * 20 * 8
    X = load_dataset(
        f"s3://bucket/{path.name}", target="c0", drop=drop, gather_bytes=0, chunk_bytes=size
    ).train.X
    bucket.sent.clear()
    np.testing.assert_array_equal(X.loaders[0](), frame.iloc[:chunk_rows, 1:11])
    assert sum(bucket.sent) < 1.1 * path.stat().st_size / 20
    assert len(bucket.sent) == (1 if chunk_rows == 2000 else 10)
