"""Lets the other kernels work on sparse tables, with the same results as on their dense copies.

| File | What it does |
|---|---|
| `encoded.py` | Gives the non-zero cells the codes that the dense table would have |
| `splitters.py` | Search each feature on only its non-zero rows and a few more |
| `stand_ins.py` | Makes the few rows that stand in for all the others |
| `table.py`, `index.py` | Find a feature's non-zero rows in a node |
| `traverse.py` | Sends sparse rows down trees |
| `shuffle.py` | Shuffles sparse columns, for permutation importance |
| `fingerprint.py` | Hashes a sparse table |

A dense fit compiles none of this.
"""
