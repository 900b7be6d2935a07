"""The names, shapes and checksums of what a run stores. See docs/background/store.md."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from zlib_ng.zlib_ng import crc32  # The same sums as zlib's, ten times as fast.

from bagwood.errors import BagwoodError
from bagwood.store.location import ArraySpec, RunLocation
from bagwood.store.manifest import Manifest
from bagwood.store.run import FORMAT
from bagwood.tasks.base import BY_CLASS

_READABLE = (1, 2, 3)
"""Each only adds to the one before."""
LEDGER = "model/ledger"
"""Per tree: its checksum, its arrays' lengths in order of name, and a checksum per vote chunk."""
UNWRITTEN = -1
_POSITIONS = 2**32


def side_path(side: str, name: str) -> str:
    return name if side == "test" else f"{side}/{name}"


def row_dimensions(name: str) -> tuple[str, str]:
    """The dimensions of an array that has one number for each row, or several."""
    return "sample", "class" if name in BY_CLASS else "score" if name == "scores" else "target"


def block_arrays(manifest: Manifest, n_trees: int) -> list[ArraySpec]:
    """The arrays that blocks are written to. No chunk is shared between two blocks."""
    layout, task, specs = manifest.layout, manifest.task, []
    for side, n_rows in manifest.side_rows.items():
        for name, dtype in manifest.vote_dtypes.items():
            row = task.row_shape(name)
            specs.append(
                ArraySpec(
                    side_path(side, name),
                    ("tree", *row_dimensions(name))[: 2 + len(row)],
                    (n_trees, n_rows, *row),
                    (layout.block_trees, min(n_rows, layout.vote_rows), *row),
                    dtype,
                    np.nan if dtype.kind == "f" else UNWRITTEN,
                    # Trees mostly agree, so votes compress best with each row's side by side.
                    transposed=name == "votes" and not row,
                )
            )
    shape = (-(-n_trees // layout.block_trees), _POSITIONS)
    specs += [
        ArraySpec(f"model/{name}", ("block", "position"), shape, (1, layout.model_chunk), dtype, 0)
        for name, dtype in layout.fields.items()
    ]
    entries = 1 + len(layout.fields) + len(manifest.vote_chunks)
    chunks = (layout.block_trees, entries)
    specs.append(
        ArraySpec(LEDGER, ("tree", "entry"), (n_trees, entries), chunks, "int64", UNWRITTEN)
    )
    return specs


def tree_checksums(
    manifest: Manifest, block: int, arrays: Sequence[tuple[np.ndarray, np.ndarray]]
) -> list[int]:
    """A CRC-32 of each tree's part of the `arrays`, each given with the places where parts start.

    It covers the run and the tree's number too, so a chunk from elsewhere does not pass.
    """
    first, count = block * manifest.layout.block_trees, len(arrays[0][1]) - 1
    sums = [crc32(f"{manifest.identity}:{first + i}".encode()) for i in range(count)]
    for values, starts in arrays:
        if not values.size:
            continue
        content, ends = np.ascontiguousarray(values).ravel().data, starts.tolist()
        sums = [crc32(content[a:b], c) for a, b, c in zip(ends, ends[1:], sums, strict=False)]
    return sums


def array_checksum(values: np.ndarray) -> int:
    if values.dtype.kind in "OUT":
        return crc32(json.dumps(values.tolist()).encode())
    return crc32(np.ascontiguousarray(values).ravel().data)


def read_groups(location: RunLocation) -> tuple[dict[str, Any] | None, dict[str, Any] | None]:
    """The attributes of the root and of `model`. Each has the header, so one can mend the other."""
    try:
        found = json.loads(location.get("zarr.json") or b"")["attributes"]["bagwood_format"]
    except (ValueError, KeyError, TypeError):
        found = FORMAT
    root, model = location.attributes(""), location.attributes("model")
    # A sound `model` beside an unsound root means that the number is corrupt, not newer.
    if found not in _READABLE and (
        root or not model or model.get("bagwood_format") not in _READABLE
    ):
        raise BagwoodError(
            f"{location.name} has format {found}, and this Bagwood reads formats 1 to {FORMAT}. "
            "Upgrade Bagwood to open it."
        )
    return root, model
