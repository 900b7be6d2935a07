"""The builder: grows trees depth first, and decides when a node is a leaf.

Depth first, the nodes come out in preorder, and a node finds its rows still in the cache.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from bagwood.kernels.grow.criterion import Criterion
from bagwood.kernels.grow.monotonic import bound_children, with_values_left
from bagwood.kernels.grow.node import SampleRows, node_rows, one_sample
from bagwood.kernels.grow.pruning import SplitLog, admits, note_split
from bagwood.kernels.grow.random_splitter import RandomSplitter, find_random_split
from bagwood.kernels.grow.record import add_leaf, add_split, finish_tree, start_tree
from bagwood.kernels.grow.splitter import Splitter, find_split
from bagwood.kernels.grow.tree import N_COUNTS, TreeArrays, room_after
from bagwood.kernels.jit import large_kernel
from bagwood.kernels.simd.partition import partition
from bagwood.kernels.simd.span import Span, spans, tail


class StopLimits(NamedTuple):
    """When a node becomes a leaf. Each field is filled from the learner's parameter of its name."""

    max_depth: int
    min_samples_split: int
    min_split_weight: float
    """This one is twice the least weight of a leaf."""


class Series(NamedTuple):
    """The trees of one call. Calling from Python takes longer than a small tree takes to grow."""

    seeds: Span
    starts: Span
    """Where each tree's sample starts, and where the last one ends."""
    totals: Span
    """(tree, count): the sums of `TreeArrays.filled` before each tree, and after the last."""


@cache
def builder(kind: type[Splitter]) -> Callable[..., None]:
    """Returns the kernel that grows trees with this class of splitter."""
    # Were the search a `method`, it would be compiled twice: alone, and again in the kernel.
    search = find_random_split if issubclass(kind, RandomSplitter) else find_split

    @large_kernel
    def grow_trees(
        trees: TreeArrays,
        series: Series,
        samples: SampleRows,
        splitter: Splitter,
        criterion: Criterion,
        limits: StopLimits,
        pruning: SplitLog | None,
        directions: Span | None,
    ) -> None:
        """Fills `trees`. With `directions`, the criterion must be a `Monotonic`.

        It is compiled once for each class of criterion, without the lines for what is None.
        """
        trees, series, samples = spans(trees), spans(series), spans(samples)
        splitter, criterion = spans(splitter), spans(criterion)
        for index in range(len(series.seeds)):
            totals = tail(series.totals, N_COUNTS * index)
            tree = room_after(trees, totals)
            sample = one_sample(samples, series.starts[index], series.starts[index + 1])
            splitter.random_state[0] = series.seeds[index]
            start_tree(tree, splitter)
            # Each waiting node is its size and depth. It starts where the last leaf ended.
            stack, n_waiting, start = sample.stack, 1, 0
            stack[0], stack[1] = sample.size, 0
            while n_waiting:
                n_waiting -= 1
                top = tail(stack, 2 * n_waiting)
                size, depth = top[0], top[1]
                rows = node_rows(sample, start, size)
                is_mixed, summary = criterion.summarise(rows)
                is_large = size >= limits.min_samples_split
                is_large &= rows.real_weight >= limits.min_split_weight
                if is_mixed and is_large and depth < limits.max_depth:
                    node = criterion.prepare(rows, summary)
                    split = search(splitter, criterion, rows, node)
                    gain, is_split = split.gain * node.gain_scale, split.feature >= 0
                    if pruning is not None:
                        is_split = is_split and admits(spans(pruning), depth, gain)
                    if is_split:
                        if directions is not None:
                            split = with_values_left(split, size)
                        add_split(tree, splitter, rows, split, gain)
                        lists = (rows.ids, rows.counts) + criterion.row_lists(rows)  # noqa: RUF005
                        n_left = partition(lists, size, split.codes, split.cut, sample.moved)
                        if pruning is not None:
                            note_split(spans(pruning), tree, gain, start + n_left)
                        if directions is not None:
                            bound_children(criterion, sample, rows, split, n_left)
                        top[0], top[1] = size - n_left, depth + 1
                        top[2], top[3] = n_left, depth + 1
                        n_waiting += 2
                        continue
                criterion.fill_leaf(tree, rows, summary)
                add_leaf(tree, rows.real_weight)
                start += size
            finish_tree(tree, splitter)
            for count in range(N_COUNTS):
                totals[N_COUNTS + count] = totals[count] + tree.filled[count]

    return grow_trees
