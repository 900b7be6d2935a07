"""The labelled pixels of a scene, and the groups that keep their scores honest."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bagwood.data.dataset import Dataset
from bagwood.data.infer.target import FEW_CLASSES
from bagwood.data.names import CLASS_NAMES, fold, listed
from bagwood.data.raster.georeference import Georeference
from bagwood.errors import BagwoodError

PIXEL = "pixel"
"""The dimension of a sample of pixels."""
_WINDOW_SIDES = 16, 512
_LEAST_PATCH = 4


@dataclass(frozen=True)
class LabelledPixels:
    """Each array has one entry for each labelled pixel."""

    grid: Georeference
    places: NDArray[np.int64]
    """Ascending, counted row by row."""
    labels: NDArray[Any]
    groups: NDArray[Any]
    shapes: NDArray[Any] | None
    """The position of the polygon or point that labels the pixel, if one does."""
    target: str
    task: str | None
    """None if that is left to how the labels are spelled."""
    group_noun: str
    notes: tuple[str, ...] = ()

    def only(self, keep: NDArray[np.bool_]) -> "LabelledPixels":
        arrays = {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        kept: Any = {name: each[keep] for name, each in arrays.items()}
        return replace(self, **kept)

    def joined_by(self, keys: NDArray[Any], noun: str) -> "LabelledPixels":
        """Joins the groups that have pixels with the same key."""
        count = self.groups.max() + 1
        nodes = count + np.unique(keys, return_inverse=True)[1]
        groups = components(nodes.max() + 1, self.groups, nodes)[self.groups]
        return replace(self, groups=groups, group_noun=noun)

    def in_blocks(self, height: int, width: int, whole_groups: bool = True) -> "LabelledPixels":
        """Groups the pixels by square blocks. A whole group goes to the block of its centre."""
        rows, columns = np.divmod(self.places, self.grid.shape[1])
        if whole_groups:
            sizes = np.bincount(self.groups).clip(1)
            centres = (np.bincount(self.groups, each) / sizes for each in (rows, columns))
            rows, columns = (each.astype(np.int64)[self.groups] for each in centres)
        blocks = rows // height * self.grid.shape[1] + columns // width
        note = f"Each block of {width:,} x {height:,} pixels is a group."
        groups = np.unique(blocks, return_inverse=True)[1]
        earlier = self.notes[:-1] if self.group_noun == "block" else self.notes
        return replace(self, groups=groups, group_noun="block", notes=(*earlier, note))

    def sample(self, cube: xr.Dataset) -> xr.Dataset:
        """The cube's variables at these pixels, as stored. No window without one is read."""
        dims = self.grid.dims
        rows, columns = np.divmod(self.places, self.grid.shape[1])
        kept = [key for key, array in cube.data_vars.items() if set(dims) <= set(array.dims)]
        variables = {key: _sample(cube.variables[key], dims, rows, columns) for key in kept}
        others = {dim for variable in variables.values() for dim in variable.dims}
        return xr.Dataset(variables, {dim: cube[dim].variable for dim in others & {*cube.coords}})


def _sample(variable: xr.Variable, dims: Any, rows: Any, columns: Any) -> xr.Variable:
    def at(part: xr.Variable, *places: Any) -> xr.Variable:
        index = {dim: xr.Variable(PIXEL, each) for dim, each in zip(dims, places, strict=True)}
        return part.isel(index).transpose(PIXEL, ...)

    if variable.chunks is not None:
        sample = at(variable, rows, columns).compute()
    else:
        tiles = variable.encoding.get("preferred_chunks", {})
        height, width = (max(_WINDOW_SIDES[0], tiles.get(dim, _WINDOW_SIDES[1])) for dim in dims)
        windows = rows // height * (columns.max() + 1) + columns // width
        order, pieces = np.argsort(windows, kind="stable"), []
        for own in np.split(order, np.flatnonzero(np.diff(windows[order])) + 1):
            places = rows[own], columns[own]
            spans = [slice(each.min(), each.max() + 1) for each in places]
            window = variable.isel(dict(zip(dims, spans, strict=True))).compute()
            pieces.append(at(window, *(each - each.min() for each in places)))
        values = np.concatenate([piece.values for piece in pieces])[np.argsort(order)]
        sample = xr.Variable(pieces[0].dims, values)
    sample.attrs, sample.encoding = variable.attrs, variable.encoding
    return sample


def components(n_nodes: int, first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Numbers the nodes of a graph so that those which its edges connect have the same number."""
    edges = coo_array((np.ones(len(first), bool), (first, second)), (n_nodes, n_nodes))
    return connected_components(edges, directed=False)[1]


def task_of(labels: NDArray[Any], name: str, n_pixels: int) -> str | None:
    """The task for numbers, given the label of each polygon or patch.

    Many whole numbers are still a legend's codes if they cover areas, and repeat or count up.
    Numbers in a field of text are codes whenever they repeat, as 1.1 and 1.2 in a legend do.
    """
    if labels.dtype.kind == "O":
        numbers = pd.to_numeric(labels.astype(str), errors="coerce")
        if not np.isfinite(numbers).all():
            return None
        repeat = 2 * len(np.unique(numbers)) <= len(numbers)
        are_codes = repeat or task_of(numbers, name, n_pixels) == "classification"
        return "classification" if are_codes else None
    if labels.dtype.kind not in "iuf":
        return None
    distinct = np.unique(labels)
    if (distinct % 1).any():
        return "regression"
    few = len(distinct) <= min(FEW_CLASSES, max(2, n_pixels // 2)) or fold(name) in CLASS_NAMES
    codes = 2 * len(distinct) <= len(labels) or int(distinct[-1]) - int(distinct[0]) < len(distinct)
    in_areas = n_pixels >= _LEAST_PATCH * len(labels)
    return "classification" if few or (codes and in_areas) else "regression"


def with_lone_classes(dataset: Dataset, group_noun: str) -> tuple[Dataset, list[str]]:
    """Gives every tree the classes that lie in one group, and says that they have no score.

    A tree that had not seen that group could only get it wrong.
    """
    rows, classes = dataset.train, dataset.schema.classes
    assert rows.y is not None and rows.groups is not None
    if not classes:
        if not rows.groups.any():
            raise BagwoodError(f"All the labels lie in one {group_noun}. At least two are needed.")
        return dataset, []
    counts = np.ones(len(rows.y), bool) if rows.weights is None else rows.weights > 0
    pairs = np.unique(rows.groups[counts].astype(np.int64) * len(classes) + rows.y[counts])
    lone = np.bincount(pairs % len(classes), minlength=len(classes)) == 1
    if not lone.any():
        return dataset, []
    names = listed([classes[at] for at in np.flatnonzero(lone)])
    subject = f"The class {names}" if lone.sum() == 1 else f"Each of the classes {names}"
    verb = "lies in" if group_noun in ("block", "group") else "has"
    note = f"{subject} {verb} only one {group_noun}, so it is learned but cannot be scored."
    return replace(dataset, train=replace(rows, always_drawn=lone[rows.y] & counts)), [note]
