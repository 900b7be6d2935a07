"""The private and undocumented names of Dask: all are in one module, and all still exist."""

import ast
import importlib
import inspect
import operator
from pathlib import Path

import dask.dataframe as dd
import pandas as pd
import pytest
from distributed import Client, Nanny

import bagwood_cluster
from bagwood_cluster.dask.internals import shuffle_methods
from tests.cluster.shared import users_cluster

PACKAGE = Path(bagwood_cluster.__file__).parent
INTERNALS = PACKAGE / "dask" / "internals.py"
ADVICE = "Dask has changed {}. Make cluster/bagwood_cluster/dask/internals.py follow it."

DOCUMENTED_MODULES = {
    *("dask", "dask.task_spec", "dask.utils", "dask_jobqueue", "dask_jobqueue.slurm"),
    *("dask_kubernetes.operator", "distributed", "distributed.comm"),
    "distributed.active_memory_manager",
}
SCHEDULER_INTERNALS = {
    *("asyncio_loop", "batched_stream", "counters", "extensions", "handlers", "http_application"),
    *("http_server", "remove_worker", "task_groups", "transitions"),
}

# Each function or class, with the keyword arguments that we give it.
CALLED = {
    "dask._expr:LLGExpr.__new__": ["_determ_token"],
    "dask.task_spec:Task": ["_data_producer"],
    "dask.utils:get_default_shuffle_method": [],
    "distributed.client:ClosedClientError.args": [],
    "distributed.client:FutureCancelledError": ["reason"],
    "distributed.client:_current_client.set": [],
    "distributed.dashboard.scheduler:connect": ["application", "http_server", "scheduler"],
    "distributed.dashboard.scheduler:template_variables": ["scheduler"],
    "distributed.http.scheduler.info:EventstreamHandler": [],
    "distributed.protocol.pickle:dumps": ["buffer_callback"],
    "distributed.threadpoolexecutor:thread_state": [],
    "distributed.utils:LoopRunner.run_sync": [],
    "distributed.utils_comm:gather_from_workers": ["who_has", "rpc"],
    "distributed:Client._close": [],
    "distributed:Client._reconnect": [],
    "distributed:Scheduler.remove_worker": ["stimulus_id", "close"],
    "distributed:Scheduler.transitions": ["recommendations", "stimulus_id"],
    "distributed:SpecCluster._correct_state": [],
    "distributed:SpecCluster._update_worker_status": ["op", "msg"],
    "dask_jobqueue:SLURMCluster._get_worker_security": ["security"],
}
# Attributes of the objects of a running cluster.
READ = {
    "client": "_scheduler_identity loop.asyncio_loop",
    "cluster": "_created",
    "future": "_state.exception",
    "group": "duration name prefix.duration_average prefix.name",
    "memory_manager": "add_policy policies",
    "nanny": "_deque_handler _on_worker_exit kill pid process silence_logs",
    "operations": "components",
    "scheduler": "_deque_handler clients http_application.applications http_server.port plugins",
    "task": "group key loose_restrictions who_has worker_restrictions",
    "worker": "batched_stream.interval loop.asyncio_loop rpc",
    "worker_state": "executing has_what last_seen memory_limit nthreads processing status",
}


def private_uses(source):
    """The names that look like Dask's internals, and that the module does not itself define."""
    nodes = list(ast.walk(ast.parse(source)))
    stored = [node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)]
    own = {ast.unparse(node).removeprefix("self.") for node in stored}
    own |= {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [alias.name for alias in node.names]
            for module in [node.module] if isinstance(node, ast.ImportFrom) else names:
                if module.startswith(("dask", "distributed")):
                    yield from {module} - DOCUMENTED_MODULES
                    yield from (name for name in names if name.startswith("_"))
        elif isinstance(node, ast.keyword) and (node.arg or "").startswith("_"):
            yield node.arg
        elif isinstance(node, ast.Attribute) and node.attr not in own | {"_exit"}:  # That of `os`.
            private = node.attr.startswith("_") and not node.attr.endswith("__")
            if private or node.attr in SCHEDULER_INTERNALS:
                yield node.attr


def test_only_one_module_uses_them():
    uses = {path: set(private_uses(path.read_text())) for path in PACKAGE.rglob("*.py")}
    assert {"dask._expr", "_determ_token", "_deque_handler", "handlers"} <= uses.pop(INTERNALS)
    assert {path.name: names for path, names in uses.items() if names} == {}


@pytest.mark.parametrize(("name", "keywords"), CALLED.items(), ids=list(CALLED))
def test_dask_still_has_the_function(name, keywords):
    module, _, path = name.partition(":")
    pytest.importorskip(module.partition(".")[0])
    try:
        found = operator.attrgetter(path)(importlib.import_module(module))
    except (ImportError, AttributeError):
        pytest.fail(ADVICE.format(name))
    if keywords:
        assert set(keywords) <= set(inspect.signature(found).parameters), ADVICE.format(name)


@pytest.mark.parametrize("method", ["disk", "p2p", "tasks"])
def test_a_shuffle_is_still_known_by_its_keys(method):
    frame = dd.from_pandas(pd.DataFrame({"key": range(6)}), npartitions=2)
    found = shuffle_methods(frame.shuffle("key", shuffle_method=method))
    assert found == {method} - {"tasks"}, ADVICE.format("the keys of its shuffles")


def test_dask_still_has_the_attributes(tmp_path):
    with (
        users_cluster(n_workers=1, processes=False, protocol="tcp") as cluster,
        Client(cluster) as client,
    ):

        async def unstarted_nanny():
            return Nanny(cluster.scheduler_address, local_directory=str(tmp_path))

        scheduler, future = cluster.scheduler, client.submit(abs, -1)
        future.result()
        objects = {
            "client": client,
            "cluster": cluster,
            "future": future,
            "group": scheduler.task_groups["abs"],
            "memory_manager": scheduler.extensions["amm"],
            "nanny": (nanny := cluster.sync(unstarted_nanny)),
            "operations": scheduler.counters["op"],
            "scheduler": scheduler,
            "task": scheduler.tasks[future.key],
            "worker": cluster.workers[0],
            "worker_state": scheduler.workers.values()[0],
        }
        missing = {"gather", "who_has", "adaptive_target"} - set(scheduler.handlers)
        for name, paths in READ.items():
            for path in paths.split():
                try:
                    operator.attrgetter(path)(objects[name])
                except AttributeError:
                    missing.add(f"{name}.{path}")
        cluster.sync(nanny.close)
    assert not missing, ADVICE.format(", ".join(sorted(missing)))
