"""Every use of a name that Dask, distributed or dask-jobqueue keeps private or undocumented.

Any release may change these names. `tests/cluster/test_internals.py` then says which one changed,
and it also checks that no other module of this package uses any of them.
"""

import asyncio
import logging
import re
import shlex
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent import futures
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import dask
import distributed
import psutil
from dask._expr import LLGExpr
from dask.utils import get_default_shuffle_method, parse_timedelta
from distributed import Client, Future, LocalCluster, Scheduler, Security, Status, Worker
from distributed.client import ClosedClientError as ClosedClientError
from distributed.client import _current_client
from distributed.protocol.pickle import dumps as dumps
from distributed.threadpoolexecutor import thread_state
from distributed.utils import LoopRunner
from distributed.utils_comm import gather_from_workers

from bagwood_cluster.errors import ClusterError
from bagwood_cluster.process_settings import configured, log_level
from bagwood_cluster.tls import security_options

T = TypeVar("T")

ON_ANY_WORKER = {"_data_producer": True}
"""With these options, a task goes to any free worker, and not to one that has its inputs."""
SET_BY_NANNIES = "PYTHONHASHSEED", "__DASK_PARENT_PID"
"""The environment variables that a nanny sets besides those in Dask's configuration."""
_OUR_GROUP = re.compile(r"-0[0-9a-f]{12}$")
"""The end of the name of each task group of a `DaskRunner`, which is the id of its run."""


# On the driver.


@contextmanager
def event_loop() -> Iterator[Callable[..., Any]]:
    """Run an event loop in a thread, and give a function that calls an async function on it."""
    runner = LoopRunner()
    runner.start()
    try:
        yield runner.run_sync
    finally:
        runner.stop()


def in_background(
    peer: Any, function: Callable[..., Awaitable[T]], *args: Any, **kwargs: Any
) -> futures.Future[T]:
    """Call an async function on the event loop of a client or worker, without waiting for it.

    A blocking call to a frozen scheduler or worker would never return.
    """

    async def call() -> T:
        return await function(*args, **kwargs)

    loop = peer.loop and peer.loop.asyncio_loop
    if not loop or not loop.is_running():
        raise ClusterError("The Dask client is closed. Connect again, and run the same job.")
    return asyncio.run_coroutine_threadsafe(call(), loop)


async def call_scheduler(client: Client, handler: str, **arguments: Any) -> Any:
    """Call one of the scheduler's handlers. This raises `OSError` if the scheduler is lost."""
    if client.scheduler is None:
        raise ConnectionError("the client is not connected")
    return await getattr(client.scheduler, handler)(**arguments)


async def fetch_result(future: Future) -> Any:
    """Try once to fetch a finished task's result. This raises `KeyError` if no worker has it."""
    answer = await call_scheduler(future.client, "gather", keys=[future.key])
    return answer["data"][future.key]


def submit_graph(client: Client, tasks: Any, keys: Sequence[Any], priority: int) -> list[Future]:
    """Submit a dictionary of tasks, and return the futures of `keys`."""
    # Given no token, Dask makes one by pickling and hashing every argument.
    graph = LLGExpr(tasks, _determ_token=str(keys[0]))
    return client.get(graph, keys, sync=False, priority=priority)


def lost_with_scheduler(future: Any) -> bool:
    """Tell whether a future was cancelled because its client lost the scheduler."""
    return getattr(future._state.exception, "reason", None) == "scheduler-connection-lost"


def scheduler_id(client: Client) -> str | None:
    """Identify a client's scheduler, which may have several addresses, without asking it."""
    return client._scheduler_identity.get("id")


@contextmanager
def computing_with(client: Client) -> Iterator[None]:
    """Make a client current in this thread alone. `Client.as_current` affects every thread."""
    token = _current_client.set(client)
    try:
        yield
    finally:
        _current_client.reset(token)


def shuffle_methods(collection: Any) -> set[str]:
    """Return which of the shuffles "disk" and "p2p" are in a Dask collection's graph."""
    graph = collection.__dask_graph__() or ()  # An xarray object in memory has None.
    names = {str(key[0] if isinstance(key, tuple) else key) for key in graph}
    marks = {"disk": "zpartd-", "p2p": "shuffle-barrier"}
    return {method for method, mark in marks.items() if any(n.startswith(mark) for n in names)}


def without_disk_shuffles() -> AbstractContextManager[None]:
    """Return a context in which frames that would be shuffled on disk are shuffled by tasks."""
    method = get_default_shuffle_method()
    return configured({"dataframe.shuffle.method": "tasks"} if method != "p2p" else {})


# On a worker.


