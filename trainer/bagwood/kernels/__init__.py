"""The inner loops, compiled by Numba. They know arrays, and nothing of files, stores or clusters.

| Folder | What it does |
|---|---|
| `encode/` | Turns a table's values into small integers, called codes |
| `grow/` | Grows deep trees. `grow/splitter.py` chooses their splits |
| `cart/`, `obstree/` | Choose the splits of CART trees and the rules of OBSTrees |
| `predict/` | Sends rows down trees and adds up the votes |
| `explain/` | Works out Shapley values and dependence curves |
| `image/` | Distorts images and describes their shapes |
| `simd/` | The building blocks of fast loops: spans, lanes and sets of bits |

`jit.py` has the decorators that compile them. Every result is the same on every processor.
"""
