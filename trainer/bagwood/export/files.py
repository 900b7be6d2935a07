"""Writes an exported model, so that it appears whole or not at all."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from bagwood.errors import BagwoodError
from bagwood.predict.model import Model

if TYPE_CHECKING:
    from onnx import ModelProto


def to_onnx(model: Model) -> "ModelProto":
    if not find_spec("onnx"):
        raise BagwoodError(
            "Exporting to ONNX needs Bagwood's `onnx` extra: pip install 'bagwood[onnx]'"
        )
    from bagwood.export.onnx_model import onnx_model

    return onnx_model(model)


def export_run(run: str, out: str, n_trees: int | None = None) -> Model:
    """The suffix of `out` decides the format. Returns the model that was written."""
    # An estimator that imports this module does not pay to import zarr or Arrow.
    from bagwood.data.io.location import local_path
    from bagwood.data.io.output import check_output, replacing
    from bagwood.engine.save import save_run
    from bagwood.store.stored import open_run

    suffix = Path(out).suffix.lower()
    if suffix not in (".onnx", ".zarr"):
        raise BagwoodError(f"The format of {out!r} is not known. End the name in .onnx or .zarr.")
    if suffix == ".zarr" and os.path.lexists(local_path(out)):
        raise BagwoodError(f"{out} already exists, and may hold a run. Choose another name.")
    model = Model(open_run(run), n_trees)
    with replacing(destination := check_output(out, [run]), out) as partial:
        if suffix == ".zarr":
            save_run(model.run, model.n_trees, partial, alone=True)
        else:
            partial.touch(0o600 if destination.exists() else 0o666, exist_ok=False)
            partial.write_bytes(to_onnx(model).SerializeToString())
    return model
