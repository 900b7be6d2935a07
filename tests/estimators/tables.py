"""Small tables and cubes for the estimators' tests."""

import numpy as np
import pandas as pd
import xarray as xr

from tests.support import contents, toy

BANDS = ["red", "nir", "swir"]


def arrays(n_classes=3, **options):
    rows = toy(n_classes, **options).train
    return rows.X, rows.y


def trees_of(estimator):
    """A digest of each tree, with its votes if it has any."""
    return contents(estimator.model_.run, estimator.model_.n_trees)


def customers(n_rows=150, seed=0):
    """Numbers, text, dates and gaps. The label needs the text."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": random.integers(18, 90, n_rows),
            "spend": np.where(random.random(n_rows) < 0.1, np.nan, random.normal(size=n_rows)),
            "plan": random.choice(["basic", "gold", "silver"], n_rows),
            "joined": pd.Timestamp("2020-01-13") + pd.to_timedelta(np.arange(n_rows), "D"),
        }
    )
    y = np.where((X.plan == "gold") ^ (X.age > 60), "stays", "leaves")
    return X, pd.Series(y, name="churn")


def pixels(labels=(10, 20, 30), n_rows=200):
    """The label is that of the brightest band."""
    X = pd.DataFrame(np.random.default_rng(0).integers(1, 1000, (n_rows, 3)), columns=BANDS)
    return X, np.array(labels)[X.to_numpy().argmax(axis=1)]


def scene(dtype="float32", height=6, width=8):
    values = np.random.default_rng(1).integers(1, 1000, (3, height, width)).astype(dtype)
    coords = {
        "band": BANDS,
        "y": 500.0 - 10 * np.arange(height),
        "x": 10.0 * np.arange(width),
        "spatial_ref": xr.DataArray(0, attrs={"crs_wkt": "EPSG:32633"}),
    }
    return xr.DataArray(values, coords, ("band", "y", "x"), attrs={"crs": "EPSG:32633"})


def pixel_rows(cube):
    return pd.DataFrame(cube.transpose(..., "band").values.reshape(-1, 3), columns=cube.band.values)
