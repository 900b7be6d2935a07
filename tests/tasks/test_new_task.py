"""A new kind of target is one new module."""

import sys

import numpy as np
import pandas as pd

from bagwood import load, tasks
from bagwood.data.load import load_dataset
from bagwood.report import tree_text
from tests.support import train

MODULE = """
import numpy as np
from bagwood.tasks.regression import Regression

class Counts(Regression):
    def labelled(self, predictions, labels):
        return np.rint(predictions)
"""


def test_a_module_in_tasks_is_trained_stored_loaded_and_printed(tmp_path, monkeypatch):
    (tmp_path / "counts.py").write_text(MODULE)
    monkeypatch.setattr(tasks, "__path__", [*tasks.__path__, str(tmp_path)])
    monkeypatch.setattr("bagwood.data.load.TASKS", [*tasks.TASKS, "counts"])
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=100), "y": random.poisson(3, 100)})
    table.to_csv(tmp_path / "table.csv", index=False)
    answers, identities = {}, set()
    for task in ("counts", "regression"):
        data = load_dataset(tmp_path / "table.csv", target="y", task=task)
        identities.add(train(data, 5, tmp_path / task).run.manifest.identity)
        answers[task] = load(tmp_path / task).predict(table)
    assert tree_text(tmp_path / "counts") == tree_text(tmp_path / "regression")
    del sys.modules["bagwood.tasks.counts"]
    assert len(identities) == 2 and (answers["regression"] % 1).any()
    assert (answers["counts"] == np.rint(answers["regression"])).all()
