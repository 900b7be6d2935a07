"""Grows the deep trees of bagging and random forests.

Three parts work together, as in scikit-learn:

- The builder (`builder.py`) walks down the tree and decides when a node is a leaf.
- The splitter (`splitter.py`) chooses each node's split, in `find_split`. It draws the features,
  `missing.py`, `levels.py` and `leaf_size.py` rewrite their codes, and `cut.py` finds the best cut
  of each. The splitter of extra trees is in `random_splitter.py`.
- The criterion (`criterion.py`, with one file for each in `criteria/`) scores cuts and says what a
  leaf holds. It is the only part that knows the targets.

`pruning.py` and `monotonic.py` add limits that some trees have, at no cost to the others.

`record.py` writes the chosen splits into the arrays of `tree.py`. Python allocates every array
beforehand, and the tree is then grown in one call that does not hold the GIL. The next tree may
use the same arrays, so nothing that a tree leaves in them may affect another.
"""
