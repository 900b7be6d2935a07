from bagwood.engine.planning.plan import missing_trees, packed, packed_for_threads
from bagwood.engine.planning.workload import Workload
from bagwood.store.manifest import Layout
from bagwood_cluster.tasks import Capacity


def sizes(n_trees, threads, tree_seconds, tree_bytes=1000, memory=None):
    capacity = Capacity(threads, 2, memory)
    steps = missing_trees(Layout(50, 1, 1, {}), n_trees, {})
    groups, found = zip(*packed(steps, capacity, tree_seconds, tree_bytes), strict=True)
    assert [step for group in groups for step in group] == steps
    return list(found)


def test_quick_blocks_share_a_task_until_the_end_is_near():
    found = sizes(20_000, 2, 0.0025)
    assert found[:44] == [400] * 44 and found == sorted(found, reverse=True)
    assert found[-8:-1] == [50] * 7  # Both threads have queued their last tasks by then.


def test_a_large_cluster_starts_out_of_step_and_goes_on_with_long_tasks():
    found = sizes(40_000, 128, 0.03)
    assert set(found[:64]) == set(range(25, 51)) and found[64] == 200
    assert found[64:] == sorted(found[64:], reverse=True) and found[-1] == 25


def test_large_trees_do_not_share_a_task_beyond_their_block():
    assert max(sizes(40_000, 128, 0.03, 400_000)) == 50


def test_small_workers_get_small_tasks():
    assert max(sizes(20_000, 2, 0.0025, 100_000)) == 300
    assert max(sizes(20_000, 2, 0.0025, 100_000, memory=700_000_000)) == 100


def test_a_few_slow_trees_are_spread_over_all_the_threads():
    assert sizes(100, 64, 1.0) == [1, 1]


def test_threads_take_quick_trees_in_packs_that_shrink_near_the_end():
    def packs(threads, tree_seconds):
        steps = missing_trees(Layout(50, 1, 1, {}), 200, {})
        return [size for _, size in packed_for_threads(steps, threads, tree_seconds)]

    assert packs(2, 0.001) == [20, 20, 16, 8]
    assert packs(2, 0.1) == packs(64, 0.001) == [1, 1, 1, 1]


def test_only_short_tasks_on_idle_threads_earn_the_advice():
    def advice(trees, seconds, busy_seconds, trees_per_task=1):
        return Workload(trees, seconds, busy_seconds, threads=8).advice(trees_per_task, 50)

    assert "busy for 25% " in advice(10_000, 10, 20) and "-per-task 50." in advice(10_000, 10, 20)
    assert advice(10_000, 10, 70) is None  # The threads are busy.
    assert advice(20, 10, 20) is None  # They are idle, but not for the number of tasks.
    assert advice(100, 0.1, 0.2) is None  # The run is too short to matter.
    assert advice(10_000, 10, 2, trees_per_task=50) is None  # A task cannot be larger.
