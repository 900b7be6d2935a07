"""Predicts rows of numbers, and wraps a model so that it can be sent to workers."""

import pickle
import secrets
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.data.memory import matrix_for
from bagwood.errors import BagwoodError
from bagwood.predict.model import Model
from bagwood.predict.outputs import Output, read_output
from bagwood.sparse import Rows
from bagwood.store.run import MemoryRun
from bagwood_cluster.machine import memory_limit

Outputs = dict[str, NDArray[Any]]

_SLAB_CELLS = 2**23
_MEMORY_SHARE = 16
"""Trees that are held take several times their stored size while they travel and are linked."""


def predict_rows(model: Model, X: Rows, wanted: Sequence[Output], threads: int = 1) -> Outputs:
    """The `wanted` outputs for a matrix, with each class as its index.

    Votes are counted for some rows at a time, since there may be many classes.
    """
    step = _SLAB_CELLS // max(2, model.manifest.schema.n_classes)
    if len(X) <= step:
        tally = model.tally(X, threads)
        return {str(each): read_output(tally, each) for each in wanted}
    slabs = [
        predict_rows(model, X[at : at + step], wanted, threads) for at in range(0, len(X), step)
    ]
    return {name: np.concatenate([slab[name] for slab in slabs]) for name in slabs[0]}


def predict_table(
    model: Model, X: Any, output: Output, threads: int = 1, whole: bool = False
) -> NDArray[Any]:
    """One output for an array or a frame, with labels as they were given."""
    schema = model.manifest.schema
    values = predict_rows(model, matrix_for(schema, X, whole), [output], threads)[str(output)]
    return model.manifest.task.labelled(values, schema.labels) if output == "prediction" else values


def room_for_trees(worker_memory: int | None = None) -> int:
    """Bytes of a stored run that are held in memory at once."""
    here = memory_limit()
    return min(here, worker_memory or here) // _MEMORY_SHARE


def trees_fit(model: Model, room: int) -> bool:
    """Whether they are in memory already, or take at most `room` bytes."""
    run: Any = model.run
    if run.in_memory:
        return True
    for block, _ in model.manifest.layout.blocks(model.n_trees):
        if (room := room - run.model_bytes(block)) < 0:
            return False
    return True


class SharedModel:
    """A model for tasks. A worker is sent its trees if they fit, or else their store's address."""

    def __init__(self, model: Model, worker_memory: int | None = None) -> None:
        self._model, self._worker_memory = model, worker_memory
        self._store_seen = True
        self.token = secrets.token_hex(8)

    def __dask_tokenize__(self) -> str:
        return self.token

    def __getstate__(self) -> bytes:
        """Bytes, since Dask would frame each of thousands of small arrays by itself."""
        model, room = self._model, room_for_trees(self._worker_memory)
        if trees_fit(model, room):
            model = Model(MemoryRun.of_trees(model.manifest, model.blocks()), kept_bytes=room // 2)
        else:
            model = Model(model.run, model.n_trees, kept_bytes=room // 2)
        state = {**vars(self), "_model": model, "_store_seen": model.run.in_memory}
        return pickle.dumps(state, protocol=5)

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))

    @property
    def model(self) -> Model:
        if not self._store_seen:
            run: Any = self._model.run
            if run.location.get("zarr.json") is None:
                raise BagwoodError(
                    f"A worker cannot see {run.name}, and the forest is too large to send to it. "
                    "Keep the run in a shared folder or on S3, or give the workers more memory."
                )
            self._store_seen = True
        return self._model
