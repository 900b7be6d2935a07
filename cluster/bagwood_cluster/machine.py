"""The cores and memory that this process may use. Importing this does not import Dask."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

CGROUP_ROOT = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def memory_limit(root: Path = CGROUP_ROOT, membership: Path = MEMBERSHIP) -> int:
    """Return the machine's memory in bytes, or the tightest limit of our control groups."""
    limits = [psutil.virtual_memory().total]
    for folder in _control_groups("memory", root, membership):
        limits += _numbers(folder, "memory.max", "memory.limit_in_bytes")
    return min(limits)


def usable_cores(root: Path = CGROUP_ROOT, membership: Path = MEMBERSHIP) -> int:
    """Count the cores, within this process's affinity and its control groups' quotas."""
    pinned = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    limits = [pinned or os.cpu_count() or 1]
    for folder in _control_groups("cpu", root, membership):
        quota = _numbers(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(quota) == 2:  # With no quota there is only a period.
            limits.append(math.ceil(quota[0] / quota[1]))
    return min(limits)


def _control_groups(controller: str, root: Path, membership: Path) -> Iterator[Path]:
    """Yield this process's groups and their parents, in either version of the hierarchy."""
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            for folder in (Path(group), *Path(group).parents):
                yield root / controllers / folder.relative_to("/")


def _numbers(folder: Path, *names: str) -> list[int]:
    files = [folder / name for name in names if (folder / name).exists()]
    return [int(word) for file in files for word in file.read_text().split() if word.isdigit()]


def layout(cores: int, workers: int | None, threads: int | None) -> tuple[int, int]:
    """Choose how many workers, and threads in each. Few are best, as each copies the data."""
    if not workers and threads:
        workers = max(1, cores // threads)
    elif not workers:
        divisors = [n for n in range(2, math.isqrt(cores) + 1) if cores % n == 0]
        workers = max(divisors, default=min(2, cores))
    return workers, threads or math.ceil(cores / workers)