class NonReconnectingClient(Client):
    """A client for a task. Its worker ends with the scheduler, so retries would only fill a log."""

    async def _reconnect(self) -> None:
        await self._close()


@contextmanager
def thread_given_up() -> Iterator[None]:
    """Inside a Dask task, let the worker run another task meanwhile. Elsewhere, do nothing."""
    with ExitStack() as stack:
        if getattr(thread_state, "proceed", False):  # False if it has been given up already.
            distributed.secede()
            stack.callback(distributed.rejoin)
        yield


async def fetch_from_peers(worker: Worker, key: Any, timeout: float) -> Any:
    """Copy a result from a worker that holds it, without storing it on this one."""
    async with asyncio.timeout(timeout):
        holders = await worker.scheduler.who_has(keys=[key])
        return (await gather_from_workers(holders, worker.rpc))[0][key]


def set_report_interval(worker: Any, seconds: float) -> None:
    """Set how long a worker collects its messages to the scheduler before it sends them."""
    worker.batched_stream.interval = seconds


# In the scheduler.


class TemporaryPlugin(distributed.SchedulerPlugin):
    """A plugin that is in a scheduler only from when the first run joins until the last leaves.

    A subclass sets `name`. It extends `install`, and registers with `undo` how to reverse that.
    """

    name: str

    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler, self.undo = scheduler, ExitStack()
        self.clients: dict[str, str] = {}
        """The client of each run that has joined and not left."""

    @classmethod
    def join(cls, run: str, client: str, dask_scheduler: Scheduler) -> None:
        """Add a run, and install the plugin if need be. Pass this to `run_on_scheduler`."""
        if client in dask_scheduler.clients:  # Or else nothing would ever make it leave.
            plugin: Any = dask_scheduler.plugins.get(cls.name) or cls(dask_scheduler)
            if not plugin.clients:
                plugin.install()
            plugin.clients[run] = client

    def install(self) -> None:
        self.scheduler.add_plugin(self)
        self.undo.callback(self.scheduler.remove_plugin, self.name)

    def add_handler(self, name: str, handler: Callable[..., Any]) -> None:
        """Let drivers call `handler`. With `run_on_scheduler`, each call would be logged."""
        self.scheduler.handlers[name] = handler
        self.undo.callback(self.scheduler.handlers.pop, name)

    def leave(self, run: str) -> None:
        if self.clients.pop(run, None) and not self.clients:
            self.undo.close()

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        """Dask calls this when a client goes, as that of a killed driver does without leaving."""
        for run in [run for run, owner in self.clients.items() if owner == client]:
            self.leave(run)


def replace_memory_policies(scheduler: Scheduler, old: type, new: Callable[[Any], Any]) -> None:
    """Replace each of the memory manager's policies whose type is `old` with `new(policy)`."""
    if manager := scheduler.extensions.get("amm"):
        for policy in [each for each in manager.policies if type(each) is old]:
            manager.policies.remove(policy)
            manager.add_policy(new(policy))


def run_status(scheduler: Scheduler, run: str) -> dict[str, Any]:
    """Describe the workers, and the tasks whose keys contain `run`, for `ClusterMonitor`."""
    groups = [group for name, group in scheduler.task_groups.items() if run in name]
    return {
        "work": sum(group.duration for group in groups),
        "durations": {group.prefix.name: group.prefix.duration_average for group in groups},
        "adaptive": "adaptive_target" in scheduler.counters["op"].components[0],
        "workers": [
            {
                "address": worker.address,
                "threads": worker.nthreads,
                "memory": worker.memory_limit or None,
                "silence": time.time() - worker.last_seen,
                "paused": worker.status == Status.paused,
                "executing": bool(worker.executing),
                "involved": any(
                    run in t.group.name for t in (*worker.processing, *worker.has_what)
                ),
            }
            for worker in scheduler.workers.values()
        ],
    }


async def reassign_tasks(scheduler: Any, run: str, silent: list[str], paused: list[str]) -> None:
    """Give the run's work on stuck workers to the others, without harming anyone else's.

    A silent worker is removed if all that it runs and holds is Bagwood's. Otherwise it may only be
    busy with a task that holds the GIL, so it is left for Dask's own, longer time limit.
    """
    stimulus = f"bagwood-reassign-{time.time()}"
    for worker in filter(None, map(scheduler.workers.get, silent + paused)):
        if worker.address in paused:
            stuck = worker.processing - worker.executing.keys()
        elif all(_OUR_GROUP.search(t.group.name) for t in (*worker.processing, *worker.has_what)):
            # Not told to close, so that its nanny starts it afresh if it ever comes back.
            await scheduler.remove_worker(worker.address, stimulus_id=stimulus, close=False)
            continue
        else:
            stuck = worker.processing | {task for task in worker.has_what if len(task.who_has) == 1}
        ours = [task for task in stuck if run in task.group.name]
        for task in ours:
            task.worker_restrictions = set(scheduler.workers) - {*silent, *paused}
            task.loose_restrictions = True
        scheduler.transitions({task.key: "released" for task in ours}, stimulus)


