import json
import os
import subprocess
from pathlib import Path

import pytest

from bagwood.errors import BagwoodError
from bagwood.studies import write_up
from bagwood.studies.references import fit, reference_error
from bagwood.studies.reproduce import prepare_folder, reproduce
from bagwood_cluster.threads import ThreadRunner
from tests.report.support import TEXTS_THAT_COLLIDE
from tests.support import BAGWOOD, toy

FULL_RUN_SECONDS = 2400
full_run = [pytest.mark.slow, pytest.mark.timeout(FULL_RUN_SECONDS)]


def test_without_the_data_it_says_how_to_get_it_and_runs_the_rest(tmp_path, monkeypatch):
    monkeypatch.delenv("BAGWOOD_DATA", raising=False)
    monkeypatch.setattr("bagwood.data.named.download.cache_folder", lambda name: tmp_path / name)
    said, folder = [], prepare_folder(tmp_path / "studies")
    facts = reproduce(lambda: ThreadRunner(2), folder, 2, said.append)
    assert facts["unavailable"].keys() == {"usps", "myocarde"} and "BAGWOOD_DATA" in said[0]
    assert facts["figures"]["toy_rules"]["values"] == [2, 2] and facts["trees_grown"] == 3
    assert {row["source"] for row in facts["error_table"]} == {"quoted"}
    assert "zip.train.gz" in Path(facts["page"]).read_text()
    assert "Left out: all that needs usps" in write_up.text(facts)
    assert reproduce(lambda: ThreadRunner(2), folder, 3, said.append)["trees_grown"] == 1


def test_another_page_in_the_folder_is_left_alone(tmp_path):
    (tmp_path / "index.html").write_text("Mine")
    with pytest.raises(BagwoodError, match="not a Bagwood report"):
        prepare_folder(tmp_path)
    with pytest.raises(BagwoodError, match="local folder"):
        prepare_folder("s3://bucket/studies")


def test_a_reference_is_fitted_once_and_again_if_its_note_is_torn(tmp_path):
    dataset = toy()
    error = reference_error("svm", 0, dataset, ThreadRunner(1), tmp_path)
    assert error == fit(dataset, "svm", 0)["test_error"] < 0.5
    assert reference_error("svm", 0, dataset, None, tmp_path) == error
    next(tmp_path.iterdir()).write_text('{"test_')
    assert reference_error("svm", 0, dataset, ThreadRunner(1), tmp_path) == error


@pytest.fixture(scope="module")
def facts(data_folder, tmp_path_factory):
    """BAGWOOD_STUDIES may name a folder of earlier runs to reuse."""
    out = os.environ.get("BAGWOOD_STUDIES") or tmp_path_factory.mktemp("studies")
    command = [*BAGWOOD, "reproduce", "--json", "--out", out, "--dashboard-port", "0"]
    command += ["--seeds", "3"]  # The published figures have five, which take too long for CI.
    found = json.loads(subprocess.check_output(command, timeout=FULL_RUN_SECONDS))
    assert found["seeds"] == [0, 1, 2] and not found["unavailable"]
    return found


class TestTheFullRun:
    pytestmark = full_run

    def test_one_tree_bagging_and_forest(self, facts):
        figures = facts["figures"]
        assert round(figures["cart_accuracy"]["median"], 7) == 0.7249626
        assert figures["bagging_accuracy"]["median"] >= 0.88
        assert figures["forest_accuracy"]["median"] >= 0.93
        assert len(figures["forest_accuracy"]["values"]) == 3

    @pytest.mark.parametrize(
        ("kind", "error", "branches"), [("plain", 0.1505, 163), ("penalty", 0.1425, 150)]
    )
    def test_obstree(self, facts, kind, error, branches):
        assert facts["figures"][f"obstree_{kind}_test_error"]["median"] <= error
        assert facts["figures"][f"obstree_{kind}_branches"]["high"] <= branches

    def test_rules(self, facts):
        assert [rule["ours"] for rule in facts["rules"]] == [
            {"1": 806},
            {"0": 557},
            {"1": 916, "4": 1},
            {"7": 454, "9": 2},
            {"0": 574},
        ]
        assert facts["figures"]["toy_rules"]["low"] == 2

    def test_error_table(self, facts):
        rows = {row["key"]: row for row in facts["error_table"] if row["source"] == "run here"}
        assert rows["obstree-bagged"]["median"] <= 0.07
        image = rows.pop("image-forest")
        assert image["median"] <= 0.032 and "image knowledge" in image["note"]
        assert all(image["high"] < row["low"] for row in rows.values())
        assert rows["svm"]["median"] < 0.055 and rows["neural-net"]["median"] < 0.07

    def test_myocarde(self, facts):
        ours = [row["median"] for row in facts["figures"].values() if row["study"] == "myocarde"]
        assert ours == pytest.approx([3, 3, 5, 0.54262766, 0.18644434])

    def test_page(self, facts, tab):
        tab.goto(Path(facts["page"]).absolute().as_uri())
        assert tab.locator("svg").count() == 24 and tab.evaluate(TEXTS_THAT_COLLIDE) == []
        assert tab.locator("tr", has_text="Image forest, 500 trees").count() == 1
