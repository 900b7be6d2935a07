"""What a user waits for before and after the trees."""

import os
import statistics
import subprocess
import sys
from pathlib import Path

from tests.benchmarks.measure import seconds
from tests.support import BAGWOOD

CHECKOUT = Path(__file__).parents[2]
BARE_CLUSTER = """
from distributed import Client, LocalCluster
if __name__ == "__main__":
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **loopback) as cluster, Client(cluster):
        pass
"""


def _time(*command, **options):
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True, **options))


def run(scale, folder, only):
    (folder / "bare.py").write_text(BARE_CLUSTER)

    def make(name, **options):
        settings = "NB=20", "ARGS=", f"OUT={folder / name}", f"VENV={sys.prefix}"
        installed = f"--assume-old={sys.prefix}/.installed-base"  # Or make may run pip.
        return _time("make", installed, "train-cluster", *settings, cwd=CHECKOUT, **options)

    make("warm")
    rounds = [
        (
            make(f"start-{i}"),
            _time(sys.executable, folder / "bare.py"),
            _time(*BAGWOOD, "--help"),
            _time(sys.executable, "-c", "import distributed"),
        )
        for i in range(max(1, int(5 * scale)))
    ]
    train, bare, usage, dask = map(statistics.median, zip(*rounds, strict=True))
    for name, ours, other, theirs in (
        ("make train-cluster NB=20", train, "a bare LocalCluster", bare),
        ("bagwood --help", usage, "import distributed", dask),
    ):
        yield {
            "command": name,
            "s": ours,
            "against": other,
            "its s": theirs,
            "share": ours / theirs,
        }
    if scale == 1:
        cold = make("cold", env={**os.environ, "NUMBA_CACHE_DIR": str(folder / "no-kernels")})
        yield {"command": "compiling, once per machine", "s": cold - train}
