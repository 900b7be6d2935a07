"""Counts the votes of small trees by sending whole sets of rows down them, as one bit a row.

Each split that any of 1,024 rows reach is applied to all of them at once. That costs a few vector
operations, so it beats following each row until the trees have many thousands of splits.

A value's rank is how many of its column's thresholds lie below it. Each batch gets tables of the
rows by the high and by the low part of their rank, from which three look-ups give the rows at or
below any threshold. Sets that are added share no row, and a set that is subtracted lies within the
other, so `+` and `-` are union and difference.
"""

from typing import NamedTuple

import numpy as np

from bagwood.kernels.jit import inline, kernel
from bagwood.kernels.simd.lanes import LANES, count, fill
from bagwood.kernels.simd.moves import load, store
from bagwood.kernels.simd.span import Span, spans, tail

WORDS = 4 * LANES
"""The length of a set. Row `r` is bit `r // WORDS` of word `r % WORDS`."""
BATCH = 32 * WORDS
LOW_RANKS = 64
"""A column's table has a set for each low part, one for gaps, and then one for each high part."""
LEFT, RIGHT, HIGH, LOW, GAPS = range(5)
FIELDS = 5
BATCHES = 4
"""How many go down a tree in turn. Fetching a tree into the cache costs more than using it."""


class SetForest(NamedTuple):
    """A node is a split's number within its tree, from 1, or `~class` for a leaf."""

    splits: Span
    """`FIELDS` short integers each: its children, and the sets that decide between them."""
    first_splits: Span
    roots: Span
    thresholds: Span
    first_thresholds: Span
    first_sets: Span
    """Of each column's table, and then the number of sets in all the tables."""


class Scratch(NamedTuple):
    """Working memory, which starts as zeros."""

    ranks: Span
    nodes: Span
    sets: Span
    """For each place, a node of one tree and its rows. The node is 0 if it has none."""
    splits: Span
    leaves: Span
    """The places of one level's splits, and of the leaves so far."""
    classes: Span
    tables: Span
    digits: Span
    """These two have a part for each of `BATCHES`."""


@kernel
def link_splits(features: Span, classes: Span, splits: Span, roots: Span, pending: Span) -> None:
    """Fills in the children and the roots of whole trees that are stored in preorder."""
    n_splits = n_leaves = n_trees = waiting = first = 0
    for feature in features:
        first = first if waiting else n_splits
        node = n_splits - first + 1 if feature >= 0 else ~classes[n_leaves]
        if waiting:
            waiting -= 1
            splits[pending[waiting]] = node
        else:
            roots[n_trees], n_trees = node, n_trees + 1
        if feature >= 0:
            record = FIELDS * n_splits
            pending[waiting], pending[waiting + 1] = record + RIGHT, record + LEFT
            n_splits, waiting = n_splits + 1, waiting + 2
        else:
            n_leaves += 1


@inline
def _fill_table(thresholds: Span, size: int, values: Span, ranks: Span, table: Span) -> None:
    """A low part's set has the rows at or below it, and a high part's has the rows below it."""
    gaps, highs = WORDS * LOW_RANKS, WORDS * (LOW_RANKS + 1)
    end = highs + WORDS * (size // LOW_RANKS + 2)
    for word in range(end):
        table[word] = 0
    for row in range(BATCH):
        ranks[row] = 0
    choices = size + 1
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
def _divide(split: Span, tables: Span, rows: Span, scratch: Scratch, first: int) -> None:
    """Gives the split's children the places `first` and `first + 1`, with their rows."""
    high, low = tail(tables, WORDS * split[HIGH]), tail(tables, WORDS * split[LOW])
    gaps = tail(tables, WORDS * split[GAPS])
    children, none_left = tail(scratch.sets, WORDS * first), fill(0) == 0
    none_right = none_left
    for word in range(0, WORDS, LANES):
        below, here = load(high, word), load(rows, word)
        passing = below + ((load(high, WORDS + word) - below) & load(low, word)) + load(gaps, word)
        left = here & passing
        store(children, word, left)
        store(children, WORDS + word, here - left)
        none_left, none_right = none_left & (left == 0), none_right & (left == here)
    scratch.nodes[first] = split[LEFT] * (count(none_left) < LANES)
    scratch.nodes[first + 1] = split[RIGHT] * (count(none_right) < LANES)


@inline
def _descend(splits: Span, root: int, tables: Span, scratch: Scratch) -> None:
    """Adds the batch's rows to the sets of the classes that one tree gives them.

    Each level takes two loops. In one, every split would wait to learn where the last one's
    children went, and the processor could not work on several at once.
    """
    for word in range(0, WORDS, LANES):
        store(scratch.sets, word, fill(-1))
    scratch.nodes[0], first, end, n_leaves = root, 0, 1, 0
    while first < end:
        n_splits = 0
        for place in range(first, end):
            node = scratch.nodes[place]
            scratch.splits[n_splits], scratch.leaves[n_leaves] = place, place
            n_splits, n_leaves = n_splits + (node > 0), n_leaves + (node < 0)
        for at in range(n_splits):
            place = scratch.splits[at]
            split = tail(splits, FIELDS * (scratch.nodes[place] - 1))
            _divide(split, tables, tail(scratch.sets, WORDS * place), scratch, end + 2 * at)
        first, end = end, end + 2 * n_splits
    for at in range(n_leaves):
        place = scratch.leaves[at]
        voted = tail(scratch.classes, WORDS * ~scratch.nodes[place])
        for word in range(0, WORDS, LANES):
            store(voted, word, load(voted, word) + load(scratch.sets, WORDS * place + word))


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
        votes = fill(0)
        for digit in range(n_digits - 1, -1, -1):
            bits = load(digits, digit * n_words + row % WORDS) >> (row // WORDS)
            votes = votes + votes + (bits & 1)
        store(out, row, votes)


@kernel
def count_votes(forest: SetForest, columns: Span, scratch: Scratch, out: Span) -> None:
    """Fills `out` (class, row) with the votes on `columns` (column, row), of up to `BATCHES`."""
    (n_classes, n_rows), n_words = out.shape, WORDS * out.shape[0]
    n_columns, n_trees, n_batches = len(columns), len(forest.roots), n_rows // BATCH
    per_table, per_count = len(scratch.tables) // BATCHES, len(scratch.digits) // BATCHES
    forest, scratch, n_digits = spans(forest), spans(scratch), per_count // n_words
    for batch in range(n_batches):
        for column in range(n_columns):
            first, end = forest.first_thresholds[column], forest.first_thresholds[column + 1]
            values = tail(spans(columns), column * n_rows + batch * BATCH)
            table = tail(scratch.tables, batch * per_table + WORDS * forest.first_sets[column])
            _fill_table(tail(forest.thresholds, first), end - first, values, scratch.ranks, table)
    for word in range(n_batches * per_count):
        scratch.digits[word] = 0
    for tree in range(n_trees):
        splits = tail(forest.splits, FIELDS * forest.first_splits[tree])
        for batch in range(n_batches):
            _descend(splits, forest.roots[tree], tail(scratch.tables, batch * per_table), scratch)
            _count(scratch.classes, n_words, tail(scratch.digits, batch * per_count), n_digits)
    for batch in range(n_batches):
        for label in range(n_classes):
            digits = tail(scratch.digits, batch * per_count + WORDS * label)
            _write_counts(
                digits, n_words, n_digits, tail(spans(out), label * n_rows + batch * BATCH)
            )
