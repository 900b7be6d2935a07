"""Sets of rows as 64-bit words, and rules over binary features.

A rule is an array of terms. The term `2 * f + 1` asks that feature `f` be present, and `2 * f`
that it be absent.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.jit import inline, kernel, subroutine
from bagwood.kernels.simd.span import operation

Words = NDArray[np.uint64]
Terms = NDArray[np.int64]

ONE = np.uint64(1)
NONE = np.uint64(0)
ALL_TERMS = -1
"""As the `skip` of `match`, it leaves out no term."""


class RowBits(NamedTuple):
    """Rows laid out so that one pass counts every feature. All rows of a word weigh the same."""

    bits: Words
    """(word, feature)."""
    weight: NDArray[np.float32]
    """(word,)."""
    members: Words
    """(class, word)."""
    everyone: Words
    """(word,): the bits that are rows, not padding."""


@operation
def _popcount(context: Any, word: Any) -> Any:
    return word(word), lambda _context, builder, _signature, args: builder.ctpop(args[0])


@inline
def popcount(word: np.uint64) -> Any:
    """Counts the bits that are set."""
    return np.int32(_popcount(word))


@inline
def holds(word: np.uint64, term: int) -> np.uint64:
    """The rows that meet `term`, given those in which its feature is present."""
    return word ^ (np.uint64(term & 1) - ONE)


@kernel
def mark_ranges(
    packed: Words, first: int, codes: NDArray[np.int32], ranges: NDArray[np.int64]
) -> None:
    """Sets feature `first + i` of each row whose code lies in `ranges[i]`, ends included."""
    for row in range(len(codes)):
        for i in range(len(ranges)):
            inside = (ranges[i, 0] <= codes[row]) & (codes[row] <= ranges[i, 1])
            packed[row, (first + i) >> 6] |= np.uint64(inside) << np.uint64((first + i) & 63)


@kernel
def lay_out(
    packed: Words,
    rows: NDArray[np.int64],
    y: NDArray[np.int32],
    weights: NDArray[np.float32],
    n_classes: int,
) -> RowBits:
    """Transposes `rows` of the (row, feature word) matrix. They come in order of weight."""
    places = np.empty(len(rows), np.int64)
    end = 0
    for i in range(len(rows)):
        if i and weights[rows[i]] != weights[rows[i - 1]]:
            end = (end + 63) & ~63
        places[i] = end
        end += 1
    n_words = (end + 63) >> 6
    bits = np.zeros((n_words, 64 * packed.shape[1]), np.uint64)
    weight = np.zeros(n_words, np.float32)
    members = np.zeros((n_classes, n_words), np.uint64)
    everyone = np.zeros(n_words, np.uint64)
    for i in range(len(rows)):
        row, word, bit = rows[i], np.uint64(places[i] >> 6), np.uint64(places[i] & 63)
        weight[word] = weights[row]
        members[y[row], word] |= ONE << bit
        everyone[word] |= ONE << bit
        for block in range(packed.shape[1]):
            features = packed[row, block]
            for f in range(64):
                bits[word, np.uint64(64 * block + f)] |= ((features >> np.uint64(f)) & ONE) << bit
    return RowBits(bits, weight, members, everyone)


@subroutine
def match(view: RowBits, rule: Terms, size: int, skip: int, matched: Words) -> None:
    """Fills `matched` with the rows that meet `rule[:size]`, leaving out the term at `skip`."""
    for word in range(len(matched)):
        rows = view.everyone[word]
        for i in range(size):
            if i != skip:
                rows &= holds(view.bits[word, np.uint64(rule[i] >> 1)], rule[i])
        matched[word] = rows


@subroutine
def weigh(view: RowBits, matched: Words, label: int) -> tuple[float, float]:
    """The weight of the matched rows in class `label`, and of the other matched rows."""
    own = other = 0.0
    for word in range(len(matched)):
        members = view.members[label, word]
        own += np.float64(view.weight[word]) * popcount(matched[word] & members)
        other += np.float64(view.weight[word]) * popcount(matched[word] & ~members)
    return own, other


@subroutine
def weigh_rule(
    view: RowBits, rule: Terms, size: int, skip: int, label: int, matched: Words
) -> tuple[float, float]:
    match(view, rule, size, skip, matched)
    return weigh(view, matched, label)


@subroutine
def weigh_features(view: RowBits, matched: Words, label: int, sums: NDArray[np.float32]) -> None:
    """`weigh` for the matched rows that have each feature, into `sums[0]` and `sums[1]`."""
    bits = view.bits
    for side in range(2):
        for f in range(bits.shape[1]):
            sums[side, f] = 0
        for word in range(len(matched)):
            rows = matched[word] & holds(view.members[label, word], 1 - side)
            if rows:
                weight = view.weight[word]
                for f in range(bits.shape[1]):
                    sums[side, f] += weight * np.float32(popcount(bits[word, f] & rows))


@kernel
def rows_matching(packed: Words, rows: NDArray[np.int64], rule: Terms) -> NDArray[np.bool_]:
    """Whether each of `rows` of the (row, feature word) matrix meets the rule."""
    met = np.ones(len(rows), np.bool_)
    for i in range(len(rows)):
        for term in rule:
            if (packed[rows[i], term >> 7] >> np.uint64((term >> 1) & 63)) & ONE != term & 1:
                met[i] = False
                break
    return met


@kernel
def first_matches(
    columns: Words,
    terms: Terms,
    rule_starts: NDArray[np.int64],
    tree_starts: NDArray[np.int64],
    n_rows: int,
) -> NDArray[np.uint32]:
    """(tree, row): the first rule of each tree that the row meets.

    `columns` is (word, feature). Each tree's last rule has no terms, so every row meets it.
    """
    leaves = np.empty((len(tree_starts) - 1, n_rows), np.uint32)
    for tree in range(len(leaves)):
        for word in range(len(columns)):
            waiting = ~NONE >> np.uint64(max(0, 64 * (word + 1) - n_rows))
            rule = tree_starts[tree]
            while waiting and rule < tree_starts[tree + 1]:
                rows = waiting
                for i in range(rule_starts[rule], rule_starts[rule + 1]):
                    rows &= holds(columns[word, terms[i] >> 1], terms[i])
                waiting &= ~rows
                while rows:
                    leaves[tree, 64 * word + popcount(~rows & (rows - ONE))] = rule
                    rows &= rows - ONE
                rule += 1
    return leaves