# The scheduler's HTTP server.


def web_applications(scheduler: Scheduler) -> list[Any]:
    """Return the list of Tornado applications, which are tried in order. It may be changed."""
    return scheduler.http_application.applications


def http_port(scheduler: Scheduler) -> int:
    return scheduler.http_server.port


def load_dashboard(scheduler: Scheduler) -> Any:
    """Add Dask's dashboard to a scheduler, and return the application that routes all requests."""
    from distributed.dashboard.scheduler import connect

    connect(scheduler.http_application, scheduler.http_server, scheduler)
    return scheduler.http_application


def dashboard_menu(scheduler: Scheduler) -> list[str]:
    """Return the list of pages in the menu of Dask's dashboard. It may be changed."""
    if not any(hasattr(each, "app_paths") for each in web_applications(scheduler)):
        return []
    from distributed.dashboard.scheduler import template_variables

    return template_variables(scheduler)["pages"]


def reading_routes() -> list[Any]:
    """Return those of Dask's HTTP routes that change nothing."""
    from distributed.http import health, statics
    from distributed.http.scheduler import info, json, prometheus

    routes = [r for module in (prometheus, info, json, health, statics) for r in module.routes]
    # Each request for the event stream adds a plugin to the scheduler, and may never remove it.
    return [route for route in routes if route[1] is not info.EventstreamHandler]


# Clusters whose scheduler is in the user's process.


def remove_log_handler(server: Any, logger: str) -> None:
    """Remove the handler that a scheduler or nanny adds to a logger and never takes off."""
    logging.getLogger(logger).removeHandler(server._deque_handler)


class QuietNanny(distributed.Nanny):
    """A nanny that silences its worker alone. Dask's option also changes this process's logging."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.silence_logs = log_level()
        remove_log_handler(self, "distributed.nanny")

    async def kill(self, *arguments: Any, **options: Any) -> None:
        """Older Dask fails here, and never closes, if the worker's process could not be made."""
        with suppress(AssertionError):
            await super().kill(*arguments, **options)

    async def _on_worker_exit(self, exitcode: int) -> None:
        """Older Dask restarts a worker that dies while starting, without end."""
        if self.status not in (Status.init, Status.starting):
            await super()._on_worker_exit(exitcode)


async def kill_and_close(cluster: LocalCluster, start_seconds: int) -> None:
    """Close a local cluster by killing its workers. Dask's own way waits for running tasks."""
    closing = asyncio.ensure_future(cluster.close())  # type: ignore[arg-type]
    for moments_left in range(20 * start_seconds, -10, -1):
        for nanny in cluster._created:
            if nanny.status == Status.running:
                nanny.status = Status.closing_gracefully  # Or it would start a new worker.
            # A nanny waits forever for a worker that died while starting, so that comes last.
            starting = nanny.process and nanny.process.status == Status.starting
            if (pid := nanny.pid) and not (starting and moments_left > 0):
                with suppress(psutil.NoSuchProcess):
                    psutil.Process(pid).kill()
        await asyncio.wait([closing], timeout=0.05)
        if closing.done():
            break
    cluster.status = Status.closed


class JobQueueMixin(distributed.SpecCluster):
    """Corrections for a dask-jobqueue cluster. List this class first among its bases."""

    on_worker_left: Callable[[str], None]
    """It is called with the name of each worker that leaves."""

    def replace_job(self, name: str) -> None:
        del self.workers[name]
        self._correct_state()

    def _get_worker_security(self, security: Security) -> Security:
        """Quote the paths, because dask-jobqueue writes them into a shell script as they are."""
        folder = Path(security.get_tls_config_for_role("worker")["ca_file"]).parent
        options = security_options(folder, "worker")
        return Security(**{name: shlex.quote(str(value)) for name, value in options.items()})

    def _update_worker_status(self, op: str, msg: Any) -> None:
        """Replace a worker that left. Dask cancels its job, but still counts it as requested."""
        if op == "remove":
            self.on_worker_left(self.scheduler_info["workers"][msg]["name"])
        super()._update_worker_status(op, msg)
        if op == "remove":
            delay = parse_timedelta(dask.config.get("distributed.deploy.lost-worker-timeout"))
            asyncio.get_running_loop().call_later(delay + 0.5, self._correct_state)
