"""Counts the votes of small trees by sending whole sets of rows down them, as one bit a row.

Every split is applied to 1,024 rows at once, whichever of them reach it. That costs a few vector
operations, so it beats following each row until the trees have thousands of splits.

A value's rank is how many of its column's thresholds lie below it. Each batch gets tables of the
rows by the high and by the low part of their rank, from which three look-ups give the rows at or
below any threshold. Sets that are added share no row, and a set that is subtracted lies within the
other, so `+` and `-` are union and difference.
"""

from typing import NamedTuple

import numpy as np

from bagwood.kernels.jit import inline, kernel
from bagwood.kernels.simd.lanes import LANES, fill
from bagwood.kernels.simd.moves import load, store
from bagwood.kernels.simd.span import Span, spans, tail

BATCH = 1024
WORDS = BATCH // 32
"""The length of a set. Row `r` is bit `r // WORDS` of word `r % WORDS`."""
LOW_RANKS = 64
"""A column's table has a set for each low part, one for gaps, and then one for each high part."""
SOURCE, LEFT, RIGHT, HIGH, LOW, GAPS = range(6)
FIELDS = 6


class SetForest(NamedTuple):
    """Trees as steps between sets. A set is known by the place of its first word."""

    steps: Span
    """`FIELDS` for each split: its own rows, where they go, and the sets that decide that."""
    first_steps: Span
    roots: Span
    """Per tree."""
    thresholds: Span
    first_thresholds: Span
    first_tables: Span
    """Per column, and one more."""


@kernel
def place_nodes(
    features: Span, classes: Span, n_classes: int, steps: Span, roots: Span, pending: Span
) -> int:
    """Gives a set to each node of whole trees in preorder, and returns how many sets that takes.

    A leaf has its class's set. A split's set is free again once it has been divided.
    """
    n_splits = n_leaves = n_trees = waiting = most = 0
    for feature in features:
        waiting = max(waiting, 1) - 1
        place = WORDS * (n_classes + waiting if feature >= 0 else classes[n_leaves])
        if pending[waiting]:
            steps[pending[waiting]], pending[waiting] = place, 0
        else:
            roots[n_trees], n_trees = place, n_trees + 1
        if feature >= 0:
            step = FIELDS * n_splits
            steps[step + SOURCE] = place
            pending[waiting], pending[waiting + 1] = step + RIGHT, step + LEFT
            n_splits, waiting = n_splits + 1, waiting + 2
            most = max(most, waiting)
        else:
            n_leaves += 1
    return n_classes + most


@inline
def _fill_table(thresholds: Span, count: int, values: Span, ranks: Span, table: Span) -> None:
    """A low part's set has the rows at or below it, and a high part's has the rows below it."""
    gaps, highs = WORDS * LOW_RANKS, WORDS * (LOW_RANKS + 1)
    end = highs + WORDS * (count // LOW_RANKS + 2)
    for word in range(end):
        table[word] = 0
    for row in range(BATCH):
        ranks[row] = 0
    choices = count + 1
    while choices > 1:  # All rows search together, so that none waits for its own loads.
        half = choices >> 1
        for row in range(BATCH):
            ranks[row] += half * (thresholds[ranks[row] + half - 1] < values[row])
        choices -= half
    for row in range(BATCH):
        word, bit, rank = row % WORDS, 1 << (row // WORDS), np.uint32(ranks[row])
        if np.isnan(values[row]):
            table[gaps + word] |= bit
        else:
            table[WORDS * (rank % LOW_RANKS) + word] |= bit
            table[highs + WORDS * (rank // LOW_RANKS + 1) + word] |= bit
    for word in range(WORDS, end, LANES):
        if not gaps <= word < highs + WORDS:
            store(table, word, load(table, word) + load(table, word - WORDS))


@inline
def _divide(step: Span, tables: Span, sets: Span) -> None:
    source, left, right = step[SOURCE], step[LEFT], step[RIGHT]
    high, low, gaps = step[HIGH], step[LOW], step[GAPS]
    for word in range(0, WORDS, LANES):
        below, within = load(tables, high + word), load(tables, high + WORDS + word)
        passing = below + ((within - below) & load(tables, low + word)) + load(tables, gaps + word)
        rows = load(sets, source + word)
        store(sets, source + word, fill(0))
        store(sets, left + word, load(sets, left + word) + (rows & passing))
        store(sets, right + word, load(sets, right + word) + (rows - (rows & passing)))


@inline
def _count(sets: Span, n_words: int, digits: Span, n_digits: int) -> None:
    """Empties the classes' sets into binary counters, each of whose digits is a set."""
    for word in range(0, n_words, LANES):
        added = load(sets, word)
        store(sets, word, fill(0))
        for at in range(word, n_digits * n_words, n_words):
            digit = load(digits, at)
            carry = digit & added
            store(digits, at, (digit - carry) + (added - carry))
            added = carry


@inline
def _write_counts(digits: Span, n_words: int, n_digits: int, out: Span) -> None:
    for row in range(0, BATCH, LANES):
        count = fill(0)
        for digit in range(n_digits - 1, -1, -1):
            bits = load(digits, digit * n_words + row % WORDS) >> (row // WORDS)
            count = count + count + (bits & 1)
        store(out, row, count)


@kernel
def count_votes(
    forest: SetForest, columns: Span, ranks: Span, tables: Span, sets: Span, digits: Span, out: Span
) -> None:
    """Fills `out` (class, row) with the votes on `columns` (column, row), in whole batches.

    `tables` and `sets` start as zeros, and `digits` has room for each class's count.
    """
    (n_classes, n_rows), n_words = out.shape, WORDS * out.shape[0]
    n_digits, n_columns, n_trees = len(digits) // n_words, len(columns), len(forest.roots)
    forest, ranks, tables = spans(forest), spans(ranks), spans(tables)
    sets, digits = spans(sets), spans(digits)
    for start in range(0, n_rows, BATCH):
        for column in range(n_columns):
            first, end = forest.first_thresholds[column], forest.first_thresholds[column + 1]
            values = tail(spans(columns), column * n_rows + start)
            table = tail(tables, forest.first_tables[column])
            _fill_table(tail(forest.thresholds, first), end - first, values, ranks, table)
        for word in range(n_digits * n_words):
            digits[word] = 0
        for tree in range(n_trees):
            for word in range(0, WORDS, LANES):
                store(sets, forest.roots[tree] + word, fill(-1))
            for step in range(forest.first_steps[tree], forest.first_steps[tree + 1]):
                _divide(tail(forest.steps, FIELDS * step), tables, sets)
            _count(sets, n_words, digits, n_digits)
        for label in range(n_classes):
            counts = tail(spans(out), label * n_rows + start)
            _write_counts(tail(digits, WORDS * label), n_words, n_digits, counts)
