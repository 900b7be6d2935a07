"""The workers on the driver's machine read one copy of a shared value."""

import os
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from bagwood_cluster.dask.local_copy import local_copy, mapped_buffers
from bagwood_cluster.tasks import Batch, TaskCall
from tests.cluster import jobs
from tests.faults.processes import wait_for

pytestmark = pytest.mark.skipif(not hasattr(os, "memfd_create"), reason="It needs Linux")


def copies_open(pid="self"):
    names = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            names.append(os.readlink(link))
    return {name for name in names if "memfd:bagwood" in name}


def mapped_file(array):
    """The name of the file that the array lies in, if any."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        first, end = (int(part, 16) for part in line.split()[0].split("-"))
        if first <= array.ctypes.data < end:
            return " ".join(line.split()[5:])


def look(shared):
    time.sleep(0.05)
    return os.getpid(), mapped_file(shared[1]), shared[0].tolist(), shared[1].sum()


def test_two_workers_read_one_file_which_ends_with_the_run(local):
    value, before = [np.arange(3, dtype=np.uint8), np.arange(300_000)], copies_open()
    with local.runner() as runner:
        looks = [Batch(TaskCall("look", i, look)) for i in range(8)]
        pids, files, *seen = zip(*(r for _, r in jobs.run_all(runner, looks, value)), strict=True)
        assert not runner.has_lost_workers()
    assert len(set(pids)) == 2 and len(set(files)) == 1 and "memfd:bagwood" in files[0]
    assert seen == [([0, 1, 2],) * 8, (value[1].sum(),) * 8]
    assert copies_open() <= before
    wait_for(lambda: not any(files[0] in copies_open(pid) for pid in pids))


def test_a_write_to_the_copy_stays_with_its_writer():
    buffers = [np.arange(300_000)]
    copy = local_copy(buffers, buffers[0])
    mapped_buffers(copy, buffers)[0][:] = 0
    (found,) = mapped_buffers(copy, buffers)
    assert "memfd" in mapped_file(found) and (found == np.arange(300_000)).all()


def test_a_worker_that_cannot_see_the_copy_keeps_its_own():
    own = [np.arange(300_000)]
    path, name = local_copy(own, own[0])
    assert mapped_buffers(("/proc/0/fd/3", name), own) is own
    assert mapped_buffers((path, "bagwood-other"), own) is own


def test_the_folds_of_a_search_do_not_all_get_one():
    folds = [np.zeros(2**20, np.uint8) for _ in range(200)]
    copies = [local_copy([fold], fold) for fold in folds]
    assert copies[0] and not copies[-1] and len(copies_open()) <= 64
    del folds[:-1]
    assert local_copy(folds, folds[0])
