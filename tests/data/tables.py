"""A small survey with every kind of column, and its numbers worked out apart from the readers."""

import numpy as np
import pandas as pd

from bagwood.data.dataset import ChunkedMatrix
from bagwood.data.load import load_dataset
from bagwood.data.stream import stream_table

SOILS = ["clay", "Löss, fine", "None", "sand"]


def survey(n_rows=40):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "depth": rng.normal(0, 900, n_rows).round(2),
            "soil": pd.Series(rng.choice(SOILS, n_rows)).mask(np.arange(n_rows) % 9 == 4),
            "taken": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 99, n_rows), "D"),
            "worms": rng.integers(0, 5000, n_rows),
            "crop": rng.choice(["maïs", "wheat"], n_rows),
        }
    )
    frame.loc[3, "depth"] = np.nan
    return frame


def numbers_of(frame):
    return {
        "depth": frame["depth"].to_numpy(),
        "soil": frame["soil"].map({soil: i for i, soil in enumerate(SOILS)}).to_numpy(float),
        "taken": (frame["taken"] - pd.Timestamp(0)).dt.days.to_numpy(),
        "worms": frame["worms"].to_numpy(),
    }


def gathered(X):
    if not isinstance(X, ChunkedMatrix):
        return X
    chunks = [loader() for loader in X.loaders]
    assert [len(chunk) for chunk in chunks] == np.diff(X.starts).tolist()
    assert len({chunk.dtype for chunk in chunks}) == 1
    return np.concatenate(chunks)


def assert_is_survey(dataset, frame=None):
    frame = survey() if frame is None else frame
    expected, schema = numbers_of(frame), dataset.schema
    names = [name.lower() for name in schema.names]
    assert sorted(names) == sorted(expected)
    assert schema.columns[names.index("soil")].levels == tuple(SOILS)
    assert schema.columns[names.index("taken")].kind == "date"
    X = np.column_stack([expected[name] for name in names])
    np.testing.assert_array_equal(gathered(dataset.train.X), X)
    assert schema.labels[dataset.train.y].tolist() == frame["crop"].tolist()


def streamed(source, schema, **options):
    return np.concatenate([X for X, _ in stream_table(source, schema, **options)])


def read_column(saved, cells, separator=",", **options):
    """How a column is understood, and its numbers."""
    rows = [f'"{cell}"{separator}{"ab"[i % 2]}' for i, cell in enumerate(cells)]
    dataset = load_dataset(saved("\n".join([f"x{separator}class", *rows])), **options)
    return dataset.schema.columns[0], dataset.train.X[:, 0]
