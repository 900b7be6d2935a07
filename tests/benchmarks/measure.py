"""Clocks and gauges. Memory is read from Linux's /proc."""

import multiprocessing
import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def new_process():
    """One that no other measurement has warmed or bloated."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def apart(function, *arguments):
    with new_process() as pool:
        return pool.submit(function, *arguments).result()


def seconds(function):
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def median_seconds(function, budget=10.0, most=5):
    """Of as many calls as begin within the budget."""
    times = [seconds(function)]
    while len(times) < most and sum(times) < budget:
        times.append(seconds(function))
    return statistics.median(times)


def peak_mb(pid="self"):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1.024e-3


def reset_peak(pid="self"):
    """Returns the memory in use now."""
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    return peak_mb(pid)


def folder_mb(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file()) / 1e6
