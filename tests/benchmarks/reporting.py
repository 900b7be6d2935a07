"""What the report adds to `bagwood train`, with a forest of 100 trees on a local cluster."""

import subprocess

import numpy as np
import pandas as pd

from tests.benchmarks.measure import seconds
from tests.support import BAGWOOD

TABLES = {"a rare class": (6000, 80), "26 classes": (20_000, 16), "regression": (200_000, 20)}


def _table(kind, n_rows, n_columns):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, n_columns))
    y = X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=n_rows) / 2
    cuts = {"a rare class": [0.94], "26 classes": np.linspace(0, 1, 27)[1:-1]}.get(kind)
    if cuts is not None:
        y = np.char.add("c", np.digitize(y, np.quantile(y, cuts)).astype(str))
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def run(scale, folder, only):
    def train(out, *options):
        command = [*BAGWOOD, "train", "t.parquet", "--target=y", "--method=forest", "--out", out]
        command += [f"--trees={max(3, int(100 * scale))}", *options]
        command += ["--cluster=threads"] * (scale < 1)
        return seconds(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True))

    for place, (kind, (n_rows, n_columns)) in enumerate(TABLES.items()):
        if scale < 1 and place == 1:
            continue
        _table(kind, max(300, int(n_rows * scale)), n_columns).to_parquet(folder / "t.parquet")
        if scale == 1:
            train(f"compiled-{place}", "--trees=3")
        without, whole = train(f"bare-{place}", "--no-report"), train(f"whole-{place}")
        size = (folder / f"whole-{place}/report/index.html").stat().st_size / 1000
        yield {
            "table": f"{kind}, {n_rows:,} x {n_columns}",
            "without s": without,
            "with s": whole,
            "ratio": whole / without,
            "page kB": size,
        }
