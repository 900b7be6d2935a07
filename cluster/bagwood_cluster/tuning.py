"""Dask settings for the clusters that we start, whose tasks may last only milliseconds."""

import gc
from typing import Any

from bagwood_cluster.dask.internals import set_report_interval
from bagwood_cluster.process_settings import MMAP_BYTES, TRIM_BYTES

_SETTINGS: dict[str, Any] = {
    # Monitors that wake many times a second and take the GIL from the tasks.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.system-monitor.disk": False,
    "distributed.admin.system-monitor.interval": "1s",
    "distributed.worker.memory.monitor-interval": "300ms",
    "distributed.diagnostics.nvml": False,
    # Dask keeps its last 1,000 bundles of messages on each link, for debugging.
    "distributed.admin.low-level-log-length": 20,
    # With Dask's 1.1, a thread finishes its tasks before the scheduler has sent the next.
    "distributed.scheduler.worker-saturation": 3,
    # All that is large is the shared value. It is always in use, so spilling only copies it.
    "distributed.worker.memory.target": False,
    "distributed.worker.memory.spill": False,
    # A worker's HTTP port has no login, and nothing of ours reads it.
    "distributed.worker.http.routes": [],
}
_ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": str(TRIM_BYTES), "MALLOC_MMAP_THRESHOLD_": str(MMAP_BYTES)}

_SCHEDULER = {"distributed.scheduler.http.routes": ["bagwood_cluster.dashboard.routes"]}

TUNING = {
    **_SETTINGS,
    **_SCHEDULER,
    **{f"distributed.nanny.pre-spawn-environ.{name}": size for name, size in _ALLOCATOR.items()},
}

# Dask dismisses a nanny whose worker is absent 15 s after a death, even if it is just restarting.
KEEP_NANNIES = {"distributed.deploy.lost-worker-timeout": 10**9}

# Workers on one machine are alike, so each can hold a longer queue and report less often.
LOCAL_TUNING = {"distributed.scheduler.worker-saturation": 10}
_REPORT_SECONDS = 0.008


def dask_setup(worker: Any) -> None:
    """Tune a local worker. Dask calls this, since the workers preload this module."""
    set_report_interval(worker, _REPORT_SECONDS)
    gc.set_threshold(20_000)


def tuning_environment(role: str = "worker") -> dict[str, str]:
    """Return the settings as environment variables, for processes that others start."""
    settings = _SETTINGS | _SCHEDULER if role == "scheduler" else _SETTINGS
    return _ALLOCATOR | {
        "DASK_" + name.upper().replace(".", "__").replace("-", "_"): str(value)
        for name, value in settings.items()
    }
