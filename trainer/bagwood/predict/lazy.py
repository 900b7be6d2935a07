"""Lazy prediction: a task per chunk of a Dask collection, all reading one copy of the model."""

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary, ref

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.task_spec import DataNode

from bagwood.data.memory import matrix_for, unseen_levels
from bagwood.data.schema import Schema
from bagwood.predict.model import Model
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
    function: Callable[..., Any], model: Model, layers: Sequence[da.Array], output: str, dtype: Any
) -> da.Array:
    """Maps `function(shared, output, *blocks)` over arrays of (samples..., columns)."""
    samples = tuple(range(layers[0].ndim - 1))
    classes = {len(samples): model.manifest.schema.n_classes} if output == "shares" else {}
    arguments: list[Any] = [in_graph(model), None, output, None]
    for columns, layer in enumerate(layers, len(samples) + 1):
        arguments += [layer.rechunk({len(samples): -1}), (*samples, columns)]
    axes = (*samples, *classes)
    return da.blockwise(
        function,
        axes,
        *arguments,
        new_axes=classes,
        concatenate=True,
        token="predict-block",
        meta=np.empty((0,) * len(axes), dtype),
    )


def predict_lazily(model: Model, X: Any, output: str) -> Any:
    """A Dask array for an array. For a frame, a series or frame with the same index."""
    schema = model.manifest.schema
    labelled = output == "prediction" and schema.n_classes
    dtype = schema.labels.dtype if labelled else np.dtype(np.float64)
    if not isinstance(X, da.Array):
        return _lazy_frame(model, X, output, dtype)
    if np.isnan(X.shape[1:]).any():
        X = X.copy().compute_chunk_sizes()
    matrix_for(schema, np.empty((0, *X.shape[1:])))  # Refuses a wrong shape now.
    return over_blocks(_predict_array, model, [X], output, dtype)


def _lazy_frame(model: Model, X: Any, output: str, dtype: np.dtype[Any]) -> Any:
    from bagwood.data.encode.matching import match_columns
    from bagwood.data.io.frames import new_frame_source

    schema = model.manifest.schema
    if X.ndim != 2:
        matrix_for(schema, X._meta)  # Words the refusal.
    positions, _ = match_columns(schema, new_frame_source(X._meta, schema))
    if X.columns.is_unique:  # So that a reader may skip the other columns.
        X = X[X.columns[list(positions)].tolist()]
    empty = np.empty((0, schema.n_classes) if output == "shares" else 0, dtype)
    meta = _indexed(schema, empty, X._meta.index, output)
    return X.map_partitions(_predict_frame, in_graph(model), output, meta=meta)


def _predict_array(shared: SharedModel, output: str, rows: Any) -> Any:
    return predict_table(shared.model, rows, output)


def _predict_frame(rows: Any, shared: SharedModel, output: str, partition_info: Any = None) -> Any:
    model = shared.model
    if partition_info and partition_info["number"] == 0:  # Once, and without computing early.
        for line in unseen_levels(model.manifest.schema, rows):
            from distributed import warn  # From a worker, it reaches the user's process.

            warn(f"In the first partition: {line}", UserWarning)
    return _indexed(model.manifest.schema, predict_table(model, rows, output), rows.index, output)


def _indexed(schema: Schema, values: Any, index: Any, output: str) -> Any:
    import pandas as pd

    if output == "shares":
        return pd.DataFrame(values, index, schema.labels)
    is_text = output == "prediction" and schema.classes and isinstance(schema.classes[0], str)
    return pd.Series(values, index, "str" if is_text else None, output)


lazy_answer = predict_lazily
