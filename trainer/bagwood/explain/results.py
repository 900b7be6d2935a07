"""What `explain` and `partial_dependence` return."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bagwood.data.schema import Column
from bagwood.explain.grids import as_shown


@dataclass(frozen=True, eq=False)
class Explanation:
    """Shapley values. Where shap is installed, `explain` gives shap's class with these fields.

    It is indexed as shap's is, with numbers or names: ``why[0]``, ``why[:, "area"]``,
    ``why[..., "yes"]``.

    Attributes
    ----------
    values : array of shape (rows, columns) or (rows, columns, outputs)
        What each column adds to each row's answer. The outputs are the classes, or the targets.
    base_values : array of shape (rows,) or (rows, outputs)
        The answer when nothing is known of a row. It is the same for every row.
    data : array of shape (rows, columns)
        The rows as the trees read them. A level is its number, and a date is in days since 1970.
    feature_names : list of str
        The columns that the model was trained on, in that order.
    output_names : list of str, or None
        The names along the last axis of `values`, if it has three.
    """

    values: Any
    base_values: Any
    data: Any
    feature_names: Any
    output_names: Any
    _columns: Any = field(repr=False)
    _axes: tuple[str, ...] = field(default=("rows", "columns", "outputs"), repr=False)
    """Those that indexing has left."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `values`."""
        return tuple(self.values.shape)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, key: Any) -> Self:
        axes, keys = self._axes[: len(self.shape)], list(key) if isinstance(key, tuple) else [key]
        at = next((place for place, each in enumerate(keys) if each is ...), len(keys))
        keys[at : at + 1] = [slice(None)] * (len(axes) - len(keys) + (at < len(keys)))
        if len(keys) > len(axes):
            raise IndexError(f"This explanation has {len(axes)} axes, not {len(keys)}.")
        names = {"columns": self.feature_names, "outputs": self.output_names}
        picks = {a: _places(k, names.get(a, ())) for a, k in zip(axes, keys, strict=True)}

        def taken(array: Any, *its_axes: str) -> Any:
            for place, axis in reversed(list(enumerate(a for a in its_axes if a in picks))):
                array = array[(slice(None),) * place + (picks[axis],)]
            return array

        def listed(items: Any, axis: str) -> Any:
            found = taken(np.fromiter(items, object), axis) if axis in picks else items
            return list(found) if isinstance(found, np.ndarray) else found

        return replace(
            self,
            values=taken(self.values, *axes),
            base_values=taken(self.base_values, "rows", "outputs"),
            data=taken(self.data, "rows", "columns"),
            feature_names=listed(self.feature_names, "columns"),
            output_names=listed(self.output_names, "outputs"),
            _columns=listed(self._columns, "columns"),
            _axes=tuple(a for a in axes if isinstance(picks[a], slice) or np.ndim(picks[a])),
        )

    def compute(self, **options: Any) -> Any:
        """Work out a lazy explanation.

        Parameters
        ----------
        **options
            Those of `dask.compute`.

        Returns
        -------
        shap.Explanation or Explanation
        """
        return _computed(self, ("values", "base_values", "data"), options)._for_plots()

    def _for_plots(self) -> Any:
        """shap's plots take only shap's own class, which cannot be built without the columns."""
        if "columns" not in self._axes or not find_spec("shap"):
            return self
        import shap

        return shap.Explanation(
            self.values,
            self.base_values,
            self.data,
            _labels(self._columns, self.data),
            feature_names=self.feature_names,
            output_names=self.output_names,
        )


@dataclass(frozen=True, eq=False)
class PartialDependence:
    """How a model's answer follows one or two columns.

    Attributes
    ----------
    columns : list of str
        The one or two columns.
    grid_values : list of ndarray
        For each of them, the numbers, dates or levels that were tried.
    average : array of shape (*grid) or (*grid, outputs)
        The mean answer of the rows at each point. The outputs are the classes, or the targets.
    individual : array of shape (rows, *grid) or (rows, *grid, outputs), or None
        Each row's own answers, if they were asked for.
    output_names : list of str, or None
        The names of the outputs, if the answers have such an axis.
    """

    columns: list[str]
    grid_values: list[NDArray[Any]]
    average: Any
    individual: Any
    output_names: list[str] | None

    def compute(self, **options: Any) -> Self:
        """Work out a lazy result.

        Parameters
        ----------
        **options
            Those of `dask.compute`.

        Returns
        -------
        PartialDependence
        """
        return _computed(self, ("average", "individual"), options)

    def to_frame(self) -> Any:
        """Make a table of `average`, with a row for each point and a column for each output.

        Returns
        -------
        DataFrame
        """
        import pandas as pd

        points = pd.MultiIndex.from_product(self.grid_values, names=self.columns)
        return pd.DataFrame(
            np.asarray(self.average).reshape(len(points), -1),
            points if len(self.columns) == 2 else points.get_level_values(0),
            self.output_names or ["prediction"],
        )


def _places(key: Any, names: Sequence[str]) -> Any:
    """An index along one axis, with numbers in place of any names."""
    if isinstance(key, list):
        return [_places(each, names) for each in key]
    if isinstance(key, str) and key not in names:
        raise KeyError(f"{key!r} is not a name along that axis of the explanation.")
    return names.index(key) if isinstance(key, str) else key


def _computed(result: Any, names: Sequence[str], options: dict[str, Any]) -> Any:
    from dask.base import compute

    arrays = compute(*(getattr(result, name) for name in names), **options)
    return replace(result, **dict(zip(names, arrays, strict=True)))


class _Days(float):
    """A date that prints as one. As text, each would get a tick of its own in a scatter plot."""

    def __repr__(self) -> str:
        return str(np.datetime_as_string(as_shown(Column("", "date"), np.array(self)), "auto"))


def _labels(columns: Sequence[Column], data: NDArray[Any]) -> NDArray[Any] | None:
    """What shap's plots write for each cell, unless all are plain numbers."""
    others = [(j, column) for j, column in enumerate(columns) if column.kind != "number"]
    if not others:
        return None
    labels = data.astype(object)
    for j, column in others:
        if column.levels:
            labels[..., j] = np.where(
                np.isnan(data[..., j]), "missing", as_shown(column, data[..., j])
            )
        else:
            labels[..., j] = np.frompyfunc(_Days, 1, 1)(data[..., j])
    return labels
