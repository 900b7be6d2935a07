"""The contract in cluster/bagwood_cluster/tasks.py, held against both runners."""

import threading
import time

import numpy as np
import pytest
from distributed import Future

from bagwood_cluster.dask.packed import pack
from bagwood_cluster.dask.runner import DaskRunner
from bagwood_cluster.errors import ClusterError
from bagwood_cluster.tasks import Batch, Capacity, TaskCall
from bagwood_cluster.threads import ThreadRunner
from tests.cluster import jobs
from tests.faults.processes import wait_for


@pytest.fixture(params=["threads", "dask"])
def runner(request):
    if request.param == "threads":
        return ThreadRunner(2)
    return DaskRunner(request.getfixturevalue("local").client)


@pytest.mark.parametrize(("batches", "size"), [(0, 1), (1, 1), (9, 1), (2, 70), (12, 7)])
def test_every_batch_gets_its_parts_in_order(runner, batches, size):
    outcomes = jobs.run_all(runner, jobs.squares(batches, size))
    assert jobs.flatten(outcomes) == jobs.expected_squares(batches, size)


@pytest.mark.parametrize("length", [1, 2, 6])
def test_each_task_of_a_chain_gets_the_result_of_the_one_before(runner, length):
    *parts, final = (TaskCall("echo", i, jobs.gather, (i,)) for i in range(length))
    expected = (0,)
    for i in range(1, length):
        expected = (i, [expected])
    outcomes = jobs.run_all(runner, [Batch(final, parts, chained=True)] * 3)
    assert [result for _, result in outcomes] == [expected] * 3


def test_arguments_arrive_as_they_were_given(runner):
    # Dask would take some of these for tasks or keys, and turn lists into tuples.
    args = ((len, "ab"), ["x", ("y", 1)], {"k": [1]}, None)
    alone = Batch(TaskCall("echo", 0, jobs.gather, args))
    fed = Batch(
        TaskCall("echo", 0, jobs.gather, args), [TaskCall("none", 0, lambda shared: None)] * 2
    )
    results = {bool(batch.parts): result for batch, result in jobs.run_all(runner, [alone, fed])}
    assert results == {False: args, True: (*args, [None, None])}


@pytest.mark.parametrize("size", [3, 16_385])
def test_shared_arrays_arrive_whole_and_aligned(runner, size):
    arrays = [
        np.arange(size, dtype=np.uint8),
        np.arange(size + 2.0),
        np.asfortranarray(np.arange(2 * size).reshape(2, size)),
        np.arange(3.0 * size)[::3],
        np.zeros((0, 4)),
        np.array(["a", "bcd"] * size),
        np.zeros(size, [("a", "f8"), ("b", "u1")]),
        np.arange(300_000.0),
    ]

    def look(shared):
        time.sleep(0.02)
        return [(array, array.flags.aligned and array.flags.writeable) for array in shared]

    for _, seen in jobs.run_all(
        runner, [Batch(TaskCall("look", i, look)) for i in range(4)], arrays
    ):
        for (array, usable), original in zip(seen, arrays, strict=True):
            np.testing.assert_array_equal(array, original, strict=True)
            assert usable


def test_only_large_arrays_are_sent_apart_and_those_are_not_copied():
    small, large = np.arange(5.0), np.arange(5000.0)
    (buffer,) = pack([small, large]).buffers
    assert np.shares_memory(buffer, large)


@pytest.mark.parametrize("as_part", [False, True])
def test_a_tasks_exception_is_raised_as_it_is(runner, as_part):
    bad = TaskCall("refuse", 0, jobs.refuse, ("no such thing",))
    batch = Batch(TaskCall("gather", 0, jobs.gather), [bad]) if as_part else Batch(bad)
    with pytest.raises(KeyError, match="no such thing") as caught:
        jobs.run_all(runner, [batch])
    assert caught.traceback[-1].name == "refuse"


def test_only_a_few_batches_are_taken_ahead_and_early_ones_end_first(runner):
    taken = []
    batches = (taken.append(batch) or batch for batch in jobs.squares(20, 8, 0.002))
    with runner.share({"offset": 1}) as shared:
        for done, (batch, _) in enumerate(runner.run(shared, batches)):
            assert len(taken) <= done + 6
            assert batch.final.index >= done - 5


def test_closing_cancels_work_that_has_not_started(runner, tmp_path):
    slow = [TaskCall("touch", i, jobs.touch, (tmp_path / str(i), 0.05)) for i in range(200)]
    batches = [*jobs.squares(1, 1), Batch(TaskCall("gather", 1, jobs.gather), slow)]
    with runner.share({"offset": 1}) as shared:
        outcomes = runner.run(shared, batches)
        next(outcomes)
        outcomes.close()
        # This would have to wait for the other batch, if that were still wanted.
        assert len(list(runner.run(shared, jobs.squares(4, 4, 0.05)))) == 4
    started = len(list(tmp_path.iterdir()))
    time.sleep(0.3)
    assert len(list(tmp_path.iterdir())) == started < 100


def test_threads_run_parts_together_and_go_on_to_the_next_batch():
    meeting = threading.Barrier(3, timeout=30)
    meet = TaskCall("meet", 0, lambda shared: meeting.wait())
    final = TaskCall("gather", 0, jobs.gather)
    outcomes = jobs.run_all(ThreadRunner(3), [Batch(final, [meet, meet]), Batch(final, [meet])])
    assert sorted(jobs.flatten(outcomes)) == [0, 1, 2]
    assert not [thread for thread in threading.enumerate() if thread.name == "bagwood-task"]


def test_no_threads_is_refused():
    with pytest.raises(ClusterError, match="at least 1"):
        ThreadRunner(0)


def test_the_scheduler_sees_each_task_once_and_keeps_none(local):
    runner = DaskRunner(local.client)
    assert runner.capacity() == Capacity(2, 1, 2_000_000_000)
    jobs.run_all(runner, jobs.squares(4, 50, name="grow-tree"))

    def counts(dask_scheduler):
        return dask_scheduler.task_prefixes["grow-tree"].state_counts["memory"]

    assert local.client.run_on_scheduler(counts) == 200
    wait_for(
        lambda: not local.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
    )


def test_all_workers_share_the_work_and_each_keeps_one_copy_of_a_large_value(local, recwarn):
    runner = DaskRunner(local.client)
    parts = [TaskCall("visit", i, jobs.visit, (0.01,)) for i in range(60)]
    visits = []
    with runner.share({"table": np.zeros(30_000_000, np.uint8)}) as shared:
        for _ in range(2):
            visits += jobs.flatten(
                runner.run(shared, [Batch(TaskCall("gather", 0, jobs.gather), parts)])
            )
            local.client.amm.run_once()
            time.sleep(0.1)
    assert len({pid for pid, _ in visits}) == len({mark for _, mark in visits}) == 2
    assert min(visits.count(visit) for visit in set(visits)) >= 25
    assert not [warning for warning in recwarn if "large graph" in str(warning.message)]


def test_a_batch_that_someone_cancelled_runs_again(local):
    def cancel_once(batches):
        yield from batches
        finals = [key for key in list(local.client.futures) if key[0].startswith("gather")]
        local.client.cancel([Future(key, local.client) for key in finals])

    outcomes = jobs.run_all(DaskRunner(local.client), cancel_once(jobs.squares(2, 10, 0.02)))
    assert jobs.flatten(outcomes) == jobs.expected_squares(2, 10)
