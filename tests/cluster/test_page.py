import json
import math
from urllib.error import HTTPError
from urllib.request import urlopen

import numpy as np
import pytest
from distributed import Client

from bagwood_cluster.dashboard.page import MOST_POINTS, ProgressPage, ScoreCurve
from tests.cluster.shared import users_cluster


@pytest.fixture(scope="module")
def cluster():
    """A user's own, with Dask's whole dashboard."""
    with users_cluster(n_workers=0) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster, set_as_default=False) as client:
        yield client


def curves(done):
    trees = np.arange(1, done + 1)
    return [
        ScoreCurve("test accuracy", 0.94 - 0.2 / trees, "0.9397", "on a random sample of rows"),
        ScoreCurve("out-of-bag accuracy", 0.97 - 0.2 / trees**0.8, "0.9688"),
    ]


def additions(cluster):
    """What a page could leave behind."""
    scheduler = cluster.scheduler
    routes = list(scheduler.http_application.applications)
    with urlopen(cluster.dashboard_link) as answer:
        in_menu = b"Bagwood" in answer.read()
    return set(scheduler.handlers), set(scheduler.plugins), routes, in_menu


def test_the_page_follows_a_run_live_from_the_dashboards_menu(local, tab, expect):
    title = "<b>forêt</b> on </script><img src=x>"
    with ProgressPage(local.client, local.dashboard_url, title) as page:
        tab.goto(local.dashboard_url, wait_until="commit")
        link = tab.get_by_role("link", name="Bagwood")
        assert page.url.endswith("/" + link.get_attribute("href"))

        tab.goto(page.url)
        requests, errors = [], []
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("pageerror", lambda error: errors.append(error))
        tab.reload()
        expect(tab.locator("h1")).to_have_text(title)
        expect(tab.locator(".state")).to_have_text("preparing")

        page.publish(name="<s>run</s>", done=600, total=1000, rate=200.0, series=curves(600))
        expect(tab.locator("dd")).to_have_text(["600 of 1,000", "200", "0:02", "0.9397", "0.9688"])
        expect(tab.locator(".name")).to_have_text("<s>run</s>")
        expect(tab.locator("small")).to_have_text("on a random sample of rows")
        expect(tab.locator("svg")).to_contain_text("Number of treesAccuracy")
        expect(tab.locator("polyline")).to_have_count(2)

        page.publish(name="run", done=1000, total=1000, rate=0.25)
        expect(tab.locator(".state")).to_have_text("finishing")
        last = [
            ScoreCurve("test R²", [math.nan], "undefined"),
            ScoreCurve("<i>R²</i>", [1.0], "1.0000"),
        ]
        page.end("finished", series=last)
    expect(tab.locator(".state")).to_have_text("finished")
    expect(tab.locator("dd")).to_have_text(["1,000 of 1,000", "0.25", "undefined", "1.0000"])
    expect(tab.locator("dt").last).to_have_text("<i>R²</i>")
    expect(tab.get_by_role("progressbar")).to_have_attribute("aria-valuenow", "100")
    assert "NaN" not in tab.locator("svg").inner_html()
    assert not errors
    assert {url for url in requests if not url.startswith("data:")} == {
        page.url,
        page.url + ".json",
    }


def test_each_run_is_listed_and_the_last_to_leave_takes_the_page_along(
    cluster, client, tab, expect
):
    before, url = additions(cluster), cluster.dashboard_link
    with ProgressPage(client, url, "first") as first:
        first.publish(name="a", done=1, total=4, rate=1.0)
        tab.goto(first.url)
        with ProgressPage(client, url, "second") as second:
            second.publish(name="b", done=2, total=8, rate=1.0)
            expect(tab.locator("h1")).to_have_text(["second", "first"])
            expect(tab.locator("dd:first-of-type").filter(has_text="of")).to_have_text(
                ["2 of 8", "1 of 4"]
            )
            second.end("failed", "The disk is full.")
        expect(tab.locator(".state")).to_have_text(["failed", "running"])
        expect(tab.locator(".advice").first).to_contain_text("The disk is full.")
        assert all(now != then for now, then in zip(additions(cluster), before, strict=True))

        with Client(cluster, set_as_default=False) as vanishing:
            resumed = ProgressPage(vanishing, url, "second again")
            resumed.publish(name="b", done=3, total=8, rate=1.0)
            expect(tab.locator("h1")).to_have_text(["second again", "first"])
        expect(tab.locator(".state")).to_have_text(["stopped", "running"])
        first.end("finished")
    assert additions(cluster) == before
    with pytest.raises(HTTPError, match="404"):
        urlopen(first.url)
    expect(tab.locator(".state")).to_have_text(["stopped", "finished"])

    with ProgressPage(client, url, "over in a moment") as brief:
        brief.end("finished")
    expect(tab.locator("h1")).to_have_text("over in a moment")
    expect(tab.locator(".state")).to_have_text("finished")
    assert additions(cluster) == before


def test_a_long_curve_is_thinned_and_keeps_its_ends(cluster, client):
    curve, shown = np.linspace(0, 1, 10_000), {"done": 0}
    curve[1] = np.nan
    with ProgressPage(client, cluster.dashboard_link, "t") as page:
        page.publish(
            name="a", done=50, total=50, rate=math.inf, series=[ScoreCurve("a", curve, "1")]
        )
        while not shown["done"]:
            with urlopen(page.url + ".json") as answer:
                (shown,) = json.load(answer, parse_constant=pytest.fail)
    points = shown["series"][0]["points"]
    assert len(points) <= MOST_POINTS
    assert (points[0], points[-1]) == ([1, 0], [10_000, 1])


def test_a_page_that_cannot_be_shown_is_no_error(cluster, client):
    assert ProgressPage(client, None, "t").url is None
    with ProgressPage(client, cluster.dashboard_link, "t") as page:
        assert page.url
        client.close()
        page.publish(name="a", done=1, total=1, rate=1.0)
    assert ProgressPage(client, cluster.dashboard_link, "t").url is None


def test_a_run_that_chooses_its_size_shows_no_total_and_no_time_left(local, tab, expect):
    with ProgressPage(local.client, local.dashboard_url, "forest on usps") as page:
        tab.goto(page.url)
        page.publish(name="run", done=350, total=None, rate=200.0, series=curves(350))
        expect(tab.locator("dd")).to_have_text(["350", "200", "0.9397", "0.9688"])
        expect(tab.locator(".state")).to_have_text("running")
        expect(tab.locator(".bar")).to_be_hidden()
        expect(tab.locator("svg")).to_contain_text("300")
        assert "%" not in tab.title()
