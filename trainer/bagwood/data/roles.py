"""The columns of a file that weigh its rows or put them in groups."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bagwood.data.advice import FOR_NEW_FILES
from bagwood.data.answers import encode_groups
from bagwood.data.categories import Spelling, category
from bagwood.data.cells import as_text
from bagwood.data.encoder import Encoder
from bagwood.data.features import chunks_of
from bagwood.data.levels import level_codes
from bagwood.data.new_styles import for_file
from bagwood.data.schema import Column
from bagwood.data.source import Source
from bagwood.data.styles import Styles
from bagwood.data.tally import Tally
from bagwood.errors import BagwoodError


def read_weights(
    source: Source, position: int, styles: Styles, decimal: str | None
) -> NDArray[np.float64]:
    column = Column(source.names[position], style=decimal or "")
    encoder = for_file(Encoder.plan(source, [column], [position], FOR_NEW_FILES), source, styles)
    pieces = []
    for batch in source.batches([position]):
        weights = encoder.encode(batch)[:, 0].astype(np.float64)
        if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
            raise BagwoodError(
                f"{batch.place(int(np.argmax(bad)))}, column {column.name!r}: "
                "a weight must be a number that is not negative. Correct that cell."
            )
        pieces.append(weights)
    if not any(piece.any() for piece in pieces):
        raise BagwoodError(f"Every weight in {column.name!r} is zero. Some must be positive.")
    return np.concatenate(pieces)


def read_groups(source: Source, position: int) -> NDArray[np.int32]:
    """Numbered in order of appearance, so that the way they are spelled changes nothing."""
    chunks = list(chunks_of(source, position))
    if all(pa.types.is_integer(chunk.type) and not chunk.null_count for chunk in chunks):
        return encode_groups(np.concatenate(chunks))
    cells = pa.concat_arrays([as_text(chunk) for chunk in chunks])
    found = cells.drop_null().value_counts()
    tally = Tally(found.field(0), found.field(1).to_numpy(), chunks[0].type)
    how = Spelling.of(source).for_labels()
    codes = level_codes(cells, category("", tally, how)[0].levels, remember=False)
    if (codes < 0).any():
        raise BagwoodError(
            f"{source.place(int(np.argmax(codes < 0)))}, column {source.names[position]!r}: the "
            "group is missing. Every row needs one; a row on its own can have a group of its own."
        )
    return encode_groups(codes)
