import json
import math
from urllib.request import urlopen

import numpy as np
import pytest

from cluster.connect import connect
from cluster.page import MOST_POINTS, ProgressPage


def curves(done):
    sizes = [1, 2, 5, 10, 20, *range(50, done + 1, 50)]
    return {
        "test accuracy": [[n, 0.94 - 0.2 / n] for n in sizes],
        "out-of-bag accuracy": [[n, 0.97 - 0.2 / n**0.8] for n in sizes],
    }


def test_the_page_follows_a_run_live_from_the_dashboards_menu(local, tab, tmp_path):
    from playwright.sync_api import expect

    page = ProgressPage(local.client, local.dashboard_url)
    tab.goto(local.dashboard_url, wait_until="commit")
    link = tab.get_by_role("link", name="Bagwood")
    assert page.url.endswith("/" + link.get_attribute("href"))

    tab.goto(page.url)
    requests, errors = [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("pageerror", lambda error: errors.append(error))
    tab.reload()
    expect(tab.locator("h1")).to_have_text("Waiting for a run")

    title = "<b>forêt</b> on </script><img src=x>"
    page.publish(title=title, done=600, total=1000, rate=200.0, series=curves(600))
    expect(tab.locator("h1")).to_have_text(title)
    expect(tab.locator("dd")).to_have_text(["600 of 1,000", "200", "2 s", "0.9397", "0.9688"])
    expect(tab.locator("#chart")).to_contain_text("Number of treesAccuracy")
    expect(tab.locator("polyline")).to_have_count(2)
    tab.screenshot(path=tmp_path / "page.png")

    series = {"<i>R²</i>": [[1, 1.0]]}
    page.publish(title="done", done=1000, total=1000, rate=0.25, series=series, finished=True)
    expect(tab.locator("#state")).to_have_text("finished")
    expect(tab.locator("dt").last).to_have_text("<i>R²</i>")
    expect(tab.get_by_role("progressbar")).to_have_attribute("aria-valuenow", "100")
    assert "NaN" not in tab.locator("#chart").inner_html()
    assert not errors
    assert {url for url in requests if not url.startswith("data:")} == {
        page.url,
        page.url + ".json",
    }


def test_a_long_curve_is_thinned_and_keeps_its_ends(local):
    page = ProgressPage(local.client, local.dashboard_url)
    points = np.column_stack([np.arange(1, 10_001), np.linspace(0, 1, 10_000)])
    points[1, 1] = np.nan
    for done in range(50):
        page.publish(title="t", done=done, total=50, rate=1.0)
    page.publish(title="t", done=50, total=50, rate=math.inf, series={"a": points}, finished=True)
    with urlopen(page.url + ".json") as answer:
        shown = json.load(answer, parse_constant=pytest.fail)
    assert shown["done"] == 50
    assert len(shown["series"]["a"]) <= MOST_POINTS
    assert (shown["series"]["a"][0], shown["series"]["a"][-1]) == ([1, 0], [10_000, 1])


def test_a_page_that_cannot_be_shown_is_no_error(local):
    assert ProgressPage(local.client, None).url is None
    with connect(local.client.scheduler.address) as second:
        page = ProgressPage(second.client, second.dashboard_url)
    assert page.url
    page.publish(title="t", done=1, total=1, rate=1.0, finished=True)
    assert ProgressPage(second.client, second.dashboard_url).url is None
