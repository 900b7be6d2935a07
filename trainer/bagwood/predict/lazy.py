"""Lazy prediction: a task per chunk of a Dask collection, all reading one copy of the model."""

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary, ref

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.task_spec import DataNode

from bagwood.data.memory import matrix_for
from bagwood.data.schema import Schema
from bagwood.predict.model import Model
from bagwood.predict.outputs import Output, last_axis, row_shape
from bagwood.predict.tables import SharedModel, predict_table

_SENT: WeakKeyDictionary[Model, Any] = WeakKeyDictionary()
"""The future of each model that a cluster holds, for as long as some lazy result needs it."""


def in_graph(model: Model) -> Delayed:
    """The model as one key. Under a default client it goes ahead, and graphs only refer to it."""
    client = getattr(dask.base.get_scheduler(), "__self__", None)
    if not hasattr(client, "scheduler_info"):
        return _single_key(SharedModel(model))
    assert client is not None
    from bagwood_cluster.dask.graphs import large_graphs_allowed

    future = _SENT[model]() if model in _SENT else None
    if future is None or future.client is not client or future.status in ("error", "cancelled"):
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        memory = min(filter(None, (worker["memory_limit"] for worker in workers)), default=None)
        # The scheduler keeps a task's value, whereas scattered data dies with its worker.
        with large_graphs_allowed():
            future = client.compute(_single_key(SharedModel(model, memory)))
        _SENT[model] = ref(future)
    return Delayed(future.key, {future.key: future})


def _single_key(shared: SharedModel) -> Delayed:
    key = f"bagwood-model-0{shared.token}"
    return Delayed(key, {key: DataNode(key, shared)})


def over_blocks(
    function: Callable[..., Any],
    model: Model,
    layers: Sequence[da.Array],
    output: Output,
    dtype: Any,
) -> da.Array:
    """Maps `function(shared, output, *blocks)` over arrays of (samples..., columns)."""
    samples = tuple(range(layers[0].ndim - 1))
    new_axes = dict(enumerate(row_shape(model.manifest.task, output), len(samples)))
    axes = (*samples, *new_axes)
    arguments: list[Any] = [in_graph(model), None, output, None]
    for columns, layer in enumerate(layers, len(axes)):
        arguments += [layer.rechunk({len(samples): -1}), (*samples, columns)]
    return da.blockwise(
        function,
        axes,
        *arguments,
        new_axes=new_axes,
        concatenate=True,
        token="predict-block",
        meta=np.empty((0,) * len(axes), dtype),
    )


def predict_lazily(model: Model, X: Any, output: Output) -> Any:
    """A Dask array for an array. For a frame, a series or frame with the same index."""
    if not isinstance(X, da.Array):
        return _lazy_frame(model, X, output)
    X = _with_known_width(X)
    empty = predict_table(model, np.empty((0, *X.shape[1:])), output)  # Refuses a wrong shape now.
    return over_blocks(_predict_array, model, [X], output, empty.dtype)


def lazy_matrix(model: Model, X: Any) -> da.Array:
    """What `matrix_for` makes of each chunk of an array or a frame, with a chunk's rows whole."""
    schema = model.manifest.schema
    meta = np.empty((0, len(schema.columns)))
    if isinstance(X, da.Array):
        X = _with_known_width(X)
        matrix_for(schema, np.empty((0, *X.shape[1:]), X.dtype))  # Refuses a wrong shape now.
        return X.rechunk({1: -1}).map_blocks(_encode, in_graph(model), meta=meta)
    return _needed_columns(model, X).map_partitions(_encode, in_graph(model), meta=meta)


def _with_known_width(X: da.Array) -> da.Array:
    return X.copy().compute_chunk_sizes() if np.isnan(X.shape[1:]).any() else X


def _needed_columns(model: Model, X: Any) -> Any:
    """So that a reader may skip the other columns. A missing one is refused now."""
    from bagwood.data.encode.matching import plan_frame

    encoder, _ = plan_frame(model.manifest.schema, X._meta)
    return X[X.columns[list(encoder.positions)].tolist()] if X.columns.is_unique else X


def _lazy_frame(model: Model, X: Any, output: Output) -> Any:
    meta = _predict_frame(X._meta, SharedModel(model), output)
    return _needed_columns(model, X).map_partitions(
        _predict_frame, in_graph(model), output, meta=meta
    )


def _encode(rows: Any, shared: SharedModel, partition_info: Any = None) -> Any:
    schema = shared.model.manifest.schema
    _warn_of_unseen_levels(schema, rows, partition_info)
    return np.asarray(matrix_for(schema, rows), np.float64)


def _predict_array(shared: SharedModel, output: Output, rows: Any) -> Any:
    return predict_table(shared.model, rows, output)


def _predict_frame(
    rows: Any, shared: SharedModel, output: Output, partition_info: Any = None
) -> Any:
    import pandas as pd

    schema, values = shared.model.manifest.schema, predict_table(shared.model, rows, output)
    _warn_of_unseen_levels(schema, rows, partition_info)
    if values.ndim == 2:
        frame = pd.DataFrame(values, rows.index, last_axis(schema, output)[1])
        if output == "prediction":  # Each target has labels of its own type.
            return frame.astype({own.target: _pandas_dtype(own) for own in schema.per_target})
        return frame
    dtype = _pandas_dtype(schema) if values.dtype.kind in "OUT" else None
    return pd.Series(values, rows.index, dtype, str(output))


def _pandas_dtype(schema: Schema) -> Any:
    """That of one target's predictions."""
    if not schema.classes:
        return np.float64
    is_text = schema.labels.dtype.kind in "OUT" and isinstance(schema.classes[0], str)
    return "str" if is_text else schema.labels.dtype


def _warn_of_unseen_levels(schema: Schema, rows: Any, partition_info: Any) -> None:
    """Only in a frame's first partition, so it warns once, and without computing early."""
    from bagwood.data.encode.encoder import UnseenLevels
    from bagwood.data.encode.matching import plan_frame

    if partition_info and partition_info["number"] == 0:
        encoder, source = plan_frame(schema, rows)
        for line in UnseenLevels(encoder).scan(source):
            from distributed import warn  # From a worker, it reaches the user's process.

            warn(f"In the first partition: {line}", UserWarning)
