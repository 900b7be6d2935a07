"""A command that asks for fewer trees than its run has speaks only of those."""

import re
from dataclasses import replace

import pytest

from bagwood.cli import bagwood
from tests.support import on_threads, toy, train


def test_the_terminal_and_the_report_show_the_same_trees(tmp_path, capsys):
    report = tmp_path / "run/report/index.html"
    (tmp_path / "table.csv").write_text("x,y\n" + "1,a\n2,b\n3,a\n4,b\n5,b\n" * 8)

    def counts(trees, *options):
        """The numbers of trees that the terminal and the report speak of."""
        place = "--out", tmp_path / "run", "--cluster", "threads", "--target", "y"
        arguments = ["train", tmp_path / "table.csv", "--trees", trees, *place, *options]
        bagwood(list(map(str, arguments)), standalone_mode=False)
        texts = "".join(capsys.readouterr()), report.read_text() if report.exists() else ""
        return [set(map(int, re.findall(r"\b(73|31) (?:bagged )?trees", text))) for text in texts]

    assert counts(73) == [{73}, {73}]
    assert counts(31) == [{31}, {31}]
    assert counts(31, "--no-report") == [{31}, {31}]
    assert counts(73, "--no-report") == [{73}, set()]
    assert not report.exists()


@pytest.mark.parametrize("lost", [None, "votes/c/0/0", "votes/c/1/0"])
def test_progress_ends_on_the_score_of_those_trees_even_while_others_are_mended(lost, tmp_path):
    train(toy(), 80, tmp_path)
    if lost:
        (tmp_path / lost).unlink()
    told = []
    fewer = train(toy(), 30, tmp_path, replace(on_threads(1), watcher=told.append))
    assert {progress.total for progress in told} == {30} and told[-1].done == 30
    assert told[-1].curves["test"] == fewer.scores["test"].curve.tolist()
    assert bool(fewer.trees_grown) == bool(lost)
