"""Predicts a block of pixels. A pixel with no data gets no prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.data.arrays import absent, absent_or_empty, unmasked
from bagwood.data.memory import matrix_for
from bagwood.data.parse.missing import MissingMarks
from bagwood.data.raster.decoding import Decoding
from bagwood.predict.model import Model
from bagwood.predict.outputs import Output
from bagwood.predict.tables import Outputs, SharedModel, predict_rows


@dataclass(frozen=True)
class BandsToColumns:
    """How layers of (pixels..., bands) become a model's columns."""

    decodings: tuple[Decoding, ...]
    order: NDArray[np.intp]
    """Per column, its place among all the layers' bands."""
    marks: MissingMarks | None = None
    """Of missing values, if not only the model's."""


def predict_pixels(
    model: Model, to_columns: BandsToColumns, blocks: Sequence[Any], wanted: Sequence[Output]
) -> Outputs:
    """The `wanted` outputs. Where every band is missing, a class is -1 and all else is NaN."""
    layers = [_rows(*layer) for layer in zip(blocks, to_columns.decodings, strict=True)]
    if marks := to_columns.marks or MissingMarks.of(model.manifest.schema.missing):
        layers = [unmasked(marks.blank_array(layer)) for layer in layers]
    present = ~np.logical_and.reduce([absent(layer).all(axis=1) for layer in layers])
    if not present.all():
        layers = [layer[present] for layer in layers]
    X = matrix_for(model.manifest.schema, _table(layers, to_columns.order))
    outputs = {}
    for name, values in predict_rows(model, X, wanted).items():
        gap = model.manifest.task.unknown if name == "prediction" else np.nan
        whole = np.full((len(present), *values.shape[1:]), gap, values.dtype)
        whole[present] = values
        outputs[name] = whole.reshape(blocks[0].shape[:-1] + values.shape[1:])
    return outputs


def predict_window(shared: SharedModel, *arguments: Any) -> Outputs:
    """`predict_pixels` as a task. It is here so that a worker need not import xarray."""
    return predict_pixels(shared.model, *arguments)


def map_block(
    to_columns: BandsToColumns,
    legend: NDArray[Any],
    shared: SharedModel,
    output: Output,
    *blocks: Any,
) -> NDArray[Any]:
    """One output for a block of a lazy map. `legend` gives the value for each class index."""
    values = predict_pixels(shared.model, to_columns, blocks, [output])[str(output)]
    return shared.model.manifest.task.labelled(values, legend) if output == "prediction" else values


def _rows(block: Any, decoding: Decoding) -> NDArray[Any]:
    rows = decoding(np.asarray(block).reshape(-1, block.shape[-1]))
    gaps = np.ma.getmaskarray(block).reshape(rows.shape)
    if rows.dtype.kind in "OUT":
        return np.where(absent_or_empty(rows) | gaps, None, rows.astype(object))  # type: ignore
    return unmasked(np.ma.masked_array(rows, gaps))


def _table(layers: list[NDArray[Any]], order: NDArray[np.intp]) -> Any:
    if all(layer.dtype.kind in "biuf" for layer in layers):
        table = layers[0] if len(layers) == 1 else np.concatenate(layers, axis=1)
        return table if (np.diff(order) > 0).all() else table.take(order, axis=1)
    import pandas as pd

    columns = [column for layer in layers for column in layer.T]
    return pd.DataFrame({place: columns[at] for place, at in enumerate(order)})
