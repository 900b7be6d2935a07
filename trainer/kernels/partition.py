"""Moves a node's rows to its two children, eight at a time, keeping their order."""

from trainer.kernels.jit import step
from trainer.kernels.lanes import (
    LANES,
    bits,
    count,
    count_from,
    fill,
    load,
    permute,
    store,
    total,
    where,
)
from trainer.kernels.span import Span, tail
from trainer.kernels.workspace import Rows, Spare


@step
def partition(
    rows: Rows, start: int, size: int, codes: Span, cut: int, weights: Span, spare: Spare
) -> tuple[int, int]:
    """Returns the number and the weight of the rows that go left."""
    index, mass, label = tail(rows.ids, start), tail(rows.mass, start), tail(rows.label, start)
    # Whole sets of lanes are written, so the next node's first rows are put back afterwards.
    beyond = load(index, size), load(mass, size), load(label, size)
    right_index, right_mass = spare.moved, tail(spare.moved, size + LANES)
    right_label = tail(right_mass, size + LANES)
    n_left, left_weight = 0, fill(0)
    for i in range(0, size, LANES):
        goes_left = (load(codes, i) <= cut) & (count_from(i) < size)
        left_weight += where(goes_left, load(weights, i), 0)
        to_left = load(spare.left_first, LANES * bits(goes_left))
        to_right = load(spare.left_first, LANES * (bits(goes_left) ^ (2**LANES - 1)))
        moving = load(index, i), load(mass, i), load(label, i)
        store(index, n_left, permute(moving[0], to_left))
        store(mass, n_left, permute(moving[1], to_left))
        store(label, n_left, permute(moving[2], to_left))
        store(right_index, i - n_left, permute(moving[0], to_right))
        store(right_mass, i - n_left, permute(moving[1], to_right))
        store(right_label, i - n_left, permute(moving[2], to_right))
        n_left += count(goes_left)
    for i in range(0, size - n_left, LANES):
        store(index, n_left + i, load(right_index, i))
        store(mass, n_left + i, load(right_mass, i))
        store(label, n_left + i, load(right_label, i))
    store(index, size, beyond[0])
    store(mass, size, beyond[1])
    store(label, size, beyond[2])
    return n_left, total(left_weight)
