"""X and y that come from one shuffled Dask frame stay paired, although each is computed alone."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from bagwood import BagwoodError, RandomForestClassifier

random = np.random.default_rng(0)
TABLE = pd.DataFrame({name: random.integers(-20, 20, 1200) for name in ("a", "b", "key")})
TABLE["target"] = TABLE.a > 0
KEYS = pd.DataFrame({"key": range(-20, 20), "other": range(40)})
SHUFFLES = {
    "set_index": lambda frame: frame.set_index("key"),
    "sort_values": lambda frame: frame.sort_values("key"),
    "shuffle": lambda frame: frame.shuffle("key"),
    "merge": lambda frame: frame.merge(dd.from_pandas(KEYS, npartitions=5), broadcast=False),
}


def lazy():
    return dd.from_pandas(TABLE, npartitions=6)


def forest():
    return RandomForestClassifier(3, max_features=None, max_depth=1, random_state=0)


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_fit_and_score_pair_each_row_with_its_target(shuffle):
    frame = SHUFFLES[shuffle](lazy())
    fitted = forest().fit(frame[["a", "b"]], frame.target)
    assert (fitted.predict_proba(TABLE[["a", "b"]])[:, 1] == TABLE.target).all()
    assert fitted.score(frame[["a", "b"]], frame.target) == 1
    assert dask.config.get("dataframe.shuffle.method", None) is None


@pytest.mark.parametrize("form", ["asked for", "already in an array"])
def test_a_shuffle_that_is_bound_to_be_on_disk_is_refused_until_persisted(form):
    frame = lazy().shuffle("key", shuffle_method="disk" if form == "asked for" else None)

    def fit(frame):
        X, y = frame[["a", "b"]], frame.target
        if form == "already in an array":
            X, y = X.to_dask_array(lengths=True), y.to_dask_array(lengths=True)
        return forest().fit(X, y).score(X, y)

    with pytest.raises(BagwoodError, match="Persist the frame"):
        fit(frame)
    assert fit(frame.persist()) == 1
