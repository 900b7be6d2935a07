"""Writes splits and leaves in the form that `bagwood.learners.binary` describes."""

import numpy as np

from bagwood.kernels.encode.gather import FACTS, KIND, MISSING_CODE, QUANTISED, Table
from bagwood.kernels.grow.cut import neighbours
from bagwood.kernels.grow.levels import sort_keys
from bagwood.kernels.grow.node import real_weight
from bagwood.kernels.grow.splitter import Split
from bagwood.kernels.grow.workspace import (
    LEAVES,
    LEVEL_SETS,
    LEVELS,
    MIXED,
    SPLITS,
    USED,
    Output,
    Rows,
    Spare,
)
from bagwood.kernels.jit import stage, step
from bagwood.kernels.simd.span import Span, tail

_CODE_BITS = 16
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


@step
def add_leaf(out: Output, value: float, weight: float) -> None:
    leaf = out.filled[LEAVES]
    out.feature[leaf + out.filled[SPLITS]] = -1
    out.leaf_value[leaf], out.leaf_weight[leaf] = value, min(weight, _LARGEST_FLOAT32)
    out.filled[LEAVES] += 1


@stage
def add_shares(
    out: Output,
    rows: Rows,
    start: int,
    size: int,
    weight: float,
    classes: Span,
    n_present: int,
    spare: Spare,
) -> int:
    """Lists the classes of the leaf that is added next, and returns the heaviest."""
    class_weights = spare.class_reals
    for i in range(n_present):
        spare.keys[i], class_weights[classes[i]] = classes[i], 0.0
    sort_keys(spare.keys, n_present)
    for at in range(start, start + size):
        class_weights[rows.label[at]] += real_weight(rows, at)
    heaviest = spare.keys[0]
    for i in range(n_present):
        label, entry = spare.keys[i], out.filled[MIXED] + i
        out.mixed_leaf[entry], out.mixed_class[entry] = out.filled[LEAVES], label
        out.mixed_share[entry] = class_weights[label] / weight
        if class_weights[label] > class_weights[heaviest]:
            heaviest = label
    out.filled[MIXED] += n_present
    return heaviest


@step
def gap_of(split: Split, codes: Span, size: int) -> float:
    """The codes on both sides of the cut, as one number; infinite if one side is only missing."""
    below, above = neighbours(codes, size, split.cut)
    if above > split.high:
        return np.inf
    if below < split.low:
        return -np.inf
    return float(below << _CODE_BITS | above)


@step
def decode_thresholds(out: Output, table: Table) -> None:
    """Turns each gap into a value. In one loop, the cache misses overlap."""
    for split in range(out.filled[SPLITS]):
        if np.isfinite(out.threshold[split]):
            feature, gap = out.split_feature[split], int(out.threshold[split])
            below, above = gap >> _CODE_BITS, gap & (2**_CODE_BITS - 1)
            if table.facts[FACTS * feature + KIND] == QUANTISED:
                # Only at a code's own value do codes and raw values agree.
                below = above = (below + above - 1) >> 1
            values = tail(table.decoded, table.starts[feature])
            middle = values[below] / 2 + values[above] / 2
            inside = (values[below] <= middle) & (middle < values[above])
            out.threshold[split] = middle if inside else values[below]


@stage
def add_levels(
    out: Output,
    table: Table,
    split: Split,
    ranks: Span,
    levels: Span,
    size: int,
    left_is_heavier: bool,
    spare: Spare,
) -> bool:
    """Lists the levels that part from missing values, and returns whether those go left.

    Levels beyond the room in `out` are counted but not written.
    """
    missing_code, missing_left = table.facts[FACTS * split.feature + MISSING_CODE], left_is_heavier
    for i in range(size):
        if levels[i] == missing_code:
            missing_left = ranks[i] <= split.cut
    n_listed = 0
    for i in range(size):
        if (ranks[i] <= split.cut) != missing_left and not spare.per_level[levels[i]]:
            spare.per_level[levels[i]], spare.keys[n_listed] = 1, levels[i]
            n_listed += 1
    sort_keys(spare.keys, n_listed)
    for i in range(n_listed):
        spare.per_level[spare.keys[i]] = 0
        if out.filled[LEVELS] + i < len(out.levels):
            out.levels[out.filled[LEVELS] + i] = spare.keys[i]
    out.level_count[out.filled[LEVEL_SETS]] = n_listed
    out.filled[LEVEL_SETS] += 1
    out.filled[LEVELS] += n_listed
    return missing_left


@step
def add_split(out: Output, feature: int, gap: float, missing_left: bool, gain: float) -> None:
    split = out.filled[SPLITS]
    out.feature[split + out.filled[LEAVES]] = out.split_feature[split] = feature
    out.threshold[split], out.missing_left[split] = gap, missing_left
    out.gains[feature] = max(out.gains[feature], 0.0) + gain
    out.filled[SPLITS] += 1


@step
def list_used_features(out: Output) -> None:
    for feature in range(len(out.gains)):
        if out.gains[feature] >= 0:
            out.used_feature[out.filled[USED]] = feature
            out.used_gain[out.filled[USED]] = out.gains[feature]
            out.filled[USED] += 1
