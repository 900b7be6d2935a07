"""The command, the page in a browser, and the report, side by side."""

import re
import signal
from urllib.error import HTTPError
from urllib.request import urlopen

import numpy as np
import pandas
import pytest
from distributed import Client

from tests.faults.processes import Stage, free_port, wait_for
from tests.support import BAGWOOD

pytestmark = pytest.mark.slow

ENDLESS = 100_000


@pytest.fixture
def stage(tmp_path):
    stage = Stage(tmp_path)
    yield stage
    stage.close()


def link_of(driver):
    def printed():
        assert driver.poll() is None, driver.log
        return re.search(r"Progress: +(\S+)\n", driver.log)

    return wait_for(printed)[1]


def last_count(driver):
    return " of ".join(re.findall(r"([\d,]+)/([\d,]+) trees", driver.log)[-1])


def figures(tab):
    terms, values = (tab.locator(tag).all_inner_texts() for tag in ("dt", "dd"))
    return dict(zip(terms, values, strict=True))


def assert_ends_as_the_terminal(driver, tab, expect):
    trees = driver.result()["trees"]
    expect(tab.locator("dd").first).to_have_text(f"{trees:,} of {trees:,}")
    expect(tab.locator(".state")).to_have_text("finished")
    assert figures(tab)["trees done"] == last_count(driver)
    printed = re.findall(r"(?m)^(.* accuracy) +(\S+) (on \S+ rows)", driver.log)
    assert len(printed) == 2
    for name, score, rows in printed:
        expect(tab.locator("dl > div", has_text=name.lower())).to_contain_text(score + rows)


def test_the_score_is_from_a_random_sample_and_at_last_the_terminals(stage, tab, expect, tmp_path):
    """Every fifth test row is of the one class that the trees get right."""
    (tmp_path / "train.csv").write_text("x,y\n" + "0,a\n1,b\n" * 200)
    labels = np.where(np.arange(50_000) % 5, "b", "a")
    pandas.DataFrame({"x": 0, "y": labels}).to_csv(tmp_path / "test.csv", index=False)
    command = [*BAGWOOD, "train", "train.csv", "--test", "test.csv", "--target", "y", "--json"]
    command += ["--no-report", "--workers", 1, "--dashboard-port", free_port()]

    driver = stage.start([*command, "--trees", 20_000], cwd=tmp_path)
    tab.goto(link_of(driver))
    expect(tab.locator("dl > div", has_text="test")).to_contain_text("random sample")
    assert float(figures(tab)["test accuracy"]) == pytest.approx(0.2, abs=0.02)
    driver.send_signal(signal.SIGINT)
    assert driver.wait(120) == 130
    expect(tab.locator(".state")).to_have_text("stopped")
    expect(tab.locator(".advice")).to_contain_text("run the same command again")
    assert figures(tab)["trees done"] == last_count(driver)
    assert "time left" not in figures(tab)

    driver = stage.start([*command, "--trees", 20_000], cwd=tmp_path)
    expect(tab.locator(".state")).to_have_text("running")
    driver.kill()  # And its scheduler with it.
    expect(tab.locator(".state")).to_have_text("stopped, or cut off")
    expect(tab.locator(".advice")).to_contain_text("run the same command again")

    driver = stage.start([*command, "--trees", 300], cwd=tmp_path)
    assert_ends_as_the_terminal(driver, tab, expect)
    assert figures(tab)["test accuracy"] == "0.2000"


def test_on_a_users_scheduler_every_ending_is_shown_and_leaves_nothing(stage, tab, expect):
    _, address = stage.scheduler()
    stage.worker(address)

    def ours(dask_scheduler):
        names = [*dask_scheduler.handlers, *dask_scheduler.plugins]
        return [name for name in names if "bagwood" in name]

    def ends_as(state):
        expect(tab.locator(".state")).to_have_text(state)
        with Client(address, set_as_default=False) as client:
            assert not client.run_on_scheduler(ours)
        with pytest.raises(HTTPError, match="404"):
            urlopen(tab.url)

    def start_growing():
        driver = stage.driver("--cluster", address, "--trees", ENDLESS)
        if tab.url == "about:blank":
            tab.goto(link_of(driver))
        expect(tab.locator("dt", has_text="time left")).to_be_visible()
        return driver

    start_growing().kill()
    ends_as("stopped")

    driver = start_growing()
    for lease in (stage.out / "lease").glob("*.driver"):
        wait_for(lambda lease=lease: lease.unlink(missing_ok=True) or driver.poll() is not None)
    complaint = driver.complaint().removeprefix("bagwood: ")
    ends_as("failed")
    expect(tab.locator(".advice")).to_contain_text(complaint)
    assert figures(tab)["trees done"] == last_count(driver)

    for trees in (60, 7):
        driver = stage.driver("--cluster", address, "--trees", trees)
        assert_ends_as_the_terminal(driver, tab, expect)
        ends_as("finished")
