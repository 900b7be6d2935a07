"""Widens an encoded table with shuffled copies of its columns.

A column's *shadow* has its values in other rows, so it gains by chance what the column would if it
meant nothing. A *decoy* is a further shuffled copy, with a shadow of its own.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagwood.kernels.encode.encoded import Codebook, Encoded
from bagwood.kernels.sparse.encoded import SparseEncoded
from bagwood.learners.contract import Table

Indices = NDArray[np.intp]

CONSTANT = -1
"""The kind of a column that has one value."""
_KIND_EDGES = (1.5, 2.3, 3.3, 6, 12, 32, 80, 250)
_LEAST_NULLS = 100


def column_kinds(table: Table, rows: Indices) -> Indices:
    """Columns of one kind have about as many levels, and so gain alike by chance."""
    kinds = np.full(table.n_features, CONSTANT)
    for feature, n_levels in enumerate(table.codebook.n_levels):
        counts = np.bincount(_column(table, feature)[rows])
        if (present := np.count_nonzero(counts)) > 1:
            # It is the number of levels if they are equally common, and less if some are rare.
            variety = math.fsum(np.sqrt(counts).tolist()) ** 2 / len(rows)
            unordered = n_levels > 0 and present > 2
            kinds[feature] = 2 * sum(variety > edge for edge in _KIND_EDGES) + unordered
    return kinds


def decoy_columns(kinds: Indices) -> Indices:
    """The columns to make decoys of, so that each kind has enough values of chance.

    Half of a kind's own columns give one, by falling below zero. Every decoy gives one.
    """
    chosen = [np.empty(0, np.intp)]
    for kind in np.unique(kinds[kinds != CONSTANT]):
        members = np.flatnonzero(kinds == kind)
        chosen.append(np.resize(members, max(0, _LEAST_NULLS - len(members) // 2)))
    return np.concatenate(chosen)


def with_shadows(table: Table, decoys: Indices, donors: Callable[[int], Indices]) -> Table:
    """The columns and the decoys, then the shadows of both. `donors(i)` is the i-th shuffle."""
    n_real, half = table.n_features, table.n_features + len(decoys)
    sources = np.tile(np.concatenate([np.arange(n_real), decoys]), 2)
    codebook = _codebook_of(table.codebook, sources)

    def columns() -> Iterator[NDArray[Any]]:
        # The columns' shadows share a shuffle, and so are related to each other as the columns are.
        shared = donors(0)
        for feature, source in enumerate(sources):
            codes = _column(table, source)
            if feature >= n_real:
                codes = codes[shared if feature % half < n_real else donors(feature)]
            yield codes

    if isinstance(table, SparseEncoded):
        return _sparse_table(codebook, columns(), table.zero_codes[sources])
    wider = Encoded.empty(codebook, table.n_rows)
    for feature, codes in enumerate(columns()):
        wider.column(feature)[:] = codes
    return wider


def _column(table: Table, feature: int) -> NDArray[Any]:
    if isinstance(table, Encoded):
        return table.column(feature)
    codes = np.full(table.n_rows, table.zero_codes[feature])
    entries = slice(*table.starts[feature : feature + 2])
    codes[table.rows[entries]] = table.codes[entries]
    return codes


def _sparse_table(
    codebook: Codebook, columns: Iterator[NDArray[Any]], zero_codes: NDArray[np.uint16]
) -> SparseEncoded:
    rows, codes = [], []
    for column, zero in zip(columns, zero_codes, strict=True):
        rows.append(np.flatnonzero(column != zero).astype(np.int32))
        codes.append(column[rows[-1]])
    starts = np.cumsum([0, *map(len, rows)])
    return SparseEncoded(codebook, starts, np.concatenate(rows), np.concatenate(codes), zero_codes)


def _codebook_of(book: Codebook, features: Indices) -> Codebook:
    return replace(
        book,
        decoded=np.concatenate([book.decoded[slice(*book.starts[j : j + 2])] for j in features]),
        starts=np.append(0, np.cumsum(np.diff(book.starts)[features])),
        n_levels=book.n_levels[features],
        has_missing=book.has_missing[features],
        quantised=book.quantised[features],
    )
