"""One `bagwood train` command, and what it must give on every cluster and store."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray

from tests.support import contents

SCORES = ("trees", "test_accuracy", "oob_accuracy")
_WATCH = """
import sys, time
from tests.faults.processes import committed
print("watching")
while not committed(sys.argv[1]):
    time.sleep(0.1)
print("stored")
"""


def votes(run):
    return xarray.open_zarr(run, consolidated=False).votes.to_numpy()


@dataclass
class Training:
    data: str
    trees: int
    votes: Any = None
    scores: Any = None
    contents: Any = None
    kibibytes: int = 0

    @classmethod
    def with_reference(cls, host, data, trees):
        training = cls(data, trees)
        answer = json.loads(training.start(host, "--cluster", "threads").output())
        training.scores = {name: answer[name] for name in SCORES}
        training.votes = votes(host.lab.folder / "run")
        training.contents = contents(host.lab.folder / "run")
        training.kibibytes = int(host.run("du", "-sk", "run").split()[0])
        return training

    def start(self, host, *options, out="run", env=None):
        return host.start(
            *("python", "-m", "bagwood", "train", self.data, "--method", "forest"),
            *("--trees", self.trees, "--out", out, "--no-report", "--json", *options),
            env=env,
        )

    def start_until_midway(self, host, *options, out, env=None):
        """Returns the driver as soon as its first trees are stored."""
        watcher = host.start("python", "-u", "-c", _WATCH, out)
        watcher.wait_for_text("watching")
        driver = self.start(host, *options, out=out, env=env)
        driver.wait_for(lambda: "stored" in watcher.text)
        return driver

    def check(self, driver, run):
        """`run` is a folder, or a function that fetches one once the driver has ended."""
        answer = json.loads(driver.output())
        assert {name: answer[name] for name in SCORES} == self.scores
        run = run() if callable(run) else run
        np.testing.assert_array_equal(votes(run), self.votes, strict=True)
        assert contents(run) == self.contents
        assert "Traceback" not in driver.text
        return answer
