"""A scheduler in this process, and SLURM jobs that come and go with the work."""

import asyncio
import logging
import re
import shlex
import socket
import subprocess
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import dask
import platformdirs
from dask.utils import parse_timedelta
from dask_jobqueue import SLURMCluster
from dask_jobqueue.slurm import SLURMJob
from distributed import Security
from distributed.core import Status

from bagwood_cluster.cluster_file import memory_bytes
from bagwood_cluster.connection import (
    Connection,
    ConnectOptions,
    one_line,
    open_client,
    tunnel_note,
)
from bagwood_cluster.dashboard.server import LazyDashboard
from bagwood_cluster.dask.runner import read_stall_timeout
from bagwood_cluster.errors import ClusterError
from bagwood_cluster.kinds.slurm_jobs import JobWatch
from bagwood_cluster.process import configured
from bagwood_cluster.tls import ROLES, certificates, load_security, security_options
from bagwood_cluster.tuning import TUNING, tuning_environment

QUEUE_SECONDS = 3600


@dataclass(frozen=True)
class SlurmSettings:
    threads: int
    """Cores of one job, which runs one worker."""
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
    """Seen by this machine and the nodes. It takes the jobs' logs and certificates."""
    tls: Path | None = None


class _Job(SLURMJob):
    async def close(self) -> None:
        """A closing cluster asserts that its jobs are closed, and dask-jobqueue never says so."""
        await super().close()
        self.status = Status.closed


class _Cluster(SLURMCluster):
    job_cls = _Job

    def __init__(self, logs: Path, start_seconds: int, **options: Any) -> None:
        self.watch = JobWatch(self, logs, start_seconds)
        super().__init__(**options)

    def replace_job(self, name: str) -> None:
        del self.workers[name]
        self._correct_state()

    def _get_worker_security(self, security: Security) -> Security:
        """dask-jobqueue writes the paths into a shell script as they are."""
        options = security_options(
            Path(security.get_tls_config_for_role("worker")["ca_file"]).parent, "worker"
        )
        return Security(**{name: shlex.quote(str(value)) for name, value in options.items()})

    def _update_worker_status(self, op: str, msg: Any) -> None:
        """Dask cancels the job of a worker that left, but goes on counting it as requested."""
        if op == "remove":
            self.watch.left(self.scheduler_info["workers"][msg]["name"])
        super()._update_worker_status(op, msg)
        if op == "remove":
            delay = parse_timedelta(dask.config.get("distributed.deploy.lost-worker-timeout"))
            asyncio.get_running_loop().call_later(delay + 0.5, self._correct_state)


def walltime_seconds(walltime: str | int) -> int:
    """In SLURM's forms: M, M:S, H:M:S, D-H, D-H:M and D-H:M:S."""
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
    """Seconds after which a worker hands over its results and retires, give or take the second."""
    margin = min(300, walltime // 3)
    stagger = margin // 4
    return walltime - margin - stagger, stagger


@contextmanager
def start(settings: SlurmSettings, request: ConnectOptions) -> Iterator[Connection]:
    shared = settings.shared_folder or platformdirs.user_state_path("bagwood") / "slurm"
    try:
        shared.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ClusterError(
            f"Cannot make {shared}: {error.strerror}. Set `shared_folder` in the cluster file."
        ) from error
    with ExitStack() as stack:
        folder = stack.enter_context(certificates(request.tls or settings.tls, shared))
        security = load_security(folder, *ROLES)
        stack.enter_context(configured(TUNING))
        options = _options(settings, request, shared)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Port .* is already in use")
                cluster = _Cluster(shared, settings.start_seconds, **options, security=security)
        except (OSError, RuntimeError, ValueError) as error:
            raise ClusterError(f"The scheduler did not start: {one_line(error)}.") from error
        scheduler_log = logging.getLogger("distributed.scheduler")
        stack.callback(scheduler_log.removeHandler, cluster.scheduler._deque_handler)
        stack.callback(cluster.close)
        cluster.scheduler.http_application.add_application(LazyDashboard(cluster.scheduler))
        _check_with_slurm(cluster.job_script())
        # The runner holds back most of its work, so any backlog at all is a reason to grow.
        most = request.workers or settings.workers
        cluster.adapt(minimum_jobs=1, maximum_jobs=most, target_duration="200ms", wait_count=60)
        cluster.sync(cluster.watch.start)
        stack.callback(cluster.sync, cluster.watch.stop)

        advice = "Set `interface` in the cluster file to a network that the nodes share."
        client = stack.enter_context(open_client(cluster.scheduler_address, security, advice))
        port = cluster.scheduler.http_server.port
        notes = (
            f"Asking SLURM for up to {most} job(s). Their logs are in {shared}.",
            tunnel_note(socket.gethostname(), port),
        )
        url = f"http://127.0.0.1:{port}/status"
        yield Connection(client, url, notes, read_stall_timeout(QUEUE_SECONDS), cluster.watch.check)


def _options(settings: SlurmSettings, request: ConnectOptions, shared: Path) -> dict[str, Any]:
    seconds, stagger = lifetime(walltime_seconds(settings.walltime))
    arguments = [
        *("--lifetime", f"{seconds}s", "--lifetime-stagger", f"{stagger}s"),
        *("--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
        *(f"--preload={module}" for module in request.preload),
    ]
    exports = [f"export {name}={value}" for name, value in tuning_environment().items()]
    return {
        "cores": request.threads or settings.threads,
        "processes": 1,
        "memory": str(memory_bytes(request.memory_limit or settings.memory_limit)),
        "walltime": str(settings.walltime),
        "queue": settings.partition,
        "account": settings.account,
        "interface": settings.interface,
        "python": shlex.quote(settings.python),
        "job_name": "bagwood",
        "job_extra_directives": [f'--output="{shared}/bagwood-%j.log"', *settings.directives],
        "job_script_prologue": [*exports, *settings.prologue],
        "worker_extra_args": arguments,
        "death_timeout": 60,
        "silence_logs": False,
        "scheduler_options": {
            "dashboard": False,
            "dashboard_address": f"127.0.0.1:{request.dashboard_port}",
        },
    }


def _check_with_slurm(script: str) -> None:
    """Adaptive scaling would only log a refusal, and leave the run waiting."""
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


Settings = SlurmSettings  # OLD NAME
