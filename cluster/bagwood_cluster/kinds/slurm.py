"""A scheduler in this process, and SLURM jobs that come and go with the work."""

import re
import shlex
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import platformdirs
from dask_jobqueue import SLURMCluster
from dask_jobqueue.slurm import SLURMJob
from distributed import Status

from bagwood_cluster.cluster_file import memory_bytes
from bagwood_cluster.connection import Connection, ConnectOptions, open_client
from bagwood_cluster.dashboard.server import serve_dashboard
from bagwood_cluster.dask.internals import JobQueueMixin, remove_log_handler
from bagwood_cluster.dask.runner import read_stall_timeout
from bagwood_cluster.errors import ClusterError, one_line
from bagwood_cluster.kinds.network import tunnel_note
from bagwood_cluster.kinds.slurm_jobs import JobWatcher
from bagwood_cluster.process_settings import busy_port_allowed, configured
from bagwood_cluster.tls import ROLES, certificates, load_security
from bagwood_cluster.tuning import TUNING, tuning_environment

QUEUE_SECONDS = 3600


@dataclass(frozen=True)
class SlurmSettings:
    """The settings in a cluster file of kind `slurm`."""

    threads: int
    """The cores of one job, which runs one worker."""
    memory_limit: str | int
    workers: int = 10
    """The most jobs at once."""
    walltime: str | int = "01:00:00"
    partition: str | None = None
    account: str | None = None
    interface: str | None = None
    python: str = sys.executable
    directives: list[str] = field(default_factory=list)
    prologue: list[str] = field(default_factory=list)
    start_seconds: int = 120
    """How long a job may run before its worker has joined."""
    shared_folder: Path | None = None
    """A folder for the jobs' logs and certificates, which this machine and the nodes all see."""
    tls: Path | None = None


class _SlurmJob(SLURMJob):
    async def close(self) -> None:
        """Also mark the job as closed. Dask asserts that it is, and dask-jobqueue forgets to."""
        await super().close()
        self.status = Status.closed


class _SlurmCluster(JobQueueMixin, SLURMCluster):
    job_cls = _SlurmJob

    def __init__(self, logs: Path, start_seconds: int, **arguments: Any) -> None:
        self.watch = JobWatcher(self, logs, start_seconds)
        self.on_worker_left = self.watch.left
        super().__init__(**arguments)


def walltime_seconds(walltime: str | int) -> int:
    """Read a wall time in any of SLURM's forms: M, M:S, H:M:S, D-H, D-H:M and D-H:M:S."""
    match = re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", str(walltime))
    seconds = 0
    if match:
        numbers = [int(number) for number in match[2].split(":")]
        units = (3600, 60, 1) if match[1] or len(numbers) == 3 else (60, 1)
        seconds = 86400 * int(match[1] or 0) + sum(map(int.__mul__, numbers, units))
    if seconds < 60:
        raise ClusterError(f"`walltime` must be a minute or more, as in 01:30:00, not {walltime}.")
    return seconds


def lifetime(walltime: int) -> tuple[int, int]:
    """Return the seconds after which a worker retires, and the random spread around them."""
    margin = min(300, walltime // 3)
    stagger = margin // 4
    return walltime - margin - stagger, stagger


@contextmanager
def start(settings: SlurmSettings, options: ConnectOptions) -> Iterator[Connection]:
    shared = settings.shared_folder or platformdirs.user_state_path("bagwood") / "slurm"
    try:
        shared.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ClusterError(
            f"Cannot make {shared}: {error.strerror}. Set `shared_folder` in the cluster file."
        ) from error
    with ExitStack() as stack:
        folder = stack.enter_context(certificates(options.tls or settings.tls, shared))
        security = load_security(folder, *ROLES)
        stack.enter_context(configured(TUNING))
        arguments = _arguments(settings, options, shared) | {"security": security}
        try:
            with busy_port_allowed():
                cluster = _SlurmCluster(shared, settings.start_seconds, **arguments)
        except (OSError, RuntimeError, ValueError) as error:
            raise ClusterError(f"The scheduler did not start: {one_line(error)}.") from error
        stack.callback(remove_log_handler, cluster.scheduler, "distributed.scheduler")
        stack.callback(cluster.close)
        port = serve_dashboard(cluster.scheduler)
        _check_with_slurm(cluster.job_script())
        # The runner holds back most of its work, so any backlog at all is a reason to grow.
        most = options.workers or settings.workers
        cluster.adapt(minimum_jobs=1, maximum_jobs=most, target_duration="200ms", wait_count=60)
        cluster.sync(cluster.watch.start)
        stack.callback(cluster.sync, cluster.watch.stop)

        advice = "Set `interface` in the cluster file to a network that the nodes share."
        client = stack.enter_context(open_client(cluster.scheduler_address, security, advice))
        notes = (
            f"Asking SLURM for up to {most} job(s). Their logs are in {shared}.",
            tunnel_note(socket.gethostname(), port),
        )
        url = f"http://127.0.0.1:{port}/status"
        yield Connection(client, url, notes, read_stall_timeout(QUEUE_SECONDS), cluster.watch.check)


def _arguments(settings: SlurmSettings, options: ConnectOptions, shared: Path) -> dict[str, Any]:
    """Return the arguments for `SLURMCluster`."""
    seconds, stagger = lifetime(walltime_seconds(settings.walltime))
    flags = [
        *("--lifetime", f"{seconds}s", "--lifetime-stagger", f"{stagger}s"),
        *("--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
        *(f"--preload={module}" for module in options.preload),
    ]
    exports = [f"export {name}={value}" for name, value in tuning_environment().items()]
    return {
        "cores": options.threads or settings.threads,
        "processes": 1,
        "memory": str(memory_bytes(options.memory_limit or settings.memory_limit)),
        "walltime": str(settings.walltime),
        "queue": settings.partition,
        "account": settings.account,
        "interface": settings.interface,
        "python": shlex.quote(settings.python),
        "job_name": "bagwood",
        "job_extra_directives": [f'--output="{shared}/bagwood-%j.log"', *settings.directives],
        "job_script_prologue": [*exports, *settings.prologue],
        "worker_extra_args": flags,
        "death_timeout": 60,
        "silence_logs": False,
        "scheduler_options": {
            "dashboard": False,
            "dashboard_address": f"127.0.0.1:{options.dashboard_port}",
        },
    }


def _check_with_slurm(script: str) -> None:
    """Raise if SLURM would refuse the job. Adaptive scaling would only log that, and wait."""
    try:
        answer = subprocess.run(
            ["sbatch", "--test-only"], input=script, capture_output=True, text=True, timeout=60
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ClusterError(
            f"Cannot run sbatch ({one_line(error)}). Start this on a SLURM login node."
        ) from error
    if answer.returncode:
        raise ClusterError(
            f"SLURM refuses the job ({' '.join(answer.stderr.split())}). "
            "Check the partition, account, walltime, threads and memory in the cluster file."
        )
