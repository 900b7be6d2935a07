"""A fitted model as JSON and named arrays, so that a pickle names none of our inner classes.

Users keep these pickles. Whatever `to_state` has once written, `from_state` must go on reading.
"""

import json
from dataclasses import replace
from typing import Any

from bagwood.data.schema import NumberColumns, Schema, packed_names, unpacked_names
from bagwood.engine.calibrate import calibration_record
from bagwood.errors import BagwoodError
from bagwood.estimators.fitted import Fitted, whole_if_small
from bagwood.predict.model import Model
from bagwood.store.manifest import Manifest
from bagwood.store.run import FORMAT, MemoryRun, Run


def to_state(fitted: Fitted) -> dict[str, Any]:
    """A huge model stays in its store, and the state holds the address in place of the trees."""
    model = whole_if_small(fitted.model)
    run: Any = model.run
    schema = model.manifest.schema
    state = {"bagwood_format": FORMAT, "run": json.dumps(model.manifest.header)}
    if isinstance(schema.columns, NumberColumns):  # There may be 50,000, and names are enough.
        state["number_columns"], schema = packed_names(schema.names), replace(schema, columns=())
    state |= {"schema": json.dumps(schema.to_json()), "n_trees": model.n_trees}
    state["custom_oob_score"] = fitted.custom_oob_score
    if run.in_memory:
        return state | run.to_arrays() | {"calibration": calibration_record(run, model.n_trees)}
    counts = ("trees", "finished", "capacity", "checksums", "saved", "calibration", "choices")
    return state | {"address": run.location.url, **{name: getattr(run, name) for name in counts}}


def from_state(state: dict[str, Any]) -> Fitted:
    if state["bagwood_format"] > FORMAT:
        raise BagwoodError(
            f"This pickle has format {state['bagwood_format']}, and this Bagwood reads formats up "
            f"to {FORMAT}. Upgrade Bagwood to open it."
        )
    schema = Schema.from_json(json.loads(state["schema"]))
    if "number_columns" in state:
        schema = replace(schema, columns=NumberColumns(unpacked_names(state["number_columns"])))
    manifest = Manifest.from_header(json.loads(state["run"]), schema)
    if "address" in state:
        run = run_in_store(state["address"], manifest, state)
    else:
        run = MemoryRun.from_arrays(manifest, state)
    return Fitted(Model(run, state["n_trees"]), custom_oob_score=state["custom_oob_score"])


def run_in_store(address: str, manifest: Manifest, state: dict[str, Any]) -> Run:
    """The store is not read until its trees are needed."""
    from bagwood.store.location import RunLocation
    from bagwood.store.stored import StoredRun

    return StoredRun(RunLocation(address), manifest, state)
