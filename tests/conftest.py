import os
import shutil
import signal
from pathlib import Path

import pytest
from platformdirs import user_cache_path

# A shell's background job ignores Ctrl-C, and so would the processes that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# No test may reach past this machine, even to ask for credentials or the data sets.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["BAGWOOD_MIRROR"] = "http://127.0.0.1:9"
os.environ["PROJ_NETWORK"] = "OFF"
os.environ["MPLBACKEND"] = "Agg"
# Tests that empty the user's cache of data sets still share the compiled kernels.
os.environ.setdefault("NUMBA_CACHE_DIR", str(user_cache_path("bagwood") / "kernels"))
if "BAGWOOD_DATA" in os.environ:
    os.environ["BAGWOOD_DATA"] = os.path.abspath(os.environ["BAGWOOD_DATA"])

OFFLINE = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*",
]


@pytest.fixture(scope="session")
def data_folder():
    if "BAGWOOD_DATA" not in os.environ:
        pytest.skip("set BAGWOOD_DATA to a folder with the public data sets")
    return Path(os.environ["BAGWOOD_DATA"])


@pytest.fixture
def tab():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        yield browser.new_page(viewport={"width": 1100, "height": 680})
        browser.close()


@pytest.fixture
def expect(tab):
    """Playwright's assertions, with the patience that a loaded machine needs."""
    from playwright.sync_api import expect

    expect.set_options(timeout=120_000)
    return expect
