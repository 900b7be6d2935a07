"""Runs the examples of the cluster guide as a script."""

import subprocess
import sys
import textwrap

import pytest

from tests.docs.test_guides import examples

CHECKS = """
assert (predictions.to_numpy() == y.to_numpy()).all()
assert search.best_score_ > 0.9
assert (forest.predict(X) == y).all()
"""


@pytest.mark.slow
def test_a_persisted_frame_a_search_and_an_adaptive_cluster(tmp_path):
    body = textwrap.indent(examples("clusters.md", "python") + CHECKS, "    ")
    (tmp_path / "guide.py").write_text(f'if __name__ == "__main__":\n{body}')
    subprocess.run([sys.executable, "guide.py"], cwd=tmp_path, check=True, timeout=400)
