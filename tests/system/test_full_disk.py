"""A file system that really runs out of space."""

import pytest

pytestmark = pytest.mark.system


def test_a_full_disk_is_one_line_and_the_run_resumes_when_there_is_room(lab, training):
    host = lab.driver
    (lab.folder / "disk").mkdir()
    host.run("mount", "-t", "tmpfs", "-o", f"size={training.kibibytes // 2}k", "small", "disk")
    assert "No space left" in training.start(host, out="disk/run").failure()

    def copy():
        host.run("cp", "-r", "disk/run", "run")
        return lab.folder / "run"

    host.run("mount", "-o", f"remount,size={training.kibibytes * 4}k", "disk")
    answer = training.check(training.start(host, out="disk/run"), copy)
    assert 0 < answer["trees_grown"] < training.trees
