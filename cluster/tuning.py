"""Dask settings for the clusters that we start, whose tasks may last only milliseconds."""

from typing import Any

TRIM_BYTES = 2**26

TUNING: dict[str, Any] = {
    # Monitors that wake many times a second and take the GIL from the tasks.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.system-monitor.disk": False,
    "distributed.admin.system-monitor.interval": "1s",
    "distributed.diagnostics.nvml": False,
    # With Dask's 1.1, a thread finishes its tasks before the scheduler has sent the next.
    "distributed.scheduler.worker-saturation": 3,
    # Dask's 64 KiB makes every task fault its scratch memory in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": TRIM_BYTES,
}


def tuning_environment() -> dict[str, str]:
    """The same settings, for processes that we do not start ourselves."""
    return {
        "DASK_" + name.upper().replace(".", "__").replace("-", "_"): str(value)
        for name, value in TUNING.items()
        if "environ" not in name
    } | {"MALLOC_TRIM_THRESHOLD_": str(TRIM_BYTES)}
