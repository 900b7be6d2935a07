"""The one private name of pandas that we use. Should it go, only speed is lost."""

from typing import Any

import pandas as pd

from bagwood.data.parse.objects import plain_array


def column_array(frame: pd.DataFrame, position: int) -> Any:
    """A column as a NumPy or a pandas array, which must not be written to.

    The public way makes a Series, which takes longer than predicting a row.
    """
    if hasattr(pd.DataFrame, "_get_column_array"):
        return frame._get_column_array(position)
    return plain_array(frame.iloc[:, position].array)
