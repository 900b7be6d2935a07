import warnings

import numpy as np
import pandas as pd
import pytest

from bagwood.data.encode import matching
from bagwood.data.encode.plain_frames import encode_plain_frame
from bagwood.data.io.pandas_private import column_array
from bagwood.data.memory import dataset_from, matrix_for
from bagwood.errors import BagwoodError

FRAME = pd.DataFrame(
    {
        "real": [0.1, np.nan, -3.5, 1e300],
        "single": np.array([0.1, 2, 3, 4], "f4"),
        "whole": [1, 2, 2**62 + 1, -4],
        "nullable": pd.array([1, None, 3, 4], "Int64"),
        "truth": [True, False, True, True],
        "text ": ["red", None, "green", "red"],
        "string": pd.array(["a", "b", None, "NA"], "string"),
        "objects": pd.Series(["x", "y", np.nan, "x"], dtype=object),
        "category": pd.Categorical(["A", "a", None, "b"]),
        "numbered": pd.Categorical([7, None, 0, -2]),
        "ordered": pd.Categorical(["low", "high", "low", None], ["low", "high"], ordered=True),
        "day": pd.to_datetime(["2020-01-01", None, "1950-06-30", "2031-12-31"]),
    }
)


@pytest.fixture(scope="module")
def schema():
    return dataset_from(FRAME, [0, 1, 0, 1], task="classification").schema


def outcome(schema, X):
    """The matrix or the error, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = matrix_for(schema, X, whole=True).tolist()
        except BagwoodError as error:
            result = str(error)
    return repr(result), [str(each.message) for each in caught]


def assert_as_the_encoder(schema, X, monkeypatch):
    quick = outcome(schema, X)
    with monkeypatch.context() as patch:
        patch.setattr(matching, "encode_plain_frame", lambda schema, X: None)
        assert quick == outcome(schema, X)


@pytest.mark.parametrize("rows", [[0], [1], [2], [3], [0, 1, 2, 3], [0, 1, 2, 3] * 5])
def test_plain_cells_take_the_short_cut_to_the_same_matrix(schema, rows, monkeypatch):
    for X in (FRAME.iloc[rows], FRAME.iloc[rows, ::-1].assign(spare=[[1]] * len(rows))):
        assert encode_plain_frame(schema, X) is not None
        assert_as_the_encoder(schema, X, monkeypatch)


@pytest.mark.parametrize("name", ["real", "truth", "text ", "category", "numbered", "day"])
def test_any_cell_is_read_warned_of_or_refused_as_by_the_encoder(schema, name, monkeypatch):
    cells = "RED", "mauve", "1,234", "?", None, 7, 7.0, 0.5, -0.0, np.inf, True, pd.Timedelta(7)
    for cell in cells:
        assert_as_the_encoder(schema, FRAME[:1].assign(**{name: [cell]}), monkeypatch)
    for cells in (["RED", "red"], ["mauve", None], [7, 8]):
        X = FRAME.iloc[[0] * 20].assign(**{name: pd.Categorical(cells * 10)})
        assert_as_the_encoder(schema, X, monkeypatch)
    assert_as_the_encoder(schema, FRAME[:2].assign(**{name: [True, "red"]}), monkeypatch)
    assert_as_the_encoder(schema, FRAME[:1].drop(columns=name), monkeypatch)


def test_pandas_still_has_the_quick_way_to_a_column(monkeypatch):
    quick = [column_array(FRAME, position) for position in range(FRAME.shape[1])]
    monkeypatch.delattr(pd.DataFrame, "_get_column_array")  # It fails if pandas has dropped it.
    for position, cells in enumerate(quick):
        public = column_array(FRAME, position)
        assert type(public) is type(cells) and pd.Series(public).equals(pd.Series(cells))
