"""A run kept in SeaweedFS's S3 server."""

import json
import signal

import pytest

from tests.support import files_of
from tests.system.lab import kill, require

pytestmark = pytest.mark.system

RUN = "s3://forests/run"
KEY, SECRET = "bagwood-test-key", "bagwood-test-secret"
DOWNLOAD = f"import s3fs; s3fs.S3FileSystem().get('{RUN}', 'copy', recursive=True)"
START_TOGETHER = """
import threading
from concurrent.futures import ThreadPoolExecutor
from bagwood.errors import BagwoodError
from bagwood.store.writing.lease import lease
from bagwood.store.location import RunLocation

both = threading.Barrier(2, timeout=60)

def drive(place):
    both.wait()
    try:
        with lease(place):
            both.wait()
            return "trains"
    except BagwoodError as error:
        both.wait()
        return "refused" if "Another driver" in str(error) else repr(error)

for attempt in range(3):
    places = [RunLocation(f"s3://forests/{attempt}") for _ in range(2)]
    print(*sorted(ThreadPoolExecutor(2).map(drive, places)))
"""


@pytest.fixture
def host(lab):
    require("weed")
    credentials = [{"accessKey": KEY, "secretKey": SECRET}]
    user = {
        "name": "test",
        "credentials": credentials,
        "actions": ["Admin", "Read", "Write", "List"],
    }
    unlisted = {
        "name": "unlisted",
        "credentials": [{"accessKey": f"{KEY}-unlisted", "secretKey": SECRET}],
        "actions": ["Read", "Write"],
    }
    (lab.folder / "s3.json").write_text(json.dumps({"identities": [user, unlisted]}))
    (lab.folder / "volumes").mkdir()
    host = lab.driver
    server = host.start(
        *("weed", "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=volumes"),
        *("-master.volumeSizeLimitMB=64", "-volume.max=32", "-s3", "-s3.config=s3.json"),
    )
    host.wait_for_port(server, 8333)
    host.env |= {
        "AWS_ENDPOINT_URL": "http://127.0.0.1:8333",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
    }
    host.run("python", "-c", "import s3fs; s3fs.S3FileSystem().mkdir('forests')")
    return host


def download(host):
    host.run("python", "-c", DOWNLOAD)
    files = files_of(host.lab.folder / "copy")
    assert not any(b"bagwood-test" in content for content in files.values())
    return host.lab.folder / "copy"


def test_a_run_in_s3_refuses_a_second_driver_and_resumes_after_a_kill(host, training):
    first = training.start_until_midway(host, "--workers", "1", out=RUN)
    first.signal(signal.SIGSTOP)  # So that it cannot finish before the second has looked.
    second = training.start(host, "--cluster", "threads", out=RUN)
    assert "Another driver" in second.failure()
    kill(first)

    third = training.start(host, out=RUN)
    answer = training.check(third, lambda: download(host))
    assert 0 < answer["trees_grown"] < training.trees
    host.run("python", "-m", "bagwood", "status", RUN)
    voted = json.loads(host.run("python", "-m", "bagwood", "vote", RUN, "--json"))
    assert voted["test_accuracy"] == training.scores["test_accuracy"]
    assert not any("bagwood-test" in driver.text for driver in (first, second, third))


def test_workers_without_keys_pass_their_trees_through_the_driver(host, training):
    keyless = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
    loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    host.start("dask", "scheduler", *loopback, env=keyless)
    worker = host.start("dask", "worker", "127.0.0.1:8786", *loopback, env=keyless)
    worker.wait_for_text("Registered to")
    driver = training.start(host, "--cluster", "127.0.0.1:8786", out=RUN)
    training.check(driver, lambda: download(host))


def test_a_wrong_key_is_one_line_that_does_not_show_it(host, training):
    wrong = {"AWS_SECRET_ACCESS_KEY": "bagwood-test-typo"}
    driver = training.start(host, "--cluster", "threads", out=RUN, env=wrong)
    assert RUN in driver.failure()
    assert "bagwood-test" not in driver.text


def test_of_two_drivers_that_start_together_exactly_one_trains(host):
    assert host.run("python", "-c", START_TOGETHER).split() == ["refused", "trains"] * 3


def test_a_key_that_may_not_list_is_told_what_it_lacks(host, training):
    unlisted = {"AWS_ACCESS_KEY_ID": f"{KEY}-unlisted"}
    driver = training.start(host, "--cluster", "threads", out=RUN, env=unlisted)
    assert "s3:ListBucket" in driver.failure()
